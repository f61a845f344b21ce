//! SITL, "software in the loop": builds and tests the pull request's code in a jail, and keeps receipts.

mod ardupilot;
mod bases;
mod built_in;
mod download_jail;
mod edits;
mod harness;
mod host;

mod patch;
mod plan;
mod runner;
mod worktree;

pub use built_in::{ProjectSetup, Sandbox};
pub use download_jail::{DownloadJail, PACKAGES_FOLDER};
pub use host::SitlHost;
pub use patch::apply as apply_patch;
pub use plan::{SitlPlan, targets};
pub use runner::SitlRunner;
pub use worktree::remove;
