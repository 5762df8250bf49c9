//! Good input, damaged in a few places. It starts from the fuzzer's seeds.

use std::fs;

use percent_encoding::{AsciiSet, CONTROLS, percent_encode};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::TestRunner;

use crate::support::{Request, Topic, Wolfram, token};
use crate::{properties, seeded};

/// What the parsers give a meaning to.
const FRAGMENTS: &[&str] = &[
    "",
    "\"",
    "\\",
    "{",
    "}",
    "[",
    "]",
    ",",
    ":",
    " ",
    "\t",
    "\n",
    "\0",
    "%",
    "%0A",
    "%C0",
    "%2F",
    "\\u0000",
    "\\ud800",
    "null",
    "é",
    "\u{85}",
    "\u{feff}",
    "0",
    "60",
    "99999999999999999999",
    "-",
    ".",
    "=",
    ";",
    "z",
    "data",
    "\nce-",
];

const UNSENDABLE: &AsciiSet = &CONTROLS.add(b' ');

fn damaged(seeds: Vec<Vec<u8>>) -> impl Strategy<Value = Vec<u8>> {
    let fragment =
        prop_oneof![3 => select(FRAGMENTS).prop_map(Vec::from), 1 => any::<u8>().prop_map(|byte| vec![byte])];
    let edits = prop::collection::vec((any::<Index>(), 0..3usize, fragment), 0..4);
    (select(seeds), edits).prop_map(|(mut bytes, edits)| {
        for (place, cut, fragment) in edits {
            let start = place.index(bytes.len() + 1);
            bytes.splice(start..bytes.len().min(start + cut), fragment);
        }
        bytes
    })
}

fn check(cases: u32, seeds: Vec<Vec<u8>>, property: impl Fn(&[u8])) {
    let outcome = TestRunner::new(seeded(cases)).run(&damaged(seeds), |bytes| {
        property(&bytes);
        Ok(())
    });
    outcome.unwrap();
}

fn check_target(target: &str, property: fn(&[u8])) {
    let folder = fs::read_dir(format!("{}/fuzz/seeds/{target}", env!("CARGO_MANIFEST_DIR"))).unwrap();
    let mut seeds: Vec<_> = folder.map(|seed| fs::read(seed.unwrap().path()).unwrap()).collect();
    seeds.sort();
    check(5000, seeds, property);
}

#[test]
fn structured_events() {
    check_target("structured", properties::structured);
}

#[test]
fn batches() {
    check_target("batch", properties::batch);
}

#[test]
fn requests() {
    check_target("request", properties::request);
}

#[test]
fn records() {
    check_target("record", properties::record);
}

#[test]
fn dead_letters() {
    check_target("dead_letter", properties::dead_letter);
}

#[test]
fn timestamps() {
    check_target("timestamp", properties::timestamp);
}

#[test]
fn settings() {
    check_target("setting", properties::setting);
}

#[test]
fn only_the_signed_token_passes() {
    let (topic, token) = (Topic::mock(1), token());
    let service = Wolfram::on(&topic).start();
    check(1000, vec![format!("Bearer {token}").into()], |header| {
        if header.iter().any(u8::is_ascii_control) {
            return;
        }
        let is_signed = header.trim_ascii().strip_suffix(token.as_bytes());
        let is_signed = is_signed
            .is_some_and(|scheme| scheme.ends_with(b" ") && scheme.trim_ascii().eq_ignore_ascii_case(b"bearer"));
        let request = Request::binary("a").path("/v1/events:validate").header("authorization", header);
        assert_eq!(service.send(&request).status, if is_signed { 200 } else { 401 });
    });
}

#[test]
fn no_path_or_trace_header_breaks_the_service() {
    let topic = Topic::mock(1);
    let service = Wolfram::on(&topic).start();
    let paths = ["/v1/events%3Avalidate", "/docs/index.html", "/health/ready?a=b"];
    check(500, paths.map(Vec::from).into(), |path| {
        let path = percent_encode(path, UNSENDABLE).to_string();
        let status = service.connect().send(&Request::get(&format!("/{}", path.trim_start_matches('/')))).status;
        assert!(status < 500, "{status}");
    });
    check(500, vec![b"00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01".into(), b"a=b,c@d=e".into()], |text| {
        if !text.iter().any(u8::is_ascii_control) {
            service.send(&Request::binary("a").header("traceparent", text).header("tracestate", text)).expect(200);
        }
    });
}

#[test]
fn a_settings_file_is_taken_or_refused_with_a_sentence() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let seed =
        "[ingest]\nmax-event-bytes = 1024\nmax-past-skew = \"90 days\"\n[publisher.properties]\nlinger.ms = [5]\n";
    check(200, vec![seed.into()], |text| {
        fs::write(&file, text).unwrap();
        let wolfram = Wolfram::command(&["config"]).env("WOLFRAM_CONFIG", file.path()).env("AUTH_ENABLED", "false");
        let output = wolfram.to_command().output().unwrap();
        let complaint = String::from_utf8_lossy(&output.stderr);
        assert_eq!(output.status.code(), Some(i32::from(!complaint.is_empty())), "{complaint}");
    });
}
