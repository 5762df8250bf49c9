//! Conversion to and from the official Rust SDK's event. Needs the `sdk` feature.
//!
//! ```
//! use cloudevents::{AttributesReader, Event};
//! use wolfram::eventing::{Envelope, sdk};
//!
//! let ours = Envelope::new("evt-1", "/gateway/kitchen", "com.example.reading");
//! let theirs = Event::try_from(ours.clone())?;
//! assert_eq!(theirs.ty(), "com.example.reading");
//! assert_eq!(Envelope::try_from(theirs)?, sdk::canonical(ours)?);
//! # Ok::<(), wolfram::eventing::InvalidEvent>(())
//! ```

use cloudevents::{
    AttributesWriter, Event, EventBuilder, EventBuilderV10,
    event::{ExtensionValue, TryIntoTime, TryIntoUrl},
};

use super::{Attributes, Data, Envelope, InvalidEvent, Timestamp, Value};

/// The event as it comes back from the SDK. Applying it twice changes nothing more.
///
/// The SDK keeps `time` in UTC, `dataschema` as a normalised URL, and extensions in no order and without JSON values.
pub fn canonical(event: Envelope<'_>) -> Result<Envelope<'_>, InvalidEvent> {
    let has_no_type_there = |value: &Value<'_>| matches!(value, Value::Json(_));
    let mut event = event.extensions_become_text(has_no_type_there).implied_type_is_stated().shape_follows_type();
    event.extensions.sort_by(|(one, _), (other, _)| one.cmp(other));
    if let Some(time) = &mut event.time {
        *time = Timestamp::parse(time.as_str().into_time().map_err(refused)?.to_rfc3339())?;
    }
    if let Some(schema) = &mut event.dataschema {
        *schema = schema.as_ref().into_url().map_err(refused)?.to_string().into();
    }
    Ok(event)
}

impl TryFrom<Envelope<'_>> for Event {
    type Error = InvalidEvent;

    fn try_from(event: Envelope<'_>) -> Result<Self, InvalidEvent> {
        event.validate()?;
        let ours = canonical(event)?;
        let builder = EventBuilderV10::new().id(ours.id).source(ours.source).ty(ours.event_type);
        let mut theirs = builder.build().map_err(refused)?;
        theirs.set_subject(ours.subject);
        theirs.set_time(ours.time.map(|time| time.as_str().into_time()).transpose().map_err(refused)?);
        theirs.set_dataschema(ours.dataschema.as_deref().map(TryIntoUrl::into_url).transpose().map_err(refused)?);
        theirs.set_datacontenttype(ours.datacontenttype);
        for (name, value) in ours.extensions {
            let value = match value {
                Value::Boolean(flag) => ExtensionValue::Boolean(flag),
                Value::Integer(number) => ExtensionValue::Integer(number.into()),
                Value::Text(text) | Value::Json(text) => ExtensionValue::String(text.into()),
            };
            theirs.set_extension(&name, value);
        }
        match ours.data {
            Some(Data::Text(text)) => theirs.set_data_unchecked(text.into_owned()),
            // JSON goes as bytes too, since the SDK's tree would reorder its keys and round its numbers.
            Some(other) => theirs.set_data_unchecked(other.into_bytes().into_owned()),
            None => None,
        };
        Ok(theirs)
    }
}

impl TryFrom<Event> for Envelope<'static> {
    type Error = InvalidEvent;

    fn try_from(mut theirs: Event) -> Result<Self, InvalidEvent> {
        let mut attributes = Attributes::default();
        for (name, value) in theirs.iter_attributes() {
            attributes.set(name.to_owned(), Value::Text(value.to_string().into()));
        }
        let mut ours = attributes.check()?;
        for (name, value) in theirs.iter_extensions() {
            let value = match *value {
                ExtensionValue::String(ref text) => Value::Text(text.clone().into()),
                ExtensionValue::Boolean(flag) => Value::Boolean(flag),
                ExtensionValue::Integer(wide) => {
                    wide.try_into().map_or(Value::Json(wide.to_string().into()), Value::Integer)
                }
            };
            ours.extensions.push((name.to_owned().into(), value));
        }
        ours.extensions.sort_by(|(one, _), (other, _)| one.cmp(other));
        ours.data = theirs.take_data().2.map(|data| match data {
            cloudevents::Data::Binary(bytes) => Data::Bytes(bytes.into()),
            cloudevents::Data::String(text) => Data::Text(text.into()),
            cloudevents::Data::Json(tree) => Data::Json(tree.to_string().into()),
        });
        ours.validate()?;
        Ok(ours.shape_follows_type())
    }
}

fn refused(error: impl std::fmt::Display) -> InvalidEvent {
    InvalidEvent::Attribute(format!("the SDK cannot hold this event: {error}"))
}
