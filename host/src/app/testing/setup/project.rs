//! The steps of one project's set-up, each done once.

use super::base::{self, Base};
use super::build::{Build, Builder};
use super::derived::{self, Derived};
use super::download::{self, Download, Toolset};
use crate::adapters::ecosystems::{PackageManager, Permit};
use crate::adapters::runners::Project;
use crate::app::testing::context::Context;
use crate::config::{Profile, RunnerOptions};
use crate::domain::change::pull_request::Revision;
use crate::domain::proof::trial::FixCheck;
use crate::util::error::copy_of;
use anyhow::Result;
use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock};

/// One project of one pull request.
pub(crate) struct ProjectSetup {
    pub project: Project,
    /// What the other tests did with each fix, by a hash of it. A finding that is judged again often keeps its fix.
    pub(in crate::app::testing) fix_checks: Mutex<HashMap<String, FixCheck>>,
    options: RunnerOptions,
    manager: OnceLock<Result<Box<dyn PackageManager>>>,
    base: OnceLock<Result<Base>>,
    /// Only for where the kept base is another commit.
    merge_base: OnceLock<Result<Derived>>,
    head_download: OnceLock<Result<Arc<Download>>>,
    head: OnceLock<Result<Derived>>,
}

impl ProjectSetup {
    pub(crate) fn new(project: Project, profile: &Profile) -> Self {
        Self {
            options: profile
                .options
                .get(&project.target())
                .cloned()
                .unwrap_or_default(),
            project,
            fix_checks: Mutex::default(),
            manager: OnceLock::new(),
            base: OnceLock::new(),
            merge_base: OnceLock::new(),
            head_download: OnceLock::new(),
            head: OnceLock::new(),
        }
    }

    /// The version of the compiler or interpreter. An error says which one is missing.
    pub(crate) fn toolchain_version(&self, context: &Context) -> Result<String> {
        let version = &self.builder(context)?.0.manager.toolchain().version;
        // A model reads it, and is told no path of this machine.
        let words = version.lines().next().unwrap_or_default().split(' ');
        Ok(Vec::from_iter(words.filter(|word| !word.contains('/'))).join(" "))
    }

    /// Builds the base, and says what its first test showed.
    pub(crate) fn try_base(&self, context: &Context) -> Result<&str> {
        Ok(&self.base(context)?.record.first_test)
    }

    /// The head's packages are the base's, unless the pull request changes them.
    pub(crate) fn download_head(&self, context: &Context, permit: Permit) -> Result<()> {
        self.head_download(context, permit).map(drop)
    }

    pub(crate) fn build_head(&self, context: &Context, permit: Permit) -> Result<()> {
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

    /// The caller has called [`Self::try_base`], and holds a turn at the jails.
    pub(in crate::app::testing) fn base_build(&self, context: &Context) -> Result<&Build> {
        let kept = self.base(context)?;
        if kept.is_the_merge_base {
            return Ok(&kept.build);
        }
        let derived = once(&self.merge_base, || {
            derived::build(
                &self.builder(context)?,
                kept,
                &kept.build.download,
                Revision::Base,
            )
        })?;
        Ok(&derived.build)
    }

    pub(in crate::app::testing) fn head_build(
        &self,
        context: &Context,
        permit: Permit,
    ) -> Result<&Build> {
        let head = once(&self.head, || {
            let kept = self.base(context)?;
            let download = self.head_download(context, permit)?;
            let _turn = context.host.take_slot(context.should_stop)?;
            derived::build(&self.builder(context)?, kept, download, Revision::Head)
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
                &self.base(context)?.build.download,
                permit,
            )
        })
    }
}

/// A second caller waits for the first, and gets the same answer.
fn once<T>(cell: &OnceLock<Result<T>>, make: impl FnOnce() -> Result<T>) -> Result<&T> {
    cell.get_or_init(make).as_ref().map_err(copy_of)
}
