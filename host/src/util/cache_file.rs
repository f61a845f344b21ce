//! A cache entry with a checksum. One that is damaged counts as missing, so it is made again.

use super::files;
use anyhow::{Context, Result};
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use walkdir::WalkDir;

/// Starts the name of each entry in this format: its content, then that content's CRC-32.
const PREFIX: &str = "v1-";

fn path_of(folder: &Path, name: &str) -> PathBuf {
    folder.join(format!("{PREFIX}{name}"))
}

/// It covers the length too, or a file of zeros could pass.
pub(crate) fn checksum(bytes: &[u8]) -> [u8; 4] {
    let mut crc = flate2::Crc::new();
    crc.update(&(bytes.len() as u64).to_le_bytes());
    crc.update(bytes);
    crc.sum().to_le_bytes()
}

fn is_whole(stored: &[u8]) -> bool {
    stored
        .split_last_chunk()
        .is_some_and(|(content, sum)| checksum(content) == *sum)
}

pub(crate) fn read(folder: &Path, name: &str) -> Option<Vec<u8>> {
    let path = path_of(folder, name);
    let mut stored = fs::read(&path).ok()?;
    if !is_whole(&stored) {
        tracing::warn!("the cache's {} was damaged, and is rebuilt", path.display());
        let _ = fs::remove_file(path);
        return None;
    }
    stored.truncate(stored.len() - 4);
    Some(stored)
}

/// It does not wait for the disk: what a power cut tears fails its checksum.
pub(crate) fn write(folder: &Path, name: &str, content: &[u8]) -> Result<()> {
    let path = path_of(folder, name);
    let replace = || -> Result<()> {
        let mut fresh = tempfile::Builder::new()
            .prefix(files::UNFINISHED_PREFIX)
            .tempfile_in(files::make_folder(folder)?)?;
        fresh.write_all(content)?;
        fresh.write_all(&checksum(content))?;
        Ok(fresh.into_temp_path().persist(&path)?)
    };
    replace().with_context(|| format!("cannot write {}", path.display()))
}

pub(crate) fn remove(folder: &Path, name: &str) {
    let _ = fs::remove_file(path_of(folder, name));
}

pub(crate) fn damaged_under(folder: &Path) -> Vec<PathBuf> {
    let all = WalkDir::new(folder).into_iter().flatten();
    let entries = all
        .filter(|entry| entry.file_name().to_string_lossy().starts_with(PREFIX))
        .map(|entry| entry.into_path());
    entries
        .filter(|path| fs::read(path).is_ok_and(|stored| !is_whole(&stored)))
        .collect()
}
