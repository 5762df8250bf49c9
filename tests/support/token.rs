//! Tokens, minted here rather than by the product.

use jsonwebtoken::{Algorithm, EncodingKey, Header};
use serde_json::{Value, json};
use time::OffsetDateTime;

/// The `AUTH_SECRET` of every service that a test starts, unless it sets another.
pub const SECRET: &str = "a-secret-for-tests-only-and-long-enough-for-every-hmac-algorithm";

pub fn unix_time() -> i64 {
    OffsetDateTime::now_utc().unix_timestamp()
}

/// The fewest claims that the default settings accept.
pub fn claims() -> Value {
    json!({"exp": unix_time() + 3600, "scope": "events:write"})
}

/// Signs with HS256.
pub fn sign(claims: &Value, secret: &str) -> String {
    let key = EncodingKey::from_secret(secret.as_bytes()).unwrap();
    jsonwebtoken::encode(&Header::new(Algorithm::HS256), claims, &key).unwrap()
}

/// A token that the default settings accept.
pub fn token() -> String {
    sign(&claims(), SECRET)
}
