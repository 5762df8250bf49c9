use serde::Serialize;
use utoipa::ToSchema;

use crate::eventing::Envelope;

/// What is kept of an accepted event for its answer.
#[derive(Debug)]
pub struct Event {
    pub id: String,
    pub source: String,
    pub event_type: String,
    pub time: Option<String>,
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
    pub fn unwritten(envelope: &Envelope<'_>, partition_key: String) -> Self {
        Self {
            id: envelope.id.to_string(),
            source: envelope.source.to_string(),
            event_type: envelope.event_type.to_string(),
            time: envelope.time.as_ref().map(|time| time.as_str().into()),
            partition_key,
            destination: Destination { topic: "", partition: -1, offset: -1 },
        }
    }
}
