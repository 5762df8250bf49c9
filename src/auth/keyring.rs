//! The keys in force, and the tokens that they have verified.

use jsonwebtoken::{Algorithm, Validation, decode, decode_header, get_current_timestamp};
use quick_cache::{Weighter, sync::Cache};

use super::{Caller, Denial, claims::Claims, keys::Key};
use crate::config;

const CACHE_BYTES: u64 = 8 << 20;

/// A change of keys makes a new keyring, so no cached token outlives the key that verified it.
pub struct Keyring {
    keys: Vec<(Validation, Key)>,
    accepted: Cache<Vec<u8>, Pass, PassBytes>,
}

#[derive(Clone)]
struct Pass {
    caller: Caller,
    /// The last second in which the token would still be accepted.
    until: u64,
}

impl Keyring {
    pub fn new(keys: Vec<Key>, settings: &config::Auth) -> Self {
        let keys = keys.into_iter().map(|key| (validation(key.algorithm, settings), key));
        Self { keys: keys.collect(), accepted: Cache::with_weighter(4096, CACHE_BYTES, PassBytes) }
    }

    pub fn is_empty(&self) -> bool {
        self.keys.is_empty()
    }

    /// `admit` judges the claims of a token that has not been seen yet.
    pub fn verify(&self, token: &[u8], admit: impl Fn(&Claims) -> Result<Caller, Denial>) -> Result<Caller, Denial> {
        if let Some(pass) = self.accepted.get(token).filter(|pass| get_current_timestamp() <= pass.until) {
            return Ok(pass.caller);
        }
        let header = decode_header(token)?;
        for (validation, key) in self.keys.iter().filter(|(_, key)| key.may_have_signed(&header)) {
            let claims: Claims = match decode(token, &key.material, validation).map_err(Denial::from) {
                Err(Denial::BadSignature) => continue,
                decoded => decoded?.claims,
            };
            let (caller, until) = (admit(&claims)?, (claims.exp as u64).saturating_add(validation.leeway));
            self.accepted.insert(token.into(), Pass { caller: caller.clone(), until });
            return Ok(caller);
        }
        Err(if self.is_empty() { Denial::NoKeys } else { Denial::BadSignature })
    }

    /// Whether the token may come from a key that is newer than these.
    pub fn lacks_key_for(&self, token: &[u8]) -> bool {
        decode_header(token)
            .is_ok_and(|header| header.kid.is_none() || self.keys.iter().all(|(_, key)| key.id != header.kid))
    }
}

fn validation(algorithm: Algorithm, settings: &config::Auth) -> Validation {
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
    validation
}

#[derive(Clone)]
struct PassBytes;

impl Weighter<Vec<u8>, Pass> for PassBytes {
    fn weight(&self, token: &Vec<u8>, pass: &Pass) -> u64 {
        (64 + token.len() + pass.caller.footprint()) as u64
    }
}
