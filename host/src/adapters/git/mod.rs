//! A pull request's code. It is fetched into a bare cache and read from git's objects, never checked out.

mod changes;
mod objects;
mod remote;
pub mod repository;
mod snapshot;
pub mod submodules;
mod tree;

pub use gix_hash::ObjectId;
pub use objects::{Blobs, GitObjects, MAX_BLOB_BYTES, blob_id, parse_id};
pub use remote::GitRemote;
pub use snapshot::{MAX_TEXT_BYTES, Snapshot, Subject, is_binary, lines_of};
pub use tree::{Tree, TreeEntry, name_as_text};

use super::sandbox::Tools;
use crate::util::wait::Interrupt;
use anyhow::Result;
use repository::Repository;
use std::path::PathBuf;

/// The git program, and the cache that it fetches into.
pub struct Git {
    pub tools: Tools,
    pub cache: PathBuf,
    pub interrupt: Interrupt,
}

impl Git {
    /// The cache of a remote repository. It is made if it is new.
    pub fn cached(&self, remote: &GitRemote) -> Result<Repository> {
        Repository::cached(&self.tools, &self.cache, remote.url.as_str())
    }
}
