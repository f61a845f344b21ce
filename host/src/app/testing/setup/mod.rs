//! Sets a project up for tests.
//!
//! The packages are downloaded, a base is built, tried and kept, and the head is derived from it. Each happens once, for
//! whoever needs it first. Where an earlier review kept a base that is near, the merge base is derived from that one too.

mod base;
mod build;
mod derived;
mod download;
mod first_test;
mod listing;
mod project;

pub(super) use build::{Build, Builder, unless_cut_short};
pub(super) use download::Toolset;
pub(crate) use project::ProjectSetup;
