//! How often the Publisher sends: at once when it is quiet, and in rounds when it is busy.
//!
//! Each wave costs us and the broker a request, however few records it has. With many requests open, each is mostly
//! waiting for the others anyway. So rounds are spaced to leave Kafka idle for as long as it takes over one.

use std::time::{Duration, Instant};

/// With fewer requests open than this, nothing waits.
const BUSY: usize = 50;
/// A round leaves early with this many records for every hundred open requests, since few more are likely to come.
const QUORUM_PERCENT: usize = 90;
const LONGEST_GAP: Duration = Duration::from_millis(20);

/// How long the most requests open at once is remembered. The present count dips whenever a round is answered.
const MEMORY: Duration = Duration::from_millis(50);

pub struct Pace {
    last_round: Instant,
    peak_requests: usize,
    peak_at: Instant,
}

pub struct Load {
    pub open_requests: usize,
    pub held_records: usize,
    /// How long Kafka's latest answer took.
    pub round_trip: Duration,
}

impl Pace {
    pub fn new(now: Instant) -> Self {
        Self { last_round: now, peak_requests: 0, peak_at: now }
    }

    /// Starts a round, or says how long it is until the next is due.
    pub fn start_round(&mut self, load: Load, now: Instant) -> Result<(), Duration> {
        if load.open_requests >= self.peak_requests || now >= self.peak_at + MEMORY {
            (self.peak_requests, self.peak_at) = (load.open_requests, now);
        }
        let due = self.last_round + (2 * load.round_trip).min(LONGEST_GAP);
        let is_gathering = self.peak_requests >= BUSY && 100 * load.held_records < QUORUM_PERCENT * self.peak_requests;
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

    fn slow(open_requests: usize, held_records: usize) -> Load {
        Load { open_requests, held_records, round_trip: Duration::from_secs(1) }
    }

    #[test]
    fn few_requests_never_wait_and_many_wait_only_while_they_last() {
        let now = Instant::now();
        let mut pace = Pace::new(now);
        assert_eq!(pace.start_round(slow(16, 1), now), Ok(()));
        assert_eq!(pace.start_round(slow(100_000, 1), now), Err(LONGEST_GAP));
        assert_eq!(pace.start_round(slow(1, 1), now + LONGEST_GAP), Ok(()));
        assert_eq!(pace.start_round(slow(1, 1), now + LONGEST_GAP), Err(LONGEST_GAP));
        assert_eq!(pace.start_round(slow(1, 1), now + MEMORY), Ok(()));
        assert_eq!(pace.start_round(slow(1, 1), now + MEMORY), Ok(()));
    }

    #[test]
    fn a_quick_broker_means_a_short_wait() {
        let (now, round_trip) = (Instant::now(), Duration::from_millis(1));
        assert_eq!(Pace::new(now).start_round(Load { round_trip, ..slow(1000, 1) }, now), Err(2 * round_trip));
    }

    #[test]
    fn a_quorum_leaves_at_once() {
        let now = Instant::now();
        let mut pace = Pace::new(now);
        assert_eq!(pace.start_round(slow(100, 89), now), Err(LONGEST_GAP));
        assert_eq!(pace.start_round(slow(100, 90), now), Ok(()));
    }
}
