//! Test runners: how each is found, started and read.
//!
//! A built-in runner is one file that implements [`Runner`] and registers itself, and its `mod` line here.

mod cargo;
mod ctest;
mod go;
mod javascript;
mod pytest;

mod ardupilot;
mod commands;
mod detect;
mod junit;
mod patterns;
mod project;
mod results;
mod runner;

pub use detect::{project_for, targets};
pub use project::Project;
pub use results::Tested;
pub use runner::{Runner, TestRun};
