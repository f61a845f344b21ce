//! What this machine gives to a jail, and what it keeps from one.

use crate::adapters::sandbox::Tools;
use crate::adapters::sandbox::bubblewrap::Jail;
use crate::config::{Machine, Profile};
use crate::util::files;
use anyhow::Result;
use std::path::{Path, PathBuf};

#[derive(Clone, Copy)]
pub struct SitlHost<'a> {
    pub tools: &'a Tools,
    pub machine: &'a Machine,
    pub cache: &'a Path,
    /// No jail may see it.
    pub state: &'a Path,
    /// Each `.env` that Draftbox may read. No jail may see them either.
    pub secret_files: &'a [PathBuf],
}

impl<'a> SitlHost<'a> {
    /// A jail that can write only in `folder`.
    pub(super) fn jail(&self, profile: &'a Profile, folder: &'a Path) -> Jail<'a> {
        Jail {
            tools: self.tools,
            profile,
            cgroups: &self.machine.cgroups,
            secret_files: self.secret_files,
            folder,
        }
    }

    /// Fails, with the remedy, where the profile's jail cannot be had.
    pub fn check_jail(&self, profile: &Profile) -> Result<()> {
        let folder = tempfile::Builder::new()
            .prefix(files::UNFINISHED_PREFIX)
            .tempdir_in(files::make_folder(&self.cache.join("sitl"))?)?;
        self.jail(profile, folder.path()).check(&[self.cache, self.state])
    }
}
