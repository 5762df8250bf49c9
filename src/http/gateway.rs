//! Answers one request: finds its route, and deals with whatever of its body is left unread.

use std::time::Instant;

use hyper::{
    Method, Request,
    body::Incoming,
    header::{CONNECTION, HeaderValue},
    http::request::Parts,
};

use super::{
    Intake,
    answers::{self, Response},
    api,
    body::Upload,
    docs, operational,
    routes::{self, Route},
};
use crate::{
    auth::Verifier,
    config::Settings,
    ingest::{Budget, Refusal, Rules, Written},
    kafka::Health,
    telemetry::{Lifecycle, Metrics, Tracer},
};

/// All that requests share. There is one for the life of the process.
pub struct Gateway {
    pub settings: &'static Settings,
    pub verifier: Verifier,
    pub rules: Rules,
    pub budget: Budget,
    pub intake: Box<dyn Intake>,
    pub health: &'static Health,
    pub metrics: &'static Metrics,
    pub tracer: Tracer,
    pub lifecycle: Lifecycle,
}

/// What a connection is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Public,
    /// Past the connection limit: good for one request, if it is not an event.
    Overflow,
    Admin,
}

impl Gateway {
    pub(super) async fn answer(&'static self, request: Request<Incoming>, role: Role) -> Response {
        let started = Instant::now();
        let (Parts { method, uri, version, headers, .. }, body) = request.into_parts();
        let mut upload = Upload::new(body, &headers, version);
        let route = Route::of(uri.path());
        let answer = match self.admit(route, &method, role) {
            Ok(Route::Api(operation)) => Ok(api::serve(self, operation, headers, &mut upload, started).await),
            Ok(Route::Operational(route)) => Ok(operational::serve(self, route)),
            Ok(Route::OpenApiJson) => Ok(docs::openapi_json()),
            Ok(Route::OpenApiYaml) => Ok(docs::openapi_yaml()),
            Ok(Route::Docs(file)) => docs::swagger_ui(file),
            Err(refusal) => Err(refusal),
        };
        let mut response = answer.unwrap_or_else(|refusal| answers::refused(&refusal));
        if !upload.discard_rest().await {
            response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
        }
        let timed_as = match route {
            Some(Route::Api(operation)) => Some(operation.path()),
            Some(_) => None,
            None => Some("NOT_FOUND"),
        };
        if let Some(route) = timed_as {
            self.metrics.observe_request(method_label(&method), route, response.status().as_str(), started.elapsed());
        }
        response
    }

    fn admit<'a>(&self, route: Option<Route<'a>>, method: &Method, role: Role) -> Result<Route<'a>, Refusal> {
        let moved =
            |route: &Route<'_>| self.settings.server.admin_port.is_some() && matches!(route, Route::Operational(_));
        let route = route.filter(|route| moved(route) == (role == Role::Admin)).ok_or_else(routes::not_found)?;
        route.allows(method)?;
        if role == Role::Overflow && matches!(route, Route::Api(_)) {
            return Err(Refusal::unpersistable(Written::No, "the service has all the connections it may"));
        }
        Ok(route)
    }
}

/// A caller may make up methods, and must not get a series for each.
fn method_label(method: &Method) -> &str {
    let name = method.as_str();
    if matches!(name, "POST" | "GET" | "HEAD" | "PUT" | "PATCH" | "DELETE" | "OPTIONS") { name } else { "other" }
}
