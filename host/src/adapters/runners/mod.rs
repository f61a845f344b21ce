//! Test runners: how each is found, started and read.
//!
//! A built-in runner is one file that implements [`Runner`] and registers itself, and its `mod` line here.

mod bun;
mod cargo;
mod ctest;
mod go;
mod java;
mod make;
mod mocha;
mod node;
mod pytest;
mod unittest;
mod vitest;

mod ardupilot;
mod cargo_doctests;
mod cargo_targets;
mod commands;
mod detect;
mod javascript;
mod junit;
mod libtest;
mod patterns;
mod project;
mod python;
mod results;
mod runner;

pub(crate) use detect::{of_recipe, project_for, targets};
pub(crate) use project::Project;
pub(crate) use results::Tested;
pub(crate) use runner::{Runner, TestRun};
