//! Draftbox's host. Only the `host` binary's behaviour is a stable interface; this library is not.

pub mod capability;
pub mod error;
pub mod eval;
pub mod events;
pub mod extension;
pub mod gate;
pub mod github;
pub mod guest;
pub mod inert;
pub mod jail;
pub mod meter;
pub mod model;
mod net;
pub mod offline;
pub mod parallel;
pub mod pr;
pub mod report;
pub mod review;
pub mod secret;
pub mod settings;
pub mod setup;
pub mod sitl;
pub mod snapshot;
pub mod source;
pub mod store;
pub mod text;
