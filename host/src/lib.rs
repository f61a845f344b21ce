//! Draftbox's host. Only the `host` binary's behaviour is a stable interface; this library is not.

pub mod error;
pub mod model;
pub mod secret;
