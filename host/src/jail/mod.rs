//! Confinement of child processes.

pub mod child;
pub mod compiler;
mod tools;

pub use tools::Tools;
