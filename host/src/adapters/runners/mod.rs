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

pub(crate) use detect::{project_for, targets};
pub(crate) use project::Project;
pub(crate) use results::Tested;
pub(crate) use runner::{Runner, TestRun};
