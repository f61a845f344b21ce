//! What outlives a process: run folders, their records, and the database.

pub mod files;
pub mod letter;
