//! An at-least-once consumer that continues each event's trace and dead-letters what it cannot read.
//!
//! ```sh
//! KAFKA_BOOTSTRAP_SERVERS=localhost:9092 cargo run --example consumer
//! ```
//!
//! An offset is stored only once its event is handled or its dead letter is acknowledged. Any error ends the
//! process, and the next start takes up the same record.

use std::{
    env,
    io::{Write, stdout},
    panic,
    time::Duration,
};

use anyhow::{Context as _, Result, bail};
use opentelemetry::{
    Context,
    trace::{SpanKind, TraceContextExt, Tracer, TracerProvider},
};
use opentelemetry_otlp::SpanExporter;
use opentelemetry_sdk::{Resource, propagation::TraceContextPropagator, trace::SdkTracerProvider};
use rdkafka::{
    ClientConfig, Message,
    consumer::{Consumer, StreamConsumer},
    error::{KafkaError, KafkaResult, RDKafkaErrorCode::MessageSizeTooLarge},
    message::{self, BorrowedMessage, Headers, OwnedHeaders},
    producer::{FutureProducer, FutureRecord},
};
use wolfram::eventing::{
    Envelope,
    dead_letter::{DeadLetter, Origin},
    kafka::{Header, Record},
    trace,
};

/// Your work goes here. It may see an event twice; `source` and `id` together identify one.
async fn handle(event: &Envelope<'_>, context: &Context) -> Result<()> {
    let (Envelope { event_type, id, source, .. }, trace) = (event, context.span().span_context().trace_id());
    Ok(writeln!(stdout(), "{event_type} {id} from {source}, trace {trace}")?)
}

#[tokio::main]
async fn main() -> Result<()> {
    let setting = |name, default: &str| env::var(name).unwrap_or_else(|_| default.into());
    let dlq_topic = setting("KAFKA_DLQ_TOPIC", "events.cloudevents.v1.dlq");
    let mut kafka = ClientConfig::new();
    kafka.set("bootstrap.servers", setting("KAFKA_BOOTSTRAP_SERVERS", "localhost:9092"));
    let consumer: StreamConsumer = kafka
        .clone()
        .set("group.id", setting("KAFKA_GROUP", "example-consumer"))
        .set("auto.offset.reset", "earliest")
        .set("enable.auto.offset.store", "false")
        .create()?;
    let producer: FutureProducer = kafka
        .set("enable.idempotence", "true")
        .set("delivery.timeout.ms", "10000")
        // A letter is larger than its record, so leave the limit to the broker.
        .set("message.max.bytes", "1000000000")
        .create()?;
    // Dropping the provider exports the last spans.
    let (provider, propagator) = (tracer_provider()?, TraceContextPropagator::new());
    let tracer = provider.tracer("example-consumer");

    consumer.subscribe(&[&setting("KAFKA_TOPIC", "events.cloudevents.v1")])?;
    let mut interrupted = std::pin::pin!(tokio::signal::ctrl_c());
    loop {
        let message = tokio::select! {
            // Dropping the consumer commits the stored offsets.
            _ = &mut interrupted => return Ok(()),
            received = consumer.recv() => match received {
                Ok(message) => message,
                Err(fatal @ KafkaError::MessageConsumptionFatal(_)) => bail!(fatal),
                Err(passing) => {
                    eprintln!("{passing}");
                    continue;
                }
            },
        };
        let record = record_of(&message);
        let parent = trace::extract(&propagator, &record.headers);
        let span = tracer.span_builder("process").with_kind(SpanKind::Consumer).start_with_context(&tracer, &parent);
        let context = parent.with_span(span);
        match record.read() {
            Ok(event) => handle(&event, &context).await?,
            Err(failure) => {
                let letter = DeadLetter::new(origin_of(&message), record.clone(), failure);
                let written = dead_letter(&producer, &dlq_topic, &letter).await;
                written.with_context(|| format!("cannot dead-letter {}", letter.origin))?;
                writeln!(stdout(), "dead-lettered {}: {}", letter.origin, letter.reason)?;
            }
        }
        // This fails only if the partition has passed to another member, who reads the record again.
        let _ = consumer.store_offset_from_message(&message);
    }
}

/// Exports where the service does, given the same `OTEL_*` variables.
fn tracer_provider() -> Result<SdkTracerProvider> {
    let provider =
        SdkTracerProvider::builder().with_resource(Resource::builder().with_service_name("example-consumer").build());
    if env::var("OTEL_EXPORTER_OTLP_ENDPOINT").is_err() {
        return Ok(provider.build());
    }
    let exporter = match env::var("OTEL_EXPORTER_OTLP_PROTOCOL").as_deref() {
        Ok("http/protobuf") => SpanExporter::builder().with_http().build()?,
        _ => SpanExporter::builder().with_tonic().build()?,
    };
    Ok(provider.with_batch_exporter(exporter).build())
}

async fn dead_letter(producer: &FutureProducer, topic: &str, letter: &DeadLetter<'_>) -> KafkaResult<()> {
    match write(producer, topic, &letter.to_record()).await {
        Err(KafkaError::MessageProduction(MessageSizeTooLarge)) => {
            for part in letter.to_parts() {
                write(producer, topic, &part).await?;
            }
            Ok(())
        }
        other => other,
    }
}

async fn write(producer: &FutureProducer, topic: &str, record: &Record<'_>) -> KafkaResult<()> {
    let headers = record.headers.iter().fold(OwnedHeaders::new(), |headers, header| {
        headers.insert(message::Header { key: &header.name, value: header.value.as_deref() })
    });
    let mut outgoing = FutureRecord::to(topic).headers(headers);
    (outgoing.key, outgoing.payload) = (record.key.as_deref(), record.value.as_deref());
    producer.send(outgoing, Duration::from_secs(10)).await.map(drop).map_err(|(error, _)| error)
}

fn record_of<'a>(message: &'a BorrowedMessage<'_>) -> Record<'a> {
    let headers = message.headers().into_iter().flat_map(|headers| {
        // rdkafka panics on a name that is not UTF-8. Kafka's protocol forbids one, but brokers let it through.
        (0..headers.count()).filter_map(move |index| panic::catch_unwind(move || headers.get(index)).ok())
    });
    Record {
        key: message.key().map(Into::into),
        headers: headers
            .map(|header| Header { name: header.key.into(), value: header.value.map(Into::into) })
            .collect(),
        value: message.payload().map(Into::into),
    }
}

fn origin_of(message: &BorrowedMessage<'_>) -> Origin {
    let timestamp = message.timestamp().to_millis();
    Origin { topic: message.topic().into(), partition: message.partition(), offset: message.offset(), timestamp }
}
