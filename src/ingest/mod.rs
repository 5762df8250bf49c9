//! What the service accepts, and what it says of each event. Nothing here knows of HTTP or of actors.

mod budget;
mod event;
mod policy;
mod refusal;
mod routing;
mod schemas;

pub use budget::{Budget, Lease};
pub use event::{Destination, Event, Summary};
pub use policy::{Accepted, Policy, Rules};
pub use refusal::{Cause, Refusal, Unit, Written};

/// The answer for one event.
pub type Verdict = Result<Event, Refusal>;
