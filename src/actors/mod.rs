//! The supervised tree, which drives everything else.
//!
//! ```text
//! supervisor
//! ├── publisher       the only caller of produce; arrival order is log order
//! ├── broker_health   probes Kafka, and publishes what it learns
//! ├── key_refresher   fetches the identity provider's keys, if there is one
//! ├── validators      the parent of one short-lived validator per request
//! ├── acceptor        accepts connections
//! └── shutdown        drains HTTP, then the publisher, then telemetry
//! ```
//!
//! An actor keeps nothing that a crash must not lose: sockets, records and the phase live in the [`Tree`].

mod acceptor;
mod address;
mod bound;
mod broker_health;
#[cfg(feature = "fault-injection")]
mod faults;
mod key_refresher;
mod pace;
mod publisher;
mod restart;
mod shutdown;
mod supervisor;
mod tree;
mod validator;
mod validators;

pub use shutdown::Stop;
pub use tree::Tree;

type Handled<T = ()> = Result<T, ractor::ActorProcessingErr>;
