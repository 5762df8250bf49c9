//! One idempotent librdkafka producer, and what its delivery reports mean.

use std::{mem, thread};

use parking_lot::Mutex;
use rdkafka::{
    ClientConfig, Message,
    error::{KafkaResult, RDKafkaErrorCode},
    message::DeliveryResult,
    producer::{BaseRecord, Producer as _, ProducerContext},
};

use super::{
    Outcome, Outgoing, Trouble,
    context::{self, Context, code},
    native::{self, Doorbell, RingingProducer},
    statistics::{self, Tally},
};
use crate::telemetry::ProducerSeries;

pub struct Producer(RingingProducer<Context<Inbox>>);

/// The outcome of the record that was sent under `flight`.
pub struct Report {
    pub flight: usize,
    pub outcome: Outcome,
}

impl Producer {
    pub fn new(config: &ClientConfig, doorbell: Doorbell, series: &'static ProducerSeries) -> KafkaResult<Self> {
        let config = statistics::switched_on(config);
        let client = native::without_preemption(|| context::create(&config, Inbox::default()))?;
        let producer = RingingProducer::new(client, doorbell);
        *producer.client.context().tally.lock() = Some(Tally::new(series));
        Ok(Self(producer))
    }

    /// Never blocks. After an error the record is certainly not written.
    pub fn send(&self, topic: &str, partition: usize, record: Outgoing, flight: usize) -> Result<(), RDKafkaErrorCode> {
        let mut native = BaseRecord::<_, [u8], _>::with_opaque_to(topic, flight)
            .partition(partition as i32)
            .key(&record.key)
            .headers(record.headers);
        native.payload = record.value.as_deref();
        self.0.client.send(native).map_err(|(error, _)| code(&error))
    }

    pub fn take_reports(&self) -> Vec<Report> {
        self.0.serve();
        mem::take(&mut self.0.client.context().state.reports.lock())
    }

    /// After a fatal error the producer refuses every record, for good.
    pub fn fatal_error(&self) -> Option<(RDKafkaErrorCode, String)> {
        self.0.client.client().fatal_error()
    }

    /// Purges and destroys the producer on a thread that nobody waits for, since both can block without limit.
    pub fn discard(self) {
        self.0.client.context().tally.lock().take();
        thread::spawn(move || drop(self));
    }

    #[cfg(feature = "fault-injection")]
    pub fn raise_fatal_error(&self) {
        self.0.raise_fatal_error();
    }
}

impl Report {
    /// librdkafka calls a record "not persisted" after a deposed leader's answer too, though that leader may have
    /// passed it on. So only a broker's verdict on the record itself shows that it was not written.
    fn of(result: &DeliveryResult<'_>, flight: usize) -> Self {
        use RDKafkaErrorCode::{InvalidMessage, InvalidRecord, InvalidTimestamp};
        let outcome = match result {
            Ok(message) => Outcome::Written { partition: message.partition(), offset: message.offset() },
            Err((error, message)) => match Trouble::from(code(error)) {
                trouble if native::possibly_persisted(message) => Outcome::Unknown(trouble),
                trouble @ (Trouble::TooLarge
                | Trouble::NotAuthorized
                | Trouble::Refused(InvalidMessage | InvalidRecord | InvalidTimestamp)) => Outcome::NotWritten(trouble),
                trouble => Outcome::Unknown(trouble),
            },
        };
        Self { flight, outcome }
    }
}

#[derive(Default)]
struct Inbox {
    reports: Mutex<Vec<Report>>,
}

impl ProducerContext for Context<Inbox> {
    type DeliveryOpaque = usize;

    fn delivery(&self, result: &DeliveryResult<'_>, flight: usize) {
        self.state.reports.lock().push(Report::of(result, flight));
    }
}
