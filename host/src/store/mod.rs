//! What outlives a process: run folders, their records, and the database.

pub mod database;
pub mod files;
pub mod gc;
pub mod letter;
pub mod live;
pub mod log;
pub mod pool;
pub mod record;
pub mod run_folder;
