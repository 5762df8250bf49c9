//! A producer, the records that it has been handed, and when to give up on it.

use std::{
    mem,
    time::{Duration, Instant},
};

use rdkafka::error::RDKafkaErrorCode;
use slab::Slab;

use super::{Outcome, Outgoing, Trouble, lane::LaneId, producer::Producer, ticket::Claim};

/// How long a producer that must be replaced may go on waiting for its healthy partitions' answers.
const RETIREMENT: Duration = Duration::from_secs(1);

pub struct Carrier {
    pub producer: Producer,
    flights: Slab<Flight>,
    retiring_since: Option<Instant>,
}

pub struct Flight {
    pub lane: LaneId,
    pub departed: Instant,
    /// `None` once the sender has been told that we do not know.
    pub claim: Option<Claim>,
}

/// A record that has ended.
pub type Landing = (Flight, Outcome);

impl Carrier {
    pub fn new(producer: Producer) -> Self {
        Self { producer, flights: Slab::new(), retiring_since: None }
    }

    pub fn is_retiring(&self) -> bool {
        self.retiring_since.is_some()
    }

    /// A record that the producer refuses lands at once.
    pub fn send(&mut self, topic: &str, lane: LaneId, record: Outgoing, claim: Claim, now: Instant) -> Option<Landing> {
        claim.set(Outcome::Unknown(Trouble::Restarting));
        let flight = self.flights.insert(Flight { lane, departed: now, claim: Some(claim) });
        let code = self.producer.send(topic, lane.partition, record, flight).err()?;
        // The probe has seen this partition, so the producer's metadata is stale.
        if matches!(code, RDKafkaErrorCode::UnknownPartition | RDKafkaErrorCode::UnknownTopic) {
            self.retiring_since.get_or_insert(now);
        }
        Some((self.flights.remove(flight), Outcome::NotWritten(code.into())))
    }

    /// The records that Kafka has answered for.
    pub fn landings(&mut self) -> impl Iterator<Item = Landing> {
        self.producer.take_reports().into_iter().map(|report| (self.flights.remove(report.flight), report.outcome))
    }

    /// Takes the claims of records whose senders should wait no longer. The records fly on.
    pub fn give_up(&mut self, is_due: impl Fn(&Claim) -> bool) -> impl Iterator<Item = (LaneId, Claim)> {
        self.flights.iter_mut().filter_map(move |(_, flight)| Some((flight.lane, flight.claim.take_if(|c| is_due(c))?)))
    }

    /// Whether to replace the producer now: the one way to stop its retries that cannot duplicate another record.
    pub fn review(&mut self, timeout: Duration, now: Instant) -> bool {
        let stuck = self.flights.iter().filter(|(_, flight)| now >= flight.departed + timeout).count();
        if stuck > 0 {
            self.retiring_since.get_or_insert(now);
        }
        self.retiring_since.is_some_and(|since| stuck == self.flights.len() || now >= since + RETIREMENT)
    }

    /// Every record of the old producer lands, as unknown unless it has been answered for.
    pub fn replace(&mut self, producer: Producer, trouble: Trouble) -> Vec<Landing> {
        let mut old = mem::replace(self, Self::new(producer));
        let mut landings: Vec<_> = old.landings().collect();
        landings.extend(old.flights.drain().map(|flight| (flight, Outcome::Unknown(trouble))));
        old.producer.discard();
        landings
    }
}
