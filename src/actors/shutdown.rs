//! The coordinator: unready, wait for routers, then drain HTTP, the publisher and telemetry, under one deadline.
//!
//! Each message runs the current phase and enters the next, so after a crash it carries on where it was.

use std::time::{Duration, Instant};

use anyhow::ensure;
use ractor::{Actor, ActorRef};
use tokio::time::timeout_at;

use super::{Handled, Tree, address::Letter};
use crate::telemetry::{Counted, Phase};

/// Kept back from the drain: for the last spans and log lines, and for the answers to abandoned requests.
const TELEMETRY_TIME: Duration = Duration::from_secs(2);
const LAST_ANSWERS_TIME: Duration = Duration::from_millis(1200);

/// A request to shut down.
#[derive(Clone, Copy)]
pub struct Stop {
    pub(super) asked: Instant,
    skips_delay: bool,
}

impl Stop {
    pub fn gracefully() -> Self {
        Self { asked: Instant::now(), skips_delay: false }
    }

    pub fn without_delay() -> Self {
        Self { skips_delay: true, ..Self::gracefully() }
    }
}

/// What makes an exit unclean.
#[derive(Default)]
pub struct Exit {
    pub over_budget: bool,
    abandoned: usize,
}

impl Exit {
    pub fn result(&self) -> anyhow::Result<()> {
        let Self { over_budget, abandoned } = self;
        ensure!(
            !over_budget,
            "stopped because actors failed more often than the restart budget allows; abandoned {abandoned} records"
        );
        ensure!(
            *abandoned == 0,
            "abandoned {abandoned} records that Kafka had not acknowledged; none was answered with 200"
        );
        Ok(())
    }
}

impl Tree {
    /// Readiness fails at once. A later request can skip the delay, but does not move the deadline.
    pub fn stop(&'static self, stop: Stop) {
        self.stop.send_modify(|known| known.get_or_insert(stop).skips_delay |= stop.skips_delay);
        self.gateway.lifecycle.enter(Phase::Leaving);
        self.shutdown.nudge(());
    }

    pub(super) fn abandon_records(&self) {
        let abandoned = self.outbox.lock().abandon();
        self.exit.lock().abandoned += abandoned;
    }
}

pub struct Shutdown(pub &'static Tree);

impl Actor for Shutdown {
    type Msg = Letter<()>;
    type State = Counted;
    type Arguments = ();

    async fn pre_start(&self, myself: ActorRef<Self::Msg>, (): ()) -> Handled<Counted> {
        let up = self.0.shutdown.occupy(myself);
        self.0.shutdown.nudge(());
        Ok(up)
    }

    async fn handle(&self, _: ActorRef<Self::Msg>, letter: Self::Msg, _: &mut Counted) -> Handled {
        let ((), _timer) = letter.open();
        let Tree { gateway, server, bound, .. } = self.0;
        let Some(Stop { asked, .. }) = *self.0.stop.borrow() else { return Ok(()) };

        // A timeout too short for the reserves shares itself out instead.
        let settings = &gateway.settings.shutdown;
        let drain_time = settings.timeout - settings.delay;
        let telemetry_time = TELEMETRY_TIME.min(drain_time / 2);
        let answered_by = asked + settings.timeout - telemetry_time;
        let give_up_at = answered_by - LAST_ANSWERS_TIME.min(drain_time / 4);

        let next = match gateway.lifecycle.phase() {
            Phase::Serving | Phase::Stopped => return Ok(()),
            Phase::Leaving => {
                let hurried =
                    async { self.0.stop.subscribe().wait_for(|s| s.is_some_and(|s| s.skips_delay)).await.is_ok() };
                let _ = timeout_at((asked + settings.delay).into(), hurried).await;
                Phase::DrainingHttp
            }
            Phase::DrainingHttp => {
                let _ = timeout_at(give_up_at.into(), server.drain(gateway)).await;
                Phase::DrainingPublisher
            }
            Phase::DrainingPublisher => {
                bound.close(give_up_at.min(Instant::now() + gateway.settings.publisher.close_timeout)).await;
                self.0.abandon_records();
                let _ = timeout_at(answered_by.into(), server.drain(gateway)).await;
                Phase::FlushingTelemetry
            }
            Phase::FlushingTelemetry => {
                // The last quarter is left for the log.
                tokio::task::spawn_blocking(move || gateway.tracer.flush(telemetry_time * 3 / 4)).await?;
                Phase::Stopped
            }
        };
        gateway.lifecycle.enter(next);
        self.0.shutdown.nudge(());
        Ok(())
    }
}
