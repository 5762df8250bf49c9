//! Writing the JSON event format.

use super::{Data, Envelope, SPEC_VERSION, Timestamp, Value};

impl Envelope<'_> {
    /// The event as a JSON document, whose payload reads back as the same bytes.
    ///
    /// An event built by hand should pass [`Envelope::validate`] first.
    ///
    /// ```
    /// use wolfram::eventing::{Data, Envelope};
    ///
    /// let event = Envelope { data: Some(Data::Json("1.50".into())), ..Envelope::new("1", "/till", "sale") };
    /// assert_eq!(event.to_json(), br#"{"specversion":"1.0","id":"1","source":"/till","type":"sale","data":1.50}"#);
    /// ```
    pub fn to_json(&self) -> Vec<u8> {
        let data = self.data.as_ref().map(|data| data.borrowed().shaped_by(self.datacontenttype.as_deref()));
        let mut out = Vec::new();
        self.write(data.as_ref(), &mut out);
        out
    }

    /// Appends the event to `out` as one line. JSON data that spans lines goes in `data_base64`, to keep its bytes.
    pub fn write_json_line(self, out: &mut Vec<u8>) {
        let event = self.shape_follows_type();
        match &event.data {
            Some(Data::Json(text)) if text.contains('\n') || text.contains('\r') => {
                let event = event.implied_type_is_stated();
                event.write(event.data.as_ref().map(|data| Data::Bytes(data.as_bytes().into())).as_ref(), out);
            }
            data => event.write(data.as_ref(), out),
        }
        out.push(b'\n');
    }

    fn write(&self, data: Option<&Data<'_>>, out: &mut Vec<u8>) {
        let context = [
            (r#"{"specversion":"#, Some(SPEC_VERSION)),
            (r#","id":"#, Some(&self.id)),
            (r#","source":"#, Some(&self.source)),
            (r#","type":"#, Some(&self.event_type)),
            (r#","subject":"#, self.subject.as_deref()),
            (r#","time":"#, self.time.as_ref().map(Timestamp::as_str)),
            (r#","dataschema":"#, self.dataschema.as_deref()),
            (r#","datacontenttype":"#, self.datacontenttype.as_deref()),
        ];
        for (name, text) in context.into_iter().filter_map(|(name, text)| Some((name, text?))) {
            string(raw(out, name), text);
        }
        for (name, value) in &self.extensions {
            let out = raw(string(raw(out, ","), name), ":");
            match value {
                Value::Text(text) => string(out, text),
                other => raw(out, &other.clone().into_text()),
            };
        }
        match data {
            None => raw(out, "}"),
            Some(Data::Json(text)) => raw(raw(raw(out, r#","data":"#), text), "}"),
            Some(Data::Text(text)) => raw(string(raw(out, r#","data":"#), text), "}"),
            Some(Data::Bytes(bytes)) => {
                base64_simd::STANDARD.encode_append(bytes, raw(out, r#","data_base64":""#));
                raw(out, r#""}"#)
            }
        };
    }
}

impl Data<'_> {
    fn borrowed(&self) -> Data<'_> {
        match self {
            Self::Json(text) => Data::Json(text.as_ref().into()),
            other => Data::Bytes(other.as_bytes().into()),
        }
    }
}

fn raw<'o>(out: &'o mut Vec<u8>, json: &str) -> &'o mut Vec<u8> {
    out.extend_from_slice(json.as_bytes());
    out
}

fn string<'o>(out: &'o mut Vec<u8>, text: &str) -> &'o mut Vec<u8> {
    serde_json::to_writer(&mut *out, text).expect("a Vec takes any string");
    out
}
