//! The one test engine. It sets a revision up, takes an experiment, and returns what it saw of each test.
//!
//! A program's `run-sitl` and the host's own trial of a finding both use it.

mod bench;
mod context;
mod download_jail;
mod edits;
mod experiment;
mod harness;
mod host;
mod patch;
mod run;
mod setup;
mod trial;
mod workspace;
mod worktree;

pub use context::{Context, targets};
pub use download_jail::{DownloadJail, PACKAGES_FOLDER};
pub use experiment::Experiment;
pub use harness::changed_settings;
pub use host::JailHost;
pub use patch::apply as apply_patch;
pub use run::run;
pub use setup::ProjectSetup;
pub use trial::{Inquiry, try_finding};
pub use worktree::remove;
