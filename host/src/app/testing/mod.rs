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

pub(crate) use context::{Context, targets};
pub(crate) use download_jail::{DownloadJail, PACKAGES_FOLDER};
pub(crate) use experiment::Experiment;
pub(crate) use harness::changed_settings;
pub(crate) use host::JailHost;
pub(crate) use patch::apply as apply_patch;
pub(crate) use run::run;
pub(crate) use setup::ProjectSetup;
pub(crate) use trial::{Inquiry, try_finding};
pub(crate) use worktree::remove;
