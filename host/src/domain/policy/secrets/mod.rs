//! Secrets in work that is not committed yet.

pub mod masks;
mod names;
pub mod values;

pub use names::is_named_as_secret;
