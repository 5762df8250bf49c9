use std::borrow::Cow;

use super::{InvalidEvent, Timestamp, json};

/// The one version of the CloudEvents specification that an [`Envelope`] represents.
pub const SPEC_VERSION: &str = "1.0";

/// A CloudEvent. It borrows from the text it was read from wherever it can.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Envelope<'a> {
    pub id: Cow<'a, str>,
    pub source: Cow<'a, str>,
    pub event_type: Cow<'a, str>,
    pub subject: Option<Cow<'a, str>>,
    pub time: Option<Timestamp<'a>>,
    pub dataschema: Option<Cow<'a, str>>,
    pub datacontenttype: Option<Cow<'a, str>>,
    /// Extension attributes by name, in the order they were sent.
    pub extensions: Vec<(Cow<'a, str>, Value<'a>)>,
    pub data: Option<Data<'a>>,
}

impl<'a> Envelope<'a> {
    /// An event with only the required attributes.
    pub fn new(
        id: impl Into<Cow<'a, str>>,
        source: impl Into<Cow<'a, str>>,
        event_type: impl Into<Cow<'a, str>>,
    ) -> Self {
        Self {
            id: id.into(),
            source: source.into(),
            event_type: event_type.into(),
            subject: None,
            time: None,
            dataschema: None,
            datacontenttype: None,
            extensions: Vec::new(),
            data: None,
        }
    }

    pub fn extension(&self, name: &str) -> Option<&Value<'a>> {
        self.extensions.iter().find(|(known, _)| known == name).map(|(_, value)| value)
    }

    /// Holds an event that was built by hand to the rules that every reader applies.
    pub fn validate(&self) -> Result<(), InvalidEvent> {
        let broken = match &self.data {
            Some(Data::Json(text)) if !json::is_one_value(text) => {
                "Data::Json must be one JSON value, with no space around it"
            }
            _ if json::read(&self.to_json())?.extensions == self.extensions => return Ok(()),
            _ => "an extension must not take a context attribute's name, nor be Value::Json where another variant fits",
        };
        Err(InvalidEvent::Attribute(broken.into()))
    }

    /// The Kafka key: `source`, or `source#subject`.
    pub fn partition_key(&self) -> String {
        match &self.subject {
            Some(subject) => [&*self.source, "#", subject].concat(),
            None => self.source.to_string(),
        }
    }
}

/// An attribute's value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Value<'a> {
    Text(Cow<'a, str>),
    Boolean(bool),
    Integer(i32),
    /// JSON that has no CloudEvents type: any other number as written, or a compact array or object.
    Json(Cow<'a, str>),
}

impl<'a> Value<'a> {
    /// The value as a header carries it.
    pub fn into_text(self) -> Cow<'a, str> {
        match self {
            Self::Text(text) | Self::Json(text) => text,
            Self::Boolean(flag) => flag.to_string().into(),
            Self::Integer(number) => number.to_string().into(),
        }
    }
}

/// An event's payload. It is never parsed into a tree, so it reaches Kafka byte for byte.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Data<'a> {
    /// The source text of a JSON value.
    Json(Cow<'a, str>),
    Text(Cow<'a, str>),
    Bytes(Cow<'a, [u8]>),
}

impl<'a> Data<'a> {
    pub fn as_bytes(&self) -> &[u8] {
        match self {
            Self::Json(text) | Self::Text(text) => text.as_bytes(),
            Self::Bytes(bytes) => bytes,
        }
    }

    /// The payload as a record's value carries it.
    pub fn into_bytes(self) -> Cow<'a, [u8]> {
        match self {
            Self::Json(text) | Self::Text(text) => text_bytes(text),
            Self::Bytes(bytes) => bytes,
        }
    }
}

pub(super) fn text_bytes(text: Cow<'_, str>) -> Cow<'_, [u8]> {
    match text {
        Cow::Borrowed(text) => text.as_bytes().into(),
        Cow::Owned(text) => text.into_bytes().into(),
    }
}
