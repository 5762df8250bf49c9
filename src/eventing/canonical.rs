//! What writing an event changes. Whatever is not named here comes back as it was.

use std::borrow::Cow;

use super::{Data, Envelope, Value, json, kafka::Mode, media};

impl<'a> Envelope<'a> {
    /// The event as it is read back after being written in `mode`. Applying it twice changes nothing more.
    ///
    /// ```
    /// use wolfram::eventing::{Envelope, Value, kafka::{Mode, Record}};
    ///
    /// let mut event = Envelope::new("evt-1", "/gateway/kitchen", "com.example.reading");
    /// event.extensions.push(("priority".into(), Value::Integer(3)));
    /// for mode in [Mode::Binary, Mode::Structured] {
    ///     assert_eq!(Record::write(event.clone(), mode)?.read()?, event.clone().canonical(mode));
    /// }
    /// assert_eq!(event.canonical(Mode::Binary).extension("priority"), Some(&Value::Text("3".into())));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn canonical(self, mode: Mode) -> Self {
        match mode {
            Mode::Binary => self.extensions_become_text(|_| true).implied_type_is_stated().shape_follows_type(),
            Mode::Structured => self.shape_follows_type(),
        }
    }

    /// A header has no types, and guessing them would corrupt a string that looks like a number.
    pub(super) fn extensions_become_text(mut self, loses_its_type: fn(&Value<'_>) -> bool) -> Self {
        let convert = |value: Value<'a>| if loses_its_type(&value) { Value::Text(value.into_text()) } else { value };
        self.extensions = self.extensions.into_iter().map(|(name, value)| (name, convert(value))).collect();
        self
    }

    /// Only the JSON format can leave `application/json` unsaid.
    pub(super) fn implied_type_is_stated(mut self) -> Self {
        if matches!(self.data, Some(Data::Json(_))) {
            self.datacontenttype.get_or_insert(media::JSON.into());
        }
        self
    }

    /// A payload is bytes on the wire. They never change, but which variant of [`Data`] holds them may.
    pub(super) fn shape_follows_type(mut self) -> Self {
        self.data = self.data.map(|data| data.shaped_by(self.datacontenttype.as_deref()));
        self
    }
}

impl Data<'_> {
    /// The richest variant that keeps every byte through the JSON format.
    pub(super) fn shaped_by(self, media_type: Option<&str>) -> Self {
        match (self, media_type) {
            (json @ Self::Json(_), _) if media_type.is_none_or(media::is_json) => json,
            (data, Some(given)) if media::is_json(given) => match utf8(data.into_bytes()) {
                Ok(text) if json::is_one_value(&text) => Self::Json(text),
                Ok(text) => Self::Bytes(Self::Text(text).into_bytes()),
                Err(bytes) => Self::Bytes(bytes),
            },
            (data, Some(given)) if media::is_text(given) => {
                utf8(data.into_bytes()).map_or_else(Self::Bytes, Self::Text)
            }
            (data, _) => Self::Bytes(data.into_bytes()),
        }
    }
}

fn utf8(bytes: Cow<'_, [u8]>) -> Result<Cow<'_, str>, Cow<'_, [u8]>> {
    match bytes {
        Cow::Borrowed(slice) => str::from_utf8(slice).map(Cow::Borrowed).map_err(|_| bytes),
        Cow::Owned(bytes) => String::from_utf8(bytes).map(Cow::Owned).map_err(|error| error.into_bytes().into()),
    }
}
