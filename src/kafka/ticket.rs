use std::{sync::Arc, time::Instant};

use parking_lot::Mutex;

use super::{Outcome, Trouble};

type Settle = Box<dyn FnOnce(Vec<Outcome>) + Send + Sync>;

/// The outcomes of one request's records, true at every moment.
///
/// It settles when it is dropped: when its last record is done with, or when a crash throws the records away.
/// So no path can leave a request unanswered.
pub struct Ticket {
    pub(super) admitted: Instant,
    outcomes: Mutex<Vec<Outcome>>,
    settle: Option<Settle>,
}

impl Ticket {
    pub fn new(records: usize, settle: impl FnOnce(Vec<Outcome>) + Send + Sync + 'static) -> Self {
        let outcomes = Mutex::new(vec![Outcome::NotWritten(Trouble::Restarting); records]);
        Self { admitted: Instant::now(), outcomes, settle: Some(Box::new(settle)) }
    }

    /// Settles with none of the records written.
    pub fn refuse(mut self, trouble: Trouble) {
        self.outcomes.get_mut().fill(Outcome::NotWritten(trouble));
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        if let Some(settle) = self.settle.take() {
            settle(std::mem::take(self.outcomes.get_mut()));
        }
    }
}

/// One record's share of a ticket.
pub struct Claim {
    pub ticket: Arc<Ticket>,
    pub index: usize,
}

impl Claim {
    pub fn set(&self, outcome: Outcome) {
        self.ticket.outcomes.lock()[self.index] = outcome;
    }
}
