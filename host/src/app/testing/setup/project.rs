//! The steps of one project's set-up, each done once.

use super::base::{self, Base};
use super::build::{Build, Builder};
use super::download::{self, Download, Toolset};
use super::head::{self, Head};
use crate::adapters::ecosystems::{PackageManager, Permit};
use crate::adapters::runners::Project;
use crate::app::testing::context::Context;
use crate::config::{Profile, RunnerOptions};
use crate::util::error::copy_of;
use anyhow::Result;
use std::sync::{Arc, OnceLock};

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

    /// The version of the compiler or interpreter. An error says which one is missing.
    pub fn toolchain_version(&self, context: &Context) -> Result<String> {
        let version = &self.builder(context)?.0.manager.toolchain().version;
        // A model reads it, and is told no path of this machine.
        let words = version.lines().next().unwrap_or_default().split(' ');
        Ok(Vec::from_iter(words.filter(|word| !word.contains('/'))).join(" "))
    }

    /// Builds the base, and says what its first test showed.
    pub fn try_base(&self, context: &Context) -> Result<&str> {
        Ok(&self.base(context)?.record.first_test)
    }

    /// The head's packages are the base's, unless the pull request changes them.
    pub fn download_head(&self, context: &Context, permit: Permit) -> Result<()> {
        self.head_download(context, permit).map(drop)
    }

    pub fn build_head(&self, context: &Context, permit: Permit) -> Result<()> {
        self.head_build(context, permit).map(drop)
    }

    pub(in crate::app::testing) fn builder<'a>(
        &'a self,
        context: &'a Context<'a>,
    ) -> Result<Builder<'a>> {
        let manager = once(&self.manager, || {
            let manager =
                download::manager_for(context, &self.project, &self.options, context.grant)?;
            context
                .host
                .check_jail_with(context.profile, manager.toolchain().access.clone())?;
            Ok(manager)
        })?;
        Ok(Builder(Toolset {
            context,
            project: &self.project,
            options: &self.options,
            manager: &**manager,
        }))
    }

    pub(in crate::app::testing) fn base_build(&self, context: &Context) -> Result<&Build> {
        Ok(&self.base(context)?.build)
    }

    pub(in crate::app::testing) fn head_build(
        &self,
        context: &Context,
        permit: Permit,
    ) -> Result<&Build> {
        let head = once(&self.head, || {
            head::build(
                &self.builder(context)?,
                self.base(context)?,
                self.head_download(context, permit)?,
            )
        })?;
        Ok(&head.build)
    }

    fn base(&self, context: &Context) -> Result<&Base> {
        once(&self.base, || base::find_or_build(&self.builder(context)?))
    }

    fn head_download(&self, context: &Context, permit: Permit) -> Result<&Arc<Download>> {
        once(&self.head_download, || {
            download::of_head(
                &self.builder(context)?.0,
                &self.base_build(context)?.download,
                permit,
            )
        })
    }
}

/// A second caller waits for the first, and gets the same answer.
fn once<T>(cell: &OnceLock<Result<T>>, make: impl FnOnce() -> Result<T>) -> Result<&T> {
    cell.get_or_init(make).as_ref().map_err(copy_of)
}
