//! Files that are in no commit, and so are held in memory.

use super::{Blobs, ObjectId, Snapshot, Tree, TreeEntry, blob_id};
use crate::domain::change::path::FileMode;
use anyhow::Result;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

/// Blobs in memory, on top of those that git stores.
pub(super) struct Overlay {
    pub new: HashMap<ObjectId, Vec<u8>>,
    pub stored: Arc<dyn Blobs>,
}

impl Blobs for Overlay {
    fn read_up_to(&self, id: ObjectId, limit: u64) -> Result<Option<Vec<u8>>> {
        match self.new.get(&id) {
            Some(bytes) => Ok((bytes.len() as u64 <= limit).then(|| bytes.clone())),
            None => self.stored.read_up_to(id, limit),
        }
    }
}

impl Snapshot {
    /// The same, with other contents in some of the head's files. `contents` is by path.
    pub fn with_contents(&self, mut contents: BTreeMap<String, Vec<u8>>) -> Result<Self> {
        let mut head = Tree::default();
        let mut new = HashMap::new();
        for (path, mut entry) in self.head.iter() {
            if let Some(content) = contents.remove(path) {
                entry = TreeEntry {
                    id: blob_id(&content)?,
                    ..entry
                };
                new.insert(entry.id, content);
            }
            head.insert(path.into(), entry)?;
        }
        let blobs = Arc::new(Overlay {
            new,
            stored: self.blobs.clone(),
        });
        Ok(Self::new(blobs, self.base.clone(), head))
    }

    /// Only the files that differ, which is all that a run must keep of uncommitted or masked work.
    pub fn changes_alone(&self) -> Result<Self> {
        let beyond = |one: &Tree, other: &Tree| -> Result<Tree> {
            let mut own = Tree::default();
            one.iter()
                .filter(|(path, entry)| other.get(path) != Some(*entry))
                .try_for_each(|(path, entry)| own.insert(path.into(), entry))?;
            Ok(own)
        };
        Ok(Self::new(
            self.blobs.clone(),
            beyond(&self.base, &self.head)?,
            beyond(&self.head, &self.base)?,
        ))
    }

    /// The whole again, from the base's commit and [`Self::changes_alone`].
    pub fn with_changes(stored: Arc<dyn Blobs>, base: Tree, changes: &Self) -> Result<Self> {
        let (mut head, mut new) = (Tree::default(), HashMap::new());
        for (path, entry) in base
            .iter()
            .filter(|(path, _)| changes.base.get(path).is_none())
            .chain(changes.head.iter())
        {
            head.insert(path.into(), entry)?;
        }
        for (_, entry) in changes
            .head
            .iter()
            .filter(|(_, entry)| entry.mode != FileMode::Submodule)
        {
            new.insert(entry.id, changes.blobs.read(entry.id)?);
        }
        Ok(Self::new(Arc::new(Overlay { new, stored }), base, head))
    }
}
