use jsonwebtoken::{DecodingKey, Validation, get_current_timestamp};
use prometheus::IntCounter;
use quick_cache::{Weighter, sync::Cache};
use serde::Deserialize;
use serde_json::Value;

use super::{Denial, keys};
use crate::{config, telemetry::Metrics};

/// A token's header is parsed before its signature is checked, so its length is bounded first.
const MAX_TOKEN_BYTES: usize = 16 << 10;

const CACHE_BYTES: u64 = 8 << 20;

/// Decides on a request's `Authorization` header, and counts the decision.
pub struct Verifier {
    /// `None` when `AUTH_ENABLED` is false.
    check: Option<Check>,
    passed: IntCounter,
    denied: [IntCounter; Denial::ALL.len()],
}

struct Check {
    key: DecodingKey,
    validation: Validation,
    required_scope: Option<String>,
    /// Tokens that passed, each with the last second in which it still would.
    accepted: Cache<Vec<u8>, u64, TokenBytes>,
}

#[derive(Deserialize)]
struct Claims {
    exp: f64,
    #[serde(default)]
    scope: Value,
    #[serde(default)]
    scp: Value,
}

impl Verifier {
    pub fn new(settings: &config::Auth, metrics: &Metrics) -> anyhow::Result<Self> {
        Ok(Self {
            check: settings.enabled.then(|| Check::new(settings)).transpose()?,
            passed: metrics.auth_decisions("success", if settings.enabled { "accepted" } else { "disabled" }),
            denied: Denial::ALL.map(|denial| metrics.auth_decisions("failure", denial.label())),
        })
    }

    pub fn verify(&self, authorization: Option<&[u8]>) -> Result<(), Denial> {
        let decision = self.check.as_ref().map_or(Ok(()), |check| check.verify(bearer_token(authorization)?));
        decision.map_or_else(|denial| &self.denied[denial as usize], |()| &self.passed).inc();
        decision
    }
}

impl Check {
    fn new(settings: &config::Auth) -> anyhow::Result<Self> {
        let (algorithm, key) = keys::verifying_key(settings)?;
        let mut validation = Validation::new(algorithm);
        validation.leeway = settings.leeway.as_secs().min(get_current_timestamp());
        validation.validate_nbf = true;
        validation.validate_aud = settings.audience.is_some();
        // The library lets a token pass that leaves out the claim, unless it is also required.
        if let Some(issuer) = &settings.issuer {
            validation.set_issuer(&[issuer]);
            validation.required_spec_claims.insert("iss".into());
        }
        if let Some(audience) = &settings.audience {
            validation.set_audience(&[audience]);
            validation.required_spec_claims.insert("aud".into());
        }
        let accepted = Cache::with_weighter(4096, CACHE_BYTES, TokenBytes);
        Ok(Self { key, validation, required_scope: settings.required_scope.clone(), accepted })
    }

    fn verify(&self, token: &[u8]) -> Result<(), Denial> {
        if self.accepted.get(token).is_some_and(|until| get_current_timestamp() <= until) {
            return Ok(());
        }
        let claims: Claims = jsonwebtoken::decode(token, &self.key, &self.validation)?.claims;
        if let Some(scope) = &self.required_scope
            && !(grants(&claims.scope, scope) || grants(&claims.scp, scope))
        {
            return Err(Denial::ScopeMissing);
        }
        self.accepted.insert(token.into(), (claims.exp as u64).saturating_add(self.validation.leeway));
        Ok(())
    }
}

fn bearer_token(authorization: Option<&[u8]>) -> Result<&[u8], Denial> {
    match authorization.and_then(|header| header.split_at_checked("Bearer ".len())) {
        Some((scheme, token)) if scheme.eq_ignore_ascii_case(b"Bearer ") => {
            if token.len() <= MAX_TOKEN_BYTES {
                Ok(token.trim_ascii())
            } else {
                Err(Denial::Malformed)
            }
        }
        _ => Err(Denial::Absent),
    }
}

/// A claim lists scopes in a space-separated string or in an array.
fn grants(claim: &Value, scope: &str) -> bool {
    match claim {
        Value::String(scopes) => scopes.split_ascii_whitespace().any(|granted| granted == scope),
        Value::Array(scopes) => scopes.iter().any(|granted| granted == scope),
        _ => false,
    }
}

#[derive(Clone)]
struct TokenBytes;

impl Weighter<Vec<u8>, u64> for TokenBytes {
    fn weight(&self, token: &Vec<u8>, _: &u64) -> u64 {
        64 + token.len() as u64
    }
}
