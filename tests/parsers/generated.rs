//! Whatever a correct sender encodes comes back as it was.

use hyper::HeaderMap;
use hyper::header::HeaderName;
use percent_encoding::{AsciiSet, CONTROLS, NON_ALPHANUMERIC, utf8_percent_encode};
use proptest::prelude::*;
use serde_json::{Value, json};
use wolfram::eventing::json;
use wolfram::eventing::kafka::Record;

use crate::{binding, seeded};

/// The least that the HTTP binding lets a sender escape.
const REQUIRED: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b'%');

/// Not blank, and with no control character.
const ATTRIBUTE: &str = "[a-z%\"\\\\é😀][ -~é😀]{0,12}";

fn any_json() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        any::<Option<bool>>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        "[\\[\\]{}\"\\\\ a\né]{0,8}".prop_map(Value::from),
    ];
    leaf.prop_recursive(4, 24, 4, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            prop::collection::vec(("[a\" ]{0,3}", inner), 0..4).prop_map(Value::from_iter),
        ]
    })
}

fn binary_headers(extra: [(&'static str, String); 2]) -> HeaderMap {
    let fixed =
        [("ce-specversion", "1.0"), ("ce-source", "/s"), ("ce-type", "t")].map(|(name, text)| (name, text.into()));
    fixed.into_iter().chain(extra).map(|(name, text)| (HeaderName::from_static(name), text.parse().unwrap())).collect()
}

proptest! {
    #![proptest_config(seeded(1000))]

    #[test]
    fn both_modes_make_the_same_record(id in ATTRIBUTE, note in ATTRIBUTE, data: Vec<u8>, escape_all: bool) {
        prop_assume!(!data.is_empty());
        let encode = |text| utf8_percent_encode(text, if escape_all { NON_ALPHANUMERIC } else { REQUIRED }).to_string();
        let headers = binary_headers([("ce-id", encode(&id)), ("ce-note", encode(&note))]);
        let base64 = base64_simd::STANDARD.encode_to_string(&data);
        let document =
            json!({"specversion": "1.0", "id": id, "source": "/s", "type": "t", "note": note, "data_base64": base64});
        let document = document.to_string();

        let binary = binding::read_event(&headers, &data, true).1.unwrap();
        prop_assert_eq!(&binary.id, &id);
        prop_assert_eq!(Record::binary(binary), Record::binary(json::read(document.as_bytes()).unwrap()));
    }

    #[test]
    fn json_data_keeps_its_text_and_an_extension_is_compacted(value in any_json()) {
        let document =
            format!(r#"{{"specversion":"1.0","id":"a","source":"/s","type":"t","list":[ {value:#} ],"data": {value:#} }}"#);
        let event = json::read(document.as_bytes()).unwrap();
        prop_assert_eq!(event.extensions[0].1.clone().into_text(), format!("[{value}]"));
        prop_assert_eq!(event.data.unwrap().into_bytes().into_owned(), format!("{value:#}").into_bytes());
    }
}
