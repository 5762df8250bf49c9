//! The series that every actor has.

use prometheus::{Histogram, HistogramVec, IntCounter, IntCounterVec, IntGauge, IntGaugeVec};

use super::metrics::Registrar;

const SECONDS: &[f64] = &[0.00001, 0.0001, 0.001, 0.01, 0.1, 1., 10.];

/// One actor's series. They outlive its restarts.
pub struct Vitals {
    pub name: &'static str,
    pub up: IntGauge,
    pub restarts: IntCounter,
    pub messages: IntCounter,
    pub mailbox_depth: IntGauge,
    pub mailbox_capacity: IntGauge,
    pub mailbox_wait: Histogram,
    pub handling: Histogram,
}

/// Counts one in a gauge for as long as it lives, so that no way out can forget to.
pub struct Counted(&'static IntGauge);

impl Counted {
    pub fn new(gauge: &'static IntGauge) -> Self {
        gauge.inc();
        Self(gauge)
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        self.0.dec();
    }
}

pub(super) struct ActorSeries {
    up: IntGaugeVec,
    restarts: IntCounterVec,
    messages: IntCounterVec,
    mailbox_depth: IntGaugeVec,
    mailbox_capacity: IntGaugeVec,
    mailbox_wait: HistogramVec,
    handling: HistogramVec,
}

impl ActorSeries {
    pub fn register(r: &Registrar<'_>) -> Self {
        let actor = &["actor"];
        Self {
            up: r.gauges("actor_up", "1 while the actor runs", actor),
            restarts: r.counters("actor_restarts_total", "Failures that the actor was replaced after", actor),
            messages: r.counters("actor_messages_total", "Messages handled", actor),
            mailbox_depth: r.gauges(
                "actor_mailbox_depth",
                "Messages waiting; for the publisher, requests admitted",
                actor,
            ),
            mailbox_capacity: r.gauges("actor_mailbox_capacity", "The mailbox's bound; 0 if it has none", actor),
            mailbox_wait: r.histograms("actor_mailbox_wait_seconds", "Time a message waited", actor, SECONDS),
            handling: r.histograms("actor_handle_seconds", "Time to handle a message", actor, SECONDS),
        }
    }

    pub fn of(&self, name: &'static str) -> Vitals {
        Vitals {
            name,
            up: self.up.with_label_values(&[name]),
            restarts: self.restarts.with_label_values(&[name]),
            messages: self.messages.with_label_values(&[name]),
            mailbox_depth: self.mailbox_depth.with_label_values(&[name]),
            mailbox_capacity: self.mailbox_capacity.with_label_values(&[name]),
            mailbox_wait: self.mailbox_wait.with_label_values(&[name]),
            handling: self.handling.with_label_values(&[name]),
        }
    }
}
