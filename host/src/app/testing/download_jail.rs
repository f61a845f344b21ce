//! The one jail that has a network. It holds a package manager and its registry settings, and runs no package's code.

use super::host::JailHost;
use super::worktree;
use crate::adapters::ecosystems::{
    Grant, PACKAGES, PackageManager, hide_system_settings, without_credentials,
};
use crate::adapters::jail::Jail;
use crate::adapters::jail::Shell;
use crate::config::Profile;
use crate::util::error::describe;
use crate::util::{files, text};
use anyhow::{Result, anyhow};
use std::path::Path;

/// The host's side of [`PACKAGES`], within the jail's folder.
pub(crate) const PACKAGES_FOLDER: &str = "packages";

pub(crate) struct DownloadJail<'a> {
    pub host: JailHost<'a>,
    /// It was made for `grant`.
    pub manager: &'a dyn PackageManager,
    /// Its variables and folders are for tests, and stay out.
    pub limits: &'a Profile,
    pub grant: Grant,
    /// Where the code comes from.
    pub repository: &'a str,
    pub should_stop: &'a (dyn Fn() -> bool + Sync),
}

impl DownloadJail<'_> {
    /// The name under which a cache keeps what this jail downloads for `wanted`.
    ///
    /// Repositories share only what came from the default registry, or from one that they name themselves.
    pub(crate) fn cache_key<'b>(&self, wanted: impl IntoIterator<Item = &'b str>) -> String {
        let owner = if self.grant == Grant::DefaultRegistry {
            ""
        } else {
            self.repository
        };
        let circumstances = format!("{:?}", (self.grant, owner, self.manager.settings(false)));
        format!(
            "v2-{}",
            &text::digest([circumstances, text::digest(wanted)])[..32]
        )
    }

    pub(crate) fn run(
        &self,
        folder: &Path,
        download: impl FnOnce(&mut Shell) -> Result<()>,
    ) -> Result<()> {
        let mut access = self.manager.toolchain().access.clone();
        self.host.operator.open_network(&mut access);
        access.share(files::make_folder(&folder.join(PACKAGES_FOLDER))?, PACKAGES);
        hide_system_settings(&mut access);
        for (name, text) in self.manager.settings(self.grant == Grant::Credentials) {
            access.files.insert(Path::new("/tmp").join(name), text);
        }
        let limits = self.limits.limits_only();
        let jail = Jail {
            access,
            ..self.host.jail(&limits, folder)
        };
        let result = download(&mut Shell::new(
            jail,
            limits.build_timeout(),
            self.should_stop,
        ));
        worktree::remove(self.host.tools, &folder.join("tmp"))?;
        result.map_err(|error| anyhow!(without_credentials(&describe(&error))))
    }
}
