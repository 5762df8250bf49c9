//! The brokers are healthy, but slow to acknowledge.

use std::thread;
use std::time::Duration;

use crate::history::{Expectations, Outcome};
use crate::rig::{Link, Load, LoadProfile, Scenario, assert_memory_stayed_bounded, seconds};
use crate::support::unique;

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn slow_replication_of_many_partitions_fails_no_request() {
    let scenario = Scenario::alone_without_topic();
    scenario.topic.create(120, &[]);
    let service = scenario.wolfram().start();
    scenario.set_link(Link::SlowReplication(Duration::from_millis(250)));
    let load = Load::start(service.address, LoadProfile { max_batch: 16, ..LoadProfile::many_clients(500, 256) });
    thread::sleep(seconds(12));
    scenario.heal();
    scenario.conclude(load).assert_no_failures();
    assert_memory_stayed_bounded(&service);
    scenario.topic.delete();
}

/// Sixteen senders of 200 KB, against 100 KB a second.
#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn a_broker_quota_slows_writes_and_leaves_none_in_doubt() {
    let (scenario, client_id) = (Scenario::without_topic(), unique("wolfram"));
    scenario.create_topic(&[]);
    scenario.count_fault();
    scenario.cluster.set_quota(&client_id, 100_000);
    let service = scenario.wolfram().env("KAFKA_PROPERTY_CLIENT_ID", &client_id).start();
    let load =
        Load::start(service.address, LoadProfile { pause: Duration::ZERO, ..LoadProfile::many_clients(16, 200_000) });
    thread::sleep(seconds(25));
    let expectations = Expectations { min_written: 20, ..Expectations::default() };
    let history = scenario.check_topic(&scenario.topic, load.stop(), expectations);
    assert_eq!(history.with(Outcome::Unknown).count(), 0);
}
