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
mod compression;
mod data;
mod deliveries;
mod grants;
mod header_values;
mod health;
mod logs;
mod metrics;
mod modes;
mod origins;
mod providers;
mod quotas;
mod records;
mod routing;
mod rules;
mod schemas;
mod secured_kafka;
mod settings;
mod shutdown;
mod sizes;
mod times;
mod tls;
mod tokens;
mod traces;
mod transport;
