//! Every record from its admission to its outcome. It outlives the Publisher that drives it.

use std::{
    mem,
    sync::Arc,
    time::{Duration, Instant},
};

use rdkafka::{ClientConfig, error::KafkaResult};

use super::{
    Health, Outcome, Outgoing, Ticket, Trouble,
    carrier::{Carrier, Landing},
    lane::{Lane, LaneId},
    native::Doorbell,
    producer::Producer,
    ticket::Claim,
};
use crate::telemetry::{Metrics, ProduceLatency, ProducerSeries, logs::Throttle};

/// librdkafka puts one partition in a request, and a broker takes a connection's requests one at a time, each until
/// it is replicated. So each broker's partitions are dealt out over several producers, for good.
const PRODUCERS: usize = 4;

#[derive(Debug, thiserror::Error)]
#[error("the Kafka producer failed for good: {0}")]
pub struct FatalError(String);

pub struct Outbox {
    topics: Vec<Topic>,
    carriers: Vec<Carrier>,
    /// Lanes that may have become ready.
    stirred: Vec<LaneId>,
    /// In all the lanes together.
    held_records: usize,
    latest_round_trip: Duration,
    config: ClientConfig,
    doorbell: Doorbell,
    series: &'static ProducerSeries,
    delivery_timeout: Duration,
    health: &'static Health,
    abandoned: bool,
}

struct Topic {
    name: &'static str,
    lanes: Vec<Lane>,
    latency: ProduceLatency,
    complaints: Throttle,
}

impl Outbox {
    /// `doorbell` asks for a call of [`Outbox::collect`].
    pub fn new(
        config: ClientConfig,
        delivery_timeout: Duration,
        health: &'static Health,
        metrics: &'static Metrics,
        doorbell: Doorbell,
    ) -> KafkaResult<Self> {
        let topic =
            |name| Topic { name, lanes: vec![], latency: metrics.produce_latency(name), complaints: <_>::default() };
        Ok(Self {
            topics: health.evidence().topics.iter().map(|known| topic(known.name)).collect(),
            carriers: (0..PRODUCERS)
                .map(|_| Producer::new(&config, doorbell, &metrics.producers).map(Carrier::new))
                .collect::<Result<_, _>>()?,
            stirred: Vec::new(),
            held_records: 0,
            latest_round_trip: Duration::ZERO,
            config,
            doorbell,
            series: &metrics.producers,
            delivery_timeout,
            health,
            abandoned: false,
        })
    }

    /// Puts a request's records in their lanes, in order.
    pub fn accept(&mut self, records: Vec<Outgoing>, ticket: Ticket) {
        let (evidence, now, ticket) = (self.health.evidence(), Instant::now(), Arc::new(ticket));
        for (index, record) in records.into_iter().enumerate() {
            let claim = Claim { ticket: ticket.clone(), index };
            let (known, topic) = (&evidence.topics[record.topic], &mut self.topics[record.topic]);
            if let Some(trouble) = known.trouble(now).or(self.abandoned.then_some(Trouble::ShuttingDown)) {
                topic.settle(claim, Outcome::NotWritten(trouble), now);
                continue;
            }
            let id = LaneId { topic: record.topic, partition: record.partition(known.partitions()) };
            let new_partitions = known.partitions.iter().skip(topic.lanes.len());
            topic.lanes.extend(new_partitions.map(|partition| Lane::new(partition.rank % PRODUCERS)));
            let lane = &mut topic.lanes[id.partition];
            let was_ready = lane.is_ready();
            lane.hold(record, claim);
            self.held_records += 1;
            if lane.is_ready() && !was_ready {
                self.stirred.push(id);
            }
        }
    }

    /// Settles the records that Kafka has answered for.
    pub fn collect(&mut self) -> Result<(), FatalError> {
        self.land_reported(Instant::now());
        if let Some((code, mut reason)) = self.carriers.iter().find_map(|carrier| carrier.producer.fatal_error()) {
            if Trouble::from(code) == Trouble::NotAuthorized {
                self.health.note_denial();
                reason += "; grant this service Write on the topic";
            }
            self.health.set_fatal(true);
            return Err(FatalError(format!("{code}: {reason}")));
        }
        Ok(())
    }

    /// Keeps the deadlines. Call it a few times a second.
    pub fn expire(&mut self) -> KafkaResult<()> {
        let (evidence, now, timeout) = (self.health.evidence(), Instant::now(), self.delivery_timeout);
        let is_late = |claim: &Claim| now >= claim.ticket.admitted + timeout;
        for (index, (topic, known)) in self.topics.iter_mut().zip(&evidence.topics).enumerate() {
            for partition in 0..topic.lanes.len() {
                let outage = known.trouble(now);
                let delay = if known.is_writable(partition) { Trouble::TimedOut } else { Trouble::NoLeader };
                while let Some(claim) = topic.lanes[partition].withdraw(|claim| outage.is_some() || is_late(claim)) {
                    self.held_records -= 1;
                    topic.settle(claim, Outcome::NotWritten(outage.unwrap_or(delay)), now);
                }
                if topic.lanes[partition].is_ready() {
                    self.stirred.push(LaneId { topic: index, partition });
                }
            }
        }
        for index in 0..self.carriers.len() {
            for (lane, claim) in self.carriers[index].give_up(is_late) {
                self.topics[lane.topic].settle(claim, Outcome::Unknown(Trouble::TimedOut), now);
            }
            if self.carriers[index].review(timeout, now) {
                self.replace(index, Trouble::TimedOut, now)?;
            }
        }
        Ok(())
    }

    /// Replaces the producers that have failed for good.
    pub fn revive(&mut self) -> KafkaResult<()> {
        for index in 0..self.carriers.len() {
            if self.carriers[index].producer.fatal_error().is_some() {
                self.replace(index, Trouble::Restarting, Instant::now())?;
            }
        }
        self.health.set_fatal(false);
        Ok(())
    }

    /// Settles every record as it stands, and refuses later ones. Returns how many were given up.
    pub fn abandon(&mut self) -> usize {
        let (now, mut abandoned) = (Instant::now(), 0);
        self.abandoned = true;
        self.land_reported(now);
        for (lane, claim) in self.carriers.iter_mut().flat_map(|carrier| carrier.give_up(|_| true)) {
            self.topics[lane.topic].settle(claim, Outcome::Unknown(Trouble::ShuttingDown), now);
            abandoned += 1;
        }
        for topic in &mut self.topics {
            for partition in 0..topic.lanes.len() {
                while let Some(claim) = topic.lanes[partition].withdraw(|_| true) {
                    topic.settle(claim, Outcome::NotWritten(Trouble::ShuttingDown), now);
                }
            }
        }
        abandoned + mem::take(&mut self.held_records)
    }

    #[cfg(feature = "fault-injection")]
    pub fn raise_fatal_error(&self) {
        self.carriers[0].producer.raise_fatal_error();
    }

    pub fn held_records(&self) -> usize {
        self.held_records
    }

    /// How long Kafka last took to write a record, in the lane that was answered last.
    pub fn latest_round_trip(&self) -> Duration {
        self.latest_round_trip
    }

    pub fn has_waves(&self) -> bool {
        !self.stirred.is_empty()
    }

    /// Hands the next wave of every ready lane to its producer.
    pub fn dispatch(&mut self) {
        let (evidence, now, mut refused) = (self.health.evidence(), Instant::now(), Vec::new());
        for id in self.stirred.drain(..) {
            let (known, topic) = (&evidence.topics[id.topic], &mut self.topics[id.topic]);
            let lane = &mut topic.lanes[id.partition];
            let carrier = &mut self.carriers[lane.carrier];
            if lane.is_ready() && !carrier.is_retiring() && known.is_writable(id.partition) {
                let wave = lane.take_wave(known.max_record_bytes());
                self.held_records -= wave.len();
                refused.extend(wave.filter_map(|(record, claim)| carrier.send(topic.name, id, record, claim, now)));
            }
        }
        self.land(refused, now);
    }

    fn land_reported(&mut self, now: Instant) {
        let landings = self.carriers.iter_mut().flat_map(Carrier::landings).collect();
        self.land(landings, now);
    }

    fn land(&mut self, landings: Vec<Landing>, now: Instant) {
        use Outcome::{NotWritten, Unknown};
        for (flight, outcome) in landings {
            let topic = &mut self.topics[flight.lane.topic];
            let lane = &mut topic.lanes[flight.lane.partition];
            let outcome = lane.land(outcome, now.saturating_duration_since(flight.departed));
            self.latest_round_trip = lane.round_trip.latest;
            if lane.is_ready() {
                self.stirred.push(flight.lane);
            }
            if flight.lane.topic == 0
                && matches!(outcome, NotWritten(Trouble::NotAuthorized) | Unknown(Trouble::NotAuthorized))
            {
                self.health.note_denial();
            }
            if let Some(claim) = flight.claim {
                topic.settle(claim, outcome, now);
            }
        }
    }

    fn replace(&mut self, index: usize, trouble: Trouble, now: Instant) -> KafkaResult<()> {
        let producer = Producer::new(&self.config, self.doorbell, self.series)?;
        let landings = self.carriers[index].replace(producer, trouble);
        self.land(landings, now);
        Ok(())
    }
}

impl Topic {
    fn settle(&self, claim: Claim, outcome: Outcome, now: Instant) {
        let took = now.saturating_duration_since(claim.ticket.admitted).as_secs_f64();
        match outcome {
            Outcome::Written { .. } => self.latency.success.observe(took),
            Outcome::NotWritten(trouble) | Outcome::Unknown(trouble) => {
                self.latency.failure.observe(took);
                let trouble = trouble.to_string();
                if self.complaints.allows(&trouble) {
                    tracing::warn!(topic = self.name, "records are failing: {trouble}");
                }
            }
        }
        claim.set(outcome);
    }
}
