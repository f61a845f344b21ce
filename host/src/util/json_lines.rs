//! A file of JSON lines that only grows. A kill or a full disk can leave the last line unfinished.

use super::files;
use anyhow::{Context, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

pub(crate) struct JsonLines {
    path: PathBuf,
    file: File,
}

impl JsonLines {
    /// Drops an unfinished line, which the next one would otherwise join.
    pub(crate) fn open(path: &Path) -> Result<Self> {
        files::make_folder(path.parent().unwrap_or(path))?;
        let open = || -> Result<File> {
            let file = File::options().create(true).append(true).open(path)?;
            file.set_len(memchr::memrchr(b'\n', &fs::read(path)?).map_or(0, |end| end as u64 + 1))?;
            Ok(file)
        };
        Ok(Self {
            file: open().with_context(|| format!("cannot write {}", path.display()))?,
            path: path.into(),
        })
    }

    pub(crate) fn add(&self, entry: &impl Serialize) -> Result<()> {
        let line = serde_json::to_string(entry)? + "\n";
        (&self.file)
            .write_all(line.as_bytes())
            .with_context(|| format!("cannot write {}", self.path.display()))
    }

    /// For what must outlast a power cut.
    pub(crate) fn add_durably(&self, entry: &impl Serialize) -> Result<()> {
        self.add(entry)?;
        self.file
            .sync_data()
            .with_context(|| format!("cannot write {}", self.path.display()))
    }
}

pub(crate) fn parse<T: DeserializeOwned>(bytes: &[u8]) -> Result<Vec<T>> {
    let lines = bytes
        .split_inclusive(|&byte| byte == b'\n')
        .filter(|line| line.ends_with(b"\n"));
    lines
        .zip(1..)
        .map(|(line, number)| {
            serde_json::from_slice(line).with_context(|| format!("line {number} is damaged"))
        })
        .collect()
}

/// A log that is not there is empty.
pub(crate) fn read<T: DeserializeOwned>(path: &Path) -> Result<Vec<T>> {
    let read = || {
        if path.exists() {
            parse(&fs::read(path)?)
        } else {
            Ok(vec![])
        }
    };
    read().with_context(|| format!("cannot read {}", path.display()))
}
