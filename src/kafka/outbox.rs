//! Every record from its admission to its outcome. It outlives the Publisher that drives it.

use std::{
    mem,
    sync::Arc,
    time::{Duration, Instant},
};

use rdkafka::{
    ClientConfig,
    error::{KafkaResult, RDKafkaErrorCode},
};
use slab::Slab;

use super::{
    Health, Outcome, Outgoing, Ticket, Trouble, lane::Lane, native::Doorbell, producer::Producer, ticket::Claim,
};
use crate::telemetry::{Metrics, ProduceLatency, ProducerSeries, logs::Throttle};

/// librdkafka puts one partition in a request and five requests on a connection, so one producer leaves a distant
/// broker mostly idle. A partition always uses the same one.
const PRODUCERS: usize = 3;

/// How long a producer that must be replaced may go on waiting for its healthy partitions' answers.
const RETIREMENT: Duration = Duration::from_secs(1);

#[derive(Debug, thiserror::Error)]
#[error("the Kafka producer failed for good: {0}")]
pub struct FatalError(String);

pub struct Outbox {
    topics: Vec<Topic>,
    carriers: Vec<Carrier>,
    /// Lanes that may have become ready.
    stirred: Vec<LaneId>,
    config: ClientConfig,
    doorbell: Doorbell,
    series: &'static ProducerSeries,
    delivery_timeout: Duration,
    health: &'static Health,
    abandoned: bool,
}

#[derive(Clone, Copy)]
struct LaneId {
    topic: usize,
    partition: usize,
}

struct Topic {
    name: &'static str,
    lanes: Vec<Lane>,
    latency: ProduceLatency,
    complaints: Throttle,
}

/// A producer, and the records that it has been handed.
struct Carrier {
    producer: Producer,
    flights: Slab<Flight>,
    retiring_since: Option<Instant>,
}

struct Flight {
    lane: LaneId,
    departed: Instant,
    /// `None` once the sender has been told that we do not know.
    claim: Option<Claim>,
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
        let carrier = |producer| Carrier { producer, flights: Slab::new(), retiring_since: None };
        Ok(Self {
            topics: health.evidence().topics.iter().map(|known| topic(known.name)).collect(),
            carriers: (0..PRODUCERS)
                .map(|_| Producer::new(&config, doorbell, &metrics.producers).map(carrier))
                .collect::<Result<_, _>>()?,
            stirred: Vec::new(),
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
            let id = LaneId { topic: record.topic, partition: record.partition(known.writable.len()) };
            topic.lanes.resize_with(topic.lanes.len().max(known.writable.len()), Lane::default);
            let lane = &mut topic.lanes[id.partition];
            let was_ready = lane.is_ready();
            lane.hold(record, claim);
            if lane.is_ready() && !was_ready {
                self.stirred.push(id);
            }
        }
    }

    /// Settles the records that Kafka has answered for.
    pub fn collect(&mut self) -> Result<(), FatalError> {
        let now = Instant::now();
        for carrier in 0..self.carriers.len() {
            self.land_reported(carrier, now);
        }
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
                let delay =
                    if known.writable.get(partition) == Some(&true) { Trouble::TimedOut } else { Trouble::NoLeader };
                while let Some(claim) = topic.lanes[partition].withdraw(|claim| outage.is_some() || is_late(claim)) {
                    topic.settle(claim, Outcome::NotWritten(outage.unwrap_or(delay)), now);
                }
                if topic.lanes[partition].is_ready() {
                    self.stirred.push(LaneId { topic: index, partition });
                }
            }
        }
        for index in 0..self.carriers.len() {
            let carrier = &mut self.carriers[index];
            for (_, flight) in &mut carrier.flights {
                if let Some(claim) = flight.claim.take_if(|claim| is_late(claim)) {
                    self.topics[flight.lane.topic].settle(claim, Outcome::Unknown(Trouble::TimedOut), now);
                }
            }
            // Discarding the producer is the one way to stop its retries that cannot duplicate another record.
            let stuck = carrier.flights.iter().filter(|(_, flight)| now >= flight.departed + timeout).count();
            if stuck > 0 {
                carrier.retiring_since.get_or_insert(now);
            }
            if carrier.retiring_since.is_some_and(|since| stuck == carrier.flights.len() || now >= since + RETIREMENT) {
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
        for carrier in 0..self.carriers.len() {
            self.land_reported(carrier, now);
            for (_, flight) in &mut self.carriers[carrier].flights {
                if let Some(claim) = flight.claim.take() {
                    self.topics[flight.lane.topic].settle(claim, Outcome::Unknown(Trouble::ShuttingDown), now);
                    abandoned += 1;
                }
            }
        }
        for topic in &mut self.topics {
            for partition in 0..topic.lanes.len() {
                while let Some(claim) = topic.lanes[partition].withdraw(|_| true) {
                    topic.settle(claim, Outcome::NotWritten(Trouble::ShuttingDown), now);
                    abandoned += 1;
                }
            }
        }
        abandoned
    }

    #[cfg(feature = "fault-injection")]
    pub fn raise_fatal_error(&self) {
        self.carriers[0].producer.raise_fatal_error();
    }

    pub fn has_waves(&self) -> bool {
        !self.stirred.is_empty()
    }

    /// Hands the next wave of every ready lane to its producer.
    pub fn dispatch(&mut self) {
        let (evidence, now, mut refused) = (self.health.evidence(), Instant::now(), Vec::new());
        for id in self.stirred.drain(..) {
            let (known, topic) = (&evidence.topics[id.topic], &mut self.topics[id.topic]);
            let (lane, carrier) = (&mut topic.lanes[id.partition], &mut self.carriers[id.partition % PRODUCERS]);
            if !lane.is_ready() || carrier.retiring_since.is_some() || known.writable.get(id.partition) != Some(&true) {
                continue;
            }
            for (record, claim) in lane.take_wave(known.max_record_bytes()) {
                claim.set(Outcome::Unknown(Trouble::Restarting));
                let flight = carrier.flights.insert(Flight { lane: id, departed: now, claim: Some(claim) });
                if let Err(code) = carrier.producer.send(topic.name, id.partition, record, flight) {
                    // The probe has seen this partition, so the producer's metadata is stale.
                    if matches!(code, RDKafkaErrorCode::UnknownPartition | RDKafkaErrorCode::UnknownTopic) {
                        carrier.retiring_since.get_or_insert(now);
                    }
                    refused.push((carrier.flights.remove(flight), code));
                }
            }
        }
        for (flight, code) in refused {
            self.land(flight, Outcome::NotWritten(code.into()), now);
        }
    }

    fn land_reported(&mut self, carrier: usize, now: Instant) {
        for report in self.carriers[carrier].producer.take_reports() {
            let flight = self.carriers[carrier].flights.remove(report.flight);
            self.land(flight, report.outcome, now);
        }
    }

    fn land(&mut self, flight: Flight, outcome: Outcome, now: Instant) {
        let topic = &mut self.topics[flight.lane.topic];
        let lane = &mut topic.lanes[flight.lane.partition];
        let outcome = lane.land(outcome);
        if lane.is_ready() {
            self.stirred.push(flight.lane);
        }
        let denied =
            matches!(outcome, Outcome::NotWritten(Trouble::NotAuthorized) | Outcome::Unknown(Trouble::NotAuthorized));
        if denied && flight.lane.topic == 0 {
            self.health.note_denial();
        }
        if let Some(claim) = flight.claim {
            topic.settle(claim, outcome, now);
        }
    }

    fn replace(&mut self, index: usize, trouble: Trouble, now: Instant) -> KafkaResult<()> {
        self.land_reported(index, now);
        let carrier = &mut self.carriers[index];
        mem::replace(&mut carrier.producer, Producer::new(&self.config, self.doorbell, self.series)?).discard();
        carrier.retiring_since = None;
        for (_, flight) in mem::take(&mut carrier.flights) {
            self.land(flight, Outcome::Unknown(trouble), now);
        }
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
