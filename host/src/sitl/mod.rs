//! Builds and tests the pull request's code in a jail, and keeps receipts of what happened.

mod ardupilot;
mod bases;
pub mod excerpt;
mod harness;
mod patch;
mod plan;
mod receipt;
mod runner;
mod worktree;

pub use plan::{Plan, Request, targets};
pub use receipt::{Outcome, Proof, Receipt};
pub use runner::{Runner, check_jail};
pub use worktree::remove;

/// The WIT's `sitl-error`, less `not-configured`.
#[derive(Debug, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum SitlError {
    Denied(String),
    Invalid(String),
    Unavailable(String),
}
