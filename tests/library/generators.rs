use proptest::{collection, option, prelude::*, sample::select, test_runner::RngSeed};
use wolfram::eventing::{
    Data, Envelope, Timestamp, Value,
    kafka::{Header, Record},
};

pub fn seeded() -> ProptestConfig {
    ProptestConfig { cases: 400, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() }
}

const JSON: &[&str] = &["null", "1.50", "1e400", r#""\ud800""#, r#"{"b":1, "a":[]}"#, "{\r\n \"a\": 1\n}"];
const TYPES: &[&str] = &[
    "application/json",
    "APPLICATION/ld+JSON; charset=utf-8",
    "text/plain",
    "application/xml",
    "image/png",
    "application/cloudevents+json",
];
const TIMES: &[&str] =
    &["2026-07-01T11:59:00Z", "2026-07-01T13:59:00.1200+02:00", "0001-01-01T00:00:00.000000001-00:00"];

fn text() -> impl Strategy<Value = String> {
    r#"[ a-z0-9"\\%#é😀]{0,6}[a-z]"#
}

fn bytes() -> impl Strategy<Value = Vec<u8>> {
    let json = (select(JSON), select(&["", " ", "\n"][..])).prop_map(|(json, end)| [json, end].concat().into_bytes());
    prop_oneof![collection::vec(any::<u8>(), 0..8), text().prop_map(String::into_bytes), json, Just(vec![])]
}

/// Valid events, with every pairing of payload and media type.
pub fn events() -> impl Strategy<Value = Envelope<'static>> {
    let value = prop_oneof![
        prop_oneof![text(), select(&["", "true", "7", "[]"][..]).prop_map(String::from)]
            .prop_map(|t| Value::Text(t.into())),
        any::<bool>().prop_map(Value::Boolean),
        any::<i32>().prop_map(Value::Integer),
        select(&["1.0", "-0", "4294967296", r#"{"a":[null," "]}"#][..]).prop_map(|json| Value::Json(json.into())),
    ];
    let data = prop_oneof![
        select(JSON).prop_map(|json| Data::Json(json.into())),
        "(?s).{0,8}".prop_map(|text| Data::Text(text.into())),
        bytes().prop_map(|bytes| Data::Bytes(bytes.into())),
    ];
    let extensions = collection::btree_map("x[a-z0-9]{0,3}", value, 0..4).prop_map(Vec::from_iter).prop_shuffle();
    let schema = select(&["https://example.com/a.json", "HTTP://Example.com:80/../é", "urn:x:y"][..]);
    let optional = (option::of(text()), option::of(select(TIMES)), option::of(schema), option::of(select(TYPES)));
    (text(), "/[a-zé/]{0,6}", text(), optional, extensions, option::of(data)).prop_map(
        |(id, source, event_type, (subject, time, schema, media_type), extensions, data)| Envelope {
            subject: subject.map(Into::into),
            time: time.map(|time| Timestamp::parse(time).unwrap()),
            dataschema: schema.map(Into::into),
            datacontenttype: media_type.map(Into::into),
            extensions: extensions.into_iter().map(|(name, value)| (name.into(), value)).collect(),
            data,
            ..Envelope::new(id, source, event_type)
        },
    )
}

/// Anything that a topic may hold, often close to an event.
pub fn records() -> impl Strategy<Value = Record<'static>> {
    let names =
        &["ce_specversion", "ce_id", "ce_source", "ce_type", "ce_time", "ce_data", "ce_", "content-type", ""][..];
    let likely = select(&["1.0", "0.3", "application/cloudevents+json"][..]).prop_map(Vec::from);
    let header = (select(names), option::weighted(0.9, prop_oneof![likely, bytes()]))
        .prop_map(|(name, value)| Header { name: name.into(), value: value.map(Into::into) });
    (option::of(bytes()), collection::vec(header, 0..6), option::of(bytes())).prop_map(|(key, headers, value)| Record {
        key: key.map(Into::into),
        headers,
        value: value.map(Into::into),
    })
}
