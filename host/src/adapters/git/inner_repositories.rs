//! The repositories that lie within a work tree: submodules, other work trees, and clones.

use super::TreeEntry;
use super::checkout::Checkout;
use super::repository::Repository;
use crate::domain::change::held_back::Unread;
use crate::domain::change::path::FileMode;
use anyhow::Result;

const MAX_SUBMODULE_DEPTH: usize = 4;

impl Checkout {
    /// Points the entry at the commit that the submodule has checked out, and says whether it holds more than that.
    pub(super) fn follow_submodule(
        &self,
        path: &[u8],
        entry: &mut TreeEntry,
    ) -> Result<Option<Unread>> {
        let Some(inner) = self.submodule(path)? else {
            return Ok(None);
        };
        entry.id = inner.repository.resolve("HEAD")?;
        Ok(inner.is_dirty(1)?.then_some(Unread::DirtySubmodule))
    }

    /// None where it is not checked out.
    fn submodule(&self, path: &[u8]) -> Result<Option<Self>> {
        let folder = self.on_disk(path);
        if !folder.join(".git").exists() {
            return Ok(None);
        }
        Self::around(&self.repository.tools, &folder).map(Some)
    }

    fn is_dirty(&self, depth: usize) -> Result<bool> {
        if self.has_uncommitted_work()? {
            return Ok(true);
        }
        for (path, entry) in &self.read_index()?.entries {
            if entry.mode == FileMode::Submodule
                && depth < MAX_SUBMODULE_DEPTH
                && let Some(inner) = self.submodule(path)?
                && inner.is_dirty(depth + 1)?
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// For a repository that lies within this work tree, and is no submodule.
    pub(super) fn cause_of_repository(&self, path: &[u8]) -> Unread {
        let inner = Repository::discover(&self.repository.tools, &self.on_disk(path))
            .and_then(|it| it.common_folder());
        match (inner, self.repository.common_folder()) {
            (Ok(inner), Ok(own)) if inner == own => Unread::OtherWorkTree,
            _ => Unread::NestedRepository,
        }
    }
}
