//! What one pull request's test runs share: its projects, and how far their set-up is.

use crate::adapters::git::{Git, Snapshot};
use crate::adapters::runners::{self, Project};
use crate::app::source::Fetched;
use crate::app::testing::{JailHost, ProjectSetup};
use crate::config::{Harness, Profile, Prove, Settings};
use anyhow::Result;
use std::collections::{HashMap, HashSet};
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, OnceLock};

pub(crate) struct SitlBackend<'a> {
    pub profile: &'a Profile,
    pub(super) host: JailHost<'a>,
    pub(super) git: &'a Git,
    pub(super) prove: Prove,
    /// Where the code comes from.
    pub(super) origin: String,
    /// The snapshot with its submodules. They are fetched for the first run.
    pub(super) with_submodules: OnceLock<Result<Snapshot>>,
    /// A lock for each request, by its receipt's id.
    under_way: Mutex<HashMap<String, Arc<Mutex<()>>>>,
    /// Those of built-in runners, the nearest to the change first.
    pub(super) projects: Vec<ProjectSetup>,
    /// Those of the operator's commands, by target. A program may name any, so each is made when it is asked for.
    pub(super) own_projects: Mutex<HashMap<String, Arc<ProjectSetup>>>,
    pub(super) retries_set_up: bool,
    pub(super) readiness: OnceLock<Readiness>,
    pub(super) is_closed: AtomicBool,
    pub(super) warned: Mutex<HashSet<String>>,
}

/// The projects whose tests ran at the base, each with what that showed. Else, for the operator, why none did.
pub(crate) type Readiness = Result<Vec<(Project, String)>, String>;

impl<'a> SitlBackend<'a> {
    pub(crate) fn new(
        host: JailHost<'a>,
        profile: &'a Profile,
        git: &'a Git,
        settings: &Settings,
        fetched: &Fetched,
    ) -> Self {
        let targets = if profile.harness == Harness::BuiltIn {
            &fetched.subject.pr.sitl_targets[..]
        } else {
            &[]
        };
        Self {
            profile,
            host,
            git,
            prove: settings.prove,
            retries_set_up: settings.retries_set_up,
            own_projects: Mutex::default(),
            origin: fetched.code.key(),
            with_submodules: OnceLock::new(),
            under_way: Mutex::default(),
            projects: targets
                .iter()
                .filter_map(|target| {
                    Some(ProjectSetup::new(
                        runners::project_for(profile, targets, target)?,
                        profile,
                    ))
                })
                .collect(),
            readiness: OnceLock::new(),
            is_closed: false.into(),
            warned: Mutex::default(),
        }
    }

    pub(super) fn lock_for(&self, receipt: &str) -> Arc<Mutex<()>> {
        self.under_way
            .lock()
            .unwrap()
            .entry(receipt.into())
            .or_default()
            .clone()
    }
}
