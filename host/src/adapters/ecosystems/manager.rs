//! The trait that each package manager implements.

use crate::adapters::git::Files;
use crate::adapters::jail::{Access, Shell};
use crate::domain::change::dependency::Package;
use anyhow::Result;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

/// Where a download puts packages. Later jails can only read it.
pub(crate) const PACKAGES: &str = "/packages";

/// All that a download depends on, of one revision.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Manifests {
    /// By their paths in the download's work tree. With none, there is nothing to download.
    pub files: BTreeMap<String, String>,
    /// Each address, other than a default registry, from which they ask for something.
    pub sources: BTreeSet<String>,
}

/// One of the operator's compilers or interpreters.
pub(crate) struct Toolchain {
    pub version: String,
    /// What a jail needs in order to run it.
    pub access: Access,
}

/// The host's folders for one revision's packages.
#[derive(Clone, Copy)]
pub(crate) struct PackageFolders<'a> {
    /// What [`PackageManager::install`] fills.
    pub installed: &'a Path,
    /// Lasts as long as one jail.
    pub scratch: &'a Path,
}

/// Each is made from the target branch's settings, and from as much of the operator's as its [`Grant`] allows.
pub(crate) trait PackageManager: Send + Sync {
    fn toolchain(&self) -> &Toolchain;

    /// Fails where they name a registry that the grant withholds.
    fn manifests(&self, files: Files) -> Result<Manifests>;

    /// The sources that the operator's settings and the target branch's name.
    fn registries(&self) -> BTreeSet<String> {
        BTreeSet::new()
    }

    /// The files for the download's home folder, by name.
    fn settings(&self, _with_credentials: bool) -> Vec<(&'static str, String)> {
        vec![]
    }

    /// Runs with the network. `packages` is the host's side of [`PACKAGES`].
    fn download(&self, manifests: &Manifests, packages: &Path, shell: &mut Shell) -> Result<()>;

    /// Runs with the network, and leaves one package's archive, without its dependencies, under [`PACKAGES`].
    fn download_one(&self, package: &Package, _shell: &mut Shell) -> Result<()> {
        anyhow::bail!("{} has no registry", package.name)
    }

    /// Where the operator's own cache may hold that archive.
    fn copies_of(&self, _package: &Package) -> Vec<PathBuf> {
        vec![]
    }

    /// Whether a change to this file, which is no change to what is downloaded, outdates what is installed.
    fn outdates_install(&self, _file: &str) -> bool {
        false
    }

    /// Folders of the download's work tree to copy to `installed`, before [`Self::install`].
    fn installed_folders(&self, _manifests: &Manifests) -> Vec<String> {
        vec![]
    }

    /// Lets a jail use the packages. Only while they are being installed can it change them.
    fn offline(
        &self,
        manifests: &Manifests,
        folders: PackageFolders,
        is_installing: bool,
        access: &mut Access,
    ) -> Result<()>;

    /// Whether installing runs the project's own code, which may write among the installed packages.
    fn installs_own_code(&self, _manifests: &Manifests, _files: Files) -> bool {
        false
    }

    /// Runs in the repository's work tree, with no network. Returns warnings for the operator.
    fn install(
        &self,
        _manifests: &Manifests,
        _packages: &Path,
        _files: Files,
        _shell: &mut Shell,
    ) -> Result<Vec<String>> {
        Ok(vec![])
    }

    /// Runs only the project's scripts that write into its work tree, with the packages read-only. False where that fails.
    fn generate(&self, _shell: &mut Shell) -> Result<bool> {
        Ok(false)
    }

    /// A file that the download may have made or mended, and that the build needs in its work tree.
    fn lock_file(&self) -> Option<String> {
        None
    }
}
