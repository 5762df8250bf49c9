//! A request that has been read, and the one function that turns it into records.

use std::{pin::Pin, time::Instant};

use bytes::Bytes;
use hyper::HeaderMap;

use super::{Operation, binding};
use crate::{
    auth::Caller,
    eventing::{Envelope, json},
    ingest::{Accepted, Lease, Policy, Refusal, Unit, Verdict},
    kafka::Outgoing,
    telemetry::{Mode, Trace},
};

/// A verdict for each event in order, or one refusal for the whole request.
pub type Answer = Result<Vec<Verdict>, Refusal>;

/// Whatever examines submissions and publishes their records.
pub trait Intake: Send + Sync {
    fn submit(&self, submission: Submission) -> Pin<Box<dyn Future<Output = Answer> + Send + '_>>;
}

pub struct Submission {
    pub operation: Operation,
    pub caller: Caller,
    pub headers: HeaderMap,
    pub body: Bytes,
    pub lease: Lease,
    /// When to stop waiting for room.
    pub deadline: Instant,
    pub trace: Trace,
}

pub struct Examination {
    pub mode: Mode,
    /// One for each event.
    pub findings: Vec<Result<Accepted, Refusal>>,
    /// One for each accepted event.
    pub records: Vec<Outgoing>,
}

impl Submission {
    /// All three operations run this to the end, so whatever `:validate` calls valid, Create accepts.
    ///
    /// `observe` sees each well-formed event, with its size as sent.
    pub fn examine(
        &self,
        policy: &Policy<'_>,
        mut observe: impl FnMut(Mode, usize, &Envelope<'_>),
    ) -> Result<Examination, Refusal> {
        let limits = policy.settings;
        let mut admit = |records: &mut Vec<Outgoing>, mode, bytes, envelope: Envelope<'_>| {
            observe(mode, bytes, &envelope);
            let (accepted, record) = policy.admit(envelope, &self.body)?;
            records.push(record);
            Ok(accepted)
        };
        // Bad events count too, and before the work of checking them.
        let spend = |events| self.caller.spend(events, self.body.len()).map_err(Refusal::over_quota);
        if self.operation != Operation::BatchCreate {
            spend(1)?;
            let (mode, envelope) = binding::read_event(&self.headers, &self.body, limits.decode_headers);
            let mut records = Vec::with_capacity(1);
            let finding =
                envelope.map_err(Refusal::from).and_then(|event| admit(&mut records, mode, self.body.len(), event));
            return Ok(Examination { mode, findings: vec![finding], records });
        }

        let batch = binding::read_batch(&self.headers, &self.body, limits.max_batch_events);
        spend(batch.as_ref().map_or(1, |batch| batch.elements.len().max(1)))?;
        let batch = batch?;
        Refusal::unless_within("the batch", batch.length, limits.max_batch_events, Unit::Events)?;
        let mut records = Vec::with_capacity(batch.length);
        let findings = batch.elements.into_iter().map(|element| {
            Refusal::unless_within("the event", element.len(), limits.max_event_bytes, Unit::Bytes)?;
            admit(&mut records, Mode::Structured, element.len(), json::Members::parse(element)?.into_envelope()?)
        });
        Ok(Examination { mode: Mode::Structured, findings: findings.collect(), records })
    }
}
