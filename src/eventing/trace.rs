//! Trace context in a record's headers.

use opentelemetry::{
    Context,
    propagation::{Injector, TextMapPropagator},
};

use super::kafka::Header;

/// Writes `context` into `headers`, in place of any that they carried.
pub fn inject(propagator: &dyn TextMapPropagator, context: &Context, headers: &mut Vec<Header<'_>>) {
    propagator.inject_context(context, &mut Carrier(headers));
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
