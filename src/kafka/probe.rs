//! Asks Kafka about the topics. It writes nothing and creates nothing.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use rdkafka::{
    ClientConfig,
    admin::{AdminClient, AdminOptions, ResourceSpecifier},
    config::RDKafkaLogLevel,
    error::{KafkaResult, RDKafkaErrorCode},
};

use super::{
    Evidence, Trouble,
    context::{self, Context},
    health::{PartitionEvidence, TopicEvidence, TopicLimits},
    native::Enrolled,
};

const TIMEOUT: Duration = Duration::from_secs(2);

/// Has a client of its own, so that a probe never queues behind records and overload never looks like an outage.
pub struct Probe(Enrolled<AdminClient<Context>>);

struct Partition {
    leader: Option<i32>,
    preferred_leader: Option<i32>,
    replicas: usize,
    in_sync: usize,
}

impl Probe {
    pub fn new(producer: &ClientConfig) -> KafkaResult<Self> {
        let mut config = producer.clone();
        // Nothing reads this client's log queue, so nothing may be put in it. The producers log the same troubles.
        config.set_log_level(RDKafkaLogLevel::Emerg).remove("debug").remove("statistics.interval.ms");
        context::create(config.set("enable.idempotence", "false"), ()).map(Self)
    }

    /// `known`, brought up to date as far as Kafka answers. Limits seldom change, so they are reread only on request.
    pub async fn run(&'static self, known: &Evidence, reread_limits: bool) -> Evidence {
        // All at once, so that neither many topics nor a slow one can let the others' evidence expire.
        let mut topics = known.topics.clone();
        let updates: Vec<_> =
            topics.iter().map(|topic| tokio::spawn(self.update(topic.clone(), reread_limits))).collect();
        for (topic, update) in topics.iter_mut().zip(updates) {
            *topic = update.await.unwrap_or_else(|_| topic.clone());
        }
        Evidence { probed: true, topics }
    }

    async fn update(&'static self, mut topic: TopicEvidence, reread_limits: bool) -> TopicEvidence {
        let (name, began) = (topic.name, Instant::now());
        match tokio::task::spawn_blocking(move || self.partitions(name)).await {
            Ok(Ok(partitions)) => self.learn(&mut topic, &partitions, reread_limits).await,
            Ok(Err(Trouble::Unreachable)) | Err(_) => return topic,
            Ok(Err(trouble)) => topic.problem = Some(trouble),
        }
        topic.seen_at = Some(began);
        topic
    }

    async fn learn(&self, topic: &mut TopicEvidence, partitions: &[Partition], reread_limits: bool) {
        let Some(leader) = partitions.iter().find_map(|partition| partition.leader) else {
            topic.problem = Some(Trouble::NoLeader);
            return;
        };
        let is_new = topic.trouble(Instant::now()).is_some();
        if reread_limits || is_new {
            let limits = self.limits(topic.name, leader).await.or(topic.limits);
            if topic.partitions.is_empty() || limits != topic.limits {
                describe(topic.name, partitions, limits);
            }
            topic.limits = limits;
        }
        let required = topic.limits.map_or(1, |limits| limits.min_in_sync);
        let is_writable = |p: &Partition| p.leader.is_some() && p.in_sync >= required.min(p.replicas);
        let ranks = ranks(partitions.iter().map(|partition| partition.preferred_leader));
        let evidence = |(partition, rank)| PartitionEvidence { is_writable: is_writable(partition), rank };
        topic.partitions = partitions.iter().zip(ranks).map(evidence).collect();
        topic.problem = None;
    }

    /// Blocks. In partition order.
    fn partitions(&self, topic: &str) -> Result<Vec<Partition>, Trouble> {
        let metadata = self.0.inner().fetch_metadata(Some(topic), TIMEOUT).map_err(|_| Trouble::Unreachable)?;
        let topic = metadata.topics().first().ok_or(Trouble::TopicMissing)?;
        if let Some(error) = topic.error() {
            return Err(RDKafkaErrorCode::from(error).into());
        }
        let mut partitions: Vec<_> = topic.partitions().iter().collect();
        partitions.sort_by_key(|partition| partition.id());
        let summaries = partitions.into_iter().map(|partition| Partition {
            leader: Some(partition.leader()).filter(|leader| *leader >= 0),
            preferred_leader: partition.replicas().first().copied(),
            replicas: partition.replicas().len(),
            in_sync: partition.isr().len(),
        });
        Ok(summaries.collect())
    }

    async fn limits(&self, topic: &str, broker: i32) -> Option<TopicLimits> {
        let options = AdminOptions::new().request_timeout(Some(TIMEOUT / 2)).broker_id(broker);
        let configs = self.0.describe_configs(&[ResourceSpecifier::Topic(topic)], &options).await.ok()?.pop()?.ok()?;
        let number = |name| configs.get(name)?.value.as_ref()?.parse().ok();
        Some(TopicLimits { max_batch_bytes: number("max.message.bytes")?, min_in_sync: number("min.insync.replicas")? })
    }
}

fn ranks(leaders: impl Iterator<Item = Option<i32>>) -> Vec<usize> {
    let mut latest = HashMap::new();
    leaders.map(|leader| *latest.entry(leader).and_modify(|rank| *rank += 1).or_insert(0)).collect()
}

fn describe(topic: &str, partitions: &[Partition], limits: Option<TopicLimits>) {
    let replicas = partitions.iter().map(|partition| partition.replicas).min().unwrap_or_default();
    let min_insync_replicas = limits.map(|limits| limits.min_in_sync);
    match limits {
        Some(limits) => {
            tracing::info!(
                topic,
                partitions = partitions.len(),
                max_message_bytes = limits.max_batch_bytes,
                "topic found"
            );
        }
        None => tracing::warn!(
            topic,
            "cannot read the topic's max.message.bytes: grant DescribeConfigs on it, or set KAFKA_MAX_RECORD_BYTES"
        ),
    }
    if replicas < 2 || min_insync_replicas == Some(1) {
        tracing::warn!(
            topic,
            replicas,
            min_insync_replicas,
            "weak acknowledgements: one broker alone may hold an acknowledged event; \
             use replication factor 3 and min.insync.replicas=2"
        );
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_partitions_of_each_broker_are_numbered_apart() {
        assert_eq!(super::ranks([3, 1, 2, 1, 2, 3, 3].into_iter().map(Some)), [0, 0, 0, 1, 1, 1, 2]);
    }
}
