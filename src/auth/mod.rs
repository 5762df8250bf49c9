//! Bearer tokens: who may publish, which events, and how fast.

mod caller;
mod claims;
mod denial;
mod key_set;
mod keyring;
mod keys;
mod provider;
mod quota;
mod verifier;

pub use caller::Caller;
pub use denial::Denial;
pub use keys::signing_key;
pub use verifier::Verifier;
