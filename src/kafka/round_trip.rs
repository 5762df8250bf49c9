//! Whether a partition's answers are slow because its broker is far away, or because it is busy.
//!
//! Sending more before an answer hides distance. To a busy broker it is only more requests, which make it slower.

use std::{mem, time::Duration};

/// The usual time shows a queue once it is this many times the least.
const QUEUE_FACTOR: f32 = 1.5;

#[derive(Default)]
pub struct RoundTrip {
    pub latest: Duration,
    usual: Duration,
    /// It creeps up, so that a leader which has moved further away is not taken for a busy one for ever.
    least: Option<Duration>,
}

impl RoundTrip {
    /// Records that left and landed together took the same time, and count as one answer.
    pub fn note(&mut self, took: Duration) {
        if mem::replace(&mut self.latest, took) == took {
            return;
        }
        self.usual = (self.usual * 7 + took) / 8;
        self.least = Some(self.least.map_or(took, |least| took.min(least + least / 1024)));
    }

    pub fn shows_a_queue(&self) -> bool {
        self.least.is_some_and(|least| self.usual > least.mul_f32(QUEUE_FACTOR))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slower_answers_are_a_queue_until_they_have_become_the_rule() {
        let mut round_trip = RoundTrip::default();
        let mut shows_a_queue_after = |answers, millis| {
            for answer in 0..answers {
                let took = Duration::from_millis(millis) + Duration::from_nanos(answer);
                (0..100).for_each(|_record| round_trip.note(took));
            }
            round_trip.shows_a_queue()
        };
        assert!(!shows_a_queue_after(100, 30), "distance alone");
        assert!(shows_a_queue_after(20, 60), "a busy broker");
        assert!(!shows_a_queue_after(20, 30), "its queue has gone");
        assert!(!shows_a_queue_after(1000, 60), "a leader further away");
    }
}
