//! The status page and Swagger UI, in a real browser.

use jsonwebtoken::Algorithm::ES256;
use serde_json::json;

use crate::browser::Browser;
use crate::support::{Provider, Request, SigningKey, Topic, Wolfram, token, wait_until};

#[test]
#[ignore = "needs Chromium: run scripts/test"]
fn the_status_page_follows_traffic_an_outage_and_the_services_end() {
    let topic = Topic::mock(3);
    let service = Wolfram::on(&topic).env("HOSTNAME", "<b>replica</b>").start();
    let browser = Browser::open(&service.url("/status"));
    browser.wait_for_text("#banner.good", "Ready");
    assert_eq!(browser.text("#actors .branch").lines().filter(|name| !name.is_empty()).count(), 7);
    assert!(browser.text("#topics").contains(&topic.name) && browser.text("#topics").contains("3 of 3"));
    assert!(browser.text("#identity").starts_with("<b>replica</b>"));

    wait_until("a latency", || {
        service.send(&Request::binary("1")).expect(200);
        browser.text("#charts").contains("p99")
    });
    browser.screenshot("status-healthy");

    topic.cluster().broker_down(1).unwrap();
    browser.wait_for_text("#banner.bad", "Kafka is unreachable");
    wait_until("a refusal", || {
        service.send(&Request::binary("2")).expect(503);
        browser.text("#charts .bad").contains("unpersistable")
    });
    assert!(browser.text("#topics .bad").contains("0 of 3"));
    browser.screenshot("status-outage");

    topic.cluster().broker_up(1).unwrap();
    browser.wait_for_text("#banner.good", "Ready");
    assert_eq!(browser.errors(), json!([]));

    service.stop();
    browser.wait_for_text("#banner.bad", "No answer");
}

#[test]
#[ignore = "needs Chromium: run scripts/test"]
fn the_status_page_names_missing_keys_and_a_routed_topics_trouble() {
    let (provider, topic) = (Provider::with(&[]), Topic::mock(1));
    provider.serve("/keys", "503 Unavailable", "");
    topic.cluster().create_topic("orders", 1, 1).unwrap();
    topic.cluster().partition_leader("orders", 0, None).unwrap();
    let settings = [("AUTH_ALGORITHM", "ES256"), ("KAFKA_ROUTES", r#"[{ types = ["order"], topic = "orders" }]"#)];
    let service = Wolfram::on(&topic).unset("AUTH_SECRET").envs(&provider.settings()).envs(&settings).listen();
    let browser = Browser::open(&service.url("/status"));
    browser.wait_for_text("#banner.bad", "no keys from the identity provider");
    assert!(browser.text("#actors").contains("key_refresher"));

    provider.publish(&[&SigningKey::new("1", ES256)]);
    browser.wait_for_text("#banner.warn", "orders: the partition has no leader");
    assert!(browser.text("#topics .good").contains(&topic.name) && browser.text("#topics tr.bad").contains("orders"));
}

#[test]
#[ignore = "needs Chromium: run scripts/test"]
fn try_it_out_writes_the_example_event() {
    let topic = Topic::mock(1);
    let service = Wolfram::on(&topic).start();
    let browser = Browser::open(&service.url("/docs"));
    browser.click(".auth-wrapper .authorize");
    browser.type_into(".auth-container input", &token());
    browser.click(".auth-btn-wrapper .authorize");
    browser.click(".auth-btn-wrapper .btn-done");
    browser.click(r#".opblock-summary-path[data-path="/v1/events"]"#);
    browser.click(".try-out__btn");
    browser.click(".execute");

    browser.wait_for_text(".live-responses-table", "Response body");
    browser.click(".live-responses-table .response .response-col_status");
    browser.screenshot("try-it-out");
    let answer = browser.text(".live-responses-table .response");
    assert!(answer.starts_with("200"), "{answer}");
    assert_eq!(topic.records().len(), 1);
    assert_eq!(browser.errors(), json!([]));
}
