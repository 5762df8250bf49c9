//! Probes Kafka, so that even an idle service notices an outage. An outage changes readiness and restarts nothing.

use std::time::{Duration, Instant};

use ractor::{Actor, ActorRef};

use super::{Handled, Tree, address::Letter};
use crate::{kafka::Trouble, telemetry::Counted};

const INTERVAL: Duration = Duration::from_secs(1);
const ROUNDS_BETWEEN_LIMITS: u64 = 5;

/// Probe now. It counts the probes before it.
pub struct Round(u64);

pub struct BrokerHealth(pub &'static Tree);

pub struct State {
    /// Each topic's trouble as last logged.
    logged: Vec<Option<Trouble>>,
    _up: Counted,
}

impl Actor for BrokerHealth {
    type Msg = Letter<Round>;
    type State = State;
    type Arguments = ();

    async fn pre_start(&self, myself: ActorRef<Self::Msg>, (): ()) -> Handled<State> {
        let _up = self.0.broker_health.occupy(myself);
        self.0.broker_health.nudge(Round(0));
        Ok(State { logged: vec![None; self.0.gateway.health.evidence().topics.len()], _up })
    }

    async fn handle(&self, myself: ActorRef<Self::Msg>, letter: Self::Msg, state: &mut State) -> Handled {
        let (Round(round), _timer) = letter.open();
        let (health, began) = (self.0.gateway.health, Instant::now());
        let evidence = self.0.probe.run(&health.evidence(), round % ROUNDS_BETWEEN_LIMITS == 0).await;
        for (topic, logged) in evidence.topics.iter().zip(&mut state.logged) {
            let trouble = topic.trouble(Instant::now());
            match trouble {
                _ if trouble == *logged => {}
                Some(trouble) => tracing::warn!(topic = topic.name, "cannot write: {trouble}; {}", trouble.remedy()),
                None => tracing::info!(topic = topic.name, "can write again"),
            }
            *logged = trouble;
        }
        health.publish(evidence);
        // Arming the timer only now keeps rounds from piling up behind a slow probe.
        self.0.broker_health.remind(&myself, INTERVAL.saturating_sub(began.elapsed()), Round(round + 1));
        Ok(())
    }
}
