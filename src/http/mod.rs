//! HTTP, from the listening socket to the answer. It is handed an [`Intake`], and knows nothing of what is behind it.
//!
//! A request passes through `server`, `connection`, `gateway`, `api` and `body`, and returns through `answers`.

mod activity;
mod answers;
mod api;
pub mod binding;
mod body;
mod certificates;
mod compression;
mod connection;
mod docs;
mod gateway;
mod header_value;
mod holdings;
mod openapi;
mod operational;
mod origins;
mod resource;
mod routes;
mod server;
mod socket;
mod status;
mod submission;
mod tls;

pub(crate) use certificates::Certificates;
pub(crate) use gateway::Gateway;
pub(crate) use holdings::Holdings;
pub(crate) use routes::Operation;
pub(crate) use server::Server;
pub(crate) use submission::{Answer, Examination, Intake, Submission};
