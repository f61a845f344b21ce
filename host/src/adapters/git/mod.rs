//! A pull request's code. It is fetched into a bare cache and read from git's objects, never checked out.

mod attributes;
pub mod cache;
mod changes;
mod checkout;
pub mod clone;
mod default_branch;
mod disk;
mod fetch;
mod files;
mod index;
mod inner_repositories;
mod objects;
mod overlay;
mod remote;
pub mod repository;
mod snapshot;
pub mod submodules;
mod tree;
mod work;
mod work_tree;

pub use attributes::Attributes;
pub use checkout::Checkout;
pub use files::{Edits, Files};
pub use gix_hash::ObjectId;
pub use objects::{Blobs, GitObjects, MAX_BLOB_BYTES, MAX_TEXT_BYTES, blob_id, parse_id};
pub use remote::GitRemote;
pub use snapshot::{Snapshot, Subject, lines_of};
pub use tree::{Tree, TreeEntry, name_as_text};
pub use work::{NO_COMMIT, Work, WorkKind};
pub use work_tree::WorkNotes;

use super::jail::Tools;
use crate::util::wait::Interrupt;

use std::path::PathBuf;

/// The git program, and the cache that it fetches into.
pub struct Git {
    pub tools: Tools,
    pub cache: PathBuf,
    pub interrupt: Interrupt,
}
