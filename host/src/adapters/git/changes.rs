//! Compares two trees. No git is run, so the pull request's .gitattributes can hide nothing.

use super::objects::{Blobs, MAX_TEXT_BYTES};
use super::tree::{Tree, TreeEntry};
use crate::domain::change::content::{self, ChangeFacts, FileSide};
use crate::domain::change::diff;
use crate::domain::change::path::FileMode;
use crate::domain::change::pull_request::{Change, ChangedFile, FileKind};
use anyhow::{Result, ensure};
use rayon::prelude::*;
use std::collections::{BTreeMap, HashMap};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::atomic::{AtomicUsize, Ordering};

const MAX_CHANGED_FILES: usize = 100_000;
const MAX_PATCH_BYTES: usize = 128 << 20;
/// A line in more removed files than this says nothing about which one was renamed.
const COMMON_LINE: usize = 20;
const MAX_RENAME_BYTES: u64 = 1 << 20;

type Named<'a> = (&'a str, TreeEntry);

pub(crate) fn between(base: &Tree, head: &Tree, blobs: &dyn Blobs) -> Result<Vec<ChangedFile>> {
    let mut removed: BTreeMap<_, _> = base
        .iter()
        .filter(|(path, _)| head.get(path).is_none())
        .collect();
    let changed: Vec<Named> = head
        .iter()
        .filter(|&(path, entry)| base.get(path) != Some(entry))
        .collect();
    ensure!(
        removed.len() + changed.len() <= MAX_CHANGED_FILES,
        "the diff is over the limit of {MAX_CHANGED_FILES} files"
    );

    let added: Vec<Named> = changed
        .iter()
        .copied()
        .filter(|(path, _)| base.get(path).is_none())
        .collect();
    let origins = take_renames(&mut removed, &added, blobs)?;
    let origin = |path| {
        base.get(path)
            .map(|entry| (path, entry))
            .or(origins.get(path).copied())
    };
    let mut pairs: Vec<_> = changed
        .iter()
        .map(|&(path, entry)| (path, origin(path), Some(entry)))
        .collect();
    pairs.extend(
        removed
            .into_iter()
            .map(|(path, entry)| (path, Some((path, entry)), None)),
    );
    pairs.sort_by_key(|(path, ..)| *path);

    let patch_bytes = AtomicUsize::new(0);
    let compare_within_limit = |(path, before, after)| {
        let file = compare(path, before, after, blobs)?;
        let so_far = patch_bytes.fetch_add(file.patch.len(), Ordering::Relaxed);
        ensure!(
            so_far <= MAX_PATCH_BYTES,
            "the diff is over the limit of {} MB",
            MAX_PATCH_BYTES >> 20
        );
        Ok(file)
    };
    pairs.into_par_iter().map(compare_within_limit).collect()
}

fn compare(
    path: &str,
    before: Option<Named>,
    after: Option<TreeEntry>,
    blobs: &dyn Blobs,
) -> Result<ChangedFile> {
    let read = |entry: TreeEntry| -> Result<FileSide> {
        let bytes = match entry.mode {
            FileMode::Submodule => Some(format!("Subproject commit {}\n", entry.id).into_bytes()),
            _ => blobs.read_up_to(entry.id, MAX_TEXT_BYTES)?,
        };
        Ok(FileSide {
            mode: entry.mode,
            bytes,
        })
    };
    let text_of = |path: &str, side: Option<FileSide>| match side {
        Some(side) => content::as_text(path, side.bytes?),
        None => Some(Vec::new()),
    };
    let old = before.map(|(_, entry)| entry);
    let old_side = old.map(read).transpose()?;
    let new_side = after.map(read).transpose()?;
    let mut facts = ChangeFacts::of(old_side.as_ref(), new_side.as_ref());
    let old_text = text_of(before.map_or(path, |(old_path, _)| old_path), old_side);
    let new_text = text_of(path, new_side);
    facts.was_text = old_text
        .as_ref()
        .is_some_and(|text| !text.is_empty() && !content::is_lfs_pointer(text));
    if facts.was_text && facts.is_lfs_pointer {
        facts
            .notes
            .push("it is now a Git LFS pointer, whose content is not in the repository".into());
    }
    if old_text.is_none() && new_text.is_some() && after.is_some() {
        facts
            .notes
            .push("it was not text before, so all of it shows as added".into());
    }
    let is_removed_binary = after.is_none() && old_text.is_none();
    let texts = match new_text {
        Some(new) if !is_removed_binary => Some((old_text.unwrap_or_default(), new)),
        _ => None,
    };
    let kind = match after.or(old).map(|entry| entry.mode) {
        Some(FileMode::Symlink) => FileKind::Symlink,
        Some(FileMode::Submodule) => FileKind::Submodule,
        _ if texts.is_none() => FileKind::Binary,
        _ => FileKind::Text,
    };
    let previous_path = before
        .map(|(old_path, _)| old_path)
        .filter(|old_path| *old_path != path)
        .map(str::to_owned);
    let change = match (before, after) {
        (None, _) => Change::Added,
        (_, None) => Change::Removed,
        _ if previous_path.is_some() => Change::Renamed,
        _ => Change::Modified,
    };
    let diff::Patch {
        text,
        additions,
        deletions,
    } = texts
        .map(|(old, new)| diff::unified(&old, &new))
        .unwrap_or_default();
    Ok(ChangedFile {
        path: path.into(),
        previous_path,
        change,
        kind,
        additions,
        deletions,
        patch: text,
        facts,
    })
}

/// Pairs added files with the removed ones that they came from: equal ones first, then those that
/// share half their bytes, as git does.
fn take_renames<'a>(
    removed: &mut BTreeMap<&'a str, TreeEntry>,
    added: &[Named<'a>],
    blobs: &dyn Blobs,
) -> Result<HashMap<&'a str, Named<'a>>> {
    let mut origins = HashMap::new();
    let mut by_content: HashMap<_, Vec<&str>> = HashMap::new();
    for (path, entry) in removed.iter().rev() {
        by_content
            .entry((entry.id, entry.mode.is_file()))
            .or_default()
            .push(path);
    }
    for (path, entry) in added {
        let equal = by_content
            .get_mut(&(entry.id, entry.mode.is_file()))
            .and_then(Vec::pop);
        origins.extend(
            equal
                .and_then(|old| removed.remove_entry(old))
                .map(|origin| (*path, origin)),
        );
    }
    let added: Vec<_> = added
        .iter()
        .filter(|(path, _)| !origins.contains_key(path))
        .collect();
    if added.is_empty() || removed.is_empty() {
        return Ok(origins);
    }

    let mut holders: HashMap<u64, Vec<(&str, usize)>> = HashMap::new();
    let mut sizes = HashMap::new();
    for (&path, &entry) in removed.iter() {
        let lines = bytes_by_line(entry, blobs)?;
        sizes.insert(path, lines.values().sum::<usize>());
        lines
            .into_iter()
            .for_each(|(line, bytes)| holders.entry(line).or_default().push((path, bytes)));
    }
    let mut candidates = Vec::new();
    for &&(path, entry) in &added {
        let lines = bytes_by_line(entry, blobs)?;
        let mut shared: HashMap<&str, usize> = HashMap::new();
        for (line, bytes) in &lines {
            for (old, old_bytes) in holders
                .get(line)
                .filter(|files| files.len() <= COMMON_LINE)
                .into_iter()
                .flatten()
            {
                *shared.entry(old).or_default() += bytes.min(old_bytes);
            }
        }
        let size: usize = lines.values().sum();
        let scored = shared.into_iter().map(|(old, bytes)| {
            (
                std::cmp::Reverse(bytes * 100 / size.max(sizes[old])),
                path,
                old,
            )
        });
        candidates.extend(scored.filter(|(percent, ..)| percent.0 >= 50));
    }
    candidates.sort_unstable();
    for (_, path, old) in candidates {
        if !origins.contains_key(path) {
            origins.extend(removed.remove_entry(old).map(|origin| (path, origin)));
        }
    }
    Ok(origins)
}

fn bytes_by_line(entry: TreeEntry, blobs: &dyn Blobs) -> Result<HashMap<u64, usize>> {
    let bytes = if entry.mode.is_file() {
        blobs.read_up_to(entry.id, MAX_RENAME_BYTES)?
    } else {
        None
    };
    let mut lines = HashMap::new();
    for line in bytes
        .unwrap_or_default()
        .split_inclusive(|&byte| byte == b'\n')
    {
        *lines
            .entry(BuildHasherDefault::<DefaultHasher>::new().hash_one(line))
            .or_default() += line.len();
    }
    Ok(lines)
}
