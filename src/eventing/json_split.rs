//! Cuts a JSON array or object into the source text of its parts, checking all of its syntax on the way.
//!
//! serde_json's `RawValue` would do this, but it refuses valid JSON that has its private marker as a key.

use serde::de::IgnoredAny;

use super::InvalidEvent;

/// Shows `visit` each element of an array.
pub fn elements<'a>(text: &'a str, mut visit: impl FnMut(&'a str)) -> Result<(), InvalidEvent> {
    items(text, ('[', ']'), "a batch must be a JSON array of events", |rest| rest.value().map(&mut visit))
}

/// Shows `visit` each member of an object: its name, still quoted, and its value.
pub fn members<'a>(text: &'a str, mut visit: impl FnMut(&'a str, &'a str)) -> Result<(), InvalidEvent> {
    items(text, ('{', '}'), "an event must be a JSON object", |rest| {
        let name = rest.value().filter(|name| name.starts_with('"'))?;
        rest.skip(':')?;
        rest.value().map(|value| visit(name, value))
    })
}

/// Whether `text` is one value, with no space around it.
pub fn is_value(text: &str) -> bool {
    Rest(text).value() == Some(text)
}

fn items<'a>(
    text: &'a str,
    (opening, closing): (char, char),
    expected: &str,
    mut item: impl FnMut(&mut Rest<'a>) -> Option<()>,
) -> Result<(), InvalidEvent> {
    let mut rest = Rest(text);
    rest.skip(opening).ok_or_else(|| InvalidEvent::Malformed(format!("{expected}, starting with {opening}")))?;
    let mut walk = || {
        if rest.skip(closing).is_none() {
            item(&mut rest)?;
            while rest.skip(closing).is_none() {
                rest.skip(',').and_then(|()| item(&mut rest))?;
            }
        }
        rest.trimmed().is_empty().then_some(())
    };
    walk().ok_or_else(|| {
        // Only a parse from the top can give the line and column.
        let why = serde_json::from_str::<IgnoredAny>(text).err().map(|error| error.to_string());
        InvalidEvent::Malformed(format!("not valid JSON: {}", why.unwrap_or_default()))
    })
}

/// The text that has not been read yet.
struct Rest<'a>(&'a str);

impl<'a> Rest<'a> {
    fn trimmed(&self) -> &'a str {
        &self.0[self.0.bytes().take_while(|byte| matches!(byte, b' ' | b'\t' | b'\n' | b'\r')).count()..]
    }

    fn skip(&mut self, punctuation: char) -> Option<()> {
        self.0 = self.trimmed().strip_prefix(punctuation)?;
        Some(())
    }

    fn value(&mut self) -> Option<&'a str> {
        let text = self.trimmed();
        let mut values = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
        values.next()?.ok()?;
        let value;
        (value, self.0) = text.split_at(values.byte_offset());
        Some(value)
    }
}
