//! The answers of a check. This is the JSON of `host check`, and the key `check` of a review's summary.

use crate::domain::change::location::LineRange;
use crate::domain::policy::secrets::masks::MaskedLine;
use crate::domain::proof::observation::TestResult;
use crate::domain::proof::trial::Difference;
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Answers {
    /// Each test that the change adds.
    pub new_tests: Vec<OwnTest>,
    /// The tests that were there before, and whose text or data it changes.
    pub edited_tests: Vec<OwnTest>,
    /// The tests that passed at the base and, as they stood there, do not pass on the change's code.
    pub old_tests: Vec<OldTest>,
    pub unnoticed: Vec<Unnoticed>,
    /// One for each cause of a broken build, or of broken tests that the change leaves alone.
    pub breaks: Vec<Break>,
    /// The tests that both failed and passed on the same code.
    pub flaky: Vec<String>,
    /// The tests that do not pass at the base either.
    pub failing_before: Vec<String>,
    /// The tests that did not pass at the head, with no time left to find out why.
    pub unconfirmed: Vec<String>,
    /// The questions whose answers may lack something, since tests that matter to them did not run.
    pub unfinished: BTreeSet<Question>,
    pub earlier_findings: Vec<Retest>,
    pub not_tried: Vec<NotTried>,
    pub counts: Counts,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[expect(clippy::enum_variant_names, reason = "they are the names in the JSON")]
pub enum Question {
    NewTests,
    BrokenTests,
    WeakenedTests,
}

impl Question {
    pub const ALL: [Self; 3] = [Self::NewTests, Self::BrokenTests, Self::WeakenedTests];
}

/// How a test did.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Shown {
    Passed,
    /// It failed an assertion, crashed or hung.
    Failed,
    Skipped,
    /// It did not build, or did not load.
    Error,
}

impl Shown {
    pub fn is_trouble(self) -> bool {
        matches!(self, Self::Failed | Self::Error)
    }
}

impl From<TestResult> for Shown {
    fn from(result: TestResult) -> Self {
        match result {
            TestResult::Passed => Self::Passed,
            TestResult::Skipped => Self::Skipped,
            TestResult::Error => Self::Error,
            TestResult::Failed | TestResult::Crashed | TestResult::Hung => Self::Failed,
        }
    }
}

/// A test of the change's own, as it stands at the head.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OwnTest {
    pub name: String,
    pub target: String,
    /// The file that defines it, where the host found that.
    pub path: Option<String>,
    pub line: Option<u32>,
    pub with_change: Shown,
    pub without_change: Shown,
    /// What it said, where it does not pass with the change.
    pub message: Option<String>,
    /// Why its results say nothing about the change.
    pub not_tried: Option<Doubt>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Doubt {
    Flaky,
    NeedsNetwork,
}

impl OwnTest {
    pub fn fails(&self) -> bool {
        self.not_tried.is_none() && self.with_change.is_trouble()
    }

    pub fn passes_anyway(&self) -> bool {
        self.not_tried.is_none()
            && self.with_change == Shown::Passed
            && self.without_change == Shown::Passed
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OldTest {
    pub name: String,
    pub target: String,
    pub edit: TestEdit,
    pub with_change: Shown,
    pub message: Option<String>,
}

impl OldTest {
    pub fn is_broken(&self) -> bool {
        self.edit == TestEdit::None && self.with_change.is_trouble()
    }
}

/// What the change did to a test.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TestEdit {
    None,
    Edited,
    Skipped,
    Removed,
}

/// A trial edit to a changed line, with which every test still passed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Unnoticed {
    pub path: String,
    pub line: u32,
    pub edit: String,
    /// The line as it stands at the head.
    pub code: String,
    /// How many tests ran with the edit.
    pub tests: usize,
    /// A crash before this line went unnoticed too. It is the edit's own line, or the first of its statement or its branch.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unrun_line: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Break {
    /// Empty where it is the build that breaks.
    pub tests: Vec<String>,
    /// The change whose undoing mends it. Where the host found none, the first changed source file, with no lines.
    pub path: String,
    pub lines: Option<LineRange>,
    pub message: String,
    pub proof: Difference,
}

impl Break {
    pub fn is_at(&self, path: &str, line: u32) -> bool {
        self.path == path
            && self
                .lines
                .is_some_and(|lines| (lines.first..=lines.last).contains(&line))
    }
}

/// What the stored test of an earlier VERIFIED finding shows now.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Retest {
    pub id: String,
    pub title: String,
    /// None where it was the build that failed.
    pub test: Option<String>,
    #[serde(flatten)]
    pub result: RetestResult,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", tag = "result")]
pub enum RetestResult {
    StillFails { receipt: String },
    Resolved { receipt: String },
    Undecided { reason: String },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NotTried {
    pub what: String,
    pub why: String,
    /// The tests, files or lines.
    pub names: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Counts {
    /// The tests that ran at the head, and those of them that passed.
    pub tests: usize,
    pub passed: usize,
    /// The trial edits that built and ran.
    pub trial_edits: usize,
    /// The projects that a compiler built at the head.
    pub builds: usize,
}

impl Answers {
    /// Adds those of another project.
    pub fn join(&mut self, other: Self) {
        self.new_tests.extend(other.new_tests);
        self.edited_tests.extend(other.edited_tests);
        self.old_tests.extend(other.old_tests);
        self.unnoticed.extend(other.unnoticed);
        self.breaks.extend(other.breaks);
        self.flaky.extend(other.flaky);
        self.failing_before.extend(other.failing_before);
        self.earlier_findings.extend(other.earlier_findings);
        self.unconfirmed.extend(other.unconfirmed);
        self.unfinished.extend(other.unfinished);
        self.not_tried.extend(other.not_tried);
        self.counts.tests += other.counts.tests;
        self.counts.passed += other.counts.passed;
        self.counts.trial_edits += other.counts.trial_edits;
        self.counts.builds += other.counts.builds;
    }

    /// The earlier finding that this test was written for. Such a test is meant to pass at the base.
    pub fn finding_of(&self, test: &OwnTest) -> Option<&str> {
        let mut findings = self.earlier_findings.iter();
        let own = findings.find(|retest| retest.test.as_ref() == Some(&test.name))?;
        Some(&own.id)
    }

    /// The new tests that show nothing about the change.
    pub fn idle_tests(&self) -> impl Iterator<Item = &OwnTest> {
        let tests = self.new_tests.iter();
        tests.filter(|test| test.passes_anyway() && self.finding_of(test).is_none())
    }

    pub fn leave_out(
        &mut self,
        what: impl Into<String>,
        why: impl Into<String>,
        names: Vec<String>,
    ) {
        self.not_tried.push(NotTried {
            what: what.into(),
            why: why.into(),
            names,
        });
    }

    /// For the whole of a project's tests, which leaves each question about them open.
    pub fn leave_out_a_suite(
        &mut self,
        what: impl Into<String>,
        why: impl Into<String>,
        names: Vec<String>,
    ) {
        self.leave_out(what, why, names);
        self.leave_unfinished(&Question::ALL);
    }

    pub fn leave_unfinished(&mut self, questions: &[Question]) {
        self.unfinished.extend(questions);
    }

    /// A mask stands in a secret's place, and can break what the real code does not.
    pub fn excuse_masks(&mut self, masked: &[MaskedLine]) {
        let may_be_a_mask = |broken: &mut Break| {
            let is_the_cause =
                |mask: &MaskedLine| broken.lines.is_none() || broken.is_at(&mask.path, mask.line);
            masked.iter().any(is_the_cause)
        };
        for broken in Vec::from_iter(self.breaks.extract_if(.., may_be_a_mask)) {
            self.old_tests
                .retain(|test| !broken.tests.contains(&test.name));
            let what = if broken.tests.is_empty() {
                "the build"
            } else {
                "tests that do not pass"
            };
            self.leave_out(
                what,
                "a secret that was masked may be the cause; `host check` runs the real code",
                broken.tests,
            );
        }
    }

    pub fn own_tests(&self) -> impl Iterator<Item = &OwnTest> {
        self.new_tests.iter().chain(&self.edited_tests)
    }

    /// Without what a review's findings tell already.
    pub fn beside_findings(&self) -> Self {
        Self {
            breaks: vec![],
            earlier_findings: vec![],
            ..self.clone()
        }
    }

    /// Whether the stored test of this earlier finding passes now.
    pub fn has_resolved(&self, id: &str) -> bool {
        let mut retests = self.earlier_findings.iter();
        retests
            .any(|retest| retest.id == id && matches!(retest.result, RetestResult::Resolved { .. }))
    }

    pub fn broken_build(&self) -> Option<&Break> {
        self.breaks.iter().find(|broken| broken.tests.is_empty())
    }

    /// Whether the head does not build, or has a test that fails and did not fail at the base.
    pub fn has_failure(&self) -> bool {
        !self.breaks.is_empty()
            || self.old_tests.iter().any(OldTest::is_broken)
            || self.own_tests().any(OwnTest::fails)
    }

    pub fn has_run_nothing(&self) -> bool {
        self.counts.tests == 0 && self.counts.builds == 0 && !self.has_failure()
    }

    /// Whether a model should look at these, even if it has found nothing by reading.
    pub fn needs_a_ruling(&self) -> bool {
        let has_an_edit_to_judge = self
            .old_tests
            .iter()
            .any(|test| test.edit != TestEdit::None);
        has_an_edit_to_judge
            || self.has_failure()
            || self.new_tests.iter().any(OwnTest::passes_anyway)
    }
}
