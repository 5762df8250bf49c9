//! Liveness and readiness.

use serde_json::json;

use crate::checks::*;
use crate::support::{Connection, Request, Service, Topic, Wolfram, event, real_broker, unique, wait_until};

#[track_caller]
fn assert_alive_but_refusing(service: &Service) {
    assert_eq!(service.get("/health/live").expect(200), json!({"status": "UP"}));
    assert_eq!(service.get("/health/ready").expect(503)["status"], "OUT_OF_SERVICE");
    each([Request::binary("refused"), Request::batch(json!([event("refused"), event("refused")]))], |request| {
        assert_unavailable(&service.send(request), "no");
    });
}

#[test]
fn readiness_follows_the_broker_while_idle() {
    let topic = Topic::mock(1);
    let service = Wolfram::on(&topic).env("KAFKA_MAX_BLOCK", "200ms").start();
    assert_eq!(service.get("/health/ready").expect(200), json!({"status": "UP", "broker": "reachable"}));

    topic.cluster().broker_down(1).unwrap();
    wait_until("readiness to fail", || !service.is_ready());
    assert_eq!(service.get("/health/ready").expect(503), json!({"status": "OUT_OF_SERVICE", "broker": "unreachable"}));
    assert_alive_but_refusing(&service);
    assert_eq!(service.send(&Request::binary("1").path(VALIDATE)).expect(200)["valid"], true);

    let mixed = service.send(&Request::batch(json!([event("refused"), 7]))).expect(207);
    assert_error(&mixed["entries"][0]["error"], UNAVAILABLE, &[]);

    topic.cluster().broker_up(1).unwrap();
    service.wait_ready();
    service.send(&Request::binary("accepted")).expect(200);
    assert_eq!(topic.ids(), ["accepted"]);
    assert_eq!(service.metric("actor_restarts_total", &[]), 0.0);
}

#[test]
fn the_service_starts_unready_while_the_broker_is_down() {
    let topic = Topic::mock(1);
    topic.cluster().broker_down(1).unwrap();
    let service = Wolfram::on(&topic).env("KAFKA_MAX_BLOCK", "200ms").listen();
    assert_alive_but_refusing(&service);

    topic.cluster().broker_up(1).unwrap();
    service.wait_ready();
    assert_eq!(topic.records(), []);
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn a_missing_topic_is_named_and_waited_for() {
    let topic = Topic::named(&real_broker(), &unique("late"));
    let service = Wolfram::on(&topic).env("KAFKA_MAX_BLOCK", "200ms").listen();
    wait_until("a warning that names the topic", || {
        service.logs().iter().any(|line| line["level"] != "INFO" && line.to_string().contains(&topic.name))
    });
    assert_alive_but_refusing(&service);

    topic.create(1, &[]);
    service.wait_ready();
    service.send(&Request::binary("accepted")).expect(200);
    assert_eq!(topic.ids(), ["accepted"]);
}

#[test]
fn a_missing_topic_is_not_created_by_a_broker_that_would() {
    let existing = Topic::mock(1);
    let missing = Topic::named(&existing.servers, "mistyped");
    let service = Wolfram::on(&missing).env("KAFKA_MAX_BLOCK", "1s").listen();
    assert_alive_but_refusing(&service);
    assert!(missing.partitions().is_empty());
}

#[test]
fn one_partition_with_a_leader_is_enough() {
    let topic = Topic::mock(2);
    topic.cluster().partition_leader(&topic.name, 0, None).unwrap();
    let service = Wolfram::on(&topic).start();

    topic.cluster().partition_leader(&topic.name, 1, None).unwrap();
    wait_until("readiness to fail", || !service.is_ready());
}

#[test]
fn an_admin_port_takes_the_probes_and_metrics_and_nothing_else() {
    let topic = Topic::mock(1);
    let service = Wolfram::on(&topic).env("ADMIN_PORT", "0").start();
    each(["/health/live", "/health/ready", "/metrics"], |path| {
        assert_eq!((service.admin(path).status, service.get(path).status), (200, 404));
    });
    let request = Request::binary("1");
    assert_eq!(Connection::to(service.admin_address).send(&request).status, 404);
    service.send(&request).expect(200);
}
