//! Probes and scrapes. They read snapshots and never a mailbox, so they answer under overload.

use hyper::{StatusCode, header::HeaderValue};
use serde::Serialize;

use super::{
    Gateway,
    answers::{self, Response},
    routes::Operational,
};
use crate::telemetry::Phase;

#[derive(Serialize)]
struct Probe {
    status: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    broker: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    keys: Option<&'static str>,
}

pub fn serve(gateway: &Gateway, route: Operational) -> Response {
    match route {
        // It consults nothing: restarting this process would not repair a broker.
        Operational::Live => answers::json(StatusCode::OK, &Probe { status: "UP", broker: None, keys: None }),
        Operational::Ready => {
            let reachable = gateway.health.trouble().is_none();
            let keys = (!gateway.verifier.has_keys()).then_some("missing");
            let (code, status) = match reachable && keys.is_none() && gateway.lifecycle.phase() == Phase::Serving {
                true => (StatusCode::OK, "UP"),
                false => (StatusCode::SERVICE_UNAVAILABLE, "OUT_OF_SERVICE"),
            };
            answers::json(
                code,
                &Probe { status, broker: Some(if reachable { "reachable" } else { "unreachable" }), keys },
            )
        }
        Operational::Metrics => {
            gateway.metrics.inflight_bytes.set(gateway.budget.in_use() as i64);
            let content_type = HeaderValue::from_static("text/plain; version=0.0.4; charset=utf-8");
            answers::response(StatusCode::OK, content_type, gateway.metrics.render())
        }
    }
}
