//! The service as its users see it: the real binary, through real sockets, with records read back from Kafka.

#[path = "../support/mod.rs"]
mod support;

mod answers;
mod api_docs;
mod attributes;
mod batches;
mod checks;
mod collector;
mod commands;
mod data;
mod deliveries;
mod grants;
mod header_values;
mod health;
mod logs;
mod metrics;
mod modes;
mod providers;
mod quotas;
mod records;
mod routing;
mod rules;
mod schemas;
mod settings;
mod shutdown;
mod sizes;
mod times;
mod tokens;
mod traces;
mod transport;
