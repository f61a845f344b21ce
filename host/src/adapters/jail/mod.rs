//! Confinement of child processes.

mod access;
mod bubblewrap;
mod cgroup;
pub(crate) mod child;
pub(crate) mod compiler;
mod job;
mod operator;
mod shell;
mod tools;
mod watchdog;

pub(crate) use access::Access;
pub(crate) use bubblewrap::{BUILD, Jail, OUTPUT};
pub(crate) use job::{End, Report, TREE};
pub(crate) use operator::OperatorCommands;
pub(crate) use shell::{CutShort, Output, Shell};
pub use tools::Tools;
