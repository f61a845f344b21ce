//! The host's own account of one `run-sitl` call.

use crate::domain::change::pull_request::{Revision, wit_name};
use crate::util::text;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};

const NAMED_TESTS: usize = 20;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum SitlOutcome {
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
    /// Whether only exit statuses told its results, so that a missing test looks like one that fails.
    #[serde(default)]
    pub is_by_exit_status: bool,
    pub commands: Vec<Vec<String>>,
    pub outcome: SitlOutcome,
    /// Only tests that ran to their end within the limits are in these two.
    pub passed_tests: Vec<String>,
    pub failed_tests: Vec<String>,
    /// Tests that could not run as written, as after an import error. They count as neither passed nor failed.
    #[serde(default)]
    pub tests_in_error: Vec<String>,
    /// Tests that failed, and did not fail again in a second run.
    #[serde(default)]
    pub wavering_tests: Vec<String>,
    /// The tests as the request named them.
    #[serde(default)]
    pub requested_tests: Vec<String>,
    /// What the first few failing tests said, by name.
    #[serde(default)]
    pub messages: BTreeMap<String, String>,
    /// Whether the compiler twice rejected the project's own code, with all its dependencies present.
    #[serde(default)]
    pub is_compile_error: bool,
    /// The patch as git would write it, in two parts: what it does to tests, and to the code. By path.
    #[serde(default)]
    pub test_diffs: BTreeMap<String, String>,
    #[serde(default)]
    pub code_diffs: BTreeMap<String, String>,
    pub log: String,
    pub seconds: f64,
}

impl Receipt {
    pub fn tests(&self) -> BTreeSet<&String> {
        self.passed_tests.iter().chain(&self.failed_tests).collect()
    }

    /// One line in the host's words. `code` sets off a name.
    pub fn statement(&self, code: impl Fn(&str) -> String) -> String {
        let mut tests = Vec::new();
        for (names, verb) in [
            (&self.failed_tests, "failed"),
            (
                &self.tests_in_error,
                "ended in an error, which proves nothing",
            ),
            (
                &self.wavering_tests,
                "failed in only one of two runs, which proves nothing",
            ),
            (&self.passed_tests, "passed"),
        ] {
            if names.len() > NAMED_TESTS {
                tests.push(format!("{} tests {verb}", names.len()));
            } else if !names.is_empty() {
                let names: Vec<_> = names.iter().map(|name| code(name)).collect();
                tests.push(format!("{} {verb}", names.join(", ")));
            }
        }
        let result = match self.outcome {
            SitlOutcome::BuildFailed if self.is_compile_error => "it does not compile".into(),
            SitlOutcome::BuildFailed => "the build failed, which proves nothing".into(),
            SitlOutcome::TimedOut => "it timed out, which proves nothing".into(),
            SitlOutcome::Failed if tests.is_empty() => {
                "the tests did not finish, which proves nothing".into()
            }
            SitlOutcome::Passed if tests.is_empty() => "it built, and no test ran".into(),
            _ => tests.join("; "),
        };
        let patched = match (&self.patch, self.code_edits.is_empty()) {
            (None, _) => "",
            (_, true) => ", with the reviewer's patch to the tests",
            (_, false) => ", with the reviewer's patch to the code",
        };
        let (at, commit) = (wit_name(self.at), code(text::short_sha(&self.commit)));
        format!(
            "{}: {} at the {at} ({commit}){patched}: {result}.",
            code(&self.id),
            code(&self.target)
        )
    }
}
