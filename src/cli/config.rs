use std::io::{self, Write};

use anyhow::Result;

use crate::{
    auth::Verifier,
    config::{Effective, Settings},
    kafka,
    telemetry::Metrics,
};

/// Prints first and checks afterwards, so that a refusal comes with the settings that led to it.
pub fn run(settings: &Settings) -> Result<()> {
    let mut out = io::stdout().lock();
    for Effective { variable, key, value, origin } in &settings.effective {
        let assignment = match value {
            Some(value) => format!("{variable}={}", value.escape_debug()),
            None => format!("# {variable} is unset"),
        };
        let key = if key.is_empty() { String::new() } else { format!("; {key}") };
        writeln!(out, "{assignment:<52} # {origin}{key}")?;
    }
    Verifier::new(&settings.auth, &Metrics::new(&settings.telemetry))?;
    kafka::producer_config(&settings.publisher)?;
    Ok(())
}
