//! A pull request's code. It is fetched into a bare cache and read from git's objects, never checked out.

mod attributes;
pub(crate) mod cache;
mod changes;
mod checkout;
pub(crate) mod clone;
mod default_branch;
mod disk;
mod fetch;
mod files;
mod index;
mod inner_repositories;
mod objects;
mod overlay;
mod remote;
pub(crate) mod repository;
mod snapshot;
pub(crate) mod submodules;
mod tree;
mod work;
mod work_tree;

pub(crate) use attributes::Attributes;
pub(crate) use checkout::Checkout;
pub(crate) use files::{Edits, Files};
pub(crate) use gix_hash::ObjectId;
pub(crate) use objects::{Blobs, MAX_BLOB_BYTES, MAX_TEXT_BYTES, blob_id, parse_id};
pub(crate) use remote::GitRemote;
pub(crate) use snapshot::{Snapshot, Subject, lines_of};
pub(crate) use tree::{Tree, TreeEntry, name_as_text};
pub(crate) use work::{NO_COMMIT, Work, WorkKind};
pub(crate) use work_tree::WorkNotes;

use super::jail::Tools;
use crate::util::wait::Interrupt;

use std::path::PathBuf;

/// The git program, and the cache that it fetches into.
pub struct Git {
    pub tools: Tools,
    pub cache: PathBuf,
    pub interrupt: Interrupt,
}
