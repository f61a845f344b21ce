//! The index of runs, with their generations and the outbox. The folders hold the runs themselves.

use super::files;
use super::run_folder::RunFolder;
use crate::error::{Hint, refusal};
use crate::pr::in_words;
use crate::review::{Status, Summary, Verdict};
use anyhow::{Context, Result};
use jiff::{SignedDuration, Timestamp};
use rusqlite::{Connection, Params, TransactionBehavior};
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};
use std::time::Duration;

/// Never edit one that is released: add the next.
const MIGRATIONS: [&str; 2] = [
    "CREATE TABLE runs (id TEXT PRIMARY KEY, folder TEXT NOT NULL) STRICT;",
    "ALTER TABLE runs ADD COLUMN pull TEXT;
     ALTER TABLE runs ADD COLUMN generation INTEGER;
     ALTER TABLE runs ADD COLUMN is_due INTEGER NOT NULL DEFAULT 0;
     ALTER TABLE runs ADD COLUMN facts TEXT;
     CREATE UNIQUE INDEX generations ON runs (pull, generation);
     CREATE INDEX outbox ON runs (is_due) WHERE is_due;",
];
const ADVICE: &str = "if the disk has room, move that file aside; a new one is filled from the runs' folders";
const MAX_FAILURES: u32 = 3;
const MAX_DEATHS: u32 = 20;
/// A copy of its row in each run's folder, from which a lost database is filled again.
pub const ROW_FILE: &str = "index.json";
const ROW_FORMAT: u32 = 1;
const LONGEST_BACK_OFF_MINUTES: i64 = 360;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Delivery {
    #[default]
    NotWanted,
    Due,
    DueAppending,
    Done,
}

impl Delivery {
    pub fn is_due(self) -> bool {
        matches!(self, Self::Due | Self::DueAppending)
    }
}

/// What lists and sweeps need of a run, without opening its folder.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Row {
    pub id: String,
    pub folder: PathBuf,
    pub pull: String,
    pub generation: Option<u32>,
    pub repository: String,
    pub number: u64,
    pub title: String,
    pub url: Option<String>,
    pub head: String,
    pub recipe: String,
    pub patch: String,
    pub status: Status,
    pub verdict: Option<Verdict>,
    pub findings: usize,
    pub tokens: u64,
    pub usd: Option<f64>,
    pub started_at: Timestamp,
    /// How often it was begun or resumed.
    pub starts: u32,
    pub delivery: Delivery,
    pub failed_deliveries: u32,
    pub retry_at: Timestamp,
}

pub fn pull_key(server: &str, repository: &str, number: u64) -> String {
    format!("{server}/{repository}#{number}").to_lowercase()
}

impl Row {
    pub fn of(summary: &Summary, folder: &RunFolder) -> Self {
        Self {
            id: folder.id.clone(),
            folder: folder.path.clone(),
            generation: summary.generation,
            repository: summary.repository.clone(),
            number: summary.number,
            title: summary.title.clone(),
            url: summary.url.clone(),
            head: summary.head.clone(),
            status: summary.status,
            verdict: summary.verdict,
            findings: summary.findings.len(),
            tokens: summary.usage.total(),
            usd: summary.usd,
            started_at: summary.started_at,
            ..Self::default()
        }
    }

    /// None where its folder is gone, or holds another run now.
    pub fn open(&self) -> Option<RunFolder> {
        RunFolder::open(&self.folder).ok().filter(|folder| folder.id == self.id)
    }

    pub fn name(&self) -> String {
        crate::pr::name(&self.repository, self.number, &self.title)
    }

    /// Whether it has failed so often that trying again at once is unlikely to help.
    pub fn is_worn_out(&self) -> bool {
        self.starts >= if self.status == Status::Running { MAX_DEATHS } else { MAX_FAILURES }
    }

    /// Whether its next try at delivery may come.
    pub fn is_ripe(&self) -> bool {
        self.retry_at <= Timestamp::now()
    }

    pub fn state(&self, is_alive: bool) -> String {
        match self.status {
            Status::Running if !is_alive => "died".into(),
            _ if self.delivery.is_due() && !is_alive => "not delivered".into(),
            status => in_words(status),
        }
    }
}

pub struct Database {
    connection: Connection,
    path: PathBuf,
}

impl Database {
    pub fn open(state: &Path) -> Result<Self> {
        let path = files::make_folder(state)?.join("draftbox.db");
        // SQLite does not wait for another process that is turning WAL on.
        let _only_opener = files::lock(&state.join("locks/database.lock"))?;
        let (connection, is_new) = migrated(&path)
            .with_context(|| format!("cannot open the database {}", path.display()))
            .hint(ADVICE)?;
        let database = Self { connection, path };
        if is_new {
            database.refill(&state.join("runs"))?;
        }
        Ok(database)
    }

    fn refill(&self, runs: &Path) -> Result<()> {
        let mut folders: Vec<_> =
            std::fs::read_dir(runs).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
        folders.sort();
        let mut rows: Vec<_> = folders
            .into_iter()
            .filter_map(|folder| {
                Some(Row {
                    folder: folder.clone(),
                    ..files::read_json(&folder.join(ROW_FILE), ROW_FORMAT).ok()?
                })
            })
            .collect();
        rows.sort_by_key(|row| row.started_at);
        rows.iter().try_for_each(|row| self.put(row))
    }

    fn attempt<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        work().with_context(|| format!("cannot use the database {}", self.path.display())).hint(ADVICE)
    }

    fn select(&self, condition: &str, parameters: impl Params) -> Result<Vec<Row>> {
        self.attempt(|| {
            let mut query = self.connection.prepare(&format!(
                "SELECT facts FROM runs WHERE facts NOT NULL AND {condition} ORDER BY rowid"
            ))?;
            let facts = query.query_map(parameters, |row| row.get::<_, String>(0))?;
            facts.map(|facts| Ok(serde_json::from_str(&facts?)?)).collect()
        })
    }

    fn put(&self, row: &Row) -> Result<()> {
        let sql = "INSERT INTO runs VALUES (?1, ?2, ?3, ?4, ?5, ?6) \
                   ON CONFLICT (id) DO UPDATE SET folder = ?2, generation = ?4, is_due = ?5, facts = ?6";
        let values = (
            &row.id,
            row.folder.to_str().context("a run's path must be UTF-8")?,
            &row.pull,
            row.generation,
            row.delivery.is_due(),
            serde_json::to_string(row)?,
        );
        self.attempt(|| Ok(self.connection.execute(sql, values).map(drop)?))?;
        let mut copy = serde_json::to_value(row)?;
        copy["format"] = ROW_FORMAT.into();
        row.open().map_or(Ok(()), |run| files::write_json(&run.path.join(ROW_FILE), &copy))
    }

    /// Changes a run's row in one step. A draft that is due or sent takes the place of older ones in the outbox.
    fn change(&self, id: &str, change: impl FnOnce(Option<Row>) -> Option<Row>) -> Result<()> {
        let transaction = self.attempt(|| {
            Ok(rusqlite::Transaction::new_unchecked(&self.connection, TransactionBehavior::Immediate)?)
        })?;
        let Some(row) = change(self.select("id = ?1", [id])?.pop()) else { return Ok(()) };
        if row.delivery != Delivery::NotWanted {
            for older in
                self.select("pull = ?1 AND is_due AND generation < ?2", (&row.pull, row.generation))?
            {
                self.put(&Row { delivery: Delivery::NotWanted, ..older })?;
            }
        }
        self.put(&row)?;
        self.attempt(|| Ok(transaction.commit()?))
    }

    pub fn note(&self, row: &Row) -> Result<()> {
        let has_started = u32::from(row.status == Status::Running);
        self.change(&row.id, |before| {
            Some(Row { starts: before.map_or(0, |before| before.starts) + has_started, ..row.clone() })
        })
    }

    /// Unless it was a copy that moved.
    pub fn note_move(&self, run: &RunFolder, from: &Path) -> Result<()> {
        self.change(&run.id, |row| {
            Some(Row {
                folder: run.path.clone(),
                ..row.filter(|row| row.folder == from || row.open().is_none())?
            })
        })
    }

    pub fn set_delivery(&self, id: &str, delivery: Delivery) -> Result<()> {
        self.change(id, |row| Some(Row { delivery, ..row? }))
    }

    /// The next run may try again at once; after that the wait doubles.
    pub fn note_attempt(&self, id: &str, status: Status) -> Result<()> {
        self.change(id, |row| {
            let row = Row { status, ..row? };
            let minutes = ((1 << row.failed_deliveries.min(10)) - 1).min(LONGEST_BACK_OFF_MINUTES);
            let retry_at = Timestamp::now().checked_add(SignedDuration::from_mins(minutes)).ok()?;
            Some(match status {
                Status::Complete => Row { delivery: Delivery::Done, ..row },
                _ => Row { failed_deliveries: row.failed_deliveries + 1, retry_at, ..row },
            })
        })
    }

    /// Oldest first, as are the other lists.
    pub fn runs_of(&self, pull: &str) -> Result<Vec<Row>> {
        self.select("pull = ?1", [pull])
    }

    pub fn outbox(&self) -> Result<Vec<Row>> {
        self.select("is_due", [])
    }

    pub fn all(&self) -> Result<Vec<Row>> {
        self.select("TRUE", [])
    }

    pub fn row(&self, id: &str) -> Result<Option<Row>> {
        Ok(self.select("id = ?1", [id.trim()])?.pop())
    }

    pub fn find(&self, id: &str) -> Result<RunFolder> {
        let found = self.row(id)?.and_then(|row| row.open());
        found.ok_or_else(|| {
            refusal(
                format!("there is no run at {id}"),
                "give a run's id or its folder; `host runs list` shows them",
            )
        })
    }
}

/// Also says whether it was empty.
fn migrated(path: &Path) -> Result<(Connection, bool)> {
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
    Ok((connection, version == 0))
}
