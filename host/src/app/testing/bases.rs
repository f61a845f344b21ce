//! Builds of merge bases, kept to be copied. Only a target branch's own code ever ran in one.

use super::worktree::{self, Manifest};
use crate::adapters::jail::Tools;
use crate::adapters::jail::bubblewrap::TREE;
use crate::util::{files, slots, text};
use anyhow::Result;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

const MANIFEST: &str = "manifest.json";
const KEPT: usize = 3;

/// The builds of one target on one branch. One run at a time holds it.
pub struct Bases<'a> {
    tools: &'a Tools,
    folder: PathBuf,
    _turn: slots::Slot,
}

impl<'a> Bases<'a> {
    /// None where the wait was given up.
    pub fn open(
        tools: &'a Tools,
        folder: PathBuf,
        keep_waiting: &dyn Fn() -> bool,
    ) -> Result<Option<Self>> {
        Ok(slots::take(&folder, 1, keep_waiting)?.map(|turn| Self {
            tools,
            folder,
            _turn: turn,
        }))
    }

    /// Copies the build of exactly these files, else the newest. Returns what the copy holds.
    pub fn copy_nearest(&self, wanted: &Manifest, to: &Path) -> Result<Manifest> {
        let exact = Some(self.place_of(wanted)).filter(|base| base.join(MANIFEST).exists());
        let Some(base) = exact.or_else(|| self.newest_first().into_iter().next()) else {
            return Ok(Manifest::new());
        };
        File::open(base.join(MANIFEST))?.set_modified(SystemTime::now())?;
        worktree::copy(self.tools, &base.join(TREE), to)?;
        Ok(serde_json::from_slice(&fs::read(base.join(MANIFEST))?)?)
    }

    pub fn keep(&self, manifest: &Manifest, built: &Path) -> Result<()> {
        let base = self.place_of(manifest);
        worktree::remove(self.tools, &base)?;
        worktree::copy(self.tools, built, &files::make_folder(&base)?.join(TREE))?;
        // Last, since it marks the build as whole.
        files::write_json(&base.join(MANIFEST), manifest)?;
        for old in self.newest_first().iter().skip(KEPT) {
            fs::remove_file(old.join(MANIFEST))?;
            worktree::remove(self.tools, old)?;
        }
        Ok(())
    }

    /// By content, since a recording can claim any commit.
    fn place_of(&self, manifest: &Manifest) -> PathBuf {
        self.folder
            .join(&text::digest(manifest.iter().flat_map(|(path, entry)| [path, entry]))[..32])
    }

    fn newest_first(&self) -> Vec<PathBuf> {
        let bases = fs::read_dir(&self.folder)
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.path());
        let mut dated: Vec<_> = bases
            .filter_map(|base| Some((base.join(MANIFEST).metadata().ok()?.modified().ok()?, base)))
            .collect();
        dated.sort();
        dated.into_iter().rev().map(|(_, base)| base).collect()
    }
}
