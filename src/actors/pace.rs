//! How often the Publisher sends: at once when it is quiet, and in rounds when it is busy.
//!
//! Each wave costs us and the broker a request, however few records it has. With many requests open, each is mostly
//! waiting for the others' turn on a core anyway, so gathering them for less time than that costs no throughput.

use std::time::{Duration, Instant};

/// The gap between rounds for each open request: well below what a request costs.
const GAP_PER_REQUEST: Duration = Duration::from_micros(12);
/// A shorter gap would be lost in the timer's granularity.
const SHORTEST_GAP: Duration = Duration::from_micros(600);
const LONGEST_GAP: Duration = Duration::from_millis(5);

/// How long the most requests open at once is remembered. The present count dips whenever a round is answered.
const MEMORY: Duration = Duration::from_millis(50);

pub struct Pace {
    last_round: Instant,
    peak_requests: u32,
    peak_at: Instant,
}

impl Pace {
    pub fn new(now: Instant) -> Self {
        Self { last_round: now, peak_requests: 0, peak_at: now }
    }

    /// Starts a round, or says how long it is until the next.
    pub fn start_round(&mut self, open_requests: u32, now: Instant) -> Result<(), Duration> {
        if open_requests >= self.peak_requests || now >= self.peak_at + MEMORY {
            (self.peak_requests, self.peak_at) = (open_requests, now);
        }
        let gap = (GAP_PER_REQUEST * self.peak_requests).min(LONGEST_GAP);
        let due = self.last_round + gap;
        if gap >= SHORTEST_GAP && now < due {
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
        assert_eq!(pace.start_round(16, now), Ok(()));
        assert_eq!(pace.start_round(100_000, now), Err(LONGEST_GAP));
        assert_eq!(pace.start_round(1, now + LONGEST_GAP), Ok(()));
        assert_eq!(pace.start_round(1, now + LONGEST_GAP), Err(LONGEST_GAP));
        assert_eq!(pace.start_round(1, now + MEMORY), Ok(()));
        assert_eq!(pace.start_round(1, now + MEMORY), Ok(()));
    }
}
