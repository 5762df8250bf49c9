//! The service at one moment. It needs no token, so it holds no event, secret, broker address or panic text.

use std::time::Instant;

use serde::Serialize;
use time::format_description::well_known::Rfc3339;

use crate::{
    http::Gateway,
    telemetry::{Failure, Phase, Totals, Vitals},
};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct View {
    instance: &'static str,
    version: &'static str,
    phase: Phase,
    ready: bool,
    /// False until an identity provider's keys have been fetched.
    has_keys: bool,
    inflight: Inflight,
    broker: Broker,
    totals: Totals,
    tree: Actor,
}

#[derive(Serialize)]
struct Inflight {
    bytes: usize,
    limit: usize,
}

#[derive(Serialize)]
struct Broker {
    /// Why Kafka makes the service unready.
    trouble: Option<String>,
    topics: Vec<Topic>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Topic {
    name: &'static str,
    trouble: Option<String>,
    /// `None` until Kafka has first answered.
    evidence_age_seconds: Option<f64>,
    partitions: usize,
    writable_partitions: usize,
    max_record_bytes: usize,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Actor {
    name: &'static str,
    state: &'static str,
    /// Of this incarnation.
    uptime_seconds: Option<f64>,
    restarts: u64,
    last_failure: Option<LastFailure>,
    mailbox: Mailbox,
    messages: u64,
    children: Vec<Actor>,
}

#[derive(Serialize)]
struct LastFailure {
    kind: Failure,
    time: String,
}

#[derive(Serialize)]
struct Mailbox {
    depth: i64,
    capacity: Option<i64>,
}

impl View {
    pub fn of(gateway: &Gateway) -> Self {
        let (settings, evidence, now) = (gateway.settings, gateway.health.evidence(), Instant::now());
        let topics = evidence.topics.iter().map(|topic| Topic {
            name: topic.name,
            trouble: topic.trouble(now).map(|trouble| trouble.to_string()),
            evidence_age_seconds: topic.seen_at.map(seconds_since),
            partitions: topic.partitions(),
            writable_partitions: topic.writable_partitions(now),
            max_record_bytes: topic.max_record_bytes(),
        });
        let trouble = gateway.health.trouble().map(|trouble| trouble.to_string());
        Self {
            instance: &settings.telemetry.instance,
            version: &settings.telemetry.version,
            phase: gateway.lifecycle.phase(),
            ready: gateway.is_ready(),
            has_keys: gateway.verifier.has_keys(),
            inflight: Inflight { bytes: gateway.budget.in_use(), limit: settings.ingest.max_inflight_bytes },
            broker: Broker { trouble, topics: topics.collect() },
            totals: gateway.metrics.totals(),
            tree: Actor::of(gateway.root),
        }
    }
}

impl Actor {
    fn of(vitals: &Vitals) -> Self {
        let (is_up, life) = (vitals.up.get() > 0, vitals.life());
        Self {
            name: vitals.name,
            state: match life.started {
                None => "starting",
                Some(_) if is_up => "running",
                Some(_) => "restarting",
            },
            uptime_seconds: life.started.filter(|_| is_up).map(seconds_since),
            restarts: vitals.restarts.get(),
            last_failure: life
                .last_failure
                .map(|(kind, time)| LastFailure { kind, time: time.format(&Rfc3339).unwrap_or_default() }),
            mailbox: Mailbox {
                depth: vitals.mailbox_depth.get(),
                capacity: Some(vitals.mailbox_capacity.get()).filter(|capacity| *capacity > 0),
            },
            messages: vitals.messages.get(),
            children: life.children.into_iter().map(Self::of).collect(),
        }
    }
}

fn seconds_since(then: Instant) -> f64 {
    then.elapsed().as_millis() as f64 / 1000.
}
