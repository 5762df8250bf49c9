use std::fmt;

/// Why some input is not a CloudEvent. Each message says what to change.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum InvalidEvent {
    /// The document cannot be read as an event at all.
    #[error("{0}")]
    Malformed(String),
    /// An attribute, or the data, is missing or has a bad value.
    #[error("{0}")]
    Attribute(String),
    /// The event follows another version of the specification.
    #[error("specversion must be \"1.0\", not {}", Excerpt(.0))]
    Version(String),
}

/// A sender's text in a message: quoted, escaped and cut short.
pub(super) struct Excerpt<'a>(pub &'a str);

impl fmt::Display for Excerpt<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.char_indices().nth(80) {
            Some((end, _)) => write!(f, "{:?}...", &self.0[..end]),
            None => write!(f, "{:?}", self.0),
        }
    }
}
