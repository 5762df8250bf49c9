//! The public library, as a consumer uses it. No broker is needed.

mod dead_letters;
mod generators;
mod modes;
#[cfg(feature = "sdk")]
mod sdk;
mod traces;
