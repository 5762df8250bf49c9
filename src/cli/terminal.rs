//! What the commands say to a person. It goes to stderr, so that stdout holds only data.

use std::{
    fmt::Display,
    io::{self, Write},
};

use tracing::level_filters::LevelFilter;

/// A command ran to its end, but left some of its work undone.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Incomplete(pub String);

/// Prints a line. That nobody reads it is no reason to stop.
pub fn note(line: impl Display) {
    let _ = io::stderr().write_all((printable(&line.to_string()) + "\n").as_bytes());
}

/// A sender's bytes must not drive the terminal.
pub fn printable(text: &str) -> String {
    text.replace(char::is_control, "\u{fffd}")
}

/// Shows the Kafka client's warnings, which name the cause of most failures to connect.
pub fn show_warnings() {
    let lines = tracing_subscriber::fmt().with_max_level(LevelFilter::WARN).with_writer(io::stderr);
    lines.without_time().with_target(false).log_internal_errors(false).init();
}
