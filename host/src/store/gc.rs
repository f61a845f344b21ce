//! Drops caches and old runs. What a live run or an undelivered draft needs stays.

use super::database::Database;
use super::files;
use super::live::Live;
use crate::review::lock_pull;
use crate::setup::Setup;
use anyhow::Result;
use serde::Serialize;
use std::collections::HashMap;
use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

const IN_USE: &str = "in-use.lock";
/// Each entry of these can go on its own.
const CACHES: [&str; 7] = ["git", "github", "programs", "sdk", "symbols", "sitl/bases", "sitl/slots"];
const RECORDS: [&str; 3] = ["runs", "calls", "evals"];

#[derive(Default, Serialize)]
pub struct Collected {
    pub dropped: Vec<PathBuf>,
    pub freed_bytes: u64,
    pub kept_bytes: u64,
    /// Whether another process is using the caches, which then all stay.
    pub caches_in_use: bool,
}

struct Entry {
    path: PathBuf,
    is_cache: bool,
    bytes: u64,
    touched: SystemTime,
}

/// Keeps `collect` off the caches for as long as the file is open.
pub fn hold_caches(cache: &Path) -> Result<File> {
    files::lock_shared(&cache.join(IN_USE))
}

/// What is older than `max_age` goes; then, until the rest fits `max_bytes`, caches and last of all runs, oldest first.
pub fn collect(setup: &Setup, max_age: Duration, max_bytes: u64, dry_run: bool) -> Result<Collected> {
    let only_user = files::try_lock(&setup.cache.join(IN_USE))?;
    // On a full disk the database does not open, and dropping caches is the way to make room.
    let rows = Database::open(&setup.state).and_then(|database| Ok((database.all()?, database)));
    let pulls: HashMap<_, _> =
        rows.iter().flat_map(|(rows, _)| rows).map(|row| (&row.id, &row.pull)).collect();
    let within = |root: &Path, folders: &[&str], is_cache| -> Vec<Entry> {
        let listed = folders.iter().flat_map(|folder| fs::read_dir(root.join(folder))).flatten().flatten();
        listed.map(|entry| measure(entry.path(), is_cache)).collect()
    };
    // Caches that cannot go now do not count, or runs would go in their place.
    let mut entries = within(&setup.cache, if only_user.is_some() { &CACHES } else { &[] }, true);
    entries.extend(within(&setup.state, if rows.is_ok() { &RECORDS } else { &[] }, false));
    let is_old = |entry: &Entry| entry.touched.elapsed().is_ok_and(|age| age >= max_age);
    entries.sort_by_cached_key(|entry| (!is_old(entry), !entry.is_cache, entry.touched));

    let is_due = |id: &str| {
        rows.as_ref().map_or(Ok(true), |(_, database)| {
            database.row(id).map(|row| row.is_some_and(|row| row.delivery.is_due()))
        })
    };
    let mut collected = Collected {
        kept_bytes: entries.iter().map(|entry| entry.bytes).sum(),
        caches_in_use: only_user.is_none(),
        ..Default::default()
    };
    for entry in entries {
        if !is_old(&entry) && collected.kept_bytes <= max_bytes {
            break;
        }
        let id = entry.path.file_name().unwrap_or_default().display().to_string();
        // A review reads its pull request's earlier runs, under this lock.
        let only_run = pulls.get(&id).map(|pull| lock_pull(&setup.state, pull)).transpose()?;
        let is_needed = match only_run {
            Some(None) => true,
            Some(Some(_)) => is_due(&id)? || Live::is_alive(&setup.state, &id),
            None => only_user.is_none(),
        };
        if !is_needed {
            if !dry_run {
                discard(setup, &entry.path)?;
            }
            (collected.freed_bytes, collected.kept_bytes) =
                (collected.freed_bytes + entry.bytes, collected.kept_bytes - entry.bytes);
            collected.dropped.push(entry.path);
        }
    }
    rows.map(|_| collected)
}

/// Renamed first, so that a removal which is cut short leaves nothing that looks whole.
fn discard(setup: &Setup, path: &Path) -> Result<()> {
    if !path.is_dir() {
        return Ok(fs::remove_file(path)?);
    }
    let doomed = path.with_file_name(format!(".dropped-{:x}", fastrand::u64(..)));
    fs::rename(path, &doomed)?;
    crate::sitl::remove(&setup.tools, &doomed)
}

fn measure(path: PathBuf, is_cache: bool) -> Entry {
    let (mut entry, mut left) =
        (Entry { path: path.clone(), is_cache, bytes: 0, touched: SystemTime::UNIX_EPOCH }, vec![path]);
    while let Some(path) = left.pop() {
        let Ok(found) = path.symlink_metadata() else { continue };
        entry.bytes += found.blocks() * 512;
        // A build can date its files in the future.
        entry.touched = entry
            .touched
            .max(found.modified().ok().filter(|time| time.elapsed().is_ok()).unwrap_or(entry.touched));
        if found.is_dir() {
            left.extend(fs::read_dir(path).into_iter().flatten().flatten().map(|inner| inner.path()));
        }
    }
    entry
}
