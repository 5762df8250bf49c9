//! The rules for attributes and extensions, in both modes.

use serde_json::{Value, json};

use crate::checks::*;
use crate::support::{Request, Topic, Wolfram, event};

fn structured(members: Value) -> Request {
    Request::structured(with(event("1"), members))
}

/// The same attribute in each mode.
fn both_modes(name: &str, value: &str) -> [Request; 2] {
    let header = if name == "datacontenttype" { "content-type".into() } else { format!("ce-{name}") };
    [Request::binary("1").header(&header, value), structured(json!({name: value}))]
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn attributes_are_forwarded_as_sent() {
    let long_name = "x".repeat(300);
    let long_header = format!("ce_{long_name}");
    let rows = [
        ("id", "ce_id", "Ünïcödé ☃ 😀"),
        ("type", "ce_type", "Any Text/At:All"),
        ("subject", "ce_subject", "a#b"),
        ("source", "ce_source", "HTTP://Example.TEST:80/a/../b?q#f"),
        ("source", "ce_source", "urn:uuid:6e8bc430-9c3a-11d9-9669-0800200c9a66"),
        ("source", "ce_source", "1-555-123-4567"),
        ("source", "ce_source", "/küche/温度"),
        ("dataschema", "ce_dataschema", "HTTPS://Example.TEST/./schema"),
        ("datacontenttype", "content-type", "Text/Plain;  Charset=\"UTF-8\""),
        ("0", "ce_0", "a name may be a digit"),
        (&long_name, &long_header, "a name may be long"),
    ];
    let rows = rows.map(|(name, header, value)| both_modes(name, value).map(|request| (request, header, Some(value))));
    assert_headers(&[], rows.into_iter().flatten());
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn an_extension_of_any_json_type_becomes_text_and_null_is_absent() {
    let rows = [
        (r#""x":"caf\u00e9 \ud83d\ude00 \"""#, "ce_x", Some("café 😀 \"")),
        (r#""\u0078":"escaped name""#, "ce_x", Some("escaped name")),
        (r#""x":"""#, "ce_x", Some("")),
        (r#""x":true"#, "ce_x", Some("true")),
        (r#""x":false"#, "ce_x", Some("false")),
        (r#""x":-7"#, "ce_x", Some("-7")),
        (r#""x":1.50"#, "ce_x", Some("1.50")),
        (r#""x":1E400"#, "ce_x", Some("1E400")),
        (r#""x":123456789012345678901234567890"#, "ce_x", Some("123456789012345678901234567890")),
        (r#""x":[ 1.0, "a b" ]"#, "ce_x", Some(r#"[1.0,"a b"]"#)),
        ("\"x\":{ \"b\" : 1,\n\"a\" : \"\\\" \" }", "ce_x", Some(r#"{"b":1,"a":"\" "}"#)),
        (r#""x":null"#, "ce_x", None),
        (r#""subject":null"#, "ce_subject", None),
        (r#""dataschema":null"#, "ce_dataschema", None),
        (r#""datacontenttype":null"#, "content-type", None),
    ];
    assert_headers(&[], rows.map(|(member, header, value)| (Request::structured(event_text(member)), header, value)));
}

#[test]
fn a_missing_attribute_is_named() {
    let names = [["id"], ["source"], ["type"]];
    let rows = names.iter().flat_map(|words @ [name]| {
        let requests = [
            Request::binary("1").without(&format!("ce-{name}")),
            Request::structured(without(event("1"), name)),
            structured(json!({*name: null})),
        ];
        requests.map(|request| (request, &words[..]))
    });
    let version: Refused = (Request::structured(without(event("1"), "specversion")), &["specversion"]);
    assert_refuses(&[], INVALID, rows.chain([version]));
}

#[test]
fn a_bad_value_is_refused_by_name_in_both_modes() {
    let rows: [(&[&str], &str); _] = [
        (&["specversion", "1.0"], "0.3"),
        (&["specversion", "1.0"], "1"),
        (&["specversion"], ""),
        (&["id"], ""),
        (&["id"], "  "),
        (&["id", "control"], "a\tb"),
        (&["type"], ""),
        (&["type", "control"], "a\u{85}b"),
        (&["subject"], ""),
        (&["subject"], " "),
        (&["time"], ""),
        (&["source"], ""),
        (&["source", "URI"], "has a space"),
        (&["source", "URI"], "/100%"),
        (&["source", "URI"], "http://[bad"),
        (&["dataschema", "absolute"], "/relative"),
        (&["dataschema"], ""),
        (&["datacontenttype", "media type"], "json"),
        (&["datacontenttype", "media type"], "text/plain, text/html"),
        (&["room", "control"], "a\tb"),
    ];
    let rows = rows.map(|(words, value)| both_modes(words[0], value).map(|request| (request, words)));
    assert_refuses(&[], INVALID, rows.into_iter().flatten());
}

#[test]
fn json_that_is_not_a_good_attribute_is_refused_by_name() {
    let rows: [Refused; _] = [
        (structured(json!({"specversion": 1.0})), &["specversion", "string"]),
        (structured(json!({"id": 1})), &["id", "string"]),
        (structured(json!({"source": ["/a"]})), &["source", "string"]),
        (structured(json!({"type": true})), &["type", "string"]),
        (structured(json!({"subject": {}})), &["subject", "string"]),
        (structured(json!({"time": 1_700_000_000})), &["time", "string"]),
        (structured(json!({"id": "a\nb"})), &["id", "control"]),
        (structured(json!({"subject": "a\0b"})), &["subject", "control"]),
        (structured(json!({"room": "a\u{7f}b"})), &["room", "control"]),
        (Request::structured(event_text(r#""subject":"\ud800""#)), &["subject"]),
    ];
    assert_refuses(&[], INVALID, rows);
}

#[test]
fn a_repeated_member_is_refused_by_name() {
    let rows: [(&str, &[&str]); _] = [
        (r#""id":"1""#, &["id"]),
        (r#""\u0069d":"2""#, &["id"]),
        (r#""room":null,"room":"b""#, &["room"]),
        (r#""data":1,"data":2"#, &["data"]),
    ];
    assert_refuses(&[], MALFORMED, rows.map(|(members, words)| (Request::structured(event_text(members)), words)));
}

#[test]
fn every_bad_extension_name_is_listed() {
    let rows: [Refused; _] = [
        (structured(json!({"camelCase": 1, "snake_case": 2, "é": 3, "fine": 4})), &["camelCase", "snake_case", "é"]),
        (structured(json!({"": 1})), &["name"]),
        (Request::binary("1").header("ce-my-ext", "1").header("ce-my_ext", "2"), &["my-ext", "my_ext"]),
        (Request::binary("1").header("ce-data_base64", "AA=="), &["data_base64"]),
        (Request::binary("1").header("ce-", "1"), &["name"]),
    ];
    assert_refuses(&[], INVALID, rows);
}

#[test]
fn extensions_and_nesting_have_limits() {
    let extensions = |count: usize| structured((0..count).map(|n| (format!("x{n}"), n)).collect());
    let nested = |depth: usize| {
        Request::structured(event_text(&format!(r#""data":{}{}"#, "[".repeat(depth), "]".repeat(depth))))
    };
    assert_refuses(&[], INVALID, [(extensions(1001), &["1000"][..])]);
    assert_refuses(&[], MALFORMED, [513, 400_000].map(|depth| (nested(depth), &["512"][..])));

    let topic = Topic::mock(1);
    let service = Wolfram::on(&topic).start();
    each([extensions(1000), nested(512)], |request| assert_eq!(service.send(request).status, 200));
}
