//! The chosen letters of the dead-letter topic, and which of them were replayed.

use std::{
    collections::{BTreeMap, HashSet},
    fmt,
};

use anyhow::Result;

use crate::{
    cli::terminal::note,
    config,
    eventing::dead_letter::{DeadLetter, Entry, Ledger, MAX_REPLAYS, Origin},
    kafka::{Reader, Received, Sink, Start},
};

#[derive(clap::Args)]
pub struct Selection {
    /// Only letters with this reason, such as malformed-binary; may be repeated
    #[arg(long = "reason", value_name = "REASON")]
    reasons: Vec<String>,

    /// Only letters from TOPIC, TOPIC/PARTITION or TOPIC/PARTITION/OFFSET; may be repeated
    #[arg(long = "origin", value_name = "ORIGIN")]
    origins: Vec<String>,
}

impl Selection {
    fn includes(&self, letter: &DeadLetter<'_>) -> bool {
        let place = format!("{}/", letter.origin);
        let is_within = |wanted: &String| place.starts_with(&format!("{}/", wanted.trim_end_matches('/')));
        (self.reasons.is_empty() || self.reasons.contains(&letter.reason))
            && (self.origins.is_empty() || self.origins.iter().any(is_within))
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum State {
    Waiting,
    Replayed,
    /// Its record has come back too often.
    Exhausted,
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Waiting => f.write_str("waiting"),
            Self::Replayed => f.write_str("already replayed"),
            Self::Exhausted => write!(f, "failed after {MAX_REPLAYS} replays"),
        }
    }
}

pub struct Letters<'a> {
    selection: &'a Selection,
    ledger: Ledger,
    /// One for each failed record, however often it was dead-lettered, in the order of the original log.
    chosen: BTreeMap<Origin, Box<DeadLetter<'static>>>,
    /// The keys of all whole letters, chosen or not.
    whole: HashSet<String>,
    replayed: HashSet<Origin>,
}

impl<'a> Letters<'a> {
    pub fn read(kafka: &config::Publisher, selection: &'a Selection) -> Result<Self> {
        let (ledger, chosen, whole, replayed) = Default::default();
        let mut letters = Self { selection, ledger, chosen, whole, replayed };
        Reader::open(kafka, &kafka.dlq_topic, Start::Beginning, true)?.drain(&mut letters)?;
        for key in letters.ledger.unfinished().filter(|key| !letters.whole.contains(*key)) {
            note(format_args!("{key} skipped: some parts of its letter are missing"));
        }
        Ok(letters)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&DeadLetter<'static>, State)> {
        self.chosen.values().map(|letter| match letter {
            _ if self.replayed.contains(&letter.origin) => (&**letter, State::Replayed),
            _ if letter.to_replay().is_none() => (&**letter, State::Exhausted),
            _ => (&**letter, State::Waiting),
        })
    }

    fn entry(&mut self, received: &Received<'_>) -> Result<Option<Entry>> {
        Ok(self.ledger.read(&received.record().read()?)?)
    }
}

impl Sink for Letters<'_> {
    fn take(&mut self, received: &Received<'_>) -> Result<()> {
        match self.entry(received) {
            Ok(Some(Entry::Letter(letter))) => {
                self.whole.insert(letter.origin.to_string());
                if self.selection.includes(&letter) {
                    self.chosen.insert(letter.origin.clone(), letter);
                }
            }
            Ok(Some(Entry::Replayed(origin))) => drop(self.replayed.insert(origin)),
            Ok(None) => {}
            Err(error) => note(format_args!("{} skipped, since it is no dead letter: {error}", received.origin())),
        }
        Ok(())
    }
}
