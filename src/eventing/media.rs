//! Media types. They match ignoring case and parameters.

pub const JSON: &str = "application/json";
/// One event in structured mode.
pub const STRUCTURED: &str = "application/cloudevents+json";
/// A JSON array of structured events.
pub const BATCH: &str = "application/cloudevents-batch+json";

/// Whether both name the same type and subtype.
pub fn same(one: &str, other: &str) -> bool {
    essence(one).eq_ignore_ascii_case(essence(other))
}

/// Whether the type is `*/json` or `*+json`.
pub fn is_json(media_type: &str) -> bool {
    essence(media_type).rsplit(['/', '+']).next().is_some_and(|last| last.eq_ignore_ascii_case("json"))
}

/// Whether the type is `text/*`, `*/xml` or `*+xml`.
pub fn is_text(media_type: &str) -> bool {
    let mut words = essence(media_type).split(['/', '+']);
    let is = |word: Option<&str>, expected| word.is_some_and(|word| word.eq_ignore_ascii_case(expected));
    is(words.next(), "text") || is(words.next_back(), "xml")
}

/// Whether a payload of this type is itself a CloudEvent or a batch, in any format.
pub fn is_cloudevent(media_type: &str) -> bool {
    const PREFIX: &str = "application/cloudevents";
    media_type.get(..PREFIX.len()).is_some_and(|start| start.eq_ignore_ascii_case(PREFIX))
}

fn essence(media_type: &str) -> &str {
    media_type.split_once(';').map_or(media_type, |(essence, _)| essence).trim_ascii()
}
