//! Sets a project up for tests.
//!
//! The packages are downloaded, the base is built and tried, and then the head is built. Each happens once, for
//! whoever needs it first. Every experiment then starts from one of the two builds.

mod base;
mod build;
mod download;
mod first_test;
mod head;
mod listing;
mod project;

pub(super) use build::{Build, Builder, unless_cut_short};
pub(super) use download::Toolset;
pub use project::ProjectSetup;
