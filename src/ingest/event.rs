use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Serialize;
use utoipa::ToSchema;

use crate::eventing::Envelope;

/// All but RFC 3986's unreserved characters.
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// An accepted event, and where Kafka wrote it.
#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Event {
    /// `events/{source}:{id}`, each percent-encoded. This pair is what makes an event unique.
    #[schema(example = "events/%2Fgateway%2Fkitchen:evt-1")]
    pub name: String,
    pub id: String,
    pub source: String,
    pub event_type: String,
    /// Null only where the service accepts events without a time.
    #[schema(required, format = DateTime)]
    pub time: Option<String>,
    /// The record's key. Events with one key stay in order.
    pub partition_key: String,
    pub destination: Destination,
}

/// A place on the log. From `:validate` it is empty: `""`, -1 and -1.
#[derive(Debug, Serialize, ToSchema)]
pub struct Destination {
    pub topic: &'static str,
    pub partition: i32,
    /// -1 if the broker acknowledged the record without saying where it is.
    pub offset: i64,
}

impl Event {
    /// The event as it is before it has a destination.
    pub fn unwritten(envelope: &Envelope<'_>) -> Self {
        let mut name = String::with_capacity(32 + envelope.source.len() + envelope.id.len());
        name.push_str("events/");
        name.extend(utf8_percent_encode(&envelope.source, RESERVED));
        name.push(':');
        name.extend(utf8_percent_encode(&envelope.id, RESERVED));
        Self {
            name,
            id: envelope.id.to_string(),
            source: envelope.source.to_string(),
            event_type: envelope.event_type.to_string(),
            time: envelope.time.as_ref().map(|time| time.as_str().into()),
            partition_key: envelope.partition_key(),
            destination: Destination { topic: "", partition: -1, offset: -1 },
        }
    }
}
