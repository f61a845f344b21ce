//! A commit's files as one sorted list.

use super::ObjectId;
use crate::domain::change::path::{FileMode, MAX_PATH_BYTES};
use crate::util::text;
use anyhow::{Result, bail, ensure};

use std::collections::BTreeMap;

/// A few hundred bytes of nested git trees can spell out billions of paths.
pub(crate) const MAX_ENTRIES: usize = 1_000_000;
const MAX_ALL_PATH_BYTES: usize = 200 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TreeEntry {
    pub mode: FileMode,
    pub id: ObjectId,
}

#[derive(Clone, Debug, Default)]
pub struct Tree {
    entries: BTreeMap<String, TreeEntry>,
    path_bytes: usize,
}

impl Tree {
    /// Every path enters here, so no tree holds one that climbs out or hides another.
    pub fn insert(&mut self, path: String, entry: TreeEntry) -> Result<()> {
        let shown = || text::shorten(&path, 200);
        if path.contains('\0') || path.split('/').any(|part| matches!(part, "" | "." | "..")) {
            bail!("the path {:?} escapes its tree", shown());
        }
        ensure!(
            path.len() <= MAX_PATH_BYTES,
            "the path {:?} is over the limit of {MAX_PATH_BYTES} bytes",
            shown()
        );
        ensure!(
            !self.entries.contains_key(&path),
            "the tree holds {:?} twice",
            shown()
        );
        self.path_bytes += path.len();
        ensure!(
            self.entries.len() < MAX_ENTRIES && self.path_bytes <= MAX_ALL_PATH_BYTES,
            "the tree is over the limit of {MAX_ENTRIES} files, or of 200 MB of paths"
        );
        self.entries.insert(path, entry);
        Ok(())
    }

    pub fn get(&self, path: &str) -> Option<TreeEntry> {
        self.entries.get(path).copied()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, TreeEntry)> {
        self.entries
            .iter()
            .map(|(path, entry)| (path.as_str(), *entry))
    }

    /// In place of a commit's id, for files that are no commit.
    pub fn stand_in_sha(&self) -> String {
        text::digest(
            self.iter()
                .map(|(path, entry)| format!("{} {path}", entry.id)),
        )[..40]
            .into()
    }

    /// The first symlink that this path is or goes through, with the length of its own path.
    pub fn first_symlink(&self, path: &str) -> Option<(usize, TreeEntry)> {
        let ends = path
            .match_indices('/')
            .map(|(end, _)| end)
            .chain([path.len()]);
        ends.filter_map(|end| Some((end, self.get(&path[..end])?)))
            .find(|(_, entry)| entry.mode == FileMode::Symlink)
    }

    /// The symlink or submodule that this path goes through.
    pub fn link_above(&self, path: &str) -> Option<TreeEntry> {
        path.match_indices('/')
            .find_map(|(end, _)| self.get(&path[..end]).filter(|entry| !entry.mode.is_file()))
    }

    pub fn entries_of(&self, folder: &str, limit: usize) -> Vec<String> {
        let prefix = if folder.is_empty() {
            String::new()
        } else {
            format!("{folder}/")
        };
        let below = self
            .entries
            .range(prefix.clone()..)
            .map_while(|(path, _)| path.strip_prefix(&prefix));
        let mut names: Vec<&str> = below
            .filter_map(|rest| rest.split_inclusive('/').next())
            .collect();
        names.dedup();
        let mut listed: Vec<_> = names
            .iter()
            .take(limit)
            .map(|name| name.to_string())
            .collect();
        if names.len() > limit {
            listed.push(format!("({} more)", names.len() - limit));
        }
        listed
    }

    /// Paths with the same file name if there are any, else those whose name is closest.
    pub fn nearest(&self, path: &str) -> Vec<String> {
        let name_of = |path: &str| path.rsplit('/').next().unwrap_or_default().to_lowercase();
        let (name, paths) = (name_of(path), || self.entries.keys().map(String::as_str));
        let same_name: Vec<_> = paths().filter(|other| name_of(other) == name).collect();
        if !same_name.is_empty() {
            return text::nearest(path, same_name);
        }
        let name = text::start_of(&name, 100);
        text::nearest(
            path,
            paths().filter(|other| strsim::jaro(name, &name_of(other)) > 0.75),
        )
    }
}

/// A file name as text. Bytes that are not UTF-8 are spelled out, so that two names stay two.
pub(crate) fn name_as_text(name: &[u8]) -> String {
    name.utf8_chunks()
        .map(|chunk| format!("{}{}", chunk.valid(), chunk.invalid().escape_ascii()))
        .collect()
}
