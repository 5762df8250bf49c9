//! Bearer tokens: who may publish.

mod denial;
mod keys;
mod verifier;

pub use denial::Denial;
pub use keys::signing_key;
pub use verifier::Verifier;
