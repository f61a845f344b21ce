//! What a run does and costs, and what it records.

pub mod estimate;
pub mod events;
pub mod functions;
pub mod pass;
pub mod run_row;
pub mod summary;
pub mod usage;
