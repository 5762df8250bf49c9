//! What librdkafka calls back, the same for every client.

use std::sync::LazyLock;

use parking_lot::Mutex;
use rdkafka::{
    ClientConfig, ClientContext,
    config::{FromClientConfigAndContext, RDKafkaLogLevel},
    error::{KafkaError, KafkaResult, RDKafkaErrorCode},
};

use super::{
    login::Login,
    native::{Enrolled, Native},
    renewal,
    statistics::Tally,
};
use crate::telemetry::logs::Throttle;

pub struct Context<S = ()> {
    /// What this kind of client keeps for its own callbacks.
    pub state: S,
    /// Only the service's producers have one, until they are discarded.
    pub tally: Mutex<Option<Tally>>,
}

/// Makes a producer, a consumer or an admin client.
pub fn create<S: Send + Sync, C: FromClientConfigAndContext<Context<S>> + Native>(
    config: &ClientConfig,
    state: S,
) -> KafkaResult<Enrolled<C>> {
    let login = Login::of(config).map_err(|error| KafkaError::ClientCreation(format!("{error:#}")))?;
    Ok(renewal::supply(Login::strip(config).create_with_context(Context { state, tally: Mutex::default() })?, login))
}

/// Shared, because every client meets the same outage.
static COMPLAINTS: LazyLock<Throttle> = LazyLock::new(Throttle::default);

impl<S: Send + Sync> ClientContext for Context<S> {
    fn log(&self, level: RDKafkaLogLevel, facility: &str, text: &str) {
        // A failed connection also arrives as an error.
        if level as u8 <= RDKafkaLogLevel::Warning as u8 && facility != "FAIL" && COMPLAINTS.allows(facility) {
            tracing::warn!(facility, "{text}");
        } else {
            tracing::debug!(facility, "{text}");
        }
    }

    fn stats_raw(&self, json: &[u8]) {
        if let Some(tally) = &mut *self.tally.lock() {
            tally.add(json);
        }
    }

    fn error(&self, error: KafkaError, reason: &str) {
        // A reader's news that it has caught up comes this way too.
        let is_trouble = code(&error) != RDKafkaErrorCode::PartitionEOF;
        let code = code(&error).to_string();
        if is_trouble && COMPLAINTS.allows(&code) {
            tracing::warn!(code, "{reason}");
        }
    }
}

pub fn code(error: &KafkaError) -> RDKafkaErrorCode {
    error.rdkafka_error_code().unwrap_or(RDKafkaErrorCode::Unknown)
}
