//! Files on disk for a build. A build can leave links in them, so all goes through one directory handle.

use crate::adapters::git::{Blobs, Edits, Tree};
use crate::adapters::jail::Tools;
use crate::adapters::jail::child::Job;
use crate::domain::change::path::{self, FileMode};
use crate::domain::findings::repair;
use crate::util::files;
use anyhow::{Context, Result, ensure};
use cap_std::fs::{Dir, OpenOptions, OpenOptionsExt};
use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::Duration;

const TOOL_TIMEOUT: Duration = Duration::from_secs(1800);

/// Each path that was checked out, with its mode and blob.
pub type Manifest = BTreeMap<String, String>;

pub fn manifest(tree: &Tree) -> Manifest {
    tree.iter()
        .filter(|(path, _)| !is_gits(path))
        .map(|(path, entry)| (path.into(), format!("{:?} {}", entry.mode, entry.id)))
        .collect()
}

pub fn is_gits(path: &str) -> bool {
    path.split('/').any(|part| part == ".git")
}

pub struct WorkTree {
    pub root: Dir,
}

impl WorkTree {
    pub fn open(folder: &Path) -> Result<Self> {
        Ok(Self {
            root: Dir::open_ambient_dir(files::make_folder(folder)?, cap_std::ambient_authority())?,
        })
    }

    /// Writes only what differs from `held`, so that the rest keeps its times. Says whether anything did.
    pub fn check_out(
        &self,
        held: &Manifest,
        tree: &Tree,
        blobs: &dyn Blobs,
        max_bytes: u64,
    ) -> Result<bool> {
        let (wanted, mut bytes) = (manifest(tree), 0);
        held.keys()
            .filter(|path| !wanted.contains_key(*path))
            .try_for_each(|path| self.remove(path))?;
        for (path, entry) in tree
            .iter()
            .filter(|(path, _)| wanted.get(*path) != held.get(*path))
        {
            let content = if entry.mode == FileMode::Submodule {
                vec![]
            } else {
                blobs.read(entry.id)?
            };
            bytes += content.len() as u64;
            ensure!(
                bytes <= max_bytes,
                "its files are over the limit of {} MB of disk",
                max_bytes >> 20
            );
            self.put(path, entry.mode, &content)?;
        }
        Ok(wanted != *held)
    }

    pub fn edit(&self, edits: &Edits, tree: &Tree) -> Result<()> {
        for (path, text) in edits {
            let mode = |text: &str| {
                tree.get(path).map_or(
                    if repair::is_a_script(text) {
                        FileMode::Executable
                    } else {
                        FileMode::File
                    },
                    |entry| entry.mode,
                )
            };
            match text {
                Some(text) => self.put(path, mode(text), text.as_bytes())?,
                None => self.remove(path)?,
            }
        }
        Ok(())
    }

    /// Enough of a repository for a build that asks git for its commit.
    pub fn stub_git(&self, commit: &str) -> Result<()> {
        self.put(
            ".git/HEAD",
            FileMode::File,
            format!("{commit}\n").as_bytes(),
        )?;
        [".git/objects", ".git/refs"]
            .into_iter()
            .try_for_each(|folder| self.put(folder, FileMode::Submodule, &[]))
    }

    pub fn put(&self, path: &str, mode: FileMode, content: &[u8]) -> Result<()> {
        let write = || -> Result<()> {
            for folder in path.match_indices('/').map(|(end, _)| &path[..end]) {
                if !self
                    .root
                    .symlink_metadata(folder)
                    .is_ok_and(|found| found.is_dir())
                {
                    self.remove(folder)?;
                    self.root.create_dir(folder)?;
                }
            }
            self.remove(path)?;
            if path.ends_with(".py") {
                // Python takes a file of the same size and second for the one that it compiled.
                self.remove(&path::join(path::folder_of(path), "__pycache__"))?;
            }
            let permissions = if mode == FileMode::Executable {
                0o755
            } else {
                0o644
            };
            Ok(match mode {
                FileMode::Submodule => self.root.create_dir(path),
                FileMode::Symlink => self.root.symlink_contents(OsStr::from_bytes(content), path),
                _ => self
                    .root
                    .open_with(
                        path,
                        OpenOptions::new()
                            .write(true)
                            .create_new(true)
                            .mode(permissions),
                    )?
                    .write_all(content),
            }?)
        };
        write().with_context(|| format!("cannot write {path} in the work tree"))
    }

    pub fn empty(&self) -> Result<()> {
        for entry in self.root.entries()? {
            let entry = entry?;
            if entry.file_type()?.is_dir() {
                self.root.remove_dir_all(entry.file_name())?
            } else {
                entry.remove_file()?
            }
        }
        Ok(())
    }

    pub fn remove(&self, path: &str) -> Result<()> {
        Ok(match self.root.symlink_metadata(path) {
            Ok(found) if found.is_dir() => self.root.remove_dir_all(path),
            Ok(_) => self.root.remove_file(path),
            Err(_) => Ok(()),
        }?)
    }
}

/// Keeps times and links as they are, and shares blocks where the file system can.
pub fn copy(tools: &Tools, from: &Path, to: &Path) -> Result<()> {
    let copied = Job::new(
        tools
            .command("cp")
            .args(["-aT", "--reflink=auto"])
            .args([from, to]),
        TOOL_TIMEOUT,
    )
    .run()?;
    copied
        .into_text()
        .map(drop)
        .context("cannot copy the build of the base")
}

/// Removes a folder that a jail wrote in, whatever its depth and permissions.
pub fn remove(tools: &Tools, folder: &Path) -> Result<()> {
    let run = |program: &str, flags: &[&str]| {
        Job::new(tools.command(program).args(flags).arg(folder), TOOL_TIMEOUT)
            .run()?
            .into_text()
    };
    let removed = run("rm", &["-rf"])
        .or_else(|_| run("chmod", &["-R", "u+rwx"]).and_then(|_| run("rm", &["-rf"])));
    removed
        .map(drop)
        .with_context(|| format!("cannot remove {}", folder.display()))
}
