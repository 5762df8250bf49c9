//! The configured algorithm and key, checked at boot rather than at the first token.

use anyhow::{Context, Result, bail, ensure};
use aws_lc_rs::{encoding::AsDer, rsa::PublicEncryptingKey};
use jsonwebtoken::{Algorithm, AlgorithmFamily, DecodingKey, EncodingKey};

use crate::config::{self, Secret};

const MIN_SECRET_CHARACTERS: usize = 32;

pub fn verifying_key(settings: &config::Auth) -> Result<(Algorithm, DecodingKey)> {
    let algorithm = algorithm(settings)?;
    let key = match algorithm.family() {
        AlgorithmFamily::Hmac => DecodingKey::from_secret(secret(settings)?)?,
        _ => rsa_key(
            settings.public_key.as_ref().context("an RS algorithm needs AUTH_PUBLIC_KEY or AUTH_PUBLIC_KEY_FILE")?,
        )?,
    };
    Ok((algorithm, key))
}

pub fn signing_key(settings: &config::Auth) -> Result<(Algorithm, EncodingKey)> {
    let algorithm = algorithm(settings)?;
    ensure!(
        algorithm.family() == AlgorithmFamily::Hmac,
        "AUTH_ALGORITHM is {algorithm:?}, whose tokens only the private key's holder can mint; this needs an HS algorithm"
    );
    Ok((algorithm, EncodingKey::from_secret(secret(settings)?)?))
}

fn algorithm(settings: &config::Auth) -> Result<Algorithm> {
    use Algorithm::*;
    // Another crate turning on a second backend would otherwise make the first token panic.
    let _ = jsonwebtoken::crypto::aws_lc::DEFAULT_PROVIDER.install_default();
    match settings.algorithm.to_ascii_uppercase().parse() {
        Ok(algorithm @ (HS256 | HS384 | HS512 | RS256 | RS384 | RS512)) => Ok(algorithm),
        _ => bail!("AUTH_ALGORITHM must be HS256, HS384, HS512, RS256, RS384 or RS512, not {:?}", settings.algorithm),
    }
}

fn secret(settings: &config::Auth) -> Result<&[u8]> {
    let Secret(secret) = settings.secret.as_ref().context(
        "AUTH_SECRET is not set; set it (or AUTH_SECRET_FILE) to at least 32 characters, \
         or set AUTH_ENABLED=false to accept events from anyone",
    )?;
    ensure!(
        secret.chars().count() >= MIN_SECRET_CHARACTERS,
        "AUTH_SECRET must have at least {MIN_SECRET_CHARACTERS} characters; `openssl rand -hex 32` makes a good one"
    );
    Ok(secret.as_bytes())
}

/// Takes base64 with or without PEM armour, and with line breaks as they are or written `\n`.
fn rsa_key(Secret(text): &Secret) -> Result<DecodingKey> {
    let text = text.replace("\\n", "\n").replace("\\r", "");
    let base64 = text.replace("-----BEGIN PUBLIC KEY-----", "").replace("-----END PUBLIC KEY-----", "");
    // Parsing it refuses private keys, and keys too short for any signature to verify.
    let der = base64_simd::forgiving_decode_to_vec(base64.as_bytes()).ok();
    let key = der.and_then(|der| PublicEncryptingKey::from_der(&der).ok()?.as_der().ok()).context(
        "AUTH_PUBLIC_KEY must be an RSA public key of 2048 to 8192 bits in X.509 form (BEGIN PUBLIC KEY), \
         as `openssl pkey -pubout` writes it",
    )?;
    Ok(DecodingKey::from_rsa_der(key.as_ref()))
}
