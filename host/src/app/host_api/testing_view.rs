//! Gives a review the test engine: it passes the gate, and sets the projects up while the first passes read.

use super::download_gate::DownloadGate;
use super::gatekeeper::Gatekeeper;
use super::gates;
use super::sitl_backend::{Readiness, SitlBackend};
use crate::adapters::ecosystems::{Grant, Permit};
use crate::adapters::git::submodules::{self, TargetBranch};
use crate::adapters::git::{Snapshot, Subject};
use crate::adapters::runners::{self, Project};
use crate::adapters::symbols::Symbols;
use crate::app::dependencies::Dependencies;
use crate::app::testing::{Context, ProjectSetup};
use crate::config::{Harness, Profile, Prove};
use crate::domain::policy::gate::{GateRequest, Policy};
use crate::domain::policy::question::Question;
use crate::util::error::{copy_of, describe, refusal};
use anyhow::{Context as _, Result, anyhow, bail};
use serde_json::json;
use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::Ordering;

/// The most projects that are set up before a program asks for them.
const PREPARED_PROJECTS: usize = 3;
const TRY_BASE: &str = "try-base";

/// What setting tests up and running them needs of a review.
pub(crate) struct TestingView<'a> {
    pub(super) backend: &'a SitlBackend<'a>,
    pub subject: &'a Subject,
    pub(super) symbols: &'a Symbols<'a>,
    pub(super) keeper: Gatekeeper<'a>,
    pub(super) grant: Grant,
    pub(super) target: Option<&'a TargetBranch>,
    pub(super) download_gate: &'a DownloadGate,
    pub(super) dependencies: &'a Dependencies<'a>,
}

impl<'a> TestingView<'a> {
    pub(crate) fn profile(&self) -> &'a Profile {
        self.backend.profile
    }

    fn permit_download(&self) -> Result<()> {
        self.download_gate
            .pass(&self.keeper, self.dependencies, false)
    }

    pub(super) fn warn_once(&self, what: &str, cause: &str) {
        if self.backend.warned.lock().unwrap().insert(cause.into()) && !self.should_stop() {
            self.keeper.observer.warn(&format!("{what}: {cause}"));
        }
    }

    /// The gate for running code, which a typed `--prove` answers.
    pub(super) fn gate_request(
        &self,
        id: String,
        question: Question,
        from_fork: bool,
    ) -> GateRequest {
        let request = gates::request_under(self.profile(), id, question, from_fork);
        GateRequest {
            is_approved: self.backend.prove == Prove::OnePull,
            ..request
        }
    }

    /// Waits for the set-up, and gives `work` the engine for one target.
    pub(super) fn with_project<T>(
        &self,
        target: &str,
        work: impl FnOnce(&ProjectSetup, &Context, Permit) -> Result<T>,
    ) -> Result<T> {
        // What the pull request adds is downloaded there or not at all, so no program decides whether it is.
        self.wait_until_ready();
        let too_late = || {
            Err(anyhow!(
                "the pull request changes the packages of {target}, which were not downloaded before the passes began"
            ))
        };
        if let Some(setup) = self
            .backend
            .projects
            .iter()
            .find(|setup| setup.project.target() == target)
        {
            return self.in_context(|context| work(setup, context, &too_late));
        }
        let project = runners::project_for(self.profile(), &self.subject.pr.sitl_targets, target)
            .context("no such project")?;
        let new = || Arc::new(ProjectSetup::new(project, self.profile()));
        let setup = self
            .backend
            .own_projects
            .lock()
            .unwrap()
            .entry(target.into())
            .or_insert_with(new)
            .clone();
        self.in_context(|context| work(&setup, context, &too_late))
    }

    /// The projects whose tests may run, each with its toolchain's version. It waits for no download and no build.
    pub(crate) fn usable_projects(&self) -> Vec<(Project, String)> {
        let pr = &self.subject.pr;
        if self.check_gate().is_err() {
            return vec![];
        }
        if self.profile().harness != Harness::BuiltIn {
            let projects = pr.sitl_targets.iter().filter_map(|target| {
                runners::project_for(self.profile(), &pr.sitl_targets, target)
            });
            return projects.map(|project| (project, String::new())).collect();
        }
        let context = self.context(&self.subject.snapshot, &|| false);
        let mut usable = Vec::new();
        self.for_nearest_projects(|setup| {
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

    /// The targets that hold a changed source file. Under an operator's profile, any may.
    pub(super) fn touched_targets(&self) -> Vec<String> {
        if self.profile().harness != Harness::BuiltIn {
            return self.subject.pr.sitl_targets.clone();
        }
        let projects = self.backend.projects.iter().map(|setup| &setup.project);
        // The nearest project comes first, and speaks for the file.
        let owner_of = |file: &str| {
            projects
                .clone()
                .find(|project| project.owns(file) && project.is_source(file))
        };
        let owners = self
            .subject
            .pr
            .files
            .iter()
            .filter_map(|file| owner_of(&file.path));
        Vec::from_iter(BTreeSet::from_iter(owners.map(Project::target)))
    }

    /// Fails where the gate is sure to deny every run.
    fn check_gate(&self) -> Result<()> {
        let (policy, key) = self.profile().gate_for(self.subject.pr.from_fork);
        let can_be_answered = self.backend.prove == Prove::OnePull
            || self.keeper.gates.approver.is_some()
            || !self.profile().arbiter.is_empty();
        if policy == Policy::Deny || (policy == Policy::Ask && !can_be_answered) {
            bail!(
                "`{key}` under [sitl.{}] does not allow this pull request's code to run",
                self.profile().name
            );
        }
        Ok(())
    }

    /// None while the set-up goes on.
    pub(crate) fn readiness(&self) -> Option<&Readiness> {
        self.backend.readiness.get()
    }

    pub(crate) fn wait_until_ready(&self) -> &Readiness {
        self.keeper.meter.while_waiting(|| self.finish_set_up())
    }

    fn finish_set_up(&self) -> &Readiness {
        self.backend.readiness.get_or_init(|| {
            let readiness = self.set_up().map_err(|error| describe(&error));
            if let Err(cause) = &readiness
                && self.profile().harness == Harness::BuiltIn
            {
                self.warn_once("no test can run", cause);
            }
            readiness
        })
    }

    /// Sets the tests up while `work` goes on, and gives that up when it is done.
    pub(super) fn alongside<T>(&self, work: impl FnOnce() -> T) -> T {
        std::thread::scope(|scope| {
            scope.spawn(|| {
                let Ok(ready) = self.finish_set_up() else {
                    return;
                };
                let (policy, _) = self.profile().gate_for(self.subject.pr.from_fork);
                if let Some((project, _)) = ready.first()
                    && let Some(setup) = self
                        .backend
                        .projects
                        .iter()
                        .find(|setup| setup.project.target() == project.target())
                    && (policy == Policy::Allow || self.backend.prove == Prove::OnePull)
                {
                    // A failure is kept, and is told to whoever runs a test.
                    let _ = self.in_context(|context| {
                        setup.build_head(context, &|| self.permit_download())
                    });
                }
            });
            let result = work();
            self.backend.is_closed.store(true, Ordering::Relaxed);
            result
        })
    }

    /// For `host doctor`. No code of the pull request runs.
    pub(crate) fn try_bases(&self) -> Vec<(String, Result<String>)> {
        let mut tried = Vec::new();
        self.for_nearest_projects(|setup| {
            let trial = self.in_context(|context| setup.try_base(context).map(Into::into));
            tried.push((setup.project.target(), trial));
            tried.last().is_some_and(|(_, trial)| trial.is_ok())
        });
        tried
    }

    fn set_up(&self) -> Result<Vec<(Project, String)>> {
        let pr = &self.subject.pr;
        self.check_gate()?;
        if self.profile().harness != Harness::BuiltIn {
            return Ok(vec![]);
        }
        if self.backend.projects.is_empty() {
            return Err(refusal(
                "the target branch has no project for a built-in runner",
                "docs/sitl.md says how to write a profile",
            ));
        }
        if self.profile().gate != Policy::Allow {
            let question = self
                .keeper
                .question(TRY_BASE, json!({"commit": pr.base_sha}), vec![]);
            self.keeper
                .pass(&self.gate_request(format!("host/{TRY_BASE}/1"), question, false))?;
        }
        let (mut ready, mut failures) = (Vec::new(), Vec::new());
        self.for_nearest_projects(|setup| {
            let trial = self.in_context(|context| {
                let trial = setup.try_base(context)?;
                setup
                    .download_head(context, &|| self.permit_download())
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
            .for_each(|failure| self.warn_once("some tests cannot run", failure));
        Ok(ready)
    }

    /// The nearest, and then each that holds a changed source file which no working one does.
    fn for_nearest_projects(&self, mut works: impl FnMut(&ProjectSetup) -> bool) {
        let mut uncovered: Vec<_> = self
            .subject
            .pr
            .files
            .iter()
            .map(|file| file.path.as_str())
            .collect();
        let mut tried = 0;
        for setup in &self.backend.projects {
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

    pub(super) fn should_stop(&self) -> bool {
        self.backend.is_closed.load(Ordering::Relaxed) || self.keeper.meter.stop().is_some()
    }

    fn in_context<T>(&self, work: impl FnOnce(&Context) -> Result<T>) -> Result<T> {
        work(&self.context(self.snapshot()?, &|| self.should_stop()))
    }

    fn context<'b>(
        &'b self,
        snapshot: &'b Snapshot,
        should_stop: &'b (dyn Fn() -> bool + Sync),
    ) -> Context<'b> {
        Context {
            host: self.backend.host,
            profile: self.profile(),
            pr: &self.subject.pr,
            snapshot,
            symbols: self.symbols,
            origin: &self.backend.origin,
            grant: self.grant,
            retries_set_up: self.backend.retries_set_up,
            observer: self.keeper.observer,
            should_stop,
        }
    }

    fn snapshot(&self) -> Result<&Snapshot> {
        let snapshot = &self.subject.snapshot;
        let Some(target) = self.target else {
            return Ok(snapshot);
        };
        let graft = || {
            submodules::graft(snapshot, target, self.backend.git, &|text| {
                self.keeper.observer.warn(text)
            })
        };
        self.backend
            .with_submodules
            .get_or_init(graft)
            .as_ref()
            .map_err(copy_of)
    }
}
