use proptest::prelude::*;
use serde_json::{Value as Json, json};
use wolfram::eventing::{
    Data, Envelope, Value, json,
    kafka::{Header, Mode, Reason, Record},
};

use crate::generators::*;

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn reading_what_was_written_gives_the_canonical_event(event in events()) {
        for mode in [Mode::Binary, Mode::Structured] {
            let (record, canonical) = (Record::write(event.clone(), mode)?, event.clone().canonical(mode));
            prop_assert_eq!(record.mode(), Some(mode));
            prop_assert_eq!(&record.read()?, &canonical);
            prop_assert_eq!(&canonical.clone().canonical(mode), &canonical);
            prop_assert_eq!(canonical.data.map(Data::into_bytes), event.data.clone().map(Data::into_bytes));
        }
    }

    #[test]
    fn a_json_line_is_one_line_and_gives_the_same_record(event in events()) {
        let mut line = Vec::new();
        event.clone().write_json_line(&mut line);
        prop_assert_eq!(line.iter().position(|byte| b"\r\n".contains(byte)), Some(line.len() - 1));
        prop_assert_eq!(Record::binary(json::read(&line)?), Record::binary(event));
    }

    #[test]
    fn whatever_is_read_is_valid(record in records()) {
        match record.read() {
            Ok(event) => prop_assert_eq!(event.validate(), Ok(())),
            Err(failure) => prop_assert_eq!(failure.reason == Reason::UnknownEncoding, record.mode().is_none()),
        }
    }
}

fn binary(more: &[(&'static str, &'static [u8])]) -> Record<'static> {
    let mut record = Record::binary(Envelope::new("1", "/s", "t"));
    record
        .headers
        .extend(more.iter().map(|(name, value)| Header { name: (*name).into(), value: Some((*value).into()) }));
    record
}

fn structured(value: Option<&'static str>) -> Record<'static> {
    let headers = vec![Header::text("content-type", "Application/CloudEvents+JSON; charset=UTF-8")];
    Record { key: None, headers, value: value.map(|text| text.as_bytes().into()) }
}

#[test]
fn each_failure_has_its_reason_and_names_its_cause() {
    let old = Record { headers: vec![Header::text("ce_specversion", "0.3")], ..Record::default() };
    for (record, reason, word) in [
        (Record::default(), Reason::UnknownEncoding, "ce_specversion"),
        (structured(None), Reason::MalformedStructured, "JSON object"),
        (structured(Some(r#"{"specversion":"1.0"}"#)), Reason::MalformedStructured, "id"),
        (structured(Some(r#"{"specversion":"0.3"}"#)), Reason::Unconvertible, "0.3"),
        (old, Reason::Unconvertible, "0.3"),
        (binary(&[("ce_time", b"noon")]), Reason::MalformedBinary, "time"),
        (binary(&[("ce_id", b"2")]), Reason::MalformedBinary, "ce_id"),
        (binary(&[("ce_subject", b"\xff")]), Reason::MalformedBinary, "UTF-8"),
    ] {
        let failure = record.read().unwrap_err();
        assert!(failure.reason == reason && failure.detail.contains(word), "{failure} for {record:?}");
    }
    assert!(binary(&[("ce_id", b"1"), ("other", b"\xff")]).read().is_ok());
}

#[test]
fn an_event_that_no_reader_would_take_is_not_written() {
    let good = Envelope::new("1", "/s", "t");
    let extended = |name: &'static str, value| Envelope { extensions: vec![(name.into(), value)], ..good.clone() };
    for event in [
        Envelope { id: " ".into(), ..good.clone() },
        Envelope { data: Some(Data::Json(r#"1,"subject":"smuggled""#.into())), ..good.clone() },
        extended("subject", Value::Text("x".into())),
        extended("data", Value::Integer(1)),
        extended("Upper", Value::Integer(1)),
        extended("control", Value::Json("[\"\u{7f}\"]".into())),
    ] {
        assert!(Record::write(event.clone(), Mode::Binary).is_err(), "{event:?}");
    }
}

#[test]
fn the_first_record_format_stays_readable_and_is_still_written() {
    let fixture: Json = serde_json::from_str(include_str!("fixtures/record.json")).unwrap();
    let bytes = |name: &str| Some(fixture[name].as_str().unwrap().as_bytes().into());
    let headers = fixture["headers"].as_array().unwrap().iter();
    let headers = headers.map(|pair| Header::text(pair[0].as_str().unwrap(), pair[1].as_str().unwrap())).collect();
    let record = Record { key: bytes("key"), headers, value: bytes("value") };
    let event = record.read().unwrap();
    assert_eq!(json!(String::from_utf8(event.to_json()).unwrap()), fixture["event"]);
    assert_eq!(Record::binary(event), record);
}
