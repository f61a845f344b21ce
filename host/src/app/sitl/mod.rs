//! SITL, "software in the loop": builds and tests the pull request's code in a jail, and keeps receipts.

mod ardupilot;
mod bases;
mod harness;
mod host;
mod junit;
mod patch;
mod plan;
mod runner;
mod worktree;

pub use host::SitlHost;
pub use plan::{SitlPlan, targets};
pub use runner::SitlRunner;
pub use worktree::remove;
