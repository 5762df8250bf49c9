//! The service as its users see it: the real binary, through real sockets, with records read back from Kafka.

#[path = "../support/mod.rs"]
mod support;

mod actor_view;
mod answers;
mod api_docs;
mod attributes;
mod batches;
mod browser;
mod checks;
mod collector;
mod commands;
mod completions;
mod compression;
mod configuration_page;
mod daemon;
mod data;
mod deliveries;
mod examples;
mod front_door;
mod grants;
mod header_values;
mod health;
mod logs;
mod metrics;
mod modes;
mod monitoring;
mod origins;
mod pages;
mod providers;
mod quotas;
mod records;
mod routing;
mod rules;
mod schemas;
mod secured_kafka;
mod send;
mod settings;
mod shutdown;
mod sizes;
mod tail;
mod times;
mod tls;
mod tokens;
mod traces;
mod transport;
