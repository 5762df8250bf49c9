//! Where an event goes: its topic, and the key that picks its partition.

use crate::{
    config::{PartitionKey, Selection, Settings},
    eventing::Envelope,
};

pub struct Routing {
    /// Each with an index into the service's topics.
    routes: Vec<(Selection, usize)>,
    key: PartitionKey,
}

impl Routing {
    pub fn new(settings: &Settings) -> Self {
        let topics = settings.publisher.topics();
        let routes = settings.publisher.routes.iter().map(|route| {
            let topic = topics.iter().position(|name| *name == route.topic).expect("each route's topic is listed");
            (Selection { sources: route.sources.clone(), types: route.types.clone() }, topic)
        });
        Self { routes: routes.collect(), key: settings.ingest.partition_key }
    }

    /// The first matching route's topic, or else the first topic, which is `KAFKA_TOPIC`.
    pub fn topic(&self, event: &Envelope<'_>) -> usize {
        let route = self.routes.iter().find(|(events, _)| events.includes(&event.source, &event.event_type));
        route.map_or(0, |(_, topic)| *topic)
    }

    pub fn key(&self, event: &Envelope<'_>) -> String {
        let chosen = match self.key {
            PartitionKey::SourceSubject => None,
            PartitionKey::Source => Some(event.source.to_string()),
            PartitionKey::Extension => event.extension("partitionkey").map(|key| key.clone().into_text().into_owned()),
        };
        chosen.filter(|key| !key.is_empty()).unwrap_or_else(|| event.partition_key())
    }
}
