//! A way to reach an actor that survives its restarts, and measures its mailbox.

use std::time::{Duration, Instant};

use prometheus::HistogramTimer;
use ractor::{ActorRef, MessagingErr};
use tokio::sync::watch;

use crate::telemetry::{Counted, Vitals};

pub struct Address<M> {
    current: watch::Sender<Option<ActorRef<Letter<M>>>>,
    pub vitals: Vitals,
}

/// A message in a mailbox.
pub struct Letter<M> {
    message: M,
    vitals: &'static Vitals,
    sent: Instant,
    _queued: Option<Counted>,
}

impl<M: Send + 'static> Address<M> {
    pub fn new(vitals: Vitals) -> Self {
        Self { current: watch::Sender::new(None), vitals }
    }

    /// Called by each incarnation as it starts. It counts as up while it keeps the result.
    pub fn occupy(&'static self, actor: ActorRef<Letter<M>>) -> Counted {
        self.current.send_replace(Some(actor));
        self.vitals.begin()
    }

    /// Gives the message back if the actor is between incarnations.
    pub fn send(&'static self, message: M) -> Result<(), M> {
        match &*self.current.borrow() {
            Some(actor) => Letter::new(message, &self.vitals).post(actor),
            None => Err(message),
        }
    }

    /// Sends a message that the next incarnation would not miss.
    pub fn nudge(&'static self, message: M) {
        let _ = self.send(message);
    }

    /// Like [`Address::send`], but waits out a restart until `deadline`.
    pub async fn deliver(&'static self, mut message: M, deadline: Instant) -> Result<(), M> {
        loop {
            message = match self.send(message) {
                Ok(()) => return Ok(()),
                Err(message) if !self.pause_for_restart(deadline).await => return Err(message),
                Err(message) => message,
            };
        }
    }

    pub fn actor(&self) -> Option<ActorRef<Letter<M>>> {
        self.current.borrow().clone()
    }

    /// Waits a little for a new incarnation. Returns false once `deadline` has passed.
    pub async fn pause_for_restart(&self, deadline: Instant) -> bool {
        // Looking again now and then covers a restart that came just before the subscription.
        let pause = deadline.saturating_duration_since(Instant::now()).min(Duration::from_millis(100));
        let _ = Box::pin(tokio::time::timeout(pause, self.current.subscribe().changed())).await;
        !pause.is_zero()
    }

    /// For an actor's own timer, which ends with that incarnation.
    pub fn remind(&'static self, myself: &ActorRef<Letter<M>>, after: Duration, message: M) {
        myself.send_after(after, || Letter::new(message, &self.vitals));
    }
}

impl<M: Send + 'static> Letter<M> {
    pub fn new(message: M, vitals: &'static Vitals) -> Self {
        // A bounded mailbox counts admissions instead.
        let _queued = (vitals.mailbox_capacity.get() == 0).then(|| Counted::new(&vitals.mailbox_depth));
        Self { message, vitals, sent: Instant::now(), _queued }
    }

    pub fn post(self, actor: &ActorRef<Self>) -> Result<(), M> {
        match actor.send_message(self) {
            Err(MessagingErr::SendErr(letter)) => Err(letter.message),
            _ => Ok(()),
        }
    }

    /// The message, and a timer to keep while handling it.
    pub fn open(self) -> (M, HistogramTimer) {
        self.vitals.mailbox_wait.observe(self.sent.elapsed().as_secs_f64());
        count_message(self.vitals);
        (self.message, self.vitals.handling.start_timer())
    }
}

pub fn count_message(vitals: &Vitals) {
    vitals.messages.inc();
    #[cfg(feature = "fault-injection")]
    super::faults::trip(vitals.name);
}
