//! Confinement of child processes.

mod access;
pub mod bubblewrap;
mod cgroup;
pub mod child;
pub mod compiler;
mod operator;
mod shell;
mod tools;
mod watchdog;

pub use access::{Access, Mount};
pub use bubblewrap::BUILD;
pub use operator::OperatorCommands;
pub use shell::{CutShort, Output, Shell};
pub use tools::Tools;
