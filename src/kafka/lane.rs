//! One partition's records, in arrival order.

use std::{collections::VecDeque, time::Duration};

use super::{Outcome, Outgoing, Trouble, health::RECORD_OVERHEAD, round_trip::RoundTrip, ticket::Claim};

/// librdkafka sends no more for a partition that has more records in flight than this.
const SMALL_WAVE: usize = 4;

#[derive(Clone, Copy)]
pub struct LaneId {
    pub topic: usize,
    pub partition: usize,
}

/// Records leave a lane in waves, one wave at a time, and gather while it is away. A small wave can be joined,
/// unless its broker is busy.
///
/// A wave fits the topic's size limit, so the broker never refuses a batch for its sum. A record that is still
/// here is certainly not written. And librdkafka, which spins while a partition has more than it may send, never has.
#[derive(Default)]
pub struct Lane {
    /// An index into the outbox's producers.
    pub carrier: usize,
    held: VecDeque<(Outgoing, Claim)>,
    /// Records of the current wave that have no outcome yet.
    flying: usize,
    wave_records: usize,
    wave_bytes: usize,
    /// Set once the broker has shown that its limit is below the one we know.
    wave_cap: Option<usize>,
    last_false_offset: Option<i64>,
    pub round_trip: RoundTrip,
}

impl Lane {
    pub fn new(carrier: usize) -> Self {
        Self { carrier, ..Self::default() }
    }

    pub fn hold(&mut self, record: Outgoing, claim: Claim) {
        self.held.push_back((record, claim));
    }

    pub fn is_ready(&self) -> bool {
        let may_join = || self.flying + self.held.len() <= SMALL_WAVE && !self.round_trip.shows_a_queue();
        !self.held.is_empty() && (self.flying == 0 || may_join())
    }

    /// The records that leave now, from a lane that is ready. Each must be reported to [`Lane::land`].
    pub fn take_wave(&mut self, max_record_bytes: usize) -> impl ExactSizeIterator<Item = (Outgoing, Claim)> {
        let room = self.wave_cap.unwrap_or(usize::MAX).min(max_record_bytes + RECORD_OVERHEAD);
        if self.flying == 0 {
            (self.wave_records, self.wave_bytes) = (0, 0);
        }
        let before = self.wave_records;
        for (record, _) in &self.held {
            let bytes = self.wave_bytes + record.size + RECORD_OVERHEAD;
            if bytes > room && self.wave_records > 0 {
                break;
            }
            (self.wave_records, self.wave_bytes) = (self.wave_records + 1, bytes);
        }
        self.flying += self.wave_records - before;
        self.held.drain(..self.wave_records - before)
    }

    /// Notes that a record of the wave has ended, and returns what to tell its sender.
    pub fn land(&mut self, outcome: Outcome, took: Duration) -> Outcome {
        self.flying -= 1;
        match outcome {
            // When the broker gives no offset, librdkafka counts a batch's records up from a negative one.
            Outcome::Written { partition, offset } => {
                self.round_trip.note(took);
                let is_false = offset < 0 || self.last_false_offset == Some(offset - 1);
                self.last_false_offset = (is_false && self.flying > 0).then_some(offset);
                Outcome::Written { partition, offset: if is_false { -1 } else { offset } }
            }
            // Only a record that flew alone is to blame for its size. Smaller waves will single it out.
            Outcome::NotWritten(Trouble::TooLarge) if self.wave_records > 1 => {
                self.wave_cap = Some(self.wave_bytes / 2);
                Outcome::NotWritten(Trouble::Refused(rdkafka::error::RDKafkaErrorCode::MessageBatchTooLarge))
            }
            other => other,
        }
    }

    /// Takes back the oldest held record, if `is_due` says so.
    pub fn withdraw(&mut self, is_due: impl FnOnce(&Claim) -> bool) -> Option<Claim> {
        let (_, claim) = self.held.front()?;
        is_due(claim).then(|| self.held.pop_front()).flatten().map(|(_, claim)| claim)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quick_refusal_does_not_make_later_answers_look_slow() {
        let mut lane = Lane { flying: 2, ..Lane::default() };
        lane.land(Outcome::NotWritten(Trouble::TopicMissing), Duration::ZERO);
        lane.land(Outcome::Written { partition: 0, offset: 0 }, Duration::from_millis(30));
        assert!(!lane.round_trip.shows_a_queue());
    }
}
