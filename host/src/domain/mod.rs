//! The data of a review and the rules about it. Nothing here reads a file or the network.

pub mod change;
pub mod findings;
pub mod policy;
pub mod proof;
pub mod run;
#[cfg(test)]
mod samples;
