//! What stands behind `run-sitl` for one pull request, and its set-up, which goes on while the first passes read.

use super::download_gate::DownloadGate;
use super::gatekeeper::Gatekeeper;
use super::gates;
use crate::adapters::ecosystems::{Grant, Permit};
use crate::adapters::git::Subject;
use crate::adapters::git::submodules::TargetBranch;
use crate::adapters::git::{Git, Snapshot, submodules};
use crate::adapters::runners::{self, Project};
use crate::adapters::symbols::Symbols;
use crate::app::dependencies::Dependencies;
use crate::app::source::Fetched;
use crate::app::testing::{Context, JailHost, ProjectSetup};
use crate::config::{Harness, Profile, Prove, Settings};
use crate::domain::policy::gate::{GateRequest, Policy};
use crate::domain::policy::question::Question;
use crate::util::error::{copy_of, describe, refusal};
use anyhow::{Context as _, Result, anyhow, bail};
use serde_json::json;
use std::collections::{HashMap, HashSet};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

/// The most projects that are set up before a program asks for them.
const PREPARED_PROJECTS: usize = 3;
const TRY_BASE: &str = "try-base";

/// What setting tests up and running them needs of a review.
pub struct TestingView<'a> {
    pub(super) subject: &'a Subject,
    pub(super) symbols: &'a Symbols<'a>,
    pub(super) keeper: Gatekeeper<'a>,
    pub(super) grant: Grant,
    pub(super) target: Option<&'a TargetBranch>,
    pub(super) download_gate: &'a DownloadGate,
    pub(super) dependencies: &'a Dependencies<'a>,
}

impl TestingView<'_> {
    fn permit_download(&self) -> Result<()> {
        self.download_gate
            .pass(&self.keeper, self.dependencies, false)
    }
}

pub struct SitlBackend<'a> {
    pub profile: &'a Profile,
    host: JailHost<'a>,
    git: &'a Git,
    prove: Prove,
    /// Where the code comes from.
    origin: String,
    /// The snapshot with its submodules. They are fetched for the first run.
    with_submodules: OnceLock<Result<Snapshot>>,
    /// A lock for each request, by its receipt's id.
    under_way: Mutex<HashMap<String, Arc<Mutex<()>>>>,
    /// Those of built-in runners, the nearest to the change first.
    projects: Vec<ProjectSetup>,
    /// Those of the operator's commands, by target. A program may name any, so each is made when it is asked for.
    own_projects: Mutex<HashMap<String, Arc<ProjectSetup>>>,
    retries_set_up: bool,
    readiness: OnceLock<Readiness>,
    is_closed: AtomicBool,
    warned: Mutex<HashSet<String>>,
}

/// The projects whose tests ran at the base, each with what that showed. Else, for the operator, why none did.
pub type Readiness = Result<Vec<(Project, String)>, String>;

impl<'a> SitlBackend<'a> {
    pub fn new(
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

    pub(super) fn warn_once(&self, view: &TestingView, what: &str, cause: &str) {
        if self.warned.lock().unwrap().insert(cause.into()) && !self.should_stop(view) {
            view.keeper.observer.warn(&format!("{what}: {cause}"));
        }
    }

    /// The gate for running code, which a typed `--prove` answers.
    pub(super) fn gate_request(
        &self,
        id: String,
        question: Question,
        from_fork: bool,
    ) -> GateRequest {
        let request = gates::request_under(self.profile, id, question, from_fork);
        GateRequest {
            is_approved: self.prove == Prove::OnePull,
            ..request
        }
    }

    /// Waits for the set-up, and gives `work` the engine for one target.
    pub(super) fn with_project<T>(
        &self,
        target: &str,
        view: &TestingView,
        work: impl FnOnce(&ProjectSetup, &Context, Permit) -> Result<T>,
    ) -> Result<T> {
        // What the pull request adds is downloaded there or not at all, so no program decides whether it is.
        self.wait_until_ready(view);
        let too_late = || {
            Err(anyhow!(
                "the pull request changes the packages of {target}, which were not downloaded before the passes began"
            ))
        };
        if let Some(setup) = self
            .projects
            .iter()
            .find(|setup| setup.project.target() == target)
        {
            return self.in_context(view, |context| work(setup, context, &too_late));
        }
        let project = runners::project_for(self.profile, &view.subject.pr.sitl_targets, target)
            .context("no such project")?;
        let new = || Arc::new(ProjectSetup::new(project, self.profile));
        let setup = self
            .own_projects
            .lock()
            .unwrap()
            .entry(target.into())
            .or_insert_with(new)
            .clone();
        self.in_context(view, |context| work(&setup, context, &too_late))
    }

    /// The projects whose tests may run, each with its toolchain's version. It waits for no download and no build.
    pub fn usable_projects(&self, view: &TestingView) -> Vec<(Project, String)> {
        let pr = &view.subject.pr;
        if self.check_gate(view).is_err() {
            return vec![];
        }
        if self.profile.harness != Harness::BuiltIn {
            let projects = pr
                .sitl_targets
                .iter()
                .filter_map(|target| runners::project_for(self.profile, &pr.sitl_targets, target));
            return projects.map(|project| (project, String::new())).collect();
        }
        let context = self.context(view, &view.subject.snapshot, &|| false);
        let mut usable = Vec::new();
        self.for_nearest_projects(view, |setup| {
            let version = setup.toolchain_version(&context);
            usable.extend(
                version
                    .iter()
                    .map(|version| (setup.project.clone(), version.to_string())),
            );
            version.is_ok()
        });
        usable
    }

    /// Fails where the gate is sure to deny every run.
    fn check_gate(&self, view: &TestingView) -> Result<()> {
        let (policy, key) = self.profile.gate_for(view.subject.pr.from_fork);
        let can_be_answered = self.prove == Prove::OnePull
            || view.keeper.gates.approver.is_some()
            || !self.profile.arbiter.is_empty();
        if policy == Policy::Deny || (policy == Policy::Ask && !can_be_answered) {
            bail!(
                "`{key}` under [sitl.{}] does not allow this pull request's code to run",
                self.profile.name
            );
        }
        Ok(())
    }

    /// None while the set-up goes on.
    pub fn readiness(&self) -> Option<&Readiness> {
        self.readiness.get()
    }

    pub fn wait_until_ready(&self, view: &TestingView) -> &Readiness {
        view.keeper.meter.while_waiting(|| self.finish_set_up(view))
    }

    fn finish_set_up(&self, view: &TestingView) -> &Readiness {
        self.readiness.get_or_init(|| {
            let readiness = self.set_up(view).map_err(|error| describe(&error));
            if let Err(cause) = &readiness
                && self.profile.harness == Harness::BuiltIn
            {
                self.warn_once(
                    view,
                    "no test can run, so the review goes on without proof",
                    cause,
                );
            }
            readiness
        })
    }

    /// Sets the tests up while `work` goes on, and gives that up when it is done.
    pub(super) fn alongside<T>(&self, view: &TestingView, work: impl FnOnce() -> T) -> T {
        std::thread::scope(|scope| {
            scope.spawn(|| {
                let Ok(ready) = self.finish_set_up(view) else {
                    return;
                };
                let (policy, _) = self.profile.gate_for(view.subject.pr.from_fork);
                if let Some((project, _)) = ready.first()
                    && let Some(setup) = self
                        .projects
                        .iter()
                        .find(|setup| setup.project.target() == project.target())
                    && (policy == Policy::Allow || self.prove == Prove::OnePull)
                {
                    // A failure is kept, and is told to whoever runs a test.
                    let _ = self.in_context(view, |context| {
                        setup.build_head(context, &|| view.permit_download())
                    });
                }
            });
            let result = work();
            self.is_closed.store(true, Ordering::Relaxed);
            result
        })
    }

    /// For `host doctor`. No code of the pull request runs.
    pub fn try_bases(&self, view: &TestingView) -> Vec<(String, Result<String>)> {
        let mut tried = Vec::new();
        self.for_nearest_projects(view, |setup| {
            let trial = self.in_context(view, |context| setup.try_base(context).map(Into::into));
            tried.push((setup.project.target(), trial));
            tried.last().is_some_and(|(_, trial)| trial.is_ok())
        });
        tried
    }

    fn set_up(&self, view: &TestingView) -> Result<Vec<(Project, String)>> {
        let pr = &view.subject.pr;
        self.check_gate(view)?;
        if self.profile.harness != Harness::BuiltIn {
            return Ok(vec![]);
        }
        if self.projects.is_empty() {
            return Err(refusal(
                "the target branch has no project for a built-in runner",
                "docs/sitl.md says how to write a profile",
            ));
        }
        if self.profile.gate != Policy::Allow {
            let question = view
                .keeper
                .question(TRY_BASE, json!({"commit": pr.base_sha}), vec![]);
            view.keeper
                .pass(&self.gate_request(format!("host/{TRY_BASE}/1"), question, false))?;
        }
        let (mut ready, mut failures) = (Vec::new(), Vec::new());
        self.for_nearest_projects(view, |setup| {
            let trial = self.in_context(view, |context| {
                let trial = setup.try_base(context)?;
                setup
                    .download_head(context, &|| view.permit_download())
                    .map(|()| trial)
            });
            match &trial {
                Ok(trial) => ready.push((setup.project.clone(), trial.to_string())),
                Err(error) => {
                    failures.push(format!("{}: {}", setup.project.target(), describe(error)))
                }
            }
            trial.is_ok()
        });
        if ready.is_empty() {
            bail!(failures.join("\n"));
        }
        failures
            .iter()
            .for_each(|failure| self.warn_once(view, "some tests cannot run", failure));
        Ok(ready)
    }

    /// The nearest, and then each that holds a changed source file which no working one does.
    fn for_nearest_projects(
        &self,
        view: &TestingView,
        mut works: impl FnMut(&ProjectSetup) -> bool,
    ) {
        let mut uncovered: Vec<_> = view
            .subject
            .pr
            .files
            .iter()
            .map(|file| file.path.as_str())
            .collect();
        let mut tried = 0;
        for setup in &self.projects {
            let is_its_own =
                |file: &&str| setup.project.owns(file) && setup.project.is_source(file);
            if tried == 0 || (tried < PREPARED_PROJECTS && uncovered.iter().any(is_its_own)) {
                tried += 1;
                if works(setup) {
                    uncovered.retain(|file| !is_its_own(file));
                }
            }
        }
    }

    fn should_stop(&self, view: &TestingView) -> bool {
        self.is_closed.load(Ordering::Relaxed) || view.keeper.meter.stop().is_some()
    }

    fn in_context<T>(
        &self,
        view: &TestingView,
        work: impl FnOnce(&Context) -> Result<T>,
    ) -> Result<T> {
        work(&self.context(view, self.snapshot(view)?, &|| self.should_stop(view)))
    }

    fn context<'b>(
        &'b self,
        view: &'b TestingView,
        snapshot: &'b Snapshot,
        should_stop: &'b (dyn Fn() -> bool + Sync),
    ) -> Context<'b> {
        Context {
            host: self.host,
            profile: self.profile,
            pr: &view.subject.pr,
            snapshot,
            symbols: view.symbols,
            origin: &self.origin,
            grant: view.grant,
            retries_set_up: self.retries_set_up,
            observer: view.keeper.observer,
            should_stop,
        }
    }

    fn snapshot<'b>(&'b self, view: &'b TestingView) -> Result<&'b Snapshot> {
        let snapshot = &view.subject.snapshot;
        let Some(target) = view.target else {
            return Ok(snapshot);
        };
        let graft = || {
            submodules::graft(snapshot, target, self.git, &|text| {
                view.keeper.observer.warn(text)
            })
        };
        self.with_submodules
            .get_or_init(graft)
            .as_ref()
            .map_err(copy_of)
    }
}
