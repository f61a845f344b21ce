//! What a jail can reach beyond its profile: toolchains, packages and, for a download, the network.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

#[derive(Clone, Default)]
pub(crate) struct Access {
    /// Shown at their own paths.
    pub read_only: Vec<PathBuf>,
    pub mounts: Vec<Mount>,
    /// Read-only files with their text. They lie on no disk, so no other user reads them and no kill leaves them behind.
    pub files: BTreeMap<PathBuf, String>,
    /// Files and folders that look empty. Such a file cannot run.
    pub hidden: Vec<PathBuf>,
    /// Folders that go first on `PATH`.
    pub programs: Vec<PathBuf>,
    pub env: Vec<(String, String)>,
    /// Folders of earlier jails, the lowest first. Their work trees and builds show through this jail's own, as overlays.
    pub layers: Vec<PathBuf>,
    /// The working folder, within the work tree.
    pub folder: String,
    pub has_network: bool,
}

#[derive(Clone)]
pub(crate) struct Mount {
    pub from: PathBuf,
    pub to: PathBuf,
    pub is_writable: bool,
}

impl Access {
    pub(crate) fn set(&mut self, name: &str, value: impl Into<String>) {
        self.env.push((name.into(), value.into()));
    }

    pub(crate) fn show(&mut self, from: impl AsRef<Path>, to: impl AsRef<Path>) {
        self.mounts.push(Mount {
            from: from.as_ref().into(),
            to: to.as_ref().into(),
            is_writable: false,
        });
    }

    pub(crate) fn share(&mut self, from: impl AsRef<Path>, to: impl AsRef<Path>) {
        self.mounts.push(Mount {
            from: from.as_ref().into(),
            to: to.as_ref().into(),
            is_writable: true,
        });
    }
}
