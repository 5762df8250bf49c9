//! Kafka fails, and service resumes unaided.

use std::thread;

use crate::history::{History, Outcome};
use crate::rig::{Link, Load, Shape, Trial, seconds, size, throughout, within};
use crate::support::{Request, Service, Wolfram, wait_until};

fn under_load(wolfram: Wolfram) -> (Service, Load) {
    let service = wolfram.start();
    let load = Load::start(service.address, Shape::default());
    load.wait_for_service();
    (service, load)
}

/// Gives up on a record sooner than the default 10 s.
fn impatient(wolfram: Wolfram) -> Wolfram {
    wolfram.envs(&[("KAFKA_REQUEST_TIMEOUT", "1s"), ("KAFKA_DELIVERY_TIMEOUT", "3s")])
}

fn survives_its_leader_getting(signal: &str) -> History {
    let trial = Trial::alone();
    let (service, load) = under_load(trial.wolfram());

    let leader = trial.signal_leader(0, signal);
    thread::scope(|scope| {
        // The other partitions still have their leaders. Only a paused broker keeps a probe waiting.
        let period = seconds(if signal == "STOP" { 10 } else { 3 });
        let service = &service;
        scope.spawn(move || throughout(period, "readiness", || service.is_ready()));
        trial.wait_for_failover(leader);
        load.wait_for_service();
    });

    if signal == "TERM" {
        trial.cluster.signal(leader, "KILL");
    }
    trial.heal();
    assert_eq!(service.metric("actor_restarts_total", &[]), 0.0, "an outage is no reason to restart");
    trial.conclude(load)
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn a_leader_is_killed() {
    survives_its_leader_getting("KILL");
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn a_leader_is_paused() {
    survives_its_leader_getting("STOP");
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn a_leader_stops_cleanly_and_no_request_fails() {
    survives_its_leader_getting("TERM").assert_no_failures();
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn too_few_replicas_are_in_sync() {
    let trial = Trial::alone();
    let (service, load) = under_load(impatient(trial.wolfram()));

    // Stopped cleanly and in turn, each leaves the in-sync set while the controllers still have their quorum.
    let stopped = [2, 1].map(|left| {
        let broker = trial.signal_leader(0, "TERM");
        trial.cluster.wait_for(&trial.topic, "a smaller in-sync set", |all| all.iter().all(|p| p.in_sync == left));
        broker
    });
    let (from, failed) = (load.now(), load.failed());
    wait_until("refusals", || load.failed() > failed);
    throughout(seconds(2), "readiness, which asks only for a leader", || service.is_ready());
    let until = load.now();

    stopped.into_iter().for_each(|broker| trial.cluster.signal(broker, "KILL"));
    trial.heal();
    let history = trial.conclude(load);
    let acknowledged = history.attempts().find(|a| a.is_written() && a.sent > from && a.answered < until);
    assert!(acknowledged.is_none(), "one replica was enough for {acknowledged:?}");
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn every_broker_is_down() {
    let trial = Trial::alone();
    let (service, load) = under_load(trial.wolfram());
    let idle = trial.wolfram().start();
    let lines_before = service.logs().len();

    trial.kill_brokers();
    let down = load.now();
    within(seconds(10), "failing readiness", || wait_until("unreadiness", || !service.is_ready() && !idle.is_ready()));
    let known_down = load.now();
    let started_meanwhile = trial.wolfram().listen();
    let services = [&service, &idle, &started_meanwhile];
    let outage = seconds(size("FAULTS_OUTAGE_SECONDS", 14)).saturating_sub(known_down - down).max(seconds(4));
    throughout(outage, "being alive but unready", || {
        services.iter().all(|service| !service.is_ready() && service.get("/health/live").status == 200)
    });
    let (until, lines) = (load.now(), service.logs().len() - lines_before);
    assert!(lines <= 20, "{lines} log lines for one outage");

    trial.cluster.revive();
    trial.cluster.wait_for(&trial.topic, "a leader", |all| all.iter().any(|partition| partition.leader > 0));
    within(seconds(10), "restoring readiness", || services.iter().for_each(|service| service.wait_ready()));
    trial.heal();
    assert_eq!(service.metric("actor_restarts_total", &[]), 0.0, "an outage is no reason to restart");

    let history = trial.conclude(load);
    // KAFKA_MAX_BLOCK is 2 s.
    let refusals: Vec<_> = history.failures().filter(|a| a.sent > known_down && a.sent < until - seconds(3)).collect();
    assert!(!refusals.is_empty());
    for attempt in refusals {
        assert!(attempt.outcome == Outcome::NotWritten && attempt.answered - attempt.sent < seconds(3), "{attempt:?}");
    }
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn a_link_swallows_acks_for_a_moment() {
    let trial = Trial::alone();
    let (_service, load) = under_load(trial.relayed_wolfram().env("KAFKA_REQUEST_TIMEOUT", "1s"));

    for _ in 0..2 {
        trial.set_link(Link::SwallowingAcks);
        wait_until("swallowed acks", || trial.cluster.relays.harmed() >= 3);
        trial.heal();
        load.wait_for_service();
    }
    // The producer sent those records again, and the broker knew them.
    trial.conclude(load).assert_no_failures();
}

fn outlasts_the_delivery_timeout(link: Link) {
    let trial = Trial::alone();
    let (_service, load) = under_load(impatient(trial.relayed_wolfram()));

    trial.set_link(link);
    wait_until("refusals", || load.failed() > 0);
    // The producer that replaces the first one meets the same fault.
    thread::sleep(seconds(2));
    trial.heal();
    assert!(trial.conclude(load).with(Outcome::Unknown).count() > 0);
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn a_link_swallows_acks_past_the_delivery_timeout() {
    outlasts_the_delivery_timeout(Link::SwallowingAcks);
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn a_link_delivers_writes_after_they_were_given_up() {
    outlasts_the_delivery_timeout(Link::Stalled);
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn the_topic_is_created_after_boot() {
    let trial = Trial::without_topic();
    trial.count_fault();
    let service = trial.wolfram().listen();
    let load = Load::start(service.address, Shape::default());

    let refusal = service.send(&Request::binary("too-early"));
    assert_eq!((refusal.status, refusal.detail()["metadata"]["written"].as_str()), (503, Some("no")));
    throughout(seconds(2), "unreadiness", || !service.is_ready());

    trial.create_topic(&[]);
    within(seconds(10), "becoming ready", || service.wait_ready());
    assert_eq!(trial.conclude(load).with(Outcome::Unknown).count(), 0);
}
