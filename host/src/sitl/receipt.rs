//! What a run left, and what a set of runs proves.

use crate::pr::{Revision, wit_name};
use crate::text;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    Passed,
    Failed,
    BuildFailed,
    TimedOut,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Receipt {
    pub id: String,
    pub target: String,
    pub at: Revision,
    pub commit: String,
    pub patch: Option<String>,
    /// A hash of each file as the patch left it: those of the test harness, and the others.
    pub test_edits: BTreeMap<String, String>,
    pub code_edits: BTreeMap<String, String>,
    /// Without `test-paths` a fix cannot be told from an edit to the test.
    pub has_test_paths: bool,
    /// A build script can rewrite anything, so a patch to one is no fix.
    pub edits_build: bool,
    pub pr_changes_harness: bool,
    pub commands: Vec<Vec<String>>,
    pub outcome: Outcome,
    /// Only tests that ran to their end within the limits are in these two.
    pub passed_tests: Vec<String>,
    pub failed_tests: Vec<String>,
    pub log: String,
    pub seconds: f64,
}

/// Two runs between which one test differs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Proof {
    pub test: String,
    pub fails_in: String,
    pub passes_in: String,
    /// Whether it passes at the head with a fix, and not at the base.
    pub by_fix: bool,
}

impl Proof {
    pub fn among(receipts: &[&Receipt]) -> Option<Self> {
        let mut failing =
            receipts.iter().filter(|run| run.at == Revision::Head && run.outcome == Outcome::Failed);
        failing.find_map(|failing| receipts.iter().find_map(|passing| Self::between(failing, passing)))
    }

    fn between(failing: &Receipt, passing: &Receipt) -> Option<Self> {
        let by_fix = passing.at == Revision::Head;
        // The failing run may add a test. A patch to the code could be what breaks it, even one that the base survives.
        let is_comparable = match (by_fix, failing.has_test_paths) {
            (false, true) => passing.patch == failing.patch && failing.code_edits.is_empty(),
            (false, false) => passing.patch == failing.patch && passing.code_edits == failing.code_edits,
            (true, has_test_paths) => {
                let is_fix = !passing.code_edits.is_empty() && !passing.edits_build;
                has_test_paths
                    && is_fix
                    && failing.code_edits.is_empty()
                    && passing.test_edits == failing.test_edits
            }
        };
        // A test can fail only because of the tests that ran before it.
        let is_same_run = passing.target == failing.target && passing.tests() == failing.tests();
        let test = failing.failed_tests.iter().find(|test| passing.passed_tests.contains(test))?;
        (is_comparable && is_same_run && passing.outcome != Outcome::TimedOut).then(|| Self {
            test: test.clone(),
            fails_in: failing.id.clone(),
            passes_in: passing.id.clone(),
            by_fix,
        })
    }
}

impl Receipt {
    fn tests(&self) -> std::collections::BTreeSet<&String> {
        self.passed_tests.iter().chain(&self.failed_tests).collect()
    }

    /// One line in the host's words. `code` sets off a name.
    pub fn statement(&self, code: impl Fn(&str) -> String) -> String {
        let list = |tests: &[String], verb: &str| {
            (!tests.is_empty()).then(|| {
                format!("{} {verb}", tests.iter().map(|test| code(test)).collect::<Vec<_>>().join(", "))
            })
        };
        let tests: Vec<_> = list(&self.failed_tests, "failed")
            .into_iter()
            .chain(list(&self.passed_tests, "passed"))
            .collect();
        let result = match self.outcome {
            Outcome::BuildFailed => "the build failed, which proves nothing".into(),
            Outcome::TimedOut => "it timed out, which proves nothing".into(),
            Outcome::Failed if self.failed_tests.is_empty() => {
                "the tests did not finish, which proves nothing".into()
            }
            Outcome::Passed if tests.is_empty() => "it built, and no test ran".into(),
            _ => tests.join("; "),
        };
        let patched = match (&self.patch, self.code_edits.is_empty()) {
            (None, _) => "",
            (_, true) => ", with the reviewer's patch to the tests",
            (_, false) => ", with the reviewer's patch to the code",
        };
        let (at, commit) = (wit_name(self.at), code(text::short_sha(&self.commit)));
        format!("{}: {} at the {at} ({commit}){patched}: {result}.", code(&self.id), code(&self.target))
    }
}
