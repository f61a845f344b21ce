//! Reads git's object store.

use super::ObjectId;
use super::tree::{self, Tree, TreeEntry};
use crate::domain::change::path::{FileMode, MAX_PATH_BYTES};
use crate::domain::change::pull_request::Commit;
use crate::util::error::Hint;
use crate::util::text;
use anyhow::{Context, Result, anyhow, bail, ensure};
use gix_object::tree::EntryKind;
use gix_object::{CommitRef, Find, FindHeader, TreeRef};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

const SHA1: gix_hash::Kind = gix_hash::Kind::Sha1;
pub(crate) const MAX_BLOB_BYTES: u64 = 1 << 30;
const DELTA_CACHE_BYTES: usize = 16 << 20;

/// File contents by id, wherever they are kept.
pub trait Blobs: Send + Sync {
    /// None where the blob is larger than `limit`.
    fn read_up_to(&self, id: ObjectId, limit: u64) -> Result<Option<Vec<u8>>>;

    fn read(&self, id: ObjectId) -> Result<Vec<u8>> {
        self.read_up_to(id, MAX_BLOB_BYTES)?
            .with_context(|| format!("object {id} is over the limit of 1 GB"))
    }
}

pub struct GitObjects {
    /// Searched in order.
    stores: Vec<ObjectStore>,
    /// The host's cache among them, if there is one.
    cache: Option<PathBuf>,
}

struct ObjectStore {
    store: Arc<gix_odb::Store>,
    /// A handle serves one thread at a time, and is worth keeping for its delta cache.
    idle: Mutex<Vec<gix_odb::Handle>>,
}

impl GitObjects {
    pub fn open(folders: &[PathBuf], cache: Option<PathBuf>) -> Result<Self> {
        let mut stores = Vec::new();
        for folder in folders {
            let options = gix_odb::store::init::Options {
                alloc_limit_bytes: Some(MAX_BLOB_BYTES as usize),
                ..Default::default()
            };
            let handle = gix_odb::at_opts(folder, SHA1, None, options)
                .with_context(|| format!("cannot open {}", folder.display()))?;
            // Counting loads every pack's index. Left to threads that read at once, gix can miss an object that is there.
            handle
                .packed_object_count()
                .with_context(|| format!("cannot open {}", folder.display()))?;
            stores.push(ObjectStore {
                store: handle.store(),
                idle: Mutex::default(),
            });
        }
        Ok(Self { stores, cache })
    }

    pub fn has(&self, id: ObjectId) -> bool {
        self.find(id, 0).is_ok()
    }

    fn find(&self, id: ObjectId, limit: u64) -> Result<Option<Vec<u8>>> {
        for ObjectStore { store, idle } in &self.stores {
            let kept = idle.lock().unwrap().pop();
            let handle = kept.unwrap_or_else(|| {
                let cache = || {
                    Box::new(gix_pack::cache::lru::MemoryCappedHashmap::new(
                        DELTA_CACHE_BYTES,
                    )) as _
                };
                store.to_cache_arc().with_pack_cache(cache)
            });
            let size = handle
                .try_header(&id)
                .map_err(unreadable(id))?
                .map(|header| header.size);
            let mut content = None;
            if size.is_some_and(|size| size <= limit) {
                let mut bytes = Vec::new();
                let length = handle
                    .try_find(&id, &mut bytes)
                    .map_err(unreadable(id))?
                    .context("a git object has vanished")?
                    .data
                    .len();
                bytes.truncate(length);
                content = Some(bytes);
            }
            idle.lock().unwrap().push(handle);
            if size.is_some() {
                return Ok(content);
            }
        }
        bail!("git object {id} is missing")
    }

    pub fn commit(&self, id: ObjectId) -> Result<Commit> {
        let bytes = self.read(id)?;
        let commit = CommitRef::from_bytes(&bytes, SHA1).map_err(unreadable(id))?;
        let author = commit
            .author()
            .map(|author| author.name.to_string())
            .unwrap_or_default();
        Ok(Commit {
            sha: id.to_string(),
            author,
            message: commit.message.to_string(),
        })
    }

    /// The id of all zeros gives no files.
    pub fn tree_of(&self, commit: ObjectId) -> Result<Tree> {
        if commit.is_null() {
            return Ok(Tree::default());
        }
        let root = CommitRef::from_bytes(&self.read(commit)?, SHA1)
            .map_err(unreadable(commit))?
            .tree();
        let mut tree = Tree::default();
        let mut folders = vec![(String::new(), root)];
        let mut visited = 0;
        while let Some((prefix, id)) = folders.pop() {
            for entry in TreeRef::from_bytes(&self.read(id)?, SHA1)
                .map_err(unreadable(id))?
                .entries
            {
                visited += 1;
                ensure!(
                    visited <= tree::MAX_ENTRIES && prefix.len() <= MAX_PATH_BYTES,
                    "commit {commit} is over the limit of {} files and folders, or nests too deep",
                    tree::MAX_ENTRIES
                );
                let path = prefix.clone() + &tree::name_as_text(entry.filename);
                let id = entry.oid.to_owned();
                let mode = match entry.mode.kind() {
                    EntryKind::Tree => {
                        folders.push((path + "/", id));
                        continue;
                    }
                    EntryKind::Blob => FileMode::File,
                    EntryKind::BlobExecutable => FileMode::Executable,
                    EntryKind::Link => FileMode::Symlink,
                    EntryKind::Commit => FileMode::Submodule,
                };
                tree.insert(path, TreeEntry { mode, id })?;
            }
        }
        Ok(tree)
    }
}

impl Blobs for GitObjects {
    fn read_up_to(&self, id: ObjectId, limit: u64) -> Result<Option<Vec<u8>>> {
        let found = self.find(id, limit);
        let (Err(_), Some(cache)) = (&found, &self.cache) else {
            return found;
        };
        let _ = std::fs::write(cache.join(DAMAGE_MARK), "");
        found
            .with_context(|| format!("the cache's {} is damaged", cache.display()))
            .hint("run the command again, and it is rebuilt")
    }
}

fn unreadable<E: std::fmt::Display>(id: ObjectId) -> impl Fn(E) -> anyhow::Error {
    move |error| anyhow!("git object {id} cannot be read: {error}")
}

pub(crate) fn blob_id(bytes: &[u8]) -> Result<ObjectId> {
    gix_object::compute_hash(SHA1, gix_object::Kind::Blob, bytes)
        .map_err(|error| anyhow!("{error}"))
}

pub(crate) fn parse_id(hex: &str) -> Result<ObjectId> {
    ObjectId::from_hex(hex.trim().as_bytes())
        .map_err(|_| anyhow!("{:?} is not a SHA-1 object id", text::shorten(hex, 80)))
}

/// Left by a reader that met a bad object, for the next process that opens the cache.
pub(super) const DAMAGE_MARK: &str = "damaged";

/// A larger file is neither read, searched nor compared.
pub(crate) const MAX_TEXT_BYTES: u64 = 16 << 20;

#[cfg(test)]
mod tests {
    use super::*;
    use crate::adapters::jail::child::Job;
    use std::process::Command;
    use std::time::Duration;

    #[test]
    fn no_index_is_left_for_readers_to_load_at_once() {
        let folder = tempfile::tempdir().unwrap();
        let git = |arguments: &[&str], input: &[u8]| {
            let mut git = Command::new("git");
            git.env_clear().current_dir(folder.path()).args(arguments);
            Job {
                input,
                ..Job::new(&mut git, Duration::from_secs(60))
            }
            .run()
            .unwrap()
            .into_text()
            .unwrap();
        };
        git(&["init", "--bare"], &[]);
        git(
            &["-c", "fastimport.unpackLimit=0", "fast-import"],
            "blob\ndata 1\na\ncheckpoint\nblob\ndata 1\nb\n".as_bytes(),
        );
        let objects = GitObjects::open(&[folder.path().join("objects")], None).unwrap();
        assert_eq!(objects.stores[0].store.metrics().open_reachable_indices, 2);
    }
}
