//! The host's bare repositories. One that is damaged is dropped, and fetched afresh.

use super::Git;
use super::objects::{DAMAGE_MARK, parse_id};
use super::repository::{QUERY_TIMEOUT, Repository, git};
use crate::adapters::jail::child::Job;
use crate::util::error::Hint;
use crate::util::{files, text};
use anyhow::Result;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

pub(super) const FETCH_LOCK: &str = "fetch.lock";
/// All our refs are in these.
const REF_FOLDERS: [&str; 2] = ["refs/kept", "refs/tips"];
const ID_BYTES: u64 = 20;

impl Git {
    /// Runs `work` on the cache for `url`, which is made if it is new.
    /// Where it fails because the cache is damaged, it runs again on a new one.
    pub fn with_cached<T>(
        &self,
        url: &str,
        should_stop: &dyn Fn() -> bool,
        work: impl Fn(&Repository) -> Result<T>,
    ) -> Result<T> {
        let repository = self.cached_at(url)?;
        let result = work(&repository);
        if result.is_ok() || should_stop() || !repository.fails_a_full_check() {
            return result;
        }
        let _ = fs::write(repository.git_dir().join(DAMAGE_MARK), "");
        work(&self.cached_at(url)?)
    }

    fn cached_at(&self, url: &str) -> Result<Repository> {
        let name: String = url
            .rsplit('/')
            .next()
            .unwrap_or_default()
            .chars()
            .filter(char::is_ascii_alphanumeric)
            .collect();
        let folder = self.cache.join("git").join(format!(
            "{name}-{}",
            &text::digest([url.to_lowercase()])[..16]
        ));
        if folder.exists() && looks_damaged(&folder) {
            let _only_builder = files::lock(&folder.with_added_extension("lock"))?;
            // A fetch that is under way looks the same, so this waits for it and looks again.
            let _only_fetcher = files::lock(&folder.join(FETCH_LOCK))?;
            if looks_damaged(&folder) {
                tracing::warn!(
                    "the cache's {} was damaged, and is rebuilt",
                    folder.display()
                );
                fs::remove_dir_all(files::retire(&folder)?)?;
            }
        }
        files::build_once(&folder, |fresh| {
            let mut init = git(&self.tools);
            // Stale locks are looked for among ref files, which another format lacks.
            init.env("GIT_DEFAULT_REF_FORMAT", "files");
            init.args([
                "init",
                "--quiet",
                "--bare",
                "--template=",
                "--object-format=sha1",
            ])
            .arg(fresh);
            Job::new(&mut init, QUERY_TIMEOUT)
                .run()
                .hint("install git")?
                .into_text()
                .map(drop)
        })?;
        let mut repository = Repository::at(&self.tools, &folder);
        repository.is_cache = true;
        Ok(repository)
    }

    pub fn damaged_caches(&self) -> Vec<PathBuf> {
        let mut folders = files::entries(&self.cache.join("git"));
        folders.retain(|folder| {
            let is_in_use =
                files::is_locked(&folder.join(FETCH_LOCK)) || files::is_unfinished(folder);
            folder.is_dir()
                && !is_in_use
                && Repository::at(&self.tools, folder).fails_a_full_check()
        });
        folders
    }
}

impl Repository {
    fn fails_a_full_check(&self) -> bool {
        if looks_damaged(self.git_dir()) {
            return true;
        }
        let fails = |arguments: &[&OsStr]| {
            let exit = Job::new(self.command().args(arguments), QUERY_TIMEOUT).run();
            exit.is_ok_and(|exit| exit.killed.is_none() && !exit.status.success())
        };
        let Ok(_no_fetch_meanwhile) = files::lock(&self.git_dir().join(FETCH_LOCK)) else {
            return false;
        };
        let mut indexes = files::entries(&self.git_dir().join("objects/pack"));
        indexes.retain(|path| has_end(path, "idx"));
        // A full `fsck` would also fault the odd old commits that real projects have.
        fails(
            &[
                "fsck",
                "--connectivity-only",
                "--no-dangling",
                "--no-progress",
            ]
            .map(OsStr::new),
        ) || indexes
            .iter()
            .any(|index| fails(&["verify-pack".as_ref(), index.as_ref()]))
    }
}

/// Reads only the small files, and the end of each pack.
fn looks_damaged(folder: &Path) -> bool {
    let holds_ids = |path: &Path| {
        fs::read_to_string(path)
            .is_ok_and(|ids| ids.ends_with('\n') && ids.lines().all(|id| parse_id(id).is_ok()))
    };
    let mut lists_of_ids: Vec<_> = REF_FOLDERS
        .iter()
        .flat_map(|refs| files::entries(&folder.join(refs)))
        .collect();
    lists_of_ids.push(folder.join("shallow"));
    lists_of_ids.retain(|path| path.exists() && !has_end(path, "lock"));
    let mut packs = files::entries(&folder.join("objects/pack"));
    packs.retain(|path| has_end(path, "pack") || has_end(path, "idx"));

    let has_head = fs::read(folder.join("HEAD"))
        .is_ok_and(|head| head.starts_with(b"ref: refs/") && head.ends_with(b"\n"));
    let is_whole = has_head
        && lists_of_ids.iter().all(|path| holds_ids(path))
        && packs.iter().all(|path| is_whole_pack(path));
    !is_whole || folder.join(DAMAGE_MARK).exists()
}

/// A pack ends with its checksum, and its index repeats that before its own.
fn is_whole_pack(either: &Path) -> bool {
    let id_from_end = |end: &str, ids: u64| {
        let file = File::open(either.with_extension(end)).ok()?;
        let mut id = [0; ID_BYTES as usize];
        file.read_exact_at(
            &mut id,
            file.metadata().ok()?.len().checked_sub(ids * ID_BYTES)?,
        )
        .ok()?;
        Some(id)
    };
    id_from_end("pack", 1).is_some_and(|checksum| Some(checksum) == id_from_end("idx", 2))
}

/// What a killed fetch leaves: a partial pack, and locks for which git would refuse every later fetch.
pub(crate) fn litter_in(folder: &Path) -> Vec<PathBuf> {
    let places = ["", "objects/pack"].into_iter().chain(REF_FOLDERS);
    let mut found: Vec<_> = places
        .flat_map(|place| files::entries(&folder.join(place)))
        .collect();
    found.retain(|path| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let is_temporary =
            name.starts_with("tmp_") || name.starts_with("shallow_") || has_end(path, "keep");
        is_temporary || (has_end(path, "lock") && name != FETCH_LOCK)
    });
    found
}

fn has_end(path: &Path, end: &str) -> bool {
    path.extension().is_some_and(|own| own == end)
}
