//! One topic's partition queues, and what Kafka has lately rejected on it.

use std::{
    collections::BTreeMap,
    mem,
    time::{Duration, Instant},
};

use super::{broker::BrokerQueue, partition::PartitionQueue};
use crate::{
    kafka::{
        MetadataSnapshot, Outcome, OutgoingRecord, PublishError,
        delivery::{RecordSlot, StalledShare},
        producer::{ProducerBatch, ProducerMode},
    },
    telemetry::{Metrics, ProduceLatency, logs::LogLimiter},
};

/// Long enough for the probe to have read the topic's size limit again.
const REJECTION_MEMORY: Duration = Duration::from_secs(10);

pub struct TopicQueues {
    name: &'static str,
    partitions: Vec<PartitionQueue>,
    /// Why nothing can be written to it.
    error: Option<PublishError>,
    max_batch_bytes: usize,
    /// After a rejection: the size up to which a batch is still expected to pass, and until when to keep to it.
    safe_bytes: Option<(usize, Instant)>,
    latency: ProduceLatency,
    log_limiter: LogLimiter,
}

impl TopicQueues {
    pub fn new(name: &'static str, metrics: &Metrics) -> Self {
        let (partitions, error, max_batch_bytes, safe_bytes, log_limiter) = Default::default();
        let latency = metrics.produce_latency(name);
        Self { name, partitions, error, max_batch_bytes, safe_bytes, latency, log_limiter }
    }

    pub fn is_empty(&self) -> bool {
        self.partitions.iter().all(|queue| queue.records.is_empty() && queue.sent_at.is_none())
    }

    /// Returns the record's partition, or `None` if it was rejected.
    pub fn append(
        &mut self,
        record: OutgoingRecord,
        slot: RecordSlot,
        metadata: &MetadataSnapshot,
        stalled: &StalledShare,
        now: Instant,
    ) -> Option<usize> {
        let error = match metadata.writable_topic(self.name, now) {
            Ok(known) => {
                if known.leaders.len() > self.partitions.len() {
                    self.follow(metadata, now);
                }
                let partition = record.partition(known.leaders.len());
                let queue = &mut self.partitions[partition];
                if (queue.leader.is_some() && !queue.is_stalled) || stalled.try_add(&slot.request) {
                    queue.records.push_back((record, slot));
                    return Some(partition);
                }
                PublishError::Stalled
            }
            Err(error) => error,
        };
        self.settle(slot, Outcome::NotWritten(error), now);
        None
    }

    /// Offers the partition to its broker, if it has records and no batch in flight.
    pub fn schedule(&mut self, partition: usize, brokers: &mut BTreeMap<i32, BrokerQueue>) {
        let mode = self.mode(partition);
        let queue = &mut self.partitions[partition];
        if let (Some(leader), Some(since)) = (queue.leader, queue.ready_since())
            && !mem::replace(&mut queue.is_scheduled, true)
        {
            brokers.entry(leader).or_default().push(mode, since, self.name, partition);
        }
    }

    pub fn take_batch(&mut self, partition: usize, broker: i32, mode: ProducerMode, now: Instant) -> ProducerBatch {
        let max_bytes = self.max_batch_bytes.min(self.safe_bytes());
        ProducerBatch::new(self.name, partition, broker, mode, self.partitions[partition].take(max_bytes, now), now)
    }

    /// Settles a batch's records, and queues again those that can safely be sent again. Returns how many it settled.
    pub fn complete(&mut self, batch: ProducerBatch, now: Instant) -> usize {
        self.safe_bytes = match (batch.verdict(), self.safe_bytes) {
            // Halving finds a limit that is lower than the one we know, and singles out a record that is over it.
            (Some(PublishError::TooLarge), _) => Some((self.safe_bytes().min(batch.bytes / 2), now + REJECTION_MEMORY)),
            (Some(_), _) => Some((0, now + REJECTION_MEMORY)),
            (None, Some((0, _))) if batch.is_written() => None,
            (None, Some((safe, until))) if batch.is_written() => Some((safe.max(batch.bytes), until)),
            (None, unchanged) => unchanged,
        };
        let (partition, count, timed_out) = (batch.partition, batch.len(), !batch.is_complete());
        let unsent = batch.finish(|slot, outcome| self.settle(slot, outcome, now));
        let (queue, settled) = (&mut self.partitions[partition], count - unsent.len());
        (queue.sent_at, queue.completed_at) = (None, Some(now));
        (queue.timed_out_at, queue.is_stalled) = (timed_out.then_some(now), timed_out);
        unsent.into_iter().rev().for_each(|record| queue.records.push_front(record));
        settled
    }

    /// Returns whether the topic has gone. If it comes back, a producer would keep the old one's leader epochs.
    pub fn follow(&mut self, metadata: &MetadataSnapshot, now: Instant) -> bool {
        let known = metadata.writable_topic(self.name, now);
        let was_missing = mem::replace(&mut self.error, known.err()) == Some(PublishError::TopicMissing);
        let leaders = known.map_or(&[][..], |known| &known.leaders);
        self.partitions.resize_with(leaders.len().max(self.partitions.len()), PartitionQueue::default);
        for (partition, queue) in self.partitions.iter_mut().enumerate() {
            queue.set_leader(leaders.get(partition).copied().flatten());
        }
        self.max_batch_bytes = known.map_or(0, |known| known.max_batch_bytes());
        self.safe_bytes.take_if(|(_, until)| now >= *until);
        !was_missing && self.error == Some(PublishError::TopicMissing)
    }

    /// Rejects the queued records that are late or past the stalled partitions' share, and schedules the rest afresh.
    /// Returns how many it rejected.
    pub fn expire(
        &mut self,
        is_late: impl Fn(&RecordSlot) -> bool,
        stalled: &StalledShare,
        brokers: &mut BTreeMap<i32, BrokerQueue>,
        now: Instant,
    ) -> usize {
        let mut rejected = 0;
        for partition in 0..self.partitions.len() {
            let (is_suspect, outage) = (self.mode(partition) == ProducerMode::Exclusive, self.error);
            let queue = &mut self.partitions[partition];
            queue.check_progress(queue.leader.and_then(|leader| brokers.get(&leader)?.last_ack), now);
            (queue.is_stalled, queue.is_scheduled) = (queue.is_stalled || is_suspect || queue.leader.is_none(), false);
            let late = if queue.leader.is_some() { PublishError::TimedOut } else { PublishError::NoLeader };
            let is_stalled = queue.is_stalled;
            rejected += self.reject(partition, now, |slot| {
                let is_over_share = || is_stalled && !stalled.try_add(&slot.request);
                outage.or(is_late(slot).then_some(late)).or_else(|| is_over_share().then_some(PublishError::Stalled))
            });
            self.schedule(partition, brokers);
        }
        rejected
    }

    pub fn abandon(&mut self, now: Instant) -> usize {
        (0..self.partitions.len()).map(|index| self.reject(index, now, |_| Some(PublishError::ShuttingDown))).sum()
    }

    pub fn settle(&self, slot: RecordSlot, outcome: Outcome, now: Instant) {
        let took = now.saturating_duration_since(slot.request.admitted).as_secs_f64();
        match outcome {
            Outcome::Written { .. } => self.latency.success.observe(took),
            Outcome::NotWritten(error) | Outcome::Unknown(error) => {
                self.latency.failure.observe(took);
                let error = error.to_string();
                if self.log_limiter.allows(&error) {
                    tracing::warn!(topic = self.name, "records are failing: {error}");
                }
            }
        }
        slot.set(outcome);
    }

    fn reject(&mut self, partition: usize, now: Instant, why: impl Fn(&RecordSlot) -> Option<PublishError>) -> usize {
        let records = mem::take(&mut self.partitions[partition].records);
        let before = records.len();
        for (record, slot) in records {
            match why(&slot) {
                Some(error) => self.settle(slot, Outcome::NotWritten(error), now),
                None => self.partitions[partition].records.push_back((record, slot)),
            }
        }
        before - self.partitions[partition].records.len()
    }

    /// A batch that is likely to fail must not share a producer, because its failure would end that producer.
    fn mode(&self, partition: usize) -> ProducerMode {
        let queue = &self.partitions[partition];
        let is_unsafe = queue.records.front().is_some_and(|(record, _)| record.size_in_batch() > self.safe_bytes());
        if is_unsafe || queue.timed_out_at.is_some() { ProducerMode::Exclusive } else { ProducerMode::Shared }
    }

    fn safe_bytes(&self) -> usize {
        self.safe_bytes.map_or(usize::MAX, |(bytes, _)| bytes)
    }
}
