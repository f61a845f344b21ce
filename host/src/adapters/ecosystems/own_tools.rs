//! CMake and an operator's profile download nothing. Such a project uses what is on the machine.

use super::operator::installed_at;
use super::{Manifests, OperatorSetup, PackageFolders, PackageManager, Toolchain};
use crate::adapters::git::Files;
use crate::adapters::jail::{Access, Shell};
use anyhow::{Context, Result};
use std::path::{Path, PathBuf};

pub(crate) struct OwnTools(Toolchain);

impl OwnTools {
    pub(crate) fn of_a_profile() -> Self {
        Self(Toolchain {
            version: String::new(),
            access: Access::default(),
        })
    }

    pub(crate) fn cmake(operator: &OperatorSetup) -> Result<Self> {
        let version = operator.ask("cmake", &["--version"])?;
        let program = operator.find("cmake")?;
        let prefix = program
            .ancestors()
            .nth(2)
            .context("cmake lies in no `bin` folder")?;
        let mut access = installed_at(prefix);
        let shared = crate::util::files::entries(&prefix.join("share")).into_iter();
        let is_cmakes = |folder: &PathBuf| {
            folder
                .file_name()
                .is_some_and(|name| name.to_string_lossy().starts_with("cmake"))
        };
        access.read_only.extend(shared.filter(is_cmakes));
        Ok(Self(Toolchain { version, access }))
    }
}

impl PackageManager for OwnTools {
    fn toolchain(&self) -> &Toolchain {
        &self.0
    }

    fn manifests(&self, _: Files) -> Result<Manifests> {
        Ok(Manifests::default())
    }

    fn download(&self, _: &Manifests, _: &Path, _: &mut Shell) -> Result<()> {
        Ok(())
    }

    fn offline(&self, _: &Manifests, _: PackageFolders, _: bool, _: &mut Access) -> Result<()> {
        Ok(())
    }
}
