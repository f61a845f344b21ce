//! A recording written by hand: `base/` and `head/` hold the files.

use crate::adapters::git::{Blobs, ObjectId, Snapshot, Tree, TreeEntry, blob_id, name_as_text};
use crate::domain::change::path::FileMode;
use crate::util::text;
use anyhow::{Context, Result, bail, ensure};
use cap_std::fs::{Dir, PermissionsExt};
use std::collections::HashMap;
use std::os::unix::ffi::OsStrExt;
use std::sync::Arc;

const MAX_BYTES: u64 = 256 << 20;
const MAX_DEPTH: usize = 100;

#[derive(Default)]
struct InMemory {
    blobs: HashMap<ObjectId, Vec<u8>>,
    bytes: u64,
}

impl Blobs for InMemory {
    fn read_up_to(&self, id: ObjectId, limit: u64) -> Result<Option<Vec<u8>>> {
        let bytes = self.blobs.get(&id).context("the recording lacks a file")?;
        Ok(if bytes.len() as u64 <= limit {
            Some(bytes.clone())
        } else {
            None
        })
    }
}

pub(crate) fn load(folder: &Dir) -> Result<Snapshot> {
    let mut blobs = InMemory::default();
    let mut side = |name: &str| -> Result<Tree> {
        let mut tree = Tree::default();
        // Git keeps no empty folder, so a missing side is an empty one.
        if folder.symlink_metadata(name).is_ok() {
            let read = folder
                .open_dir(name)
                .map_err(Into::into)
                .and_then(|side| blobs.add(&side, "", &mut tree));
            read.with_context(|| format!("in {name}/"))?;
        }
        Ok(tree)
    };
    let (base, head) = (side("base")?, side("head")?);
    Ok(Snapshot::new(Arc::new(blobs), base, head))
}

/// One folder's files, as a head with no base.
pub(crate) fn load_one(folder: &Dir) -> Result<Snapshot> {
    let (mut blobs, mut head) = (InMemory::default(), Tree::default());
    blobs.add(folder, "", &mut head)?;
    Ok(Snapshot::new(Arc::new(blobs), Tree::default(), head))
}

impl InMemory {
    fn add(&mut self, folder: &Dir, prefix: &str, tree: &mut Tree) -> Result<()> {
        ensure!(
            prefix.matches('/').count() <= MAX_DEPTH,
            "its folders nest deeper than {MAX_DEPTH}"
        );
        for entry in folder.entries()? {
            let entry = entry?;
            let (name, metadata) = (entry.file_name(), entry.metadata()?);
            let path = format!("{prefix}{}", name_as_text(name.as_bytes()));
            let (mode, bytes) = if name == ".git" {
                continue;
            } else if metadata.is_dir() {
                self.add(&entry.open_dir()?, &format!("{path}/"), tree)?;
                continue;
            } else if metadata.is_symlink() {
                (
                    FileMode::Symlink,
                    folder
                        .read_link_contents(&name)?
                        .as_os_str()
                        .as_bytes()
                        .to_vec(),
                )
            } else if metadata.is_file() {
                let mode = if metadata.permissions().mode() & 0o100 == 0 {
                    FileMode::File
                } else {
                    FileMode::Executable
                };
                let bytes = text::read_limited(entry.open()?, MAX_BYTES - self.bytes);
                (
                    mode,
                    bytes.with_context(|| {
                        format!(
                            "cannot read {path}; the folders may hold {} MB",
                            MAX_BYTES >> 20
                        )
                    })?,
                )
            } else {
                bail!("{path} is not a file, a folder or a symlink");
            };
            let id = blob_id(&bytes)?;
            self.bytes = (self.bytes + bytes.len() as u64).min(MAX_BYTES);
            self.blobs.insert(id, bytes);
            tree.insert(path, TreeEntry { mode, id })?;
        }
        Ok(())
    }
}
