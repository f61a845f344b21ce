//! What this machine gives to a jail, and what it keeps from one.

use super::runner::STOPPED;
use super::worktree;
use crate::adapters::ecosystems::OperatorSetup;
use crate::adapters::jail::bubblewrap::Jail;
use crate::adapters::jail::{Access, Tools};
use crate::config::{Machine, Profile};
use crate::util::files;
use crate::util::slots::{self, Slot};
use anyhow::{Context, Result};
use std::path::{Path, PathBuf};

#[derive(Clone, Copy)]
pub struct SitlHost<'a> {
    pub tools: &'a Tools,
    pub operator: &'a OperatorSetup,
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
            access: Access::default(),
        }
    }

    /// Waits for a turn to run a jail. The folder is empty, and is the holder's.
    pub(super) fn take_slot(&self, should_stop: &dyn Fn() -> bool) -> Result<(Slot, PathBuf)> {
        let slots = self.cache.join("sitl/slots");
        let slot =
            slots::take(&slots, self.machine.builds.get(), &|| !should_stop())?.context(STOPPED)?;
        let folder = slots.join(slot.number.to_string());
        // A killed host leaves its tree behind.
        if folder.exists() {
            worktree::remove(self.tools, &folder)?;
        }
        Ok((slot, folder))
    }

    /// Fails, with the remedy, where the profile's jail cannot be had.
    pub fn check_jail(&self, profile: &Profile) -> Result<()> {
        self.check_jail_with(profile, Access::default())
    }

    pub(super) fn check_jail_with(&self, profile: &Profile, access: Access) -> Result<()> {
        let folder = tempfile::Builder::new()
            .prefix(files::UNFINISHED_PREFIX)
            .tempdir_in(files::make_folder(&self.cache.join("sitl"))?)?;
        Jail {
            access,
            ..self.jail(profile, folder.path())
        }
        .check(&[self.cache, self.state])
    }
}
