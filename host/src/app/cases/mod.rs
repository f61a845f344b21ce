//! `host test`: runs programs against recorded pull requests, with no model, token or network.

mod answers;
mod case;
mod junit;
mod recorded;
pub mod suite;

pub use junit::junit;
