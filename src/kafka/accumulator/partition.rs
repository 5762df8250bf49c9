//! One partition's records, in arrival order.

use std::{collections::VecDeque, time::Instant};

use crate::kafka::{OutgoingRecord, delivery::RecordSlot, producer::STALL};

/// A record that is still here is certainly not written.
#[derive(Default)]
pub struct PartitionQueue {
    pub records: VecDeque<(OutgoingRecord, RecordSlot)>,
    /// `None` while the partition cannot be written to.
    pub leader: Option<i32>,
    /// When the batch that is in flight was sent.
    pub sent_at: Option<Instant>,
    /// When its last batch completed.
    pub completed_at: Option<Instant>,
    /// When its last batch was given up, until its leader changes or acknowledges any batch.
    pub timed_out_at: Option<Instant>,
    /// Whether its broker has it as ready.
    pub is_scheduled: bool,
    pub is_stalled: bool,
}

impl PartitionQueue {
    fn oldest(&self) -> Option<Instant> {
        self.records.front().map(|(_, slot)| slot.request.admitted)
    }

    /// Since when it has had records and no batch in flight. Lingering from then lets the senders that the last batch
    /// has just answered join this one.
    pub fn ready_since(&self) -> Option<Instant> {
        self.oldest().filter(|_| self.sent_at.is_none()).map(|oldest| oldest.max(self.completed_at.unwrap_or(oldest)))
    }

    pub fn set_leader(&mut self, leader: Option<i32>) {
        if leader != self.leader {
            (self.leader, self.timed_out_at) = (leader, None);
        }
    }

    /// Waiting for a turn at a broker that is making progress is overload, and not a stall.
    pub fn check_progress(&mut self, leaders_last_ack: Option<Instant>, now: Instant) {
        self.timed_out_at.take_if(|at| leaders_last_ack > Some(*at));
        let waiting_since = self.sent_at.or_else(|| self.oldest().map(|at| at.max(leaders_last_ack.unwrap_or(at))));
        self.is_stalled = self.timed_out_at.is_some() || waiting_since.is_some_and(|since| now >= since + STALL);
    }

    /// The oldest records that fit in `max_bytes`, and at least one.
    pub fn take(&mut self, max_bytes: usize, now: Instant) -> Vec<(OutgoingRecord, RecordSlot)> {
        let mut bytes = 0;
        let fitting = self.records.iter().take_while(|(record, _)| {
            bytes += record.size_in_batch();
            bytes <= max_bytes
        });
        let count = fitting.count().max(1);
        (self.sent_at, self.is_scheduled) = (Some(now), false);
        self.records.drain(..count).collect()
    }
}
