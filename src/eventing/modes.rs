//! The Kafka binding's two content modes: a checked write for each, and one read for both.

use std::fmt;

use super::{
    Attributes, Data, Envelope, InvalidEvent, MAX_EXTENSIONS, Value,
    attributes::too_many_extensions,
    error::Excerpt,
    json,
    kafka::{Header, Record, header},
    media,
};

/// How an event lies on a record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// Attributes in headers, and the payload as the value. The service writes this.
    Binary,
    /// The whole event as one JSON value. Dead letters are written so.
    Structured,
}

/// Why a record holds no event.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{reason}: {detail}")]
pub struct DecodeFailure {
    /// One of four, so it is safe as a metric's label.
    pub reason: Reason,
    /// For people. It may quote the record.
    pub detail: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reason {
    /// The headers announce neither mode.
    UnknownEncoding,
    /// The value is not an event in the JSON format.
    MalformedStructured,
    /// An attribute's header is missing or bad.
    MalformedBinary,
    /// An event of another version, such as 0.3.
    Unconvertible,
}

impl Reason {
    /// As a dead letter spells it.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::UnknownEncoding => "unknown-encoding",
            Self::MalformedStructured => "malformed-structured",
            Self::MalformedBinary => "malformed-binary",
            Self::Unconvertible => "unconvertible",
        }
    }

    fn because(self, invalid: InvalidEvent) -> DecodeFailure {
        let reason = if matches!(invalid, InvalidEvent::Version(_)) { Self::Unconvertible } else { self };
        DecodeFailure { reason, detail: invalid.to_string() }
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl<'a> Record<'a> {
    /// The event's record, keyed by [`Envelope::partition_key`], unless a reader would refuse it.
    pub fn write(event: Envelope<'a>, mode: Mode) -> Result<Self, InvalidEvent> {
        event.validate()?;
        Ok(match mode {
            Mode::Binary => Self::binary(event),
            Mode::Structured => Self::structured(&event),
        })
    }

    /// The event in structured mode, unchecked.
    pub fn structured(event: &Envelope<'_>) -> Self {
        Self {
            key: Some(event.partition_key().into_bytes().into()),
            headers: vec![Header::text(header::CONTENT_TYPE, media::STRUCTURED)],
            value: Some(event.to_json().into()),
        }
    }

    /// The last value of the named header, if it is not null.
    pub fn header(&self, name: &str) -> Option<&[u8]> {
        self.headers.iter().rfind(|header| header.name == name)?.value.as_deref()
    }

    /// `ce_specversion` decides, not the media type: a binary event's payload may itself be a CloudEvent.
    pub fn mode(&self) -> Option<Mode> {
        if self.header(header::SPECVERSION).is_some() {
            return Some(Mode::Binary);
        }
        let start = self.header(header::CONTENT_TYPE)?.trim_ascii_start().get(..media::STRUCTURED.len())?;
        start.eq_ignore_ascii_case(media::STRUCTURED.as_bytes()).then_some(Mode::Structured)
    }

    /// The event that the record holds, in either mode. No record makes this panic.
    ///
    /// ```
    /// use wolfram::eventing::kafka::{Header, Reason, Record};
    ///
    /// let headers = [("ce_specversion", "1.0"), ("ce_id", "evt-1"), ("ce_source", "/till"), ("ce_type", "sale")];
    /// let mut record = Record { headers: headers.map(|(n, v)| Header::text(n, v)).into(), ..Record::default() };
    /// assert_eq!(record.read().unwrap().id, "evt-1");
    ///
    /// record.headers.pop();
    /// assert_eq!(record.read().unwrap_err().reason, Reason::MalformedBinary);
    /// ```
    pub fn read(&self) -> Result<Envelope<'_>, DecodeFailure> {
        let event = match self.mode() {
            Some(Mode::Binary) => self.read_binary().map_err(|invalid| Reason::MalformedBinary.because(invalid)),
            Some(Mode::Structured) => json::read(self.value.as_deref().unwrap_or_default())
                .map_err(|invalid| Reason::MalformedStructured.because(invalid)),
            None => Err(DecodeFailure {
                reason: Reason::UnknownEncoding,
                detail: format!(
                    "the record has neither a ce_specversion header nor content-type {}",
                    media::STRUCTURED
                ),
            }),
        };
        event.map(Envelope::shape_follows_type)
    }

    fn read_binary(&self) -> Result<Envelope<'_>, InvalidEvent> {
        let mut found: Vec<(&str, &str)> = Vec::with_capacity(12);
        for Header { name: header, value } in &self.headers {
            let (name, bytes) = match (header.strip_prefix(header::PREFIX), value.as_deref()) {
                (Some(name), Some(bytes)) => (name, bytes),
                (None, Some(bytes @ [_, ..])) if header == header::CONTENT_TYPE => ("datacontenttype", bytes),
                _ => continue,
            };
            let bad = |why| InvalidEvent::Attribute(format!("the header {} {why}", Excerpt(header)));
            let text = str::from_utf8(bytes).map_err(|_| bad("must be UTF-8"))?;
            match found.iter().find(|(known, _)| *known == name).map(|(_, earlier)| *earlier) {
                None if found.len() > 8 + MAX_EXTENSIONS => return Err(too_many_extensions()),
                None => found.push((name, text)),
                Some(earlier) if earlier == text || name == "datacontenttype" && media::same(earlier, text) => {}
                Some(_) => return Err(bad("contradicts an earlier one")),
            }
        }
        let mut attributes = Attributes::default();
        for (name, text) in found {
            attributes.set(name, Value::Text(text.into()));
        }
        Ok(Envelope { data: self.value.as_deref().map(|bytes| Data::Bytes(bytes.into())), ..attributes.check()? })
    }
}
