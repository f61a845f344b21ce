//! Runs a project's tests with a built-in runner, and no profile.
//!
//! The packages are downloaded, the base is built and tried, and then the head is built. Each happens once, for
//! whoever needs it first. Every run then starts from a copy of one of the two builds.

mod base;
mod build;
mod download;
mod run;

use super::host::SitlHost;

use crate::adapters::ecosystems::{self, Grant, PackageManager, Permit};
use crate::adapters::git::{Files, Snapshot};
use crate::adapters::runners::Project;
use crate::config::{Profile, RunnerOptions};
use crate::domain::change::pull_request::{PullRequest, Revision};
use crate::domain::run::events::Observer;
use crate::util::error::describe;
use anyhow::{Result, anyhow};
use base::Base;
use build::{Build, Builder, Head};
use download::Download;
use std::sync::{Arc, OnceLock};

/// The machine and the pull request that a project's jails are for.
#[derive(Clone, Copy)]
pub struct Sandbox<'a> {
    pub host: SitlHost<'a>,
    pub profile: &'a Profile,
    pub pr: &'a PullRequest,
    /// With its submodules.
    pub snapshot: &'a Snapshot,
    /// Where the code comes from. Builds are never shared between two.
    pub origin: &'a str,
    /// For the target branch's packages.
    pub grant: Grant,
    pub observer: &'a dyn Observer,
    pub should_stop: &'a (dyn Fn() -> bool + Sync),
}

impl<'a> Sandbox<'a> {
    fn files(&self, at: Revision) -> Files<'a> {
        let tree = if at == Revision::Base {
            &self.snapshot.base
        } else {
            &self.snapshot.head
        };
        Files::new(tree, &*self.snapshot.blobs)
    }

    fn trusted_files(&self) -> Files<'a> {
        Files::new(self.snapshot.trusted(), &*self.snapshot.blobs)
    }

    fn manager(
        &self,
        project: &Project,
        options: &RunnerOptions,
        grant: Grant,
    ) -> Result<Box<dyn PackageManager>> {
        ecosystems::manager_for(
            project,
            self.trusted_files(),
            options,
            self.host.operator,
            grant,
        )
    }

    fn changed(&self) -> Vec<&'a str> {
        self.pr
            .files
            .iter()
            .map(|file| file.path.as_str())
            .collect()
    }
}

/// One project of one pull request.
pub struct ProjectSetup {
    pub project: Project,
    options: RunnerOptions,
    manager: OnceLock<Result<Box<dyn PackageManager>>>,
    base: OnceLock<Result<Base>>,
    head_download: OnceLock<Result<Arc<Download>>>,
    head: OnceLock<Result<Head>>,
}

impl ProjectSetup {
    pub fn new(project: Project, profile: &Profile) -> Self {
        Self {
            options: profile
                .options
                .get(&project.target())
                .cloned()
                .unwrap_or_default(),
            project,
            manager: OnceLock::new(),
            base: OnceLock::new(),
            head_download: OnceLock::new(),
            head: OnceLock::new(),
        }
    }

    /// Builds the base, and says what its trial showed.
    pub fn try_base(&self, sandbox: &Sandbox) -> Result<&str> {
        Ok(&self.base(sandbox)?.trial)
    }

    /// The head's packages: the base's, unless the pull request changes them.
    pub fn download_head(&self, sandbox: &Sandbox, permit: Permit) -> Result<()> {
        self.head_download(sandbox, permit).map(drop)
    }

    pub fn build_head(&self, sandbox: &Sandbox, permit: Permit) -> Result<()> {
        self.build_at(Revision::Head, sandbox, permit).map(drop)
    }

    fn builder<'a>(&'a self, sandbox: &'a Sandbox<'a>) -> Result<Builder<'a>> {
        let manager = once(&self.manager, || {
            let manager = sandbox.manager(&self.project, &self.options, sandbox.grant)?;
            sandbox
                .host
                .check_jail_with(sandbox.profile, manager.toolchain().access.clone())?;
            Ok(manager)
        })?;
        Ok(Builder {
            sandbox,
            project: &self.project,
            options: &self.options,
            manager: &**manager,
        })
    }

    fn base(&self, sandbox: &Sandbox) -> Result<&Base> {
        once(&self.base, || base::find_or_build(&self.builder(sandbox)?))
    }

    fn head_download(&self, sandbox: &Sandbox, permit: Permit) -> Result<&Arc<Download>> {
        once(&self.head_download, || {
            download::of_head(
                &self.builder(sandbox)?,
                &self.base(sandbox)?.build.download,
                permit,
            )
        })
    }

    fn build_at(&self, at: Revision, sandbox: &Sandbox, permit: Permit) -> Result<&Build> {
        let base = &self.base(sandbox)?.build;
        if at == Revision::Base {
            return Ok(base);
        }
        let head = once(&self.head, || {
            self.builder(sandbox)?
                .build_head(base, self.head_download(sandbox, permit)?)
        })?;
        Ok(&head.build)
    }
}

/// A second caller waits for the first, and gets the same answer.
fn once<T>(cell: &OnceLock<Result<T>>, make: impl FnOnce() -> Result<T>) -> Result<&T> {
    cell.get_or_init(make)
        .as_ref()
        .map_err(|error| anyhow!(describe(error)))
}
