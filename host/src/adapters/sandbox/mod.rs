//! Confinement of child processes.

pub mod bubblewrap;
mod cgroup;
pub mod child;
pub mod compiler;
mod operator;
mod tools;
mod watchdog;

pub use operator::OperatorCommands;
pub use tools::Tools;
