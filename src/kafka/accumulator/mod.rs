//! Holds each record from its admission to its outcome, and forms the batches.
//!
//! A partition has one batch in flight, and its next batch gathers meanwhile. `broker.rs` decides when that is sent.

mod broker;
mod partition;
mod topic;

use std::{
    collections::BTreeMap,
    sync::Arc,
    time::{Duration, Instant},
};

use self::{broker::BrokerQueue, topic::TopicQueues};
use super::{
    Health, MetadataSnapshot, Outcome, OutgoingRecord, PendingRequest, ProducerPool, PublishError,
    delivery::{RecordSlot, StalledShare},
    producer::{ProducerBatch, ProducerMode, STALL},
};
use crate::{config::Settings, telemetry::Metrics};

pub struct Accumulator {
    topics: BTreeMap<&'static str, TopicQueues>,
    brokers: BTreeMap<i32, BrokerQueue>,
    /// Queued or in flight.
    records: usize,
    /// How many the latest request had. A request that is alone has no others to wait for.
    latest_records: usize,
    stalled: StalledShare,
    delivery_timeout: Duration,
    health: &'static Health,
    metrics: &'static Metrics,
}

impl Accumulator {
    pub fn new(settings: &Settings, health: &'static Health, metrics: &'static Metrics) -> Self {
        let (topics, brokers) = Default::default();
        let stalled = StalledShare::half_of(settings.publisher.queue_capacity, settings.ingest.max_inflight_bytes);
        let delivery_timeout = settings.publisher.delivery_timeout;
        Self { topics, brokers, records: 0, latest_records: 0, stalled, delivery_timeout, health, metrics }
    }

    /// Whether every record has its outcome.
    pub fn is_drained(&self, pool: &mut ProducerPool) -> bool {
        let in_flight: usize = pool.batches().map(|batch| batch.len()).sum();
        self.records == in_flight && pool.batches().all(|batch| batch.slots().all(|slot| slot.is_none()))
    }

    /// Queues a request's records, in order.
    pub fn append(&mut self, records: Vec<OutgoingRecord>, request: PendingRequest, now: Instant) {
        let (metadata, request) = (self.health.metadata(), Arc::new(request));
        self.latest_records = records.len();
        for (index, record) in records.into_iter().enumerate() {
            let slot = RecordSlot { request: request.clone(), index };
            let topic = self.topics.entry(record.topic).or_insert_with(|| TopicQueues::new(record.topic, self.metrics));
            match topic.append(record, slot, &metadata, &self.stalled, now) {
                Some(partition) => topic.schedule(partition, &mut self.brokers),
                None => continue,
            }
            self.records += 1;
        }
    }

    /// Sends every batch that is due and has a connection, and grows the pool for those that have none.
    /// Returns when the next batch falls due.
    pub fn send_ready(&mut self, pool: &mut ProducerPool, now: Instant) -> Option<Instant> {
        let (mut shared, mut exclusive, mut next_due) = (0, 0, None);
        for (&id, broker) in &mut self.brokers {
            let linger = broker.linger(self.records.saturating_sub(self.latest_records));
            for mode in [ProducerMode::Shared, ProducerMode::Exclusive] {
                while broker.due(mode, linger, now).next().is_some()
                    && let Some(producer) = pool.idle_connection(id, mode)
                    && let Some((topic, partition)) = broker.pop(mode)
                {
                    let topic = self.topics.get_mut(topic).expect("a topic is kept while it has records");
                    producer.send(topic.take_batch(partition, id, mode, now), broker.is_under_quota(now));
                }
            }
            // A shared producer has a connection to every broker. An exclusive one serves one broker at a time.
            shared = broker.due(ProducerMode::Shared, linger, now).count().max(shared);
            exclusive += broker.due(ProducerMode::Exclusive, linger, now).count();
            next_due = broker.next_due(linger).filter(|due| *due > now).into_iter().chain(next_due).min();
        }
        pool.grow(ProducerMode::Shared, shared, now);
        pool.grow(ProducerMode::Exclusive, exclusive, now);
        next_due
    }

    /// Takes the pool's delivery reports.
    pub fn collect(&mut self, pool: &mut ProducerPool, now: Instant) {
        let (batches, throttles) = pool.poll(now);
        for (broker, pause) in throttles {
            self.brokers.entry(broker).or_default().throttle(now + pause);
        }
        batches.into_iter().for_each(|batch| self.complete(batch, now));
    }

    /// Follows the metadata, enforces the deadlines and caps stalled partitions. Call it a few times a second.
    pub fn tick(&mut self, pool: &mut ProducerPool, now: Instant) {
        pool.tick(now);
        self.collect(pool, now);
        let (metadata, timeout) = (self.health.metadata(), self.delivery_timeout);
        let is_late = |slot: &RecordSlot| now >= slot.request.admitted + timeout;
        for batch in pool.batches() {
            let (topic, is_stalled) = (&self.topics[batch.topic], now >= batch.sent_at + STALL);
            for slot in batch.slots() {
                if let Some(slot) = slot.take_if(|slot| is_late(slot)) {
                    topic.settle(slot, Outcome::Unknown(PublishError::TimedOut), now);
                } else if let Some(slot) = slot.as_ref().filter(|_| is_stalled) {
                    // Too late to reject, but it leaves that much less of the share for others.
                    self.stalled.try_add(&slot.request);
                }
            }
        }
        // A record that was sent just before its deadline would be in doubt, where it can be known not to be written.
        let is_too_late_to_send = |slot: &RecordSlot| now >= slot.request.admitted + timeout - timeout / 10;
        self.brokers.values_mut().for_each(BrokerQueue::clear);
        for topic in self.topics.values_mut() {
            if topic.follow(&metadata, now) {
                pool.replace_all();
            }
            self.records -= topic.expire(is_too_late_to_send, &self.stalled, &mut self.brokers, now);
        }
        self.topics.retain(|name, topic| metadata.topic(name).is_some() || !topic.is_empty());
    }

    /// Settles every record as it stands. Returns how many were given up.
    pub fn abandon(&mut self, pool: &mut ProducerPool, now: Instant) -> usize {
        self.collect(pool, now);
        let mut abandoned = self.topics.values_mut().map(|topic| topic.abandon(now)).sum();
        self.records -= abandoned;
        for batch in pool.batches() {
            let topic = &self.topics[batch.topic];
            for slot in batch.slots().filter_map(Option::take) {
                topic.settle(slot, Outcome::Unknown(PublishError::ShuttingDown), now);
                abandoned += 1;
            }
        }
        abandoned
    }

    fn complete(&mut self, batch: ProducerBatch, now: Instant) {
        let (partition, is_stale) = (batch.partition, batch.met_stale_metadata());
        self.brokers.entry(batch.broker).or_default().complete(&batch, now);
        if batch.verdict() == Some(PublishError::NotAuthorized) && is_default(&self.health.metadata(), batch.topic) {
            self.health.note_write_error(PublishError::NotAuthorized);
        }
        let topic = self.topics.get_mut(batch.topic).expect("a topic is kept while it has records");
        self.records -= topic.complete(batch, now);
        // Otherwise the next tick schedules it, by when the pool has a producer with fresh metadata.
        if !is_stale {
            topic.schedule(partition, &mut self.brokers);
        }
    }
}

fn is_default(metadata: &MetadataSnapshot, topic: &str) -> bool {
    metadata.topics.first().is_some_and(|default| default.name == topic)
}
