//! Consent for senders that ask first: browsers (CORS) and webhook senders (the CloudEvents handshake).
//!
//! Neither is authentication. Each event still needs its token.

use hyper::{HeaderMap, Uri, header::*};

use super::answers::Response;
use crate::{
    config::Origins,
    ingest::{Cause, Refusal},
};

const WEBHOOK_REQUEST_ORIGIN: HeaderName = HeaderName::from_static("webhook-request-origin");
const WEBHOOK_ALLOWED_ORIGIN: HeaderName = HeaderName::from_static("webhook-allowed-origin");
const WEBHOOK_ALLOWED_RATE: HeaderName = HeaderName::from_static("webhook-allowed-rate");

pub const METHODS: &str = "OPTIONS, POST";

/// The answer to `OPTIONS` on an operation. A webhook sender's callback URL is never fetched.
pub fn options(origins: &Origins, request: &HeaderMap) -> Result<Response, Refusal> {
    let mut response = Response::default();
    let headers = response.headers_mut();
    headers.insert(ALLOW, HeaderValue::from_static(METHODS));
    if let Some(sender) = request.get(WEBHOOK_REQUEST_ORIGIN) {
        require(
            &origins.webhooks,
            sender,
            "WebHook-Request-Origin is not in this service's HTTP_WEBHOOK_ORIGINS; add it there",
        )?;
        headers.insert(WEBHOOK_ALLOWED_ORIGIN, sender.clone());
        headers.insert(WEBHOOK_ALLOWED_RATE, HeaderValue::from_static("*"));
    } else if let Some(page) = request.get(ORIGIN) {
        require(&origins.browsers, page, "Origin is not in this service's HTTP_CORS_ORIGINS; add it there")?;
        headers.insert(ACCESS_CONTROL_ALLOW_METHODS, HeaderValue::from_static("POST"));
        headers.insert(ACCESS_CONTROL_MAX_AGE, HeaderValue::from_static("7200"));
        // Any `ce-*` header may be an extension, and a wildcard would not cover `Authorization`.
        for asked in request.get_all(ACCESS_CONTROL_REQUEST_HEADERS) {
            headers.append(ACCESS_CONTROL_ALLOW_HEADERS, asked.clone());
        }
    }
    Ok(response)
}

/// The page that sent this request, if it may read the answer.
pub fn listed_page(origins: &Origins, request: &HeaderMap) -> Option<HeaderValue> {
    (!origins.browsers.is_empty())
        .then(|| request.get(ORIGIN))
        .flatten()
        .filter(|page| lists(&origins.browsers, page))
        .cloned()
}

/// Lets `page` read the answer, be it a refusal.
pub fn share(response: &mut Response, page: HeaderValue) {
    response.headers_mut().extend([
        (ACCESS_CONTROL_ALLOW_ORIGIN, page),
        // A browser offers a client certificate only with this. The service has no cookies.
        (ACCESS_CONTROL_ALLOW_CREDENTIALS, HeaderValue::from_static("true")),
        (ACCESS_CONTROL_EXPOSE_HEADERS, HeaderValue::from_static("Retry-After, WWW-Authenticate")),
        (VARY, HeaderValue::from_static("Origin")),
    ]);
}

/// A webhook's target must also take the token from the URL, which is all that some senders can be given.
pub fn adopt_url_token(origins: &Origins, uri: &Uri, request: &mut HeaderMap) {
    if !origins.webhooks.is_empty()
        && let Some(query) = uri.query()
        && let Some(token) = query.split('&').find_map(|pair| pair.strip_prefix("access_token="))
        && let Ok(bearer) = format!("Bearer {token}").try_into()
    {
        request.entry(AUTHORIZATION).or_insert(bearer);
    }
}

fn require(list: &[String], origin: &HeaderValue, otherwise: &'static str) -> Result<(), Refusal> {
    if lists(list, origin) { Ok(()) } else { Err(Cause::OriginNotAllowed.because(otherwise)) }
}

fn lists(list: &[String], origin: &HeaderValue) -> bool {
    list.iter().any(|listed| listed.as_bytes().eq_ignore_ascii_case(origin.as_bytes()))
}
