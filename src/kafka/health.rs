//! What we know of Kafka. Readers take a snapshot and never wait for a broker or a mailbox.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use tokio::sync::watch;

use super::Trouble;
use crate::config;

/// Good news is believed for this long: past two lost probes, and within the 10 s that readiness promises.
const EVIDENCE_LIFETIME: Duration = Duration::from_secs(8);

/// Metadata cannot show that writing is allowed again, so a denied write fails readiness for a fixed time.
const DENIAL_LIFETIME: Duration = Duration::from_secs(30);

/// What a record needs, beyond its key, value and headers, to make a batch by itself.
pub(super) const RECORD_OVERHEAD: usize = 36;
const BATCH_OVERHEAD: usize = 61;

/// A default broker's `message.max.bytes`.
const DEFAULT_BATCH_LIMIT: usize = 1_048_588;

pub struct Health {
    evidence: watch::Sender<Arc<Evidence>>,
    denied_at: Mutex<Option<Instant>>,
    fatal: AtomicBool,
}

/// The latest that the probe has learned.
#[derive(Clone)]
pub struct Evidence {
    /// False until the first probe has ended, well or badly.
    pub probed: bool,
    /// The topics that the service writes to. The first is `KAFKA_TOPIC`.
    pub topics: Vec<TopicEvidence>,
}

#[derive(Clone)]
pub struct TopicEvidence {
    pub name: &'static str,
    /// When the probe that last got an answer began.
    pub seen_at: Option<Instant>,
    pub(super) problem: Option<Trouble>,
    pub(super) partitions: Vec<PartitionEvidence>,
    pub(super) limits: Option<TopicLimits>,
    configured_record_limit: Option<usize>,
}

#[derive(Clone, Copy)]
pub(super) struct PartitionEvidence {
    /// Whether it has a leader and enough in-sync replicas.
    pub is_writable: bool,
    /// How many earlier partitions have the same preferred leader.
    pub rank: usize,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) struct TopicLimits {
    pub max_batch_bytes: usize,
    pub min_in_sync: usize,
}

impl TopicEvidence {
    /// Why nothing can be written to the topic now.
    pub fn trouble(&self, now: Instant) -> Option<Trouble> {
        let fresh = self.seen_at.is_some_and(|at| now < at + EVIDENCE_LIFETIME);
        if fresh { self.problem } else { Some(Trouble::Unreachable) }
    }

    /// As last seen.
    pub fn partitions(&self) -> usize {
        self.partitions.len()
    }

    pub(super) fn is_writable(&self, partition: usize) -> bool {
        self.partitions.get(partition).is_some_and(|known| known.is_writable)
    }

    pub fn writable_partitions(&self, now: Instant) -> usize {
        self.partitions.iter().filter(|known| known.is_writable && self.trouble(now).is_none()).count()
    }

    /// The most that a record's key, value and headers may take together.
    pub fn max_record_bytes(&self) -> usize {
        let room = |batch: usize| batch.saturating_sub(BATCH_OVERHEAD + RECORD_OVERHEAD);
        let limits = self.limits.map(|limits| room(limits.max_batch_bytes)).into_iter();
        limits.chain(self.configured_record_limit).min().unwrap_or(room(DEFAULT_BATCH_LIMIT))
    }
}

impl Health {
    pub fn new(settings: &'static config::Publisher) -> Self {
        let topic = |name| TopicEvidence {
            name,
            seen_at: None,
            problem: None,
            partitions: Vec::new(),
            limits: None,
            configured_record_limit: settings.max_record_bytes,
        };
        let evidence = Arc::new(Evidence { probed: false, topics: settings.topics().into_iter().map(topic).collect() });
        Self { evidence: watch::Sender::new(evidence), denied_at: Mutex::new(None), fatal: AtomicBool::new(false) }
    }

    pub fn evidence(&self) -> Arc<Evidence> {
        self.evidence.borrow().clone()
    }

    /// The evidence, once there is any or `deadline` has passed.
    pub async fn first_evidence(&self, deadline: Instant) -> Arc<Evidence> {
        let evidence = self.evidence();
        if evidence.probed {
            return evidence;
        }
        let probed = async { self.evidence.subscribe().wait_for(|evidence| evidence.probed).await.is_ok() };
        let _ = Box::pin(tokio::time::timeout_at(deadline.into(), probed)).await;
        self.evidence()
    }

    /// Why the service should not be sent traffic now.
    pub fn trouble(&self) -> Option<Trouble> {
        let denied = self.denied_at.lock().is_some_and(|at| at.elapsed() < DENIAL_LIFETIME);
        (self.evidence().topics[0].trouble(Instant::now()))
            .or(denied.then_some(Trouble::NotAuthorized))
            .or(self.fatal.load(Relaxed).then_some(Trouble::Restarting))
    }

    pub fn publish(&self, evidence: Evidence) {
        self.evidence.send_replace(Arc::new(evidence));
    }

    pub(super) fn note_denial(&self) {
        *self.denied_at.lock() = Some(Instant::now());
    }

    pub(super) fn set_fatal(&self, fatal: bool) {
        self.fatal.store(fatal, Relaxed);
    }
}
