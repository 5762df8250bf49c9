//! One clock for idle connections, slow request heads and unread answers, none of which hyper times by itself.

use std::{
    sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::SeqCst},
    time::Duration,
};

use tokio::{
    sync::Notify,
    time::{Instant, sleep_until},
};

pub struct Activity {
    opened: Instant,
    requests: AtomicUsize,
    /// Milliseconds from `opened` to the end of the last request.
    last_request: AtomicU64,
    pub go_away: Notify,
    /// Whether we chose to close the connection between requests.
    pub dismissed: AtomicBool,
}

impl Activity {
    pub fn new() -> Self {
        let (requests, last_request, go_away, dismissed) = Default::default();
        Self { opened: Instant::now(), requests, last_request, go_away, dismissed }
    }

    pub fn begin_request(&self) {
        self.requests.fetch_add(1, SeqCst);
    }

    pub fn end_request(&self) {
        self.last_request.store(self.opened.elapsed().as_millis() as u64, SeqCst);
        self.requests.fetch_sub(1, SeqCst);
    }

    pub fn is_busy(&self) -> bool {
        self.requests.load(SeqCst) > 0
    }

    /// Ends when there has been no request for `span`.
    pub async fn quiet_from_now(&self, span: Duration) {
        let mut due = Instant::now() + span;
        while due > Instant::now() {
            sleep_until(due).await;
            due = match self.is_busy() {
                true => Instant::now() + span,
                false => self.opened + Duration::from_millis(self.last_request.load(SeqCst)) + span,
            };
        }
    }
}
