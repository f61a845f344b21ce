//! The text files of a revision. They are inflated once, and kept while there is room.

use crate::adapters::git::{MAX_TEXT_BYTES, ObjectId, Snapshot};
use crate::domain::change::content;
use crate::domain::change::pull_request::Revision;
use anyhow::Result;
use rayon::prelude::*;
use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

const MAX_KEPT_BYTES: usize = 256 << 20;

pub(crate) struct Corpus<'a> {
    snapshot: &'a Snapshot,
    /// By blob id, so the revisions share what they have in common. None is a binary file.
    texts: OnceLock<HashMap<ObjectId, OnceLock<Option<Vec<u8>>>>>,
    kept_bytes: AtomicUsize,
}

impl<'a> Corpus<'a> {
    pub(crate) fn new(snapshot: &'a Snapshot) -> Self {
        Self {
            snapshot,
            texts: OnceLock::new(),
            kept_bytes: 0.into(),
        }
    }

    pub(crate) fn text(&self, id: ObjectId) -> Result<Option<Cow<'_, [u8]>>> {
        let slots = self.texts.get_or_init(|| {
            let trees = [&self.snapshot.head, &self.snapshot.base]
                .into_iter()
                .chain(&self.snapshot.previous);
            trees
                .flat_map(|tree| tree.iter())
                .map(|(_, entry)| (entry.id, OnceLock::new()))
                .collect()
        });
        let slot = &slots[&id];
        if let Some(kept) = slot.get() {
            return Ok(kept.as_deref().map(Cow::Borrowed));
        }
        let bytes = self.snapshot.blobs.read_up_to(id, MAX_TEXT_BYTES)?;
        // A blob has no name, so its content alone decides.
        let mut text = bytes.and_then(|bytes| content::as_text("", bytes));
        text.iter_mut().for_each(Vec::shrink_to_fit);
        let size = text.as_ref().map_or(0, Vec::len);
        if size > 0 && self.kept_bytes.fetch_add(size, Ordering::Relaxed) + size > MAX_KEPT_BYTES {
            return Ok(text.map(Cow::Owned));
        }
        Ok(slot.get_or_init(|| text).as_deref().map(Cow::Borrowed))
    }

    /// Looks at every text file in parallel, and keeps the results in the order of their paths.
    pub(crate) fn scan<T: Send>(
        &self,
        at: Revision,
        look: impl Fn(&'a str, ObjectId, &[u8]) -> Option<T> + Sync,
    ) -> Result<Vec<T>> {
        let tree = self.snapshot.tree(at).map_err(anyhow::Error::msg)?;
        let files: Vec<_> = tree
            .iter()
            .filter(|(_, entry)| entry.mode.is_file())
            .collect();
        let each = files.into_par_iter().map(|(path, entry)| {
            Ok(self
                .text(entry.id)?
                .and_then(|text| look(path, entry.id, &text)))
        });
        each.filter_map(Result::transpose).collect()
    }
}
