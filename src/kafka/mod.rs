//! Writing to Kafka, and knowing whether we can.
//!
//! A record waits in its partition's `lane` of the `outbox`, flies with a `carrier`, and ends as an [`Outcome`]
//! on its request's [`Ticket`]. The commands use the simpler [`Reader`] and [`Writer`].

mod carrier;
mod context;
mod embedded;
mod health;
mod lane;
mod login;
mod native;
mod outbox;
mod outcome;
mod outgoing;
mod probe;
mod producer;
mod reader;
mod renewal;
mod round_trip;
mod security;
mod settings;
mod statistics;
mod ticket;
mod writer;

pub use embedded::EmbeddedBroker;
pub use health::{Evidence, Health};
pub use native::release_freed_memory;
pub use outbox::{FatalError, Outbox};
pub use outcome::{Outcome, Trouble};
pub use outgoing::Outgoing;
pub use probe::Probe;
pub use reader::{Reader, Received, Sink, Start};
pub use security::rehearse;
pub use settings::producer_config;
pub use ticket::Ticket;
pub use writer::Writer;
