use proptest::prelude::*;
use wolfram::eventing::{
    Timestamp,
    dead_letter::{DEFAULT_SOURCE, DeadLetter, Entry, Ledger, Origin, REPLAY_ATTEMPT, REPLAY_OF},
    json,
    kafka::{Header, Record},
};

use crate::generators::*;

fn letter(record: Record<'static>) -> DeadLetter<'static> {
    DeadLetter {
        origin: Origin { topic: "events".into(), partition: 3, offset: 42, timestamp: Some(1_782_907_140_000) },
        reason: "malformed-binary".into(),
        detail: "the required attribute id is missing".into(),
        failed_at: Timestamp::parse("2026-07-01T12:00:00Z").unwrap(),
        source: DEFAULT_SOURCE.into(),
        record,
    }
}

fn entries<'a>(records: impl IntoIterator<Item = &'a Record<'static>>) -> Vec<Entry> {
    let mut ledger = Ledger::default();
    records.into_iter().filter_map(|record| ledger.read(&record.read().unwrap()).unwrap()).collect()
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_letter_loses_nothing(record in records()) {
        let letter = letter(record);
        prop_assert_eq!(DeadLetter::from_event(&letter.to_record().read()?)?, letter);
    }
}

#[test]
fn the_first_letter_format_stays_readable_and_is_still_written() {
    let fixture = include_str!("fixtures/dead-letter.json").trim_end();
    let mut headers =
        Vec::from([("ce_specversion", "1.0"), ("twice", "a"), ("twice", "b")].map(|(n, v)| Header::text(n, v)));
    headers.push(Header { name: "null".into(), value: None });
    let letter = letter(Record { key: Some(b"k\xff".into()), headers, value: Some(b"\0\xff".into()) });
    assert_eq!(DeadLetter::from_event(&json::read(fixture.as_bytes()).unwrap()).unwrap(), letter);
    assert_eq!(str::from_utf8(&letter.to_record().value.unwrap()).unwrap(), fixture);
}

#[test]
fn parts_are_smaller_than_the_record_and_join_in_any_order_without_mixing_attempts() {
    // Control characters make the largest letters, at six bytes each.
    let headers = vec![Header::text("h", "\0".repeat(10_000))];
    let first = letter(Record { key: None, headers, value: Some(vec![7; 10_000].into()) });
    let second = DeadLetter { failed_at: Timestamp::now(), ..first.clone() };
    let (broken_off, parts) = (first.to_parts(), second.to_parts());
    assert!(parts.iter().all(|part| part.value.as_ref().unwrap().len() <= 10_000));
    assert_eq!(entries(broken_off[..2].iter().chain(parts.iter().rev())), [Entry::Letter(second.into())]);
    assert_eq!(entries([&first.to_receipt()]), [Entry::Replayed(first.origin)]);
}

#[test]
fn a_record_is_replayed_three_times_at_most() {
    let mut record = Record::default();
    for attempt in ["1", "2", "3"] {
        record = letter(record).to_replay().unwrap();
        assert_eq!(record.headers, [Header::text(REPLAY_ATTEMPT, attempt), Header::text(REPLAY_OF, "events/3/42")]);
    }
    assert_eq!(letter(record).to_replay(), None);
}
