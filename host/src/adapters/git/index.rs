//! Git's index: the files that the next commit would hold.

use super::checkout::{Checkout, records};
use super::{TreeEntry, parse_id};
use crate::domain::change::path::FileMode;
use anyhow::{Context, Result};
use std::collections::{BTreeMap, BTreeSet, HashMap};

/// Every repository knows this tree.
const EMPTY_TREE: &str = "4b825dc642cb6eb9a060e54bf8d69288fbee4904";

/// A path's bytes, which is how git and the disk know it.
pub(super) type RawPath = Vec<u8>;
pub(super) type Entries = BTreeMap<RawPath, TreeEntry>;

#[derive(Default)]
pub(super) struct Index {
    pub entries: Entries,
    pub conflicts: BTreeSet<RawPath>,
    /// `git add -N` stages a name, and no content. These are not among the entries.
    pub only_named: BTreeSet<RawPath>,
    pub assumed_unchanged: BTreeSet<RawPath>,
    /// Marked skip-worktree, as is all that lies outside a sparse checkout.
    pub skipped: BTreeSet<RawPath>,
}

impl Checkout {
    pub(super) fn read_index(&self) -> Result<Index> {
        let mut index = Index::default();
        for record in records(&self.list(&["ls-files", "--stage", "-v", "-z"], &[])?) {
            let unknown = "git lists the index in an unknown form";
            let tab = memchr::memchr(b'\t', record).context(unknown)?;
            let fields = String::from_utf8_lossy(&record[..tab]);
            let [tag, mode, id, stage] = fields
                .split(' ')
                .collect::<Vec<_>>()
                .try_into()
                .ok()
                .context(unknown)?;
            let path = &record[tab + 1..];
            if stage != "0" {
                index.conflicts.insert(path.into());
            }
            match tag {
                "S" | "s" => _ = index.skipped.insert(path.into()),
                "h" => _ = index.assumed_unchanged.insert(path.into()),
                _ => {}
            }
            let mode = match mode {
                "100755" => FileMode::Executable,
                "120000" => FileMode::Symlink,
                "160000" => FileMode::Submodule,
                _ => FileMode::File,
            };
            index.entries.insert(
                path.into(),
                TreeEntry {
                    mode,
                    id: parse_id(id)?,
                },
            );
        }
        let only_named = [
            "diff-files",
            "--name-only",
            "--diff-filter=A",
            "--ignore-submodules=all",
            "-z",
        ];
        for path in records(&self.list(&only_named, &[])?) {
            index.entries.remove(path);
            index.only_named.insert(path.into());
        }
        Ok(index)
    }

    /// The paths whose staged change is not in `on_disk`, which has them as the last commit does.
    pub(super) fn staged_and_undone(
        &self,
        index: &Index,
        on_disk: &Entries,
    ) -> Result<Vec<RawPath>> {
        let last = if self.repository.resolve("HEAD").is_ok() {
            "HEAD"
        } else {
            EMPTY_TREE
        };
        let listed = self.list(
            &[
                "diff-index",
                "--cached",
                "--no-renames",
                "--ignore-submodules=dirty",
                "-z",
                last,
                "--",
            ],
            &[],
        )?;
        let mut undone = Vec::new();
        // For each path: `:OLD-MODE NEW-MODE OLD-ID NEW-ID STATUS`, and then the path.
        for change in Vec::from_iter(records(&listed)).chunks_exact(2) {
            let path = change[1];
            let fields = String::from_utf8_lossy(change[0]);
            let old_id = parse_id(fields.split(' ').nth(2).unwrap_or_default())?;
            let committed = Some(old_id).filter(|id| !id.is_null());
            let id_in = |entries: &Entries| entries.get(path).map(|entry| entry.id);
            if id_in(&index.entries) != committed
                && id_in(on_disk) == committed
                && !index.conflicts.contains(path)
            {
                undone.push(path.into());
            }
        }
        Ok(undone)
    }

    /// When each file was last written, as the index recorded it, in the form `SECONDS:NANOSECONDS`.
    pub(super) fn recorded_times(&self) -> Result<HashMap<RawPath, String>> {
        // Each path ends in a NUL. Five lines of details follow it, and then the next path.
        let listed = self.list(&["ls-files", "--debug", "-z"], &[])?;
        let mut pieces = listed.split(|byte| *byte == 0);
        let mut path = pieces.next().unwrap_or_default();
        let mut times = HashMap::new();
        for piece in pieces {
            let lines: Vec<_> = piece.splitn(6, |byte| *byte == b'\n').collect();
            if let Some(time) = lines
                .iter()
                .find_map(|line| line.strip_prefix(b"  mtime: "))
            {
                times.insert(path.into(), String::from_utf8_lossy(time).into());
            }
            path = lines.get(5).copied().unwrap_or_default();
        }
        Ok(times)
    }
}
