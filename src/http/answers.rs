//! What the API says: its JSON bodies, and the one mapping from a refusal to a status.

use std::{borrow::Cow, collections::BTreeMap};

use hyper::{
    StatusCode,
    header::{ACCEPT_ENCODING, ALLOW, CONTENT_TYPE, HeaderValue, RETRY_AFTER, WWW_AUTHENTICATE},
};
use serde::Serialize;
use utoipa::ToSchema;

use super::{Answer, Operation, compression, resource::Event};
use crate::{
    auth::Denial,
    eventing::media,
    ingest::{Cause, Refusal, Verdict, Written},
};

pub type Response = hyper::Response<Cow<'static, [u8]>>;

/// The body of every failure.
#[derive(Serialize, ToSchema)]
pub struct ErrorEnvelope<'a> {
    error: ErrorBody<'a>,
}

#[derive(Serialize, ToSchema)]
pub struct ErrorBody<'a> {
    /// The HTTP status.
    code: u16,
    /// What to change. It is for people, and may be reworded.
    message: &'a str,
    /// The `google.rpc.Code` to branch on.
    #[schema(example = "INVALID_ARGUMENT")]
    status: &'static str,
    /// Always one element.
    details: [ErrorDetail; 1],
}

#[derive(Serialize, ToSchema)]
pub struct ErrorDetail {
    #[schema(example = "invalid-attributes")]
    reason: &'static str,
    domain: &'static str,
    /// For a 413: `limit`, `actual` and `unit`. For a 503: `written`, which is `no` or `unknown`.
    /// For `schema-violation`: `pointer`, a JSON pointer into the data, and `rule`, the keyword that it breaks.
    #[schema(value_type = BTreeMap<String, String>)]
    metadata: BTreeMap<&'static str, String>,
}

#[derive(Serialize, ToSchema)]
pub struct BatchCreateResponse<'a> {
    /// The events that were written, in request order.
    events: Vec<&'a Event<'a>>,
    /// Every element, in request order.
    entries: &'a [BatchEntry<'a>],
    created: usize,
    failed: usize,
}

/// One of `event` and `error` is null.
#[derive(Serialize, ToSchema)]
pub struct BatchEntry<'a> {
    index: usize,
    #[schema(required)]
    event: Option<Event<'a>>,
    #[schema(required)]
    error: Option<ErrorBody<'a>>,
}

/// One of `event` and `error` is null.
#[derive(Serialize, ToSchema)]
pub struct ValidateResponse<'a> {
    valid: bool,
    #[schema(required)]
    event: Option<Event<'a>>,
    #[schema(required)]
    error: Option<ErrorBody<'a>>,
}

/// About the most that the answer's events take, which can be ten times their request.
pub fn room(operation: Operation, answer: &Answer) -> usize {
    let copies = if operation == Operation::BatchCreate { 2 } else { 1 };
    copies * answer.iter().flatten().flatten().map(Event::room).sum::<usize>()
}

/// It is written into `room` bytes, since a buffer that grows leaves each smaller one resident for a while.
pub fn of(operation: Operation, answer: &Answer, room: usize) -> Response {
    match (operation, answer) {
        (_, Err(refusal)) => refused(refusal),
        (Operation::BatchCreate, Ok(verdicts)) => batch(verdicts, room),
        (Operation::Create, Ok(verdicts)) => {
            verdicts[0].as_ref().map_or_else(refused, |event| json_in(room, StatusCode::OK, &Event::of(event)))
        }
        (Operation::Validate, Ok(verdicts)) => {
            let (event, error) = split(&verdicts[0]);
            json_in(room, StatusCode::OK, &ValidateResponse { valid: event.is_some(), event, error })
        }
    }
}

fn batch(verdicts: &[Verdict], room: usize) -> Response {
    if let Some(refusal) = all_unpersistable(verdicts) {
        return refused(refusal);
    }

    let entries =
        verdicts.iter().map(split).enumerate().map(|(index, (event, error))| BatchEntry { index, event, error });
    let entries: Vec<_> = entries.collect();
    let events: Vec<_> = entries.iter().filter_map(|entry| entry.event.as_ref()).collect();
    let (created, failed) = (events.len(), verdicts.len() - events.len());
    let status = if failed == 0 { StatusCode::OK } else { StatusCode::MULTI_STATUS };
    json_in(room, status, &BatchCreateResponse { events, entries: &entries, created, failed })
}

/// If every event got a 503, the one that promises least.
fn all_unpersistable(verdicts: &[Verdict]) -> Option<&Refusal> {
    let each = verdicts.iter().map(|verdict| match verdict {
        Err(refusal @ Refusal { cause: Cause::Unpersistable(written), .. }) => Some((written, refusal)),
        _ => None,
    });
    each.collect::<Option<Vec<_>>>()?.into_iter().max_by_key(|(written, _)| **written).map(|(_, refusal)| refusal)
}

fn split(verdict: &Verdict) -> (Option<Event<'_>>, Option<ErrorBody<'_>>) {
    (verdict.as_ref().ok().map(Event::of), verdict.as_ref().err().map(ErrorBody::of))
}

pub fn refused(refusal: &Refusal) -> Response {
    let mut response = json(status(refusal.cause).0, &ErrorEnvelope { error: ErrorBody::of(refusal) });
    if let Cause::RateLimited { wait_seconds } = refusal.cause {
        response.headers_mut().insert(RETRY_AFTER, wait_seconds.into());
    }
    let (name, value) = match refusal.cause {
        Cause::Denied(Denial::Absent) => (WWW_AUTHENTICATE, "Bearer"),
        Cause::Denied(Denial::ScopeMissing) => (WWW_AUTHENTICATE, r#"Bearer error="insufficient_scope""#),
        Cause::Denied(_) => (WWW_AUTHENTICATE, r#"Bearer error="invalid_token""#),
        Cause::MethodNotAllowed { allow } => (ALLOW, allow),
        Cause::UnsupportedEncoding => (ACCEPT_ENCODING, compression::CODINGS),
        Cause::Unpersistable(_) => (RETRY_AFTER, "1"),
        _ => return response,
    };
    response.headers_mut().insert(name, HeaderValue::from_static(value));
    response
}

fn status(cause: Cause) -> (StatusCode, &'static str) {
    match cause {
        Cause::Malformed | Cause::InvalidAttributes | Cause::SchemaViolation => {
            (StatusCode::BAD_REQUEST, "INVALID_ARGUMENT")
        }
        Cause::OutOfRange => (StatusCode::BAD_REQUEST, "OUT_OF_RANGE"),
        Cause::Denied(Denial::ScopeMissing) | Cause::NotPermitted => (StatusCode::FORBIDDEN, "PERMISSION_DENIED"),
        Cause::Denied(_) => (StatusCode::UNAUTHORIZED, "UNAUTHENTICATED"),
        Cause::CertificateMissing | Cause::OriginNotAllowed => (StatusCode::FORBIDDEN, "PERMISSION_DENIED"),
        Cause::NotFound => (StatusCode::NOT_FOUND, "NOT_FOUND"),
        Cause::MethodNotAllowed { .. } => (StatusCode::METHOD_NOT_ALLOWED, "UNIMPLEMENTED"),
        Cause::SlowBody => (StatusCode::REQUEST_TIMEOUT, "DEADLINE_EXCEEDED"),
        Cause::TooLarge { .. } => (StatusCode::PAYLOAD_TOO_LARGE, "INVALID_ARGUMENT"),
        Cause::RateLimited { .. } => (StatusCode::TOO_MANY_REQUESTS, "RESOURCE_EXHAUSTED"),
        Cause::UnsupportedEncoding => (StatusCode::UNSUPPORTED_MEDIA_TYPE, "INVALID_ARGUMENT"),
        Cause::Internal => (StatusCode::INTERNAL_SERVER_ERROR, "INTERNAL"),
        Cause::Unpersistable(_) => (StatusCode::SERVICE_UNAVAILABLE, "UNAVAILABLE"),
    }
}

impl<'a> ErrorBody<'a> {
    fn of(refusal: &'a Refusal) -> Self {
        let metadata = match refusal.cause {
            Cause::TooLarge { limit, actual, unit } => {
                [("limit", limit.to_string()), ("actual", actual.to_string()), ("unit", unit.name().into())].into()
            }
            Cause::Unpersistable(Written::No) => [("written", "no".into())].into(),
            Cause::Unpersistable(Written::Unknown) => [("written", "unknown".into())].into(),
            _ => refusal.violation.as_ref().map_or_else(BTreeMap::new, |violation| {
                [("pointer", violation.pointer.clone()), ("rule", violation.rule.clone())].into()
            }),
        };
        let (code, status) = status(refusal.cause);
        let details = [ErrorDetail { reason: refusal.cause.reason(), domain: "wolfram.worxbend.com", metadata }];
        Self { code: code.as_u16(), message: &refusal.message, status, details }
    }
}

pub fn json(status: StatusCode, body: &impl Serialize) -> Response {
    json_in(0, status, body)
}

fn json_in(room: usize, status: StatusCode, body: &impl Serialize) -> Response {
    let mut text = Vec::with_capacity(room.max(512));
    serde_json::to_writer(&mut text, body).expect("answers have only string keys");
    response(status, HeaderValue::from_static(media::JSON), text)
}

pub fn response(status: StatusCode, content_type: HeaderValue, body: impl Into<Cow<'static, [u8]>>) -> Response {
    let mut response = Response::new(body.into());
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, content_type);
    response
}
