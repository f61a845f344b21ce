//! The index of runs. The folders hold the runs themselves.

use super::files;
use super::run_folder::RunFolder;
use crate::error::{Hint, refusal};
use anyhow::{Context, Result};
use rusqlite::{Connection, OptionalExtension, TransactionBehavior};
use std::path::{Path, PathBuf};
use std::time::Duration;

/// Never edit one that is released: add the next.
const MIGRATIONS: [&str; 1] = ["CREATE TABLE runs (id TEXT PRIMARY KEY, folder TEXT NOT NULL) STRICT;"];

pub struct Database {
    connection: Connection,
}

impl Database {
    pub fn open(state: &Path) -> Result<Self> {
        let path = files::make_folder(state)?.join("draftbox.db");
        let opened =
            Self::migrated(&path).with_context(|| format!("cannot open the database {}", path.display()));
        opened.hint("if the disk has room, move that file aside; every run's folder stays whole")
    }

    fn migrated(path: &Path) -> Result<Self> {
        let mut connection = Connection::open(path)?;
        connection.busy_timeout(Duration::from_secs(30))?;
        connection.pragma_update(None, "journal_mode", "wal")?;
        let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        let version: u32 = transaction.pragma_query_value(None, "user_version", |row| row.get(0))?;
        files::check_format(version.into(), MIGRATIONS.len() as u32)?;
        for (migration, number) in MIGRATIONS.iter().zip(1u32..).skip(version as usize) {
            transaction.execute_batch(migration)?;
            transaction.pragma_update(None, "user_version", number)?;
        }
        transaction.commit()?;
        Ok(Self { connection })
    }

    pub fn note_folder(&self, run: &RunFolder) -> Result<()> {
        let sql = "INSERT INTO runs (id, folder) VALUES (?1, ?2) ON CONFLICT DO UPDATE SET folder = ?2";
        self.connection.execute(sql, (&run.id, run.path.to_str().context("a run's path must be UTF-8")?))?;
        Ok(())
    }

    /// A run by its folder or its id.
    pub fn find(&self, name: &str) -> Result<RunFolder> {
        let folder: Option<String> = self
            .connection
            .query_row("SELECT folder FROM runs WHERE id = ?1", [name.trim()], |row| row.get(0))
            .optional()?;
        let folder = PathBuf::from(folder.as_deref().unwrap_or(name));
        if !RunFolder::is_at(&folder) {
            return Err(refusal(
                format!("there is no run at {}", folder.display()),
                "give a run's id or its folder",
            ));
        }
        RunFolder::open(&folder)
    }
}
