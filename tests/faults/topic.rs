//! The topic's own limits.

use serde_json::{Value, json};

use crate::rig::{Load, Shape, Trial};
use crate::support::{Request, Service, event, noise};

const LIMIT: usize = 16_384;

fn with_small_limit() -> Trial {
    let trial = Trial::without_topic();
    trial.create_topic(&[("max.message.bytes", &LIMIT.to_string())]);
    trial
}

/// A batch holds several times the limit for one key, so it must be split on its way to the broker.
#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn a_small_size_limit_refuses_the_large_event_alone() {
    let trial = with_small_limit();
    let service = trial.wolfram().start();
    let load = Load::start(service.address, Shape { event_bytes: 6000, ..Shape::default() });

    let large = Request::binary("large").body(noise(LIMIT));
    for _ in 0..3 {
        load.wait_for_service();
        let refusal = service.send(&large);
        assert_eq!((refusal.status, refusal.detail()["reason"].as_str()), (413, Some("too-large")));
    }
    assert_ne!(service.send(&large.path("/v1/events:validate")).json()["valid"], true);
    assert!(service.is_ready());
    trial.conclude(load).assert_no_failures();
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn the_large_event_of_a_batch_fails_alone() {
    let trial = with_small_limit();
    let mut large = event("large");
    large["data_base64"] = base64_simd::STANDARD.encode_to_string(noise(LIMIT)).into();

    let answer = trial.wolfram().start().send(&Request::batch(json!([event("before"), large, event("after")])));
    assert_eq!(answer.expect(207)["entries"][1]["error"]["code"], 413);
    assert_eq!(trial.topic.ids(), ["before", "after"]);
}

/// Up to the last byte, whatever `:validate` passes the broker takes.
#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn the_largest_valid_event_is_written() {
    let trial = with_small_limit();
    let service = trial.wolfram().start();
    let create = |bytes| Request::binary("edge").body(noise(bytes));
    let is_valid = |&bytes: &usize| service.send(&create(bytes).path("/v1/events:validate")).json()["valid"] == true;

    let first_invalid = (0..LIMIT).collect::<Vec<_>>().partition_point(is_valid);
    assert!(first_invalid > LIMIT - 512, "only {first_invalid} bytes fit");
    service.send(&create(first_invalid - 1)).expect(200);
    service.send(&create(first_invalid)).expect(413);
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn the_limit_of_a_topic_created_after_boot_is_honoured() {
    let trial = Trial::without_topic();
    let service = trial.wolfram().listen();
    service.send(&Request::binary("too-early")).expect(503);
    trial.create_topic(&[("max.message.bytes", &LIMIT.to_string())]);
    service.wait_ready();

    let load = Load::start(service.address, Shape { event_bytes: 6000, ..Shape::default() });
    service.send(&Request::binary("large").body(noise(LIMIT))).expect(413);
    trial.conclude(load).assert_no_failures();
}

fn warnings(service: &Service) -> Vec<Value> {
    service.stop();
    service.logs().into_iter().filter(|line| line["level"] == "WARN").collect()
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn weak_replication_is_named_at_boot() {
    let trial = Trial::without_topic();
    trial.create_topic(&[("min.insync.replicas", "1")]);
    let warnings = warnings(&trial.wolfram().start());
    assert!(warnings.iter().any(|line| line.to_string().contains("min.insync.replicas")), "{warnings:?}");
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn sound_replication_draws_no_warning() {
    assert_eq!(warnings(&Trial::shared().wolfram().start()), [] as [Value; 0]);
}
