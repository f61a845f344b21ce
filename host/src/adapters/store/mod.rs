//! What outlives a process: run folders, their records, and the database.

pub mod approvals;
pub mod damage;
pub mod database;
pub mod dismissals;
pub mod gate_journal;
pub mod origin;
pub mod record;
pub mod recordings;
pub mod reviewed_heads;
pub mod run_folder;
pub mod run_lock;
