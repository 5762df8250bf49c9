//! docs/configuration.md has a row for each setting of `wolfram config`, and for no other.

use std::collections::BTreeMap;

use crate::support::Wolfram;

const PAGE: &str = include_str!("../../docs/configuration.md");

/// Their defaults follow the host or another setting, so the page has words in place of a value.
const DERIVED: &[&str] = &["INGEST_MAX_BATCH_BYTES", "HOSTNAME", "OTEL_EXPORTER_OTLP_TRACES_PROTOCOL"];

/// Each variable's key and default, as the page spells them.
type Rows = BTreeMap<String, (String, String)>;

fn documented() -> Rows {
    let row = |line: &str| match line.split('|').map(str::trim).collect::<Vec<_>>()[..] {
        ["", variable, key, default, _meaning, ""] if variable.starts_with('`') => {
            Some((variable.trim_matches('`').into(), (key.trim_matches('`').into(), default.into())))
        }
        _ => None,
    };
    PAGE.lines().filter_map(row).collect()
}

fn printed() -> Rows {
    let row = |line: &str| {
        let (assignment, origin) = line.rsplit_once(" # ").expect("a setting and its origin");
        let (variable, default) = match assignment.trim().split_once('=') {
            Some((variable, value)) => (variable, format!("`{value}`")),
            None => (assignment.split(' ').nth(1).expect("a variable"), "unset".into()),
        };
        (variable.into(), (origin.split_once("; ").map_or("", |(_, key)| key).into(), default))
    };
    Wolfram::command(&["config"]).run().stdout.lines().map(row).collect()
}

#[test]
fn the_page_has_every_setting_with_its_key_and_default() {
    let (documented, printed) = (documented(), printed());
    let mut faults = Vec::new();
    for (variable, (key, default)) in &printed {
        let is_right = |(its_key, its_default): &(String, String)| {
            its_key == key && (its_default == default || DERIVED.contains(&variable.as_str()))
        };
        if !documented.get(variable).is_some_and(is_right) {
            faults.push(format!("needs the row | `{variable}` | `{key}` | {default} | what it means |"));
        }
    }
    let unknown = documented.keys().filter(|variable| !printed.contains_key(*variable));
    faults.extend(unknown.map(|variable| format!("has a row for {variable}, which is not a setting")));
    assert!(faults.is_empty(), "docs/configuration.md\n{}", faults.join("\n"));
}
