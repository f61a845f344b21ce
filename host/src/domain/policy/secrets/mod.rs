//! Secrets in work that is not committed yet.

pub(crate) mod masks;
mod names;
pub(crate) mod values;

pub(crate) use names::is_named_as_secret;
