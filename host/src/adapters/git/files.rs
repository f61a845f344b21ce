//! The text files of one revision, with a patch's edits on top.

use super::objects::{Blobs, MAX_TEXT_BYTES};
use super::tree::Tree;
use crate::domain::change::content;
use crate::domain::change::path;
use std::collections::BTreeMap;

/// Each file's new text, or None where it is deleted.
pub(crate) type Edits = BTreeMap<String, Option<String>>;

#[derive(Clone, Copy)]
pub(crate) struct Files<'a> {
    pub tree: &'a Tree,
    pub blobs: &'a dyn Blobs,
    pub edits: &'a Edits,
}

impl<'a> Files<'a> {
    pub(crate) fn new(tree: &'a Tree, blobs: &'a dyn Blobs) -> Self {
        static NONE: Edits = Edits::new();
        Self {
            tree,
            blobs,
            edits: &NONE,
        }
    }

    pub(crate) fn has(&self, path: &str) -> bool {
        match self.edits.get(path) {
            Some(text) => text.is_some(),
            None => self
                .tree
                .get(path)
                .is_some_and(|entry| entry.mode.is_file()),
        }
    }

    /// The plain files in this folder and below it.
    pub(crate) fn under(&self, folder: &str) -> Vec<&'a str> {
        let stored = self
            .tree
            .iter()
            .filter(|(_, entry)| entry.mode.is_file())
            .map(|(path, _)| path);
        let added = self
            .edits
            .keys()
            .map(String::as_str)
            .filter(|path| self.tree.get(path).is_none());
        let is_deleted = |path: &str| self.edits.get(path).is_some_and(Option::is_none);
        stored
            .chain(added)
            .filter(|path| path::within(folder, path).is_some() && !is_deleted(path))
            .collect()
    }

    /// None for what is no plain file, or cannot be read.
    pub(crate) fn text(&self, path: &str) -> Option<String> {
        Some(String::from_utf8_lossy(&self.bytes(path)?).into())
    }

    fn bytes(&self, path: &str) -> Option<Vec<u8>> {
        if let Some(text) = self.edits.get(path) {
            return text.clone().map(Into::into);
        }
        let entry = self.tree.get(path).filter(|entry| entry.mode.is_file())?;
        self.blobs.read_up_to(entry.id, MAX_TEXT_BYTES).ok()?
    }

    /// A manifest, as an editor or PowerShell saved it.
    pub(crate) fn settings(&self, folder: &str, name: &str) -> Option<String> {
        let text = content::as_text(name, self.bytes(&path::join(folder, name))?)?;
        Some(
            String::from_utf8_lossy(&text)
                .trim_start_matches('\u{feff}')
                .into(),
        )
    }
}
