//! All that a trial depends on. The same inquiry gets the same report, so it is tried once.

use crate::domain::change::pull_request::{LineRange, Revision};
use crate::domain::findings::draft::Finding;
use crate::domain::proof::claim::{self, Claim};
use crate::domain::proof::receipt::Receipt;
use crate::domain::proof::test_block::short_name;
use serde::{Serialize, Serializer};
use std::collections::BTreeSet;

/// Each costs several builds.
const MAX_FIXES: usize = 2;
const MAX_OTHER_RUNS: usize = 3;

#[derive(Serialize)]
pub(crate) struct Inquiry<'a> {
    pub(super) path: &'a str,
    pub(super) at: Revision,
    pub(super) lines: Option<LineRange>,
    pub(super) suggestion: Option<&'a str>,
    /// None where it is the build that fails.
    pub(super) test: Option<&'a str>,
    #[serde(serialize_with = "as_id")]
    pub failing: &'a Receipt,
    pub(super) fixes: Vec<CitedRun<'a>>,
    /// The runs at the head in which the reviewer has other tests.
    pub(super) other_runs: Vec<CitedRun<'a>>,
    /// The tests in those that are other findings' own.
    pub(super) taken_tests: BTreeSet<&'a str>,
    #[serde(skip)]
    pub(super) finding: &'a Finding,
}

#[derive(Serialize)]
pub(super) struct CitedRun<'a> {
    #[serde(serialize_with = "as_id")]
    pub run: &'a Receipt,
    /// Whether it may serve other findings too.
    pub is_shared: bool,
}

fn as_id<S: Serializer>(run: &&Receipt, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&run.id)
}

impl<'a> Inquiry<'a> {
    /// None where the finding points at no failure. `others` are the rest of the review's findings.
    pub(crate) fn about(
        finding: &'a Finding,
        others: &[&Finding],
        all: &'a [Receipt],
    ) -> Option<Self> {
        let Claim { test, run: failing } = claim::of(finding, all).ok()?;
        let is_another = |other: &str| Some(short_name(other)) != test.map(short_name);
        let has_other_failures = failing.failed_tests.iter().any(|other| is_another(other));
        let as_cited = |run: &'a Receipt| CitedRun {
            run,
            is_shared: has_other_failures
                || others.iter().any(|other| other.evidence.contains(&run.id)),
        };
        let mut cited = claim::cited(&finding.evidence, all);
        cited.retain(|run| run.target == failing.target);
        cited.reverse();

        let passes = |run: &Receipt| match test {
            // A crash goes by the name that was requested, and a pass by its runner's.
            Some(test) => {
                run.passed_tests.iter().any(|passed| passed == test)
                    || (run.requested_tests == [test] && run.failed_tests.is_empty())
            }
            None => run.has_built(),
        };
        let fixes = cited
            .iter()
            .copied()
            .filter(|run| run.is_a_fix() && passes(run));
        let has_other_tests = |run: &&Receipt| {
            run.why_no_witness().is_none() && run.tests().iter().any(|other| Some(*other) != test)
        };
        let other_runs: Vec<_> = cited
            .iter()
            .copied()
            .filter(has_other_tests)
            .take(MAX_OTHER_RUNS)
            .collect();
        let claimed = others
            .iter()
            .filter_map(|other| claim::of(other, all).ok()?.test);
        Some(Self {
            path: &finding.path,
            at: finding.at,
            lines: finding.lines,
            suggestion: finding.suggestion.as_deref(),
            test,
            failing,
            fixes: fixes.take(MAX_FIXES).map(as_cited).collect(),
            taken_tests: claimed
                .filter(|taken| other_runs.iter().any(|run| run.has_failed(taken)))
                .collect(),
            other_runs: other_runs
                .into_iter()
                .map(|run| CitedRun {
                    run,
                    is_shared: false,
                })
                .collect(),
            finding,
        })
    }
}
