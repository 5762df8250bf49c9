//! The bound on the Publisher's mailbox, since ractor's mailboxes have none.

use std::time::Instant;

use tokio::sync::{Semaphore, SemaphorePermit, TryAcquireError};

use crate::{
    kafka::Trouble,
    telemetry::{Counted, Vitals},
};

pub struct Bound {
    places: Semaphore,
    capacity: usize,
    vitals: &'static Vitals,
}

/// One request's place. It is kept until the last record's outcome, for the backlog is of records awaiting Kafka.
pub struct Place {
    _permit: SemaphorePermit<'static>,
    _counted: Counted,
}

impl Bound {
    pub fn new(capacity: usize, vitals: &'static Vitals) -> Self {
        vitals.mailbox_capacity.set(capacity as i64);
        Self { places: Semaphore::new(capacity), capacity, vitals }
    }

    /// Waits for a place, first come first served, until `deadline`.
    pub async fn enter(&'static self, deadline: Instant) -> Result<Place, Trouble> {
        let permit = match self.places.try_acquire() {
            Ok(permit) => permit,
            Err(TryAcquireError::Closed) => return Err(Trouble::ShuttingDown),
            Err(TryAcquireError::NoPermits) => {
                let turn = Box::pin(tokio::time::timeout_at(deadline.into(), self.places.acquire())).await;
                turn.map_err(|_| Trouble::QueueFull)?.map_err(|_| Trouble::ShuttingDown)?
            }
        };
        Ok(Place { _permit: permit, _counted: Counted::new(&self.vitals.mailbox_depth) })
    }

    /// Waits until every place is back or `deadline` has passed, and admits nobody afterwards.
    pub async fn close(&self, deadline: Instant) {
        let _all = tokio::time::timeout_at(deadline.into(), self.places.acquire_many(self.capacity as u32)).await;
        self.places.close();
    }
}
