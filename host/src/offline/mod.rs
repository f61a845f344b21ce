//! Programs run with no model, token or network: test cases, and replays of past reviews.

mod answers;
mod case;
pub mod export;
mod junit;
pub mod replay;
pub mod suite;

pub use junit::junit;
