//! The restart policy, since ractor restarts nothing by itself.

use std::{
    collections::VecDeque,
    time::{Duration, Instant},
};

use crate::telemetry::Failure;

/// More crashes than this in the window, across the tree, end the process.
const BUDGET: usize = 5;
const WINDOW: Duration = Duration::from_secs(60);

const FIRST_BACKOFF: Duration = Duration::from_millis(50);
const LONGEST_BACKOFF: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct RestartPolicy {
    recent: VecDeque<(Instant, &'static str, Failure)>,
}

#[derive(Debug, PartialEq)]
pub struct Decision {
    pub backoff: Duration,
    pub over_budget: bool,
}

impl RestartPolicy {
    pub fn decide(&mut self, actor: &'static str, failure: Failure, now: Instant) -> Decision {
        self.recent.retain(|(at, ..)| now < *at + WINDOW);
        let repeats = self.recent.iter().filter(|(_, failed, _)| *failed == actor).count() as u32;
        self.recent.push_back((now, actor, failure));
        Decision {
            backoff: FIRST_BACKOFF.saturating_mul(2u32.saturating_pow(repeats)).min(LONGEST_BACKOFF),
            over_budget: self.recent.iter().filter(|(.., failure)| *failure == Failure::Crash).count() > BUDGET,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn backoff_doubles_until_the_budget_is_spent_and_a_quiet_window_restores_both() {
        let (mut policy, now) = (RestartPolicy::default(), Instant::now());
        let decisions: Vec<_> = (0..6).map(|_| policy.decide("publisher", Failure::Crash, now)).collect();
        assert_eq!(decisions.iter().map(|d| d.backoff.as_millis()).collect::<Vec<_>>(), [50, 100, 200, 400, 800, 1600]);
        assert_eq!(decisions.iter().position(|decision| decision.over_budget), Some(5));
        let later = policy.decide("publisher", Failure::Crash, now + WINDOW);
        assert_eq!(later, Decision { backoff: FIRST_BACKOFF, over_budget: false });
    }

    #[test]
    fn fatal_producer_errors_never_end_the_process() {
        let (mut policy, now) = (RestartPolicy::default(), Instant::now());
        let last = (0..100).map(|_| policy.decide("publisher", Failure::FatalProducerError, now)).last();
        assert_eq!(last, Some(Decision { backoff: LONGEST_BACKOFF, over_budget: false }));
    }
}
