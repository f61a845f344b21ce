//! The test of a VERIFIED finding, kept so that a later review can run it again.

use crate::domain::proof::receipt::Receipt;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StoredTest {
    pub target: String,
    /// None where it was the build that failed.
    pub test: Option<String>,
    /// What the runner was asked for.
    pub requested: Vec<String>,
    /// The reviewer's edits to tests.
    pub patch: Option<String>,
    /// See [`Receipt::harness`].
    pub harness: Option<String>,
    pub pr_changed_harness: bool,
    /// After how long it was taken to hang.
    pub hang_seconds: Option<f64>,
}

impl StoredTest {
    pub fn of(test: Option<&str>, failing: &Receipt) -> Self {
        let rounds = f64::from(failing.rounds.unwrap_or(1));
        Self {
            target: failing.target.clone(),
            test: test.map(str::to_owned),
            requested: failing.requested_tests.clone(),
            patch: failing.patch.clone(),
            harness: failing.harness.clone(),
            pr_changed_harness: failing.pr_changes_harness,
            hang_seconds: (!failing.hung_tests.is_empty()).then(|| failing.seconds / rounds),
        }
    }

    /// Whether a later run rests on the same test, helpers and settings.
    pub fn has_the_harness_of(&self, run: &Receipt) -> bool {
        match &self.harness {
            Some(_) => self.harness == run.harness,
            None => !self.pr_changed_harness && !run.pr_changes_harness,
        }
    }
}
