//! The batching rule: a batch is sent at once if its broker has fewer than two in flight. Otherwise it lingers before
//! it takes another connection, for longer the more records other requests have pending.

use std::{
    collections::BTreeSet,
    time::{Duration, Instant},
};

use crate::kafka::producer::{ProducerBatch, ProducerMode};

/// Double buffering: a broker serves one batch while we handle the last one's response and compress the next.
const IN_FLIGHT_WITHOUT_LINGER: usize = 2;
/// The resolution of tokio's timers. A nearby broker responds within it, so more connections gain little there.
const NEARBY_ROUND_TRIP: Duration = Duration::from_millis(1);
/// About the CPU time that one event takes, so a batch waits roughly until the pending events' successors have arrived.
const LINGER_PER_RECORD: Duration = Duration::from_micros(20);
/// The most latency that is traded for fuller batches.
const MAX_LINGER: Duration = Duration::from_millis(20);
/// By default, a broker measures a client's rate over 11 windows of a second.
const QUOTA_WINDOW: Duration = Duration::from_secs(11);

/// The partitions that one broker leads and that have a batch ready.
#[derive(Default)]
pub struct BrokerQueue {
    /// For each [`ProducerMode`]: since when the partition has been ready, its topic and its index.
    ready: [BTreeSet<(Instant, &'static str, usize)>; 2],
    in_flight: [usize; 2],
    /// librdkafka does not pause for a quota: it would time out on the muted connection, and send again.
    throttled_until: Option<Instant>,
    pub last_ack: Option<Instant>,
    fastest_round_trip: Option<Duration>,
}

impl BrokerQueue {
    pub fn push(&mut self, mode: ProducerMode, since: Instant, topic: &'static str, partition: usize) {
        self.ready[mode as usize].insert((since, topic, partition));
    }

    /// The partition that has waited longest. Its batch counts as in flight until [`BrokerQueue::complete`].
    pub fn pop(&mut self, mode: ProducerMode) -> Option<(&'static str, usize)> {
        self.in_flight[mode as usize] += 1;
        self.ready[mode as usize].pop_first().map(|(_, topic, partition)| (topic, partition))
    }

    pub fn complete(&mut self, batch: &ProducerBatch, now: Instant) {
        self.in_flight[batch.mode as usize] -= 1;
        if batch.is_written() {
            // Not from `now`, which can be older than the response: one short reading would be the fastest for good.
            let round_trip = batch.sent_at.elapsed();
            self.last_ack = Some(now);
            self.fastest_round_trip = Some(self.fastest_round_trip.unwrap_or(round_trip).min(round_trip));
        }
    }

    /// How long a batch waits before it takes another connection. A nearby broker is held up by CPU and not by
    /// round trips, so more connections would only make its batches smaller.
    pub fn linger(&self, pending_records: usize) -> Duration {
        let nearness = NEARBY_ROUND_TRIP.saturating_sub(self.fastest_round_trip.unwrap_or_default());
        ((LINGER_PER_RECORD + nearness) * pending_records as u32).min(MAX_LINGER)
    }

    pub fn clear(&mut self) {
        self.ready = Default::default();
    }

    pub fn throttle(&mut self, until: Instant) {
        self.throttled_until = self.throttled_until.max(Some(until));
    }

    /// Whether it has throttled us so recently that it is likely to again.
    pub fn is_under_quota(&self, now: Instant) -> bool {
        self.throttled_until.is_some_and(|until| now < until + QUOTA_WINDOW)
    }

    /// One item for each batch that should be sent now.
    pub fn due(&self, mode: ProducerMode, linger: Duration, now: Instant) -> impl Iterator<Item = Instant> {
        self.due_times(mode, linger).take_while(move |due| *due <= now)
    }

    pub fn next_due(&self, linger: Duration) -> Option<Instant> {
        self.due_times(ProducerMode::Shared, linger).next()
    }

    fn due_times(&self, mode: ProducerMode, linger: Duration) -> impl Iterator<Item = Instant> {
        let in_flight = self.in_flight[mode as usize];
        // Batches that are likely to fail take turns, so that they tie up one producer for each broker at most.
        let most = if mode == ProducerMode::Shared { usize::MAX } else { 1usize.saturating_sub(in_flight) };
        let ready = self.ready[mode as usize].iter().take(most);
        ready.enumerate().map(move |(ahead, (since, ..))| {
            let due = if in_flight + ahead < IN_FLIGHT_WITHOUT_LINGER { *since } else { *since + linger };
            self.throttled_until.map_or(due, |until| until.max(due))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_publisher_that_was_preempted_does_not_take_a_distant_broker_for_a_nearby_one() {
        let (mut broker, mode) = (BrokerQueue::default(), ProducerMode::Shared);
        let sent_at = Instant::now() - 5 * NEARBY_ROUND_TRIP;
        broker.pop(mode);
        broker.complete(&ProducerBatch::new("topic", 0, 1, mode, Vec::new(), sent_at), sent_at);
        assert_eq!(broker.linger(10), 10 * LINGER_PER_RECORD);
    }
}
