//! What a run does and costs, and what it records.

pub(crate) mod estimate;
pub(crate) mod events;
pub(crate) mod functions;
pub(crate) mod pass;
pub(crate) mod run_row;
pub(crate) mod summary;
pub(crate) mod usage;
