//! Paths in a repository's tree.

pub(crate) mod file_name;
pub(crate) mod folder_name;

use anyhow::Result;
use serde::{Deserialize, Serialize};

pub(crate) const MAX_PATH_BYTES: usize = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum FileMode {
    File,
    Executable,
    Symlink,
    Submodule,
}

impl FileMode {
    pub fn is_file(self) -> bool {
        matches!(self, Self::File | Self::Executable)
    }
}

/// The path as a tree spells it. Nothing here touches the disk, so this is a courtesy, not the guard.
pub(crate) fn clean_path(path: &str) -> Result<String, String> {
    let outside =
        || "it leads out of the repository; give a path from the repository's root".to_owned();
    if path.len() > MAX_PATH_BYTES {
        return Err("the path is too long".into());
    }
    if path.starts_with('/') && path != "/" {
        return Err(outside());
    }
    let mut parts = Vec::new();
    for part in path.split('/') {
        match part {
            "" | "." => {}
            ".." => _ = parts.pop().ok_or_else(outside)?,
            name => parts.push(name),
        }
    }
    Ok(parts.join("/"))
}

/// The root is the folder "".
pub(crate) fn join(folder: &str, name: &str) -> String {
    if folder.is_empty() || name.is_empty() {
        format!("{folder}{name}")
    } else {
        format!("{folder}/{name}")
    }
}

/// The rest of a path that is this folder or lies under it.
pub(crate) fn within<'a>(folder: &str, path: &'a str) -> Option<&'a str> {
    let rest = path.strip_prefix(folder)?;
    if folder.is_empty() || rest.is_empty() {
        Some(rest)
    } else {
        rest.strip_prefix('/')
    }
}

pub(crate) fn folder_of(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

pub(crate) fn name_of(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, name)| name)
}

/// The folders above a path, the nearest first and the root last.
pub(crate) fn folders_above(path: &str) -> impl Iterator<Item = &str> {
    let root = if path.is_empty() { None } else { Some("") };
    path.rmatch_indices('/')
        .map(|(end, _)| &path[..end])
        .chain(root)
}

/// Going by its name alone.
pub(crate) fn is_test(path: &str) -> bool {
    let mut words = path.split(['/', '_', '.', '-']);
    words.any(|word| {
        ["test", "tests", "autotest", "spec", "testdata"].contains(&word)
            || word.ends_with("Test")
            || word.ends_with("Tests")
    })
}
