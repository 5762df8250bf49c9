//! Trace context in a record's headers.

use opentelemetry::{
    Context,
    propagation::{Extractor, Injector, TextMapPropagator},
};

use super::kafka::Header;

/// Writes `context` into `headers`, in place of any that they carried.
pub fn inject(propagator: &dyn TextMapPropagator, context: &Context, headers: &mut Vec<Header<'_>>) {
    propagator.inject_context(context, &mut Carrier(headers));
}

/// The context that `headers` carry. It starts from the root, so that one record never inherits another's trace.
///
/// ```
/// use opentelemetry::trace::TraceContextExt;
/// use opentelemetry_sdk::propagation::TraceContextPropagator;
/// use wolfram::eventing::{kafka::Header, trace};
///
/// let headers = [Header::text("traceparent", "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01")];
/// let context = trace::extract(&TraceContextPropagator::new(), &headers);
/// assert_eq!(context.span().span_context().span_id().to_string(), "00f067aa0ba902b7");
/// ```
pub fn extract(propagator: &dyn TextMapPropagator, headers: &[Header<'_>]) -> Context {
    propagator.extract_with_context(&Context::new(), &Received(headers))
}

struct Received<'h, 'a>(&'h [Header<'a>]);

impl Extractor for Received<'_, '_> {
    fn get(&self, name: &str) -> Option<&str> {
        str::from_utf8(self.0.iter().rfind(|header| header.name == name)?.value.as_deref()?).ok()
    }

    fn keys(&self) -> Vec<&str> {
        self.0.iter().map(|header| &*header.name).collect()
    }
}

struct Carrier<'h, 'a>(&'h mut Vec<Header<'a>>);

impl Injector for Carrier<'_, '_> {
    fn set(&mut self, name: &str, value: String) {
        self.0.retain(|header| header.name != name);
        // The W3C propagator offers `tracestate` even when there is none.
        if !value.is_empty() {
            self.0.push(Header::text(name.to_owned(), value));
        }
    }
}
