//! The host's own trial of a finding's fix: the very suggestion or patch that would be delivered.

use super::backends::Backends;
use super::run_sitl;
use crate::adapters::git::Files;
use crate::adapters::runners::Project;
use crate::config::Harness;
use crate::domain::change::pull_request::Revision;
use crate::domain::findings::draft::Finding;
use crate::domain::findings::repair;
use crate::domain::proof::label::{Evidence, FixCheck};
use crate::domain::proof::receipt::Receipt;
use crate::domain::run::functions::{SitlError, SitlRequest};
use anyhow::Result;

const NEIGHBOURING_FILES: usize = 4;

#[derive(Default)]
pub struct FixTrial {
    pub check: Option<FixCheck>,
    /// The finding's test ran with its suggestion, and did not pass.
    pub suggestion_fails: bool,
}

impl FixTrial {
    /// A suggestion that does not work, or that is not the fix which does, is not offered.
    pub fn apply_to(&self, finding: &mut Finding) {
        if self.suggestion_fails
            || self
                .check
                .as_ref()
                .is_some_and(|check| check.suggestion.is_none())
        {
            finding.suggestion = None;
        }
    }
}

/// Why there is no receipt.
enum NoRun {
    /// The request itself is at fault, as where a fix removes a test.
    Invalid,
    Unavailable,
}

impl Backends<'_> {
    /// Receipts are kept, so a second trial of the same fix runs nothing. Only built-in runners know which tests lie near.
    pub fn try_fix(&self, finding: &Finding) -> Result<FixTrial> {
        let mut trial = FixTrial::default();
        if finding.evidence.is_empty()
            || !self
                .sitl
                .as_ref()
                .is_some_and(|sitl| sitl.profile.harness == Harness::BuiltIn)
        {
            return Ok(trial);
        }
        let receipts = self.gates.journal.receipts();
        let evidence = Evidence::of(finding, &receipts);
        let Some(failing) = evidence.failing() else {
            return Ok(trial);
        };
        if let Some(suggested) = repair::suggestion_as_patch(finding, self.subject) {
            let patch = suggested + failing.patch.as_deref().unwrap_or_default();
            match self.run_at_head(&failing.target, &failing.requested_tests, Some(patch))? {
                Ok(run) if evidence.is_mended_in(&run) => {
                    trial.check = self.check_neighbours(&run, finding.suggestion.clone())?
                }
                Ok(run) => {
                    trial.suggestion_fails = run.code_edits.len() == 1
                        && !run.edits_build
                        && run.test_edits == failing.test_edits
                }
                Err(_) => {}
            }
        }
        let is_sound =
            |check: &Option<FixCheck>| check.as_ref().is_some_and(|check| check.broken.is_empty());
        if !is_sound(&trial.check)
            && let Some(run) = evidence.fixed()
        {
            let of_patch = self.check_neighbours(run, None)?;
            if trial.check.is_none() || is_sound(&of_patch) {
                trial.check = of_patch;
            }
        }
        Ok(trial)
    }

    /// None where they could not be run.
    fn check_neighbours(
        &self,
        fixed: &Receipt,
        suggestion: Option<String>,
    ) -> Result<Option<FixCheck>> {
        let Some(project) = Project::named(&fixed.target) else {
            return Ok(None);
        };
        let head = Files::new(&self.subject.snapshot.head, &*self.subject.snapshot.blobs);
        let patched: Vec<_> = fixed
            .code_edits
            .keys()
            .chain(fixed.test_edits.keys())
            .map(String::as_str)
            .collect();
        let mut check = FixCheck {
            receipt: fixed.id.clone(),
            suggestion,
            neighbours: vec![],
            passing: 0,
            broken: vec![],
        };
        // Without the patch's edits to tests, which could weaken the very test that the fix breaks.
        let fix_alone = repair::with_headers(fixed, &fixed.code_diffs, &|file| !head.has(file));
        for file in project.tests_near(head, &patched, NEIGHBOURING_FILES) {
            let tests = [file];
            let before = match self.run_at_head(&fixed.target, &tests, None)? {
                Ok(run) if !run.passed_tests.is_empty() => run.passed_tests,
                Err(NoRun::Unavailable) => return Ok(None),
                _ => continue,
            };
            let after = match self.run_at_head(&fixed.target, &tests, Some(fix_alone.clone()))? {
                Ok(run) => run.passed_tests,
                Err(NoRun::Invalid) => vec![],
                Err(NoRun::Unavailable) => return Ok(None),
            };
            let after: std::collections::HashSet<_> = after.into_iter().collect();
            check.passing += before.len();
            check
                .broken
                .extend(before.into_iter().filter(|test| !after.contains(test)));
            check.neighbours.extend(tests);
        }
        Ok(Some(check))
    }

    fn run_at_head(
        &self,
        target: &str,
        tests: &[String],
        patch: Option<String>,
    ) -> Result<Result<Receipt, NoRun>> {
        let request = SitlRequest {
            target: target.into(),
            tests: tests.into(),
            at: Revision::Head,
            patch,
            builds_on: None,
            script: None,
        };
        // The journal tells calls apart by their id and their arguments together.
        Ok(
            match run_sitl::run(self, "host/fix-check/1".into(), request, usize::MAX)? {
                Ok(run) => self
                    .gates
                    .journal
                    .receipts()
                    .into_iter()
                    .find(|receipt| receipt.id == run.receipt)
                    .ok_or(NoRun::Unavailable),
                Err(SitlError::Invalid(_)) => Err(NoRun::Invalid),
                Err(_) => Err(NoRun::Unavailable),
            },
        )
    }
}
