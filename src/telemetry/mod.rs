//! Metrics, logs and traces. None of them may block a request.

mod lifecycle;
pub mod logs;
mod metrics;
mod producers;
mod standing;
mod totals;
mod traces;
mod vitals;

pub use lifecycle::{Lifecycle, Phase};
pub use metrics::{Metrics, Mode, ProduceLatency};
pub use producers::ProducerSeries;
pub use totals::Totals;
pub use traces::{Trace, Tracer};
pub use vitals::{Counted, Failure, Vitals};
