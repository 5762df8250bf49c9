use std::borrow::Cow;

use time::{OffsetDateTime, format_description::well_known::Rfc3339};

use super::{InvalidEvent, error::Excerpt};

/// An RFC 3339 time that keeps the text it was sent as.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Timestamp<'a> {
    text: Cow<'a, str>,
    instant: OffsetDateTime,
}

impl<'a> Timestamp<'a> {
    /// Reads a time, changing only a `t`, `z` or space to `T` and `Z`.
    ///
    /// Second 60 and more than nine fraction digits are refused, because common consumers cannot parse them.
    pub fn parse(text: impl Into<Cow<'a, str>>) -> Result<Self, InvalidEvent> {
        let mut text = text.into();
        let Some(instant) = OffsetDateTime::parse(&text, &Rfc3339).ok().filter(|_| is_portable(text.as_bytes())) else {
            return Err(InvalidEvent::Attribute(format!(
                "time {} must be RFC 3339, such as 2026-07-01T11:59:00Z or 2026-07-01T13:59:00.123+02:00, \
                 with seconds from 00 to 59 and at most nine fraction digits",
                Excerpt(&text)
            )));
        };
        if text.as_bytes()[10] != b'T' || text.ends_with('z') {
            text = text.to_ascii_uppercase().replace(' ', "T").into();
        }
        Ok(Self { text, instant })
    }

    /// The present, in UTC.
    pub fn now() -> Self {
        let instant = OffsetDateTime::now_utc();
        Self { text: instant.format(&Rfc3339).expect("the year has four digits").into(), instant }
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }

    pub fn instant(&self) -> OffsetDateTime {
        self.instant
    }

    pub fn into_text(self) -> Cow<'a, str> {
        self.text
    }
}

/// Takes text that parsed as RFC 3339, whose first 20 bytes are in fixed places.
fn is_portable(text: &[u8]) -> bool {
    let fraction_digits = text[20..].iter().take_while(|byte| byte.is_ascii_digit()).count();
    matches!(text[10], b'T' | b't' | b' ') && text[17] != b'6' && fraction_digits <= 9
}
