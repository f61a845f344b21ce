//! Confinement of child processes.

pub mod bubble;
mod cgroup;
pub mod child;
pub mod compiler;
mod tools;
mod watchdog;

pub use tools::Tools;
