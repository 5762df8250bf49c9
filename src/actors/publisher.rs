//! The only caller of produce. It takes requests in arrival order, and never waits for Kafka.

use std::time::{Duration, Instant};

use ractor::{Actor, ActorRef};

use super::{
    Handled, Tree,
    address::Letter,
    pace::{Load, Pace},
};
use crate::{
    kafka::{self, Outgoing, Ticket},
    telemetry::Counted,
};

/// How late a deadline may be noticed.
const TICK: Duration = Duration::from_millis(250);
/// Seldom, since a lasting load has to fault in again all that is released.
const RELEASE_GAP: Duration = Duration::from_secs(5);

pub enum Message {
    /// All of one request's records.
    Publish(Vec<Outgoing>, Ticket),
    /// A producer has delivery reports.
    Reports,
    /// The next round of sending is due.
    Round,
    Tick,
    /// It is time to give back the memory that the producers no longer use.
    Release,
}

pub struct Publisher(pub &'static Tree);

pub struct State {
    pace: Pace,
    awaits_round: bool,
    _up: Counted,
}

impl Actor for Publisher {
    type Msg = Letter<Message>;
    type State = State;
    type Arguments = ();

    async fn pre_start(&self, myself: ActorRef<Self::Msg>, (): ()) -> Handled<State> {
        self.0.outbox.lock().revive()?;
        self.0.publisher.remind(&myself, RELEASE_GAP, Message::Release);
        let _up = self.0.publisher.occupy(myself);
        self.0.publisher.nudge(Message::Tick);
        Ok(State { pace: Pace::new(Instant::now()), awaits_round: false, _up })
    }

    async fn handle(&self, myself: ActorRef<Self::Msg>, letter: Self::Msg, state: &mut State) -> Handled {
        let (message, _timer) = letter.open();
        let (address, mut outbox) = (self.0.publisher, self.0.outbox.lock());
        match message {
            Message::Publish(records, ticket) => outbox.accept(records, ticket),
            Message::Reports => outbox.collect()?,
            Message::Round => state.awaits_round = false,
            Message::Tick => {
                outbox.collect()?;
                outbox.expire()?;
                address.remind(&myself, TICK, Message::Tick);
            }
            Message::Release => {
                kafka::release_freed_memory();
                address.remind(&myself, RELEASE_GAP, Message::Release);
            }
        }
        if outbox.has_waves() {
            let load = Load {
                open_requests: address.vitals.mailbox_depth.get() as usize,
                held_records: outbox.held_records(),
                round_trip: outbox.latest_round_trip(),
            };
            match state.pace.start_round(load, Instant::now()) {
                Ok(()) => outbox.dispatch(),
                Err(_) if state.awaits_round => {}
                Err(wait) => {
                    state.awaits_round = true;
                    address.remind(&myself, wait, Message::Round);
                }
            }
        }
        Ok(())
    }
}
