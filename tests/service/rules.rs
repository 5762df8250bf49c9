//! How providers, grants, quotas, routes and schemas are written, and checked before the service starts.

use std::fs;

use tempfile::TempDir;

use crate::checks::{Settings, assert_stops_the_boot, each};
use crate::support::{Request, Topic, Wolfram};

#[test]
fn a_bad_setting_is_named() {
    let topic = Topic::mock(1);
    let (issuer, audience) = (("AUTH_OIDC_ISSUER", "https://127.0.0.1:0"), ("AUTH_AUDIENCE", "a"));
    let rows: [(Settings, &[&str]); 22] = [
        (&[issuer], &["AUTH_AUDIENCE"]),
        (&[issuer, audience, ("AUTH_ISSUER", "other")], &["AUTH_ISSUER", "AUTH_OIDC_ISSUER"]),
        (&[issuer, audience, ("AUTH_ALGORITHM", "RS256,HS256")], &["AUTH_ALGORITHM", "EdDSA"]),
        (&[issuer, audience, ("AUTH_JWKS_CA_FILE", "Cargo.toml")], &["AUTH_JWKS_CA_FILE", "PEM"]),
        (&[("AUTH_JWKS_URL", "http://0.0.0.0:0/keys"), audience], &["AUTH_JWKS_URL", "https"]),
        (&[("AUTH_OIDC_ISSUER", "http://localhost@0.0.0.0:0"), audience], &["AUTH_OIDC_ISSUER", "https"]),
        (&[("AUTH_PREVIOUS_SECRET", "short")], &["AUTH_PREVIOUS_SECRET", "32"]),
        (&[("AUTH_GRANTS", "everything")], &["AUTH_GRANTS", "array"]),
        (&[("AUTH_GRANTS", "[{}, { source = ['/a'] }]")], &["AUTH_GRANTS", "rule 2", "sources"]),
        (&[("AUTH_GRANTS", "[{ sources = ['/a/{sub'] }]")], &["AUTH_GRANTS", "braces"]),
        (&[("AUTH_GRANTS", "[{ types = [] }]")], &["AUTH_GRANTS", "at least one"]),
        (&[("AUTH_GRANTS", "[{ claims = { role = ['a', 'b'] } }]")], &["AUTH_GRANTS", "role"]),
        (&[("AUTH_GRANTS", "[{}]"), ("AUTH_ENABLED", "false")], &["AUTH_ENABLED"]),
        (&[("AUTH_QUOTAS", "[{}]"), ("AUTH_ENABLED", "false")], &["AUTH_ENABLED"]),
        (&[("AUTH_QUOTAS", "[{ events-per-second = 0 }]")], &["AUTH_QUOTAS", "events-per-second"]),
        (&[("AUTH_QUOTAS", "[{ bytes-per-second = '1 MB' }]")], &["AUTH_QUOTAS", "bytes-per-second", "MiB"]),
        (&[("KAFKA_ROUTES", "[{ types = ['a'] }]")], &["KAFKA_ROUTES", "topic"]),
        (&[("KAFKA_ROUTES", "[{ topic = 'events.{type}' }]")], &["KAFKA_ROUTES", "topic's name"]),
        (&[("KAFKA_ROUTES", "[{ sources = ['/a/{sub}'], topic = 'a' }]")], &["KAFKA_ROUTES", "grant"]),
        (&[("INGEST_PARTITION_KEY", "id")], &["INGEST_PARTITION_KEY", "extension"]),
        (&[("INGEST_SCHEMAS", "[{ type = 'a.*', file = 'a.json' }]")], &["a.*", "exact"]),
        (&[("INGEST_SCHEMAS", "[{ type = 'a', file = 'Cargo.toml' }]")], &["Cargo.toml", "not JSON"]),
    ];
    each(rows, |(settings, words)| assert_stops_the_boot(&Wolfram::on(&topic).envs(settings), words));
}

#[test]
fn rules_in_a_file_survive_an_editor_and_an_empty_variable_but_not_a_set_one() {
    let (topic, directory) = (Topic::mock(1), TempDir::new().unwrap());
    let file = directory.path().join("wolfram.toml");
    let wolfram = Wolfram::on(&topic).env("WOLFRAM_CONFIG", &file);
    fs::write(&file, "\u{feff}[[auth.grants]]\r\n\r\ntypes = [\"a\"]\r\n[[auth.grants]]\r\ntypes = [\"b\"]\r\n")
        .unwrap();
    let statuses = |grants: &str| {
        let service = wolfram.clone().env("AUTH_GRANTS", grants).start();
        ["a", "b", "c"].map(|event_type| service.send(&Request::binary("1").header("ce-type", event_type)).status)
    };
    assert_eq!(statuses(""), [200, 200, 403]);
    assert_eq!(statuses("[{ types = ['c'] }]"), [403, 403, 200]);
    let printed = wolfram.clone().arg("config").run().stdout;
    assert!(printed.contains(r#"AUTH_GRANTS=[{ types = ["a"] }, { types = ["b"] }]"#), "{printed}");

    fs::write(&file, "[auth.grants]\ntypes = [\"a\"]").unwrap();
    assert_stops_the_boot(&wolfram, &["[[auth.grants]]"]);
}
