use opentelemetry::trace::TraceContextExt;
use opentelemetry_sdk::propagation::TraceContextPropagator;
use wolfram::eventing::{kafka::Header, trace};

#[test]
fn a_context_crosses_the_headers_and_is_never_inherited_from_the_thread() {
    let propagator = TraceContextPropagator::new();
    let parent = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01";
    let headers = [Header::text("traceparent", parent), Header::text("tracestate", "a=b")];
    let context = trace::extract(&propagator, &headers);

    let mut written = vec![Header::text("traceparent", "stale")];
    trace::inject(&propagator, &context, &mut written);
    assert_eq!(written, headers);

    let _current = context.attach();
    assert!(!trace::extract(&propagator, &[]).span().span_context().is_valid());
}
