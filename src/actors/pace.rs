//! How often the Publisher sends: at once when it is quiet, and in rounds when it is busy.
//!
//! Each wave costs us and the broker a request, however few records it has. With many requests open, each is mostly
//! waiting for the others anyway, so a round leaves when most of them have gathered, and the rest keep us busy meanwhile.

use std::time::{Duration, Instant};

/// With fewer requests open than this, nothing waits.
const BUSY: usize = 50;
/// A round leaves with this many records for every hundred open requests, or else once its gap has passed.
const QUORUM_PERCENT: usize = 60;
const GAP_PER_REQUEST: Duration = Duration::from_micros(100);
const LONGEST_GAP: Duration = Duration::from_millis(20);

/// How long the most requests open at once is remembered. The present count dips whenever a round is answered.
const MEMORY: Duration = Duration::from_millis(50);

pub struct Pace {
    last_round: Instant,
    peak_requests: usize,
    peak_at: Instant,
}

impl Pace {
    pub fn new(now: Instant) -> Self {
        Self { last_round: now, peak_requests: 0, peak_at: now }
    }

    /// Starts a round, or says how long it is at most until the next.
    pub fn start_round(&mut self, held_records: usize, open_requests: usize, now: Instant) -> Result<(), Duration> {
        if open_requests >= self.peak_requests || now >= self.peak_at + MEMORY {
            (self.peak_requests, self.peak_at) = (open_requests, now);
        }
        let due = self.last_round + (GAP_PER_REQUEST * self.peak_requests as u32).min(LONGEST_GAP);
        let is_gathering = self.peak_requests >= BUSY && 100 * held_records < QUORUM_PERCENT * self.peak_requests;
        if is_gathering && now < due {
            return Err(due - now);
        }
        self.last_round = now;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn few_requests_never_wait_and_many_wait_only_while_they_last() {
        let now = Instant::now();
        let mut pace = Pace::new(now);
        assert_eq!(pace.start_round(1, 16, now), Ok(()));
        assert_eq!(pace.start_round(1, 100_000, now), Err(LONGEST_GAP));
        assert_eq!(pace.start_round(1, 1, now + LONGEST_GAP), Ok(()));
        assert_eq!(pace.start_round(1, 1, now + LONGEST_GAP), Err(LONGEST_GAP));
        assert_eq!(pace.start_round(1, 1, now + MEMORY), Ok(()));
        assert_eq!(pace.start_round(1, 1, now + MEMORY), Ok(()));
    }

    #[test]
    fn a_quorum_leaves_at_once() {
        let now = Instant::now();
        let mut pace = Pace::new(now);
        assert_eq!(pace.start_round(59, 100, now), Err(100 * GAP_PER_REQUEST));
        assert_eq!(pace.start_round(60, 100, now), Ok(()));
    }
}
