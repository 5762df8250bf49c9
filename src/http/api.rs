//! The three operations. Each checks the token, reads the body, and submits it.

use std::{cell::OnceCell, time::Instant};

use hyper::{
    HeaderMap,
    header::{AUTHORIZATION, CONTENT_LENGTH},
};
use opentelemetry::{KeyValue, propagation::Extractor};

use super::{
    Answer, Gateway, Operation, Submission,
    answers::{self, Response},
    body::Upload,
    compression::Coding,
};
use crate::{auth::Caller, ingest::Refusal, telemetry::Trace};

/// What a request holds besides its head and body: mostly its validator.
const REQUEST_OVERHEAD: usize = 16 << 10;
/// What each of its events holds: a record, and an answer.
const EVENT_OVERHEAD: usize = 1536;
/// No event is shorter as JSON.
const SHORTEST_EVENT: usize = 54;

pub async fn serve(
    gateway: &'static Gateway,
    operation: Operation,
    headers: HeaderMap,
    upload: &mut Upload,
    started: Instant,
) -> Response {
    let trace = gateway.tracer.server(operation.span_name(), &Headers { all: &headers, tracestate: OnceCell::new() });
    let answer = match gateway.verifier.verify(headers.get(AUTHORIZATION).map(|value| value.as_bytes())).await {
        Ok(caller) => {
            submit(gateway, operation, caller, headers, upload, &trace, started).await.inspect_err(|refusal| {
                if operation != Operation::Validate {
                    gateway.metrics.rejected(refusal.cause.reason()).inc();
                }
            })
        }
        Err(denial) => Err(denial.into()),
    };
    if tracing::enabled!(tracing::Level::DEBUG) {
        log(&answer, operation, &trace);
    }
    let room = answers::room(operation, &answer);
    gateway.holdings.wait_for_room(room).await;
    let response = answers::of(operation, &answer, room);
    trace.end(response.status().is_server_error(), || {
        [
            KeyValue::new("http.request.method", "POST"),
            KeyValue::new("http.route", operation.path()),
            KeyValue::new("http.response.status_code", i64::from(response.status().as_u16())),
        ]
    });
    response
}

async fn submit(
    gateway: &'static Gateway,
    operation: Operation,
    caller: Caller,
    headers: HeaderMap,
    upload: &mut Upload,
    trace: &Trace,
    started: Instant,
) -> Answer {
    // Refused before its body is read, a noisy caller takes none of the room that the others need.
    let declared = || headers.get(CONTENT_LENGTH).and_then(|length| length.to_str().ok()?.parse::<u32>().ok());
    caller.can_afford(|| declared().unwrap_or(0) as usize).map_err(Refusal::over_quota)?;
    let coding = Coding::of(&headers)?;
    let limits = &gateway.settings.ingest;
    let (max_bytes, max_events) = match operation {
        Operation::BatchCreate => (limits.max_batch_bytes, limits.max_batch_events),
        _ => (limits.max_event_bytes, 1),
    };
    let head = upload.head.bytes;
    // Each byte is held twice at once: as read and as queued, then as queued and as sent.
    let cost =
        |body: usize| 2 * (head + body) + REQUEST_OVERHEAD + EVENT_OVERHEAD * max_events.min(1 + body / SHORTEST_EVENT);
    let (body, lease, deadline) = upload.read(gateway, coding, max_bytes, cost, started).await?;
    gateway.intake.submit(Submission { operation, caller, headers, body, lease, deadline, trace: trace.clone() }).await
}

fn log(answer: &Answer, operation: Operation, trace: &Trace) {
    let _in_span = trace.enter();
    let (route, verdicts) = (operation.path(), answer.as_deref().unwrap_or_default());
    let refusals =
        answer.as_ref().err().into_iter().chain(verdicts.iter().filter_map(|verdict| verdict.as_ref().err()));
    for refusal in refusals {
        tracing::debug!(route, reason = refusal.cause.reason(), "refused: {}", refusal.message);
    }
    tracing::debug!(route, accepted = verdicts.iter().flatten().count(), "answered");
}

struct Headers<'a> {
    all: &'a HeaderMap,
    tracestate: OnceCell<String>,
}

impl Extractor for Headers<'_> {
    fn get(&self, name: &str) -> Option<&str> {
        let mut values = self.all.get_all(name).into_iter().filter_map(|value| value.to_str().ok());
        match name {
            // It is one list, which may be split over several headers.
            "tracestate" => Some(self.tracestate.get_or_init(|| values.collect::<Vec<_>>().join(","))),
            _ => values.next(),
        }
    }

    fn keys(&self) -> Vec<&str> {
        self.all.keys().map(|name| name.as_str()).collect()
    }
}
