//! The Draftbox host: everything but the command line.

pub mod error;
pub mod inert;
pub mod jail;
pub mod model;
pub mod pr;
pub mod secret;
pub mod snapshot;
pub mod store;
pub mod text;
