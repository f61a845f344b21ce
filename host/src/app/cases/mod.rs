//! `host test`: runs programs against recorded pull requests, with no model, token or network.

mod answers;
mod case;
mod junit;
mod recorded;
pub(crate) mod suite;

pub(crate) use junit::junit;
