//! `dev`, `token`, `config` and `healthcheck`.

use std::process::Command;

use serde_json::Value;

use crate::checks::*;
use crate::support::{Request, SECRET, Topic, Wolfram, wait_for, wait_until};

#[test]
fn dev_prints_a_curl_line_that_works_and_shows_the_event() {
    let elsewhere = Topic::mock(1);
    let dev = Wolfram::on(&elsewhere).unset("AUTH_SECRET").arg("dev").spawn();
    let curl = wait_for("the curl line", || {
        let stdout = dev.stdout().replace("\\\n", "");
        stdout.lines().find(|line| line.trim_start().starts_with("curl ")).map(String::from)
    });
    let paste = |line: &str| -> Value {
        let output = Command::new("sh").args(["-c", line]).env("no_proxy", "*").output().unwrap();
        serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"))
    };
    let shown = dev.stdout().len();
    let created = paste(&curl);
    assert_eq!(created["destination"]["offset"], 0, "{created}");
    wait_until("the event to be shown", || dev.stdout()[shown..].contains(created["eventType"].as_str().unwrap()));
    assert_error(&paste(&curl.replace("Bearer ", "Bearer x"))["error"], UNAUTHENTICATED, &[]);

    dev.signal("INT");
    let exit = dev.wait();
    assert_eq!(exit.code, Some(0));
    assert!(exit.stdout.to_lowercase().contains("nothing is kept") && exit.stdout.contains("/docs"), "{exit:?}");
    assert_eq!(elsewhere.records(), []);
}

#[test]
fn token_prints_only_a_token_that_the_same_settings_accept() {
    let topic = Topic::mock(1);
    let strict =
        [("AUTH_ALGORITHM", "HS512"), ("AUTH_ISSUER", "i"), ("AUTH_AUDIENCE", "a"), ("AUTH_REQUIRED_SCOPE", "s")];
    each([&[][..], &strict], |settings| {
        let wolfram = Wolfram::on(&topic).envs(settings);
        let exit = wolfram.clone().arg("token").run();
        assert_eq!((exit.code, exit.stdout.lines().count(), exit.stderr.as_str()), (Some(0), 1, ""));
        wolfram.start().send(&Request::binary("1").bearer(exit.stdout.trim_end())).expect(200);
    });

    let exit = Wolfram::command(&["token"]).run();
    assert!(exit.code != Some(0) && exit.stdout.is_empty() && exit.stderr.contains("AUTH_SECRET"), "{exit:?}");
}

#[test]
fn config_prints_the_effective_settings_without_secrets() {
    let wolfram = Wolfram::command(&["config"]).envs(&[
        ("AUTH_SECRET", SECRET),
        ("KAFKA_TOPIC", "orders"),
        ("KAFKA_PROPERTY_SASL_PASSWORD", "hunter2"),
        ("KAFKA_PROPERTY_SSL_KEY_PEM", "hunter2"),
        ("OTEL_EXPORTER_OTLP_ENDPOINT", "http://user:hunter2@127.0.0.1:0"),
    ]);
    let exit = wolfram.run();
    assert_eq!(exit.code, Some(0), "{exit:?}");
    assert!(!exit.stdout.contains(SECRET) && !exit.stdout.contains("hunter2"), "{exit:?}");
    each(["KAFKA_TOPIC=orders ", "INGEST_MAX_EVENT_BYTES=1048576 ", "AUTH_SECRET=(hidden) "], |setting| {
        assert!(exit.stdout.lines().any(|line| line.starts_with(setting)));
    });
}

#[test]
fn healthcheck_succeeds_only_while_the_service_is_ready() {
    each(["HTTP_PORT", "ADMIN_PORT"], |variable| {
        let topic = Topic::mock(1);
        let wolfram =
            Wolfram::on(&topic).envs(&[(variable, "0"), ("SHUTDOWN_DELAY", "1h"), ("SHUTDOWN_TIMEOUT", "2h")]);
        let service = wolfram.start();
        let healthcheck = wolfram.env(variable, service.admin_address.port().to_string()).arg("healthcheck");
        assert_eq!(healthcheck.run().code, Some(0));

        service.signal("TERM");
        wait_until("readiness to fail", || !service.is_ready());
        assert_eq!(healthcheck.run().code, Some(1));
    });
}
