//! The Draftbox host: everything but the command line.

pub mod error;
pub mod github;
pub mod inert;
pub mod jail;
pub mod model;
mod net;
pub mod pr;
pub mod secret;
pub mod snapshot;
pub mod store;
pub mod text;
