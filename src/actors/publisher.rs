//! The only caller of produce. It takes requests in arrival order, and never waits for Kafka.

use std::time::Duration;

use ractor::{Actor, ActorRef};

use super::{Handled, Tree, address::Letter};
use crate::{
    kafka::{Outgoing, Ticket},
    telemetry::Counted,
};

/// How late a deadline may be noticed.
const TICK: Duration = Duration::from_millis(250);

pub enum Message {
    /// All of one request's records.
    Publish(Vec<Outgoing>, Ticket),
    /// A producer has delivery reports.
    Reports,
    Tick,
}

pub struct Publisher(pub &'static Tree);

impl Actor for Publisher {
    type Msg = Letter<Message>;
    type State = Counted;
    type Arguments = ();

    async fn pre_start(&self, myself: ActorRef<Self::Msg>, (): ()) -> Handled<Counted> {
        self.0.outbox.lock().revive()?;
        let up = self.0.publisher.occupy(myself);
        self.0.publisher.nudge(Message::Tick);
        Ok(up)
    }

    async fn handle(&self, myself: ActorRef<Self::Msg>, letter: Self::Msg, _: &mut Counted) -> Handled {
        let (message, _timer) = letter.open();
        let mut outbox = self.0.outbox.lock();
        match message {
            Message::Publish(records, ticket) => outbox.accept(records, ticket),
            Message::Reports => outbox.collect()?,
            Message::Tick => {
                outbox.expire()?;
                outbox.collect()?;
                self.0.publisher.remind(&myself, TICK, Message::Tick);
            }
        }
        Ok(())
    }
}
