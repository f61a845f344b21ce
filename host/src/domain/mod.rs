//! The data of a review and the rules about it. Nothing here reads a file or the network.

pub(crate) mod change;
pub(crate) mod check;
pub(crate) mod findings;
pub(crate) mod policy;
pub(crate) mod proof;
pub(crate) mod run;
#[cfg(test)]
mod samples;
