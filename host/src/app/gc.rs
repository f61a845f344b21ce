//! Drops caches and old runs. What a live run or an undelivered draft needs stays.

use super::testing;
use crate::adapters::forge::ANSWERS_CACHE;
use crate::adapters::git;
use crate::adapters::jail::Tools;
use crate::adapters::store::database::Database;
use crate::adapters::store::run_lock::{RunLock, lock_pull};
use crate::util::files;
use anyhow::Result;
use serde::Serialize;
use std::collections::HashMap;
use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};
use walkdir::WalkDir;

const IN_USE: &str = "in-use.lock";
/// Each entry of these can go on its own.
const CACHES: [&str; 11] = [
    "deps",
    "packages",
    "sitl/heads",
    "sitl/projects",
    "git",
    ANSWERS_CACHE,
    "programs",
    "sdk",
    "symbols",
    // Earlier releases kept the builds of profiles here.
    "sitl/bases",
    "sitl/slots",
];
const RECORDS: [&str; 3] = ["runs", "calls", "evals"];

#[derive(Default, Serialize)]
pub(crate) struct Collected {
    pub dropped: Vec<PathBuf>,
    pub freed_bytes: u64,
    pub kept_bytes: u64,
    /// Whether another process is using the caches, which then all stay.
    pub caches_in_use: bool,
}

struct Candidate {
    path: PathBuf,
    is_cache: bool,
    /// Left by a killed process, so it goes at any age.
    is_litter: bool,
    bytes: u64,
    touched: SystemTime,
}

/// Keeps `collect` off the caches for as long as the file is open.
pub(crate) fn hold_caches(cache: &Path) -> Result<File> {
    files::lock_shared(&cache.join(IN_USE))
}

pub(crate) struct GcRequest {
    pub max_age: Duration,
    pub max_bytes: u64,
    pub dry_run: bool,
}

/// What is older than `max_age` goes. Then, until the rest fits `max_bytes`, caches go and last of all runs, oldest first.
pub(crate) fn collect(
    request: &GcRequest,
    cache: &Path,
    state: &Path,
    tools: &Tools,
) -> Result<Collected> {
    let only_user = files::try_lock(&cache.join(IN_USE))?;
    let caches_in_use = only_user.is_none();
    // On a full disk the database does not open, and dropping caches is the way to make room.
    let index = Database::open(state).and_then(|database| Ok((database.all()?, database)));
    let mut candidates = Vec::new();
    // Caches that cannot go now do not count, or runs would go in their place.
    if !caches_in_use {
        candidates.extend(candidates_in(cache, &CACHES, true));
        let repositories = files::entries(&cache.join("git"));
        for path in repositories
            .iter()
            .flat_map(|repository| git::cache::litter_in(repository))
        {
            let litter = Candidate {
                is_litter: true,
                ..measure(path, true)
            };
            if let Some(holder) = candidates
                .iter_mut()
                .find(|holder| litter.path.starts_with(&holder.path))
            {
                holder.bytes = holder.bytes.saturating_sub(litter.bytes);
            }
            candidates.push(litter);
        }
    }
    let mut pulls = HashMap::new();
    if let Ok((rows, _)) = &index {
        candidates.extend(candidates_in(state, &RECORDS, false));
        pulls.extend(rows.iter().map(|row| (&row.id, &row.pull)));
    }
    let is_old = |candidate: &Candidate| {
        candidate.is_litter
            || candidate
                .touched
                .elapsed()
                .is_ok_and(|age| age >= request.max_age)
    };
    candidates.sort_by_cached_key(|candidate| {
        (
            !is_old(candidate),
            !candidate.is_litter,
            !candidate.is_cache,
            candidate.touched,
        )
    });

    let kept_bytes = candidates.iter().map(|candidate| candidate.bytes).sum();
    let mut collected = Collected {
        kept_bytes,
        caches_in_use,
        ..Default::default()
    };
    for candidate in candidates {
        if !is_old(&candidate) && collected.kept_bytes <= request.max_bytes {
            break;
        }
        let id = candidate
            .path
            .file_name()
            .unwrap_or_default()
            .display()
            .to_string();
        // A review reads its pull request's earlier runs, under this lock.
        let only_run;
        if let (Some(pull), Ok((_, database))) = (pulls.get(&id), &index) {
            only_run = lock_pull(state, pull)?;
            let is_due = database.row(&id)?.is_some_and(|row| row.delivery.is_due());
            if only_run.is_none() || is_due || RunLock::is_alive(state, &id) {
                continue;
            }
        } else if caches_in_use {
            continue;
        }
        if !request.dry_run {
            discard(tools, &candidate.path)?;
        }
        collected.freed_bytes += candidate.bytes;
        collected.kept_bytes -= candidate.bytes;
        collected.dropped.push(candidate.path);
    }
    index.map(|_| collected)
}

fn candidates_in(root: &Path, folders: &[&str], is_cache: bool) -> Vec<Candidate> {
    let paths = folders
        .iter()
        .flat_map(|folder| files::entries(&root.join(folder)));
    paths.map(|path| measure(path, is_cache)).collect()
}

fn discard(tools: &Tools, path: &Path) -> Result<()> {
    if path.is_dir() {
        return testing::remove(tools, &files::retire(path)?);
    }
    // Litter may have gone with the folder that held it.
    if path.symlink_metadata().is_ok() {
        fs::remove_file(path)?;
    }
    Ok(())
}

fn measure(path: PathBuf, is_cache: bool) -> Candidate {
    let (mut bytes, mut touched) = (0, SystemTime::UNIX_EPOCH);
    for entry in WalkDir::new(&path)
        .follow_root_links(false)
        .into_iter()
        .flatten()
    {
        let Ok(metadata) = entry.metadata() else {
            continue;
        };
        bytes += metadata.blocks() * 512;
        // A build can date its files in the future.
        if let Ok(modified) = metadata.modified()
            && modified <= SystemTime::now()
        {
            touched = touched.max(modified);
        }
    }
    Candidate {
        is_litter: is_cache && files::is_unfinished(&path),
        path,
        is_cache,
        bytes,
        touched,
    }
}
