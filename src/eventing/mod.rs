//! CloudEvents 1.0 and their Kafka records.
//!
//! The service writes every record through this module, so a consumer that reads with it cannot disagree.

mod attributes;
mod envelope;
mod error;
pub mod json;
pub mod kafka;
pub mod media;
mod timestamp;
pub mod trace;

pub use attributes::{Attributes, MAX_EXTENSIONS, fits_uri_attribute};
pub use envelope::{Data, Envelope, SPEC_VERSION, Value};
pub use error::InvalidEvent;
pub use timestamp::Timestamp;
