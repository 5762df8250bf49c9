//! Starts the children in order, restarts those that fail, and stops them in reverse.

use std::{
    sync::LazyLock,
    time::{Duration, Instant},
};

use ractor::{Actor, ActorCell, ActorRef, SpawnErr, SupervisionEvent};

use super::{
    Handled, Stop, Tree,
    acceptor::Acceptor,
    address::{Letter, count_message},
    broker_health::BrokerHealth,
    key_refresher::KeyRefresher,
    publisher::Publisher,
    shutdown::Shutdown,
    validators::Validators,
};
use crate::{
    kafka::FatalError,
    telemetry::{Counted, Failure, Phase, Vitals, logs::Throttle},
};

/// As a message: start this child unless it is running.
#[derive(Clone, Copy, PartialEq)]
pub enum Child {
    Publisher,
    BrokerHealth,
    KeyRefresher,
    Validators,
    Acceptor,
    Shutdown,
}

const START_ORDER: [Child; 6] =
    [Child::Publisher, Child::BrokerHealth, Child::KeyRefresher, Child::Validators, Child::Acceptor, Child::Shutdown];

/// Runs the tree until it has drained. If the root itself crashes its children die with it, and all start again.
pub async fn keep_running(tree: &'static Tree) {
    loop {
        if let Ok((root, ended)) = Actor::spawn(None, Supervisor(tree), ()).await {
            tokio::select! {
                _ = ended => {}
                () = tree.gateway.lifecycle.reached(Phase::Stopped) => return drop(root.stop_and_wait(None, None).await),
            }
        }
        tokio::time::sleep(note_failure(tree, &tree.supervisor.vitals, Failure::Crash, "it panicked")).await;
    }
}

struct Supervisor(&'static Tree);

struct State {
    running: Vec<(Child, ActorCell)>,
    _up: Counted,
}

impl Actor for Supervisor {
    type Msg = Letter<Child>;
    type State = State;
    type Arguments = ();

    async fn pre_start(&self, myself: ActorRef<Self::Msg>, (): ()) -> Handled<State> {
        let _up = self.0.supervisor.occupy(myself);
        let is_needed = |child: &Child| *child != Child::KeyRefresher || self.0.key_refresher.is_some();
        START_ORDER.into_iter().filter(is_needed).for_each(|child| self.0.supervisor.nudge(child));
        Ok(State { running: Vec::new(), _up })
    }

    async fn handle(&self, myself: ActorRef<Self::Msg>, letter: Self::Msg, state: &mut State) -> Handled {
        let (child, _timer) = letter.open();
        if state.running.iter().all(|(running, _)| *running != child) {
            self.0.supervisor.vitals.adopt(child.vitals(self.0));
            match child.spawn(self.0, myself.get_cell()).await {
                Ok(cell) => state.running.push((child, cell)),
                Err(error) => self.restart_later(&myself, child, Failure::Crash, &error.to_string()),
            }
        }
        Ok(())
    }

    async fn handle_supervisor_evt(
        &self,
        myself: ActorRef<Self::Msg>,
        event: SupervisionEvent,
        state: &mut State,
    ) -> Handled {
        count_message(&self.0.supervisor.vitals);
        let (cell, failure, why) = match event {
            SupervisionEvent::ActorFailed(cell, error) if error.is::<FatalError>() => {
                (cell, Failure::FatalProducerError, error.to_string())
            }
            SupervisionEvent::ActorFailed(cell, error) => (cell, Failure::Crash, error.to_string()),
            SupervisionEvent::ActorTerminated(cell, ..) => (cell, Failure::Crash, "it stopped unasked".into()),
            _ => return Ok(()),
        };
        if let Some(index) = state.running.iter().position(|(_, running)| *running == cell) {
            self.restart_later(&myself, state.running.remove(index).0, failure, &why);
        }
        Ok(())
    }

    async fn post_stop(&self, _: ActorRef<Self::Msg>, state: &mut State) -> Handled {
        state.running.sort_by_key(|(child, _)| *child as usize);
        // The drain has left them nothing to finish, and some are waiting on a socket.
        for (_, cell) in state.running.iter().rev() {
            let _ = cell.kill_and_wait(None).await;
        }
        Ok(())
    }
}

impl Supervisor {
    fn restart_later(&self, myself: &ActorRef<Letter<Child>>, child: Child, failure: Failure, why: &str) {
        let backoff = note_failure(self.0, child.vitals(self.0), failure, why);
        self.0.supervisor.remind(myself, backoff, child);
    }
}

/// Returns the backoff. Past the budget an actor is still restarted, because the drain needs it.
fn note_failure(tree: &'static Tree, vitals: &'static Vitals, failure: Failure, why: &str) -> Duration {
    let decision = tree.restarts.lock().decide(vitals.name, failure, Instant::now());
    vitals.fail(failure);
    // The budget bounds crashes. A producer that Kafka does not let in fails at each restart, until it is let in.
    static PRODUCER_FAILURES: LazyLock<Throttle> = LazyLock::new(Throttle::default);
    if failure == Failure::Crash || PRODUCER_FAILURES.allows(vitals.name) {
        tracing::error!(actor = vitals.name, backoff_ms = decision.backoff.as_millis() as u64, "actor failed: {why}");
    }
    if decision.over_budget && !std::mem::replace(&mut tree.exit.lock().over_budget, true) {
        tracing::error!("the restart budget is spent: draining");
        tree.stop(Stop::gracefully());
    }
    decision.backoff
}

impl Child {
    async fn spawn(self, tree: &'static Tree, parent: ActorCell) -> Result<ActorCell, SpawnErr> {
        async fn linked(actor: impl Actor<Arguments = ()>, parent: ActorCell) -> Result<ActorCell, SpawnErr> {
            Ok(Actor::spawn_linked(None, actor, (), parent).await?.0.get_cell())
        }
        match self {
            Self::Publisher => linked(Publisher(tree), parent).await,
            Self::BrokerHealth => linked(BrokerHealth(tree), parent).await,
            Self::KeyRefresher => linked(KeyRefresher(tree), parent).await,
            Self::Validators => linked(Validators(tree), parent).await,
            Self::Acceptor => linked(Acceptor(tree), parent).await,
            Self::Shutdown => linked(Shutdown(tree), parent).await,
        }
    }

    fn vitals(self, tree: &'static Tree) -> &'static Vitals {
        match self {
            Self::Publisher => &tree.publisher.vitals,
            Self::BrokerHealth => &tree.broker_health.vitals,
            Self::KeyRefresher => &KeyRefresher(tree).address().vitals,
            Self::Validators => &tree.validators.vitals,
            Self::Acceptor => &tree.acceptor.vitals,
            Self::Shutdown => &tree.shutdown.vitals,
        }
    }
}
