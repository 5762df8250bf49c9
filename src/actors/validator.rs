//! One request's actor. It examines the request, hands the records to the Publisher, and stops.

use std::{cell::LazyCell, sync::LazyLock};

use opentelemetry::KeyValue;
use ractor::{Actor, ActorRef};
use time::OffsetDateTime;
use tokio::sync::oneshot;

use super::{Handled, Tree, address::Letter, publisher::Message};
use crate::{
    eventing::Envelope,
    http::{Answer, Examination, Operation, Submission},
    ingest::{Accepted, Policy, Refusal, Verdict},
    kafka::{Outcome, Ticket, Trouble},
    telemetry::{Metrics, Mode, Trace},
};

pub struct Job {
    pub submission: Submission,
    pub reply: oneshot::Sender<Answer>,
}

pub struct Validator(pub &'static Tree);

impl Actor for Validator {
    type Msg = Letter<Job>;
    type State = ();
    type Arguments = ();

    async fn pre_start(&self, _: ActorRef<Self::Msg>, (): ()) -> Handled {
        Ok(())
    }

    async fn handle(&self, myself: ActorRef<Self::Msg>, letter: Self::Msg, (): &mut ()) -> Handled {
        let (job, _timer) = letter.open();
        match job.submission.operation {
            Operation::Validate => self.validate(job).await,
            Operation::Create | Operation::BatchCreate => self.create(job).await,
        }
        myself.stop(None);
        Ok(())
    }
}

impl Validator {
    async fn validate(&self, Job { submission, reply }: Job) {
        let examined = self.examine(&submission, || &submission.trace, None).await;
        let unwritten = |finding: Result<Accepted, Refusal>| finding.map(|accepted| accepted.event);
        let _ = reply.send(examined.map(|examined| examined.findings.into_iter().map(unwritten).collect()));
    }

    async fn create(&self, Job { submission, reply }: Job) {
        let Tree { gateway, bound, publisher, .. } = self.0;
        let (metrics, deadline) = (gateway.metrics, submission.deadline);
        // A request that has no record gets no span.
        let request = submission.trace.clone();
        let span = LazyLock::new(move || gateway.tracer.producer(&request));
        let Examination { mode, findings, records } = match self.examine(&submission, || &*span, Some(metrics)).await {
            Ok(examined) => examined,
            Err(refusal) => return drop(reply.send(Err(refusal))),
        };
        if submission.operation == Operation::BatchCreate {
            metrics.batch_events.observe(findings.len() as f64);
        }
        if records.is_empty() {
            return drop(reply.send(Ok(conclude(findings, Vec::new(), mode, metrics))));
        }

        // The lease allows for ordinary records. Only those with very many headers need more.
        let Submission { mut lease, body, .. } = submission;
        let footprint = body.len() + records.iter().map(|record| record.footprint).sum::<usize>();
        drop(body);
        let place = match lease.try_cover(footprint) {
            Ok(()) => bound.enter(deadline).await,
            Err(_) => Err(Trouble::QueueFull),
        };
        let refused = place.as_ref().err().copied();
        // From here the ticket answers, and counts, whatever becomes of this actor or the sender.
        let ticket = Ticket::new(records.len(), move |outcomes| {
            drop((place, lease));
            end_span(&span, &outcomes, &findings);
            let _ = reply.send(Ok(conclude(findings, outcomes, mode, metrics)));
        });
        match refused {
            Some(trouble) => ticket.refuse(trouble),
            None => drop(publisher.deliver(Message::Publish(records, ticket), deadline).await),
        }
    }

    async fn examine<'t>(
        &self,
        submission: &Submission,
        trace: impl FnOnce() -> &'t Trace,
        metrics: Option<&Metrics>,
    ) -> Result<Examination, Refusal> {
        let gateway = &self.0.gateway;
        let evidence = gateway.health.first_evidence(submission.deadline).await;
        let (now, trace_headers) = (OffsetDateTime::now_utc(), LazyCell::new(|| trace().headers()));
        let policy = Policy {
            settings: &gateway.settings.ingest,
            rules: &gateway.rules,
            caller: &submission.caller,
            evidence: &evidence,
            now,
            trace_headers: &trace_headers,
        };
        submission.examine(&policy, |mode, bytes, event: &Envelope<'_>| {
            let Some(metrics) = metrics else { return };
            metrics.observe_payload(mode, bytes);
            if let Some(time) = &event.time {
                metrics.observe_skew(time.instant() - now);
            }
        })
    }
}

/// Pairs each accepted event with its record's outcome, and counts every verdict.
fn conclude(
    findings: Vec<Result<Accepted, Refusal>>,
    outcomes: Vec<Outcome>,
    mode: Mode,
    metrics: &Metrics,
) -> Vec<Verdict> {
    let mut outcomes = outcomes.into_iter();
    let verdict = |finding: Result<Accepted, _>| finding?.conclude(outcomes.next().expect("one for each record"));
    let verdicts: Vec<Verdict> = findings.into_iter().map(verdict).collect();
    for verdict in &verdicts {
        match verdict {
            Ok(event) => metrics.received(event.summary().event_type, mode).inc(),
            Err(refusal) => metrics.rejected(refusal.cause.reason()).inc(),
        }
    }
    verdicts
}

fn end_span(span: &Trace, outcomes: &[Outcome], findings: &[Result<Accepted, Refusal>]) {
    span.end(outcomes.iter().any(|outcome| !matches!(outcome, Outcome::Written { .. })), || {
        // A batch that goes to several topics has no one destination.
        let mut topics = findings.iter().flatten().map(|accepted| accepted.topic);
        let destination = topics.next().filter(|first| topics.all(|topic| topic == *first));
        [
            KeyValue::new("messaging.system", "kafka"),
            KeyValue::new("messaging.batch.message_count", outcomes.len() as i64),
        ]
        .into_iter()
        .chain(destination.map(|topic| KeyValue::new("messaging.destination.name", topic)))
    });
}
