//! What stands behind `run-sitl` for one pull request, and its set-up, which goes on while the first passes read.

use super::backends::Backends;
use super::download_gate::grant_for;
use super::gates;
use crate::adapters::git::{Git, Snapshot, submodules};
use crate::adapters::runners::Project;
use crate::app::source::Fetched;
use crate::app::testing::{ProjectSetup, Sandbox, SitlHost, SitlPlan, SitlRunner};
use crate::config::{Harness, Profile, Prove};
use crate::domain::policy::gate::{GateRequest, Policy};
use crate::domain::policy::question::Question;
use crate::domain::proof::receipt::Receipt;
use crate::domain::run::functions::SitlError;
use crate::util::error::describe;
use anyhow::{Context, Result, anyhow, bail};
use serde_json::json;
use std::collections::{HashMap, HashSet};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

/// The most projects that are set up before a program asks for them.
const PREPARED_PROJECTS: usize = 3;
const TRY_BASE: &str = "try-base";

pub struct SitlBackend<'a> {
    pub profile: &'a Profile,
    host: SitlHost<'a>,
    git: &'a Git,
    prove: Prove,
    /// Where the code comes from.
    origin: String,
    /// The snapshot with its submodules. They are fetched for the first run.
    with_submodules: OnceLock<Result<Snapshot>>,
    /// A lock for each request, by its receipt's id.
    under_way: Mutex<HashMap<String, Arc<Mutex<()>>>>,
    /// Empty unless the profile has built-in runners.
    projects: Vec<ProjectSetup>,
    readiness: OnceLock<Readiness>,
    is_closed: AtomicBool,
    warned: Mutex<HashSet<String>>,
}

/// The projects whose tests ran at the base, each with what that showed. Else, for the operator, why none did.
pub type Readiness = Result<Vec<(Project, String)>, String>;

impl<'a> SitlBackend<'a> {
    pub fn new(
        host: SitlHost<'a>,
        profile: &'a Profile,
        git: &'a Git,
        prove: Prove,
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
            prove,
            origin: fetched.code.key(),
            with_submodules: OnceLock::new(),
            under_way: Mutex::default(),
            projects: targets
                .iter()
                .filter_map(|target| Some(ProjectSetup::new(Project::named(target)?, profile)))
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

    pub(super) fn warn_once(&self, backends: &Backends, what: &str, cause: &str) {
        if self.warned.lock().unwrap().insert(cause.into()) && !self.should_stop(backends) {
            backends.observer.warn(&format!("{what}: {cause}"));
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

    pub(super) fn run(
        &self,
        plan: &SitlPlan,
        backends: &Backends,
    ) -> Result<Result<(Receipt, String), SitlError>> {
        let Some(project) = &plan.project else {
            let Backends {
                subject,
                meter,
                observer,
                ..
            } = *backends;
            let snapshot = self.snapshot(backends)?;
            return SitlRunner {
                host: self.host,
                pr: &subject.pr,
                snapshot,
                origin: &self.origin,
                meter,
                observer,
            }
            .run(plan);
        };
        // What the pull request adds is downloaded there or not at all, so no program decides whether it is.
        self.wait_until_ready(backends);
        let setup = self
            .projects
            .iter()
            .find(|setup| setup.project == *project)
            .context("no such project")?;
        let too_late = || {
            Err(anyhow!(
                "the pull request changes the packages of {}, which were not downloaded before the passes began",
                project.target()
            ))
        };
        self.in_sandbox(backends, |sandbox| {
            setup.run(plan, sandbox, &too_late, &backends.symbols)
        })
    }

    /// None while the set-up goes on.
    pub fn readiness(&self) -> Option<&Readiness> {
        self.readiness.get()
    }

    pub fn wait_until_ready(&self, backends: &Backends) -> &Readiness {
        backends
            .meter
            .while_waiting(|| self.finish_set_up(backends))
    }

    fn finish_set_up(&self, backends: &Backends) -> &Readiness {
        self.readiness.get_or_init(|| {
            let readiness = self.set_up(backends).map_err(|error| describe(&error));
            if let Err(cause) = &readiness
                && self.profile.harness == Harness::BuiltIn
            {
                self.warn_once(
                    backends,
                    "no test can run, so the review goes on without proof",
                    cause,
                );
            }
            readiness
        })
    }

    /// Sets the tests up while `work` goes on, and gives that up when it is done.
    pub(super) fn alongside<T>(&self, backends: &Backends, work: impl FnOnce() -> T) -> T {
        std::thread::scope(|scope| {
            scope.spawn(|| {
                let Ok(ready) = self.finish_set_up(backends) else {
                    return;
                };
                let (policy, _) = self.profile.gate_for(backends.subject.pr.from_fork);
                if let Some((project, _)) = ready.first()
                    && let Some(setup) =
                        self.projects.iter().find(|setup| setup.project == *project)
                    && (policy == Policy::Allow || self.prove == Prove::OnePull)
                {
                    // A failure is kept, and is told to whoever runs a test.
                    let _ = self.in_sandbox(backends, |sandbox| {
                        setup.build_head(sandbox, &|| backends.permit_download())
                    });
                }
            });
            let result = work();
            self.is_closed.store(true, Ordering::Relaxed);
            result
        })
    }

    /// For `host doctor`. No code of the pull request runs.
    pub fn try_bases(&self, backends: &Backends) -> Vec<(String, Result<String>)> {
        let mut tried = Vec::new();
        self.for_nearest_projects(backends, |setup| {
            let trial =
                self.in_sandbox(backends, |sandbox| setup.try_base(sandbox).map(Into::into));
            tried.push((setup.project.target(), trial));
            tried.last().is_some_and(|(_, trial)| trial.is_ok())
        });
        tried
    }

    fn set_up(&self, backends: &Backends) -> Result<Vec<(Project, String)>> {
        let pr = &backends.subject.pr;
        let (policy, key) = self.profile.gate_for(pr.from_fork);
        let can_be_answered = self.prove == Prove::OnePull || backends.gates.approver.is_some();
        if policy == Policy::Deny || (policy == Policy::Ask && !can_be_answered) {
            bail!(
                "`{key}` under [sitl.{}] does not allow this pull request's code to run",
                self.profile.name
            );
        }
        if self.profile.harness != Harness::BuiltIn {
            return Ok(vec![]);
        }
        if self.projects.is_empty() {
            bail!(
                "the target branch has no project for pytest, cargo, Go, vitest, jest or ctest\nhint: docs/sitl.md says how to write a profile"
            );
        }
        if self.profile.gate != Policy::Allow {
            let question = backends.question(TRY_BASE, json!({"commit": pr.base_sha}), vec![]);
            backends.pass_gate(&self.gate_request(
                format!("host/{TRY_BASE}/1"),
                question,
                false,
            ))?;
        }
        let (mut ready, mut failures) = (Vec::new(), Vec::new());
        self.for_nearest_projects(backends, |setup| {
            let trial = self.in_sandbox(backends, |sandbox| {
                let trial = setup.try_base(sandbox)?;
                setup
                    .download_head(sandbox, &|| backends.permit_download())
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
            .for_each(|failure| self.warn_once(backends, "some tests cannot run", failure));
        Ok(ready)
    }

    /// The nearest, and then each that holds a changed source file which no working one does.
    fn for_nearest_projects(
        &self,
        backends: &Backends,
        mut works: impl FnMut(&ProjectSetup) -> bool,
    ) {
        let mut uncovered: Vec<_> = backends
            .subject
            .pr
            .files
            .iter()
            .map(|file| file.path.as_str())
            .collect();
        let mut tried = 0;
        for setup in &self.projects {
            let is_its_own =
                |file: &&str| setup.project.owns(file) && setup.project.runner.is_source(file);
            if tried == 0 || (tried < PREPARED_PROJECTS && uncovered.iter().any(is_its_own)) {
                tried += 1;
                if works(setup) {
                    uncovered.retain(|file| !is_its_own(file));
                }
            }
        }
    }

    fn should_stop(&self, backends: &Backends) -> bool {
        self.is_closed.load(Ordering::Relaxed) || backends.meter.stop().is_some()
    }

    fn in_sandbox<T>(
        &self,
        backends: &Backends,
        work: impl FnOnce(&Sandbox) -> Result<T>,
    ) -> Result<T> {
        work(&Sandbox {
            host: self.host,
            profile: self.profile,
            pr: &backends.subject.pr,
            snapshot: self.snapshot(backends)?,
            origin: &self.origin,
            grant: grant_for(backends.policy),
            observer: backends.observer,
            should_stop: &|| self.should_stop(backends),
        })
    }

    fn snapshot<'b>(&'b self, backends: &'b Backends) -> Result<&'b Snapshot> {
        let snapshot = &backends.subject.snapshot;
        let Some(target) = backends.target else {
            return Ok(snapshot);
        };
        let graft = || {
            submodules::graft(snapshot, target, self.git, &|text| {
                backends.observer.warn(text)
            })
        };
        self.with_submodules
            .get_or_init(graft)
            .as_ref()
            .map_err(|error| anyhow!(describe(error)))
    }
}
