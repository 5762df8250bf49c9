//! One producer, and the batches that it has in flight.

use std::{
    mem,
    sync::atomic::{AtomicBool, Ordering},
    thread,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use rdkafka::{
    Message,
    error::{KafkaResult, RDKafkaErrorCode},
    message::DeliveryResult,
    producer::{BaseRecord, Producer, ProducerContext},
};
use slab::Slab;

use super::{ProducerBatch, ProducerMode, ProducerSettings, batch::DeliveryReport};
use crate::{
    common::faults,
    kafka::{
        OutgoingRecord, PublishError,
        client::{
            context::{self, Callbacks, Context, code},
            native::{self, WakingProducer},
        },
    },
    telemetry::StatisticsExporter,
};

/// A producer that is still connecting after this joins the pool anyway, so that its errors reach the log.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);
/// A record's tag holds its batch's key in this many bits, and its index in the rest.
const KEY_BITS: u32 = 12;

pub struct PooledProducer {
    /// `None` only while it is dropped.
    client: Option<WakingProducer<Context<ProducerEvents>>>,
    pub(super) mode: ProducerMode,
    pub(super) state: ProducerState,
    pub(super) batches: Slab<ProducerBatch>,
    pub(super) last_used: Instant,
    has_bumped_epoch: bool,
    waker: native::Waker,
}

#[derive(Clone, Copy, PartialEq)]
pub enum ProducerState {
    Active,
    /// It takes batches only until another producer is active.
    Retiring,
    /// It takes no batches, but still gets the acknowledgements of those in flight.
    Failed,
    /// It must be destroyed before it retries.
    Unsafe,
}

enum ProducerEvent {
    Report(usize, DeliveryReport),
    /// librdkafka's log line, which names the partition, and when it came. Learning a leader logs the same line.
    Retry(String, Instant),
    EpochBump,
    Throttle(i32, Duration),
}

struct ProducerEvents {
    queue: Mutex<Vec<ProducerEvent>>,
    statistics: Mutex<StatisticsExporter>,
    has_producer_id: AtomicBool,
}

impl PooledProducer {
    /// Blocks until it has the topics' metadata and a producer id, so that no batch waits for that.
    pub(super) fn connect(settings: &'static ProducerSettings, mode: ProducerMode) -> KafkaResult<Self> {
        let mut config = settings.config.clone();
        config.set("statistics.interval.ms", settings.config.get("statistics.interval.ms").unwrap_or("10000"));
        // Only the `eos` debug log says when librdkafka retries.
        let debug = config.get("debug").map_or("eos".into(), |theirs| format!("{theirs},eos"));
        config.set("debug", debug).set_log_level(rdkafka::config::RDKafkaLogLevel::Debug);
        config.set("enable.gapless.guarantee", (mode == ProducerMode::Shared).to_string());
        // An idle producer is connected to every broker, and a new one is not held up by a dead bootstrap server.
        config.set("enable.sparse.connections", "false");
        let statistics = Mutex::new(StatisticsExporter::new(settings.series));
        let events = ProducerEvents { queue: Mutex::default(), statistics, has_producer_id: AtomicBool::new(false) };
        let client = native::without_preemption(|| context::create(&config, events))?;
        let client = WakingProducer::new(client, &settings.waker);
        let (producer, give_up) = (client.producer(), Instant::now() + CONNECT_TIMEOUT);
        // Not a missing topic, or the producer would go on believing that after it has been created.
        let metadata = settings.health.metadata();
        let existing = metadata.topics.iter().filter(|topic| topic.error != Some(PublishError::TopicMissing));
        client.fetch_metadata(existing.map(|topic| topic.name), CONNECT_TIMEOUT);
        while !producer.context().0.has_producer_id.load(Ordering::Relaxed) && Instant::now() < give_up {
            producer.poll(Duration::from_millis(5));
        }
        let (state, batches, last_used) = (ProducerState::Active, Slab::new(), Instant::now());
        Ok(Self {
            client: Some(client),
            mode,
            state,
            batches,
            last_used,
            has_bumped_epoch: false,
            waker: settings.waker,
        })
    }

    pub(super) fn is_idle(&self, broker: i32) -> bool {
        self.batches.iter().all(|(_, batch)| self.mode == ProducerMode::Shared && batch.broker != broker)
    }

    /// Never waits for a broker.
    ///
    /// librdkafka may send a batch's first records while it is still being given the rest. Under a quota, the second
    /// request would then wait on a muted connection until it is in doubt, so there the batch is held back until whole.
    pub fn send(&mut self, mut batch: ProducerBatch, is_under_quota: bool) {
        let (topic, partition, records) = (batch.topic, batch.partition as i32, mem::take(&mut batch.unsent));
        let produce = || self.produce(topic, partition, records);
        let error = if is_under_quota && batch.len() > 1 {
            self.client().while_paused(topic, partition, produce)
        } else {
            produce()
        };
        error.iter().for_each(|_| (self.waker)());
        if error == Some(RDKafkaErrorCode::Fatal) {
            self.state = ProducerState::Retiring;
        }
        self.last_used = batch.sent_at;
        self.batches.insert(batch);
    }

    /// Gives librdkafka the next batch's records. Returns why it refused one, if it did.
    fn produce(&self, topic: &str, partition: i32, records: Vec<OutgoingRecord>) -> Option<RDKafkaErrorCode> {
        let (client, key, mut error) = (self.client(), self.batches.vacant_key(), None);
        for (index, mut record) in records.into_iter().enumerate() {
            let tag = index << KEY_BITS | key;
            if error.is_none() {
                let mut native = BaseRecord::<_, [u8], _>::with_opaque_to(topic, tag).key(&record.key);
                (native.partition, native.payload) = (Some(partition), record.value.as_deref());
                native.headers = record.headers.take();
                faults::panic_if_armed("produce");
                let Err((why, returned)) = client.producer().send(native) else { continue };
                (error, record.headers) = (Some(code(&why)), returned.headers);
            }
            // The rest are returned too, to keep their order.
            self.events()
                .push(ProducerEvent::Report(tag, DeliveryReport::Returned(error.expect("set"), record.into())));
        }
        error
    }

    /// Takes the batches that are complete, and brokers' throttle times. Returns a new fatal error.
    pub(super) fn poll(
        &mut self,
        complete: &mut Vec<ProducerBatch>,
        throttles: &mut Vec<(i32, Duration)>,
    ) -> Option<(RDKafkaErrorCode, String)> {
        if self.state == ProducerState::Active && faults::take("fatal") {
            self.client().inject_fatal_error();
        }
        if !self.client().poll() && self.batches.is_empty() {
            return None;
        }
        let events = mem::take(&mut *self.events().queue.lock());
        for event in events {
            match event {
                ProducerEvent::Report(tag, report) => {
                    let key = tag % (1 << KEY_BITS);
                    self.batches[key].report(tag >> KEY_BITS, report);
                    complete.extend(self.batches[key].is_complete().then(|| self.batches.remove(key)));
                }
                ProducerEvent::Retry(line, at) => self.batches.iter_mut().for_each(|(_, batch)| {
                    let partition = format!("{} [{}]", batch.topic, batch.partition);
                    batch.is_retried |= at >= batch.sent_at && line.contains(&partition);
                }),
                ProducerEvent::EpochBump => self.has_bumped_epoch = true,
                ProducerEvent::Throttle(broker, pause) => throttles.push((broker, pause)),
            }
        }
        // A broker that has forgotten the producer id still causes a bump. Its own batch is the one safe retry.
        let retried = self.batches.iter().filter(|(_, batch)| batch.is_retried).count();
        match retried {
            0 => self.has_bumped_epoch = false,
            2.. if self.has_bumped_epoch => self.state = ProducerState::Unsafe,
            _ => {}
        }
        let is_live = matches!(self.state, ProducerState::Active | ProducerState::Retiring);
        self.client()
            .producer()
            .client()
            .fatal_error()
            .filter(|_| is_live)
            .inspect(|_| self.state = ProducerState::Failed)
    }

    fn events(&self) -> &ProducerEvents {
        &self.client().producer().context().0
    }

    fn client(&self) -> &WakingProducer<Context<ProducerEvents>> {
        self.client.as_ref().expect("it is taken only by drop")
    }
}

impl Drop for PooledProducer {
    /// Purging and destroying a producer can block without limit.
    fn drop(&mut self) {
        self.events().statistics.lock().stop();
        let client = self.client.take();
        let _ = thread::Builder::new().spawn(move || drop(client));
    }
}

impl ProducerEvents {
    fn push(&self, event: ProducerEvent) {
        self.queue.lock().push(event);
    }
}

impl Callbacks for ProducerEvents {
    fn debug(&self, facility: &str, line: &str) {
        match facility {
            "DRAIN" if line.contains("] beginning partition drain") => {
                self.push(ProducerEvent::Retry(line.into(), Instant::now()))
            }
            "GETPID" if line.contains("Acquired PID") => self.has_producer_id.store(true, Ordering::Relaxed),
            "UNKPID" => self.push(ProducerEvent::EpochBump),
            _ => {}
        }
    }

    fn statistics(&self, json: &[u8]) {
        self.statistics.lock().export(json);
    }

    fn throttle(&self, broker: i32, pause: Duration) {
        self.push(ProducerEvent::Throttle(broker, pause));
    }
}

impl ProducerContext for Context<ProducerEvents> {
    type DeliveryOpaque = usize;

    fn delivery(&self, result: &DeliveryResult<'_>, tag: usize) {
        let report = match result {
            Ok(message) => DeliveryReport::Written(message.offset()),
            Err((error, message)) if native::possibly_persisted(message) => DeliveryReport::Unknown(code(error)),
            Err((error, message)) => DeliveryReport::Returned(code(error), OutgoingRecord::copy_of(message).into()),
        };
        self.0.push(ProducerEvent::Report(tag, report));
    }
}
