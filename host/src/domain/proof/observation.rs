//! What the host saw when it built a revision and ran some tests.

use super::log_excerpt;
use std::collections::BTreeSet;
use std::time::Duration;

/// A test that is this many times slower than its sound self is taken to hang.
const HANG_FACTOR: u32 = 8;
/// A busy machine can stall any test for a few seconds.
const LEAST_HANG_TIME: Duration = Duration::from_secs(6);

/// What became of one test. The worst sorts last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum TestResult {
    Passed,
    Skipped,
    /// It could not run as written, or its runner contradicts itself. That is neither a pass nor a failure.
    Error,
    Failed,
    /// Its process died.
    Crashed,
    /// The host ended it at its time limit.
    Hung,
}

impl TestResult {
    pub(crate) fn is_failure(self) -> bool {
        self >= Self::Failed
    }
}

/// One test of one run.
#[derive(Clone, Debug)]
pub(crate) struct Case {
    pub name: String,
    /// What tells it from another test of the same name: its class, its binary or its package.
    pub suite: String,
    /// The file that defines it, where its name does not say and its runner knows.
    pub file: Option<String>,
    pub result: TestResult,
    /// Why it did not pass.
    pub message: String,
    /// Its runner reported it, and then ran no further test.
    pub has_ended_the_run: bool,
}

impl Case {
    pub(crate) fn new(name: impl Into<String>, result: TestResult) -> Self {
        Self {
            name: name.into(),
            suite: String::new(),
            file: None,
            result,
            message: String::new(),
            has_ended_the_run: false,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub(crate) enum Ending {
    /// The build succeeded, and each test has a result.
    #[default]
    Finished,
    /// The compiler rejects the project's own code.
    CompileError,
    /// The build failed for another reason, such as a library that this machine lacks.
    BuildFailed,
    TimedOut,
    /// The tests left no results, or passed a limit of the jail.
    CutShort,
    /// A test is not there. The text is for the program that named it.
    NoSuchTest(String),
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Observation {
    pub ending: Ending,
    pub cases: Vec<Case>,
    pub commands: Vec<Vec<String>>,
    pub build_log: String,
    pub test_log: String,
    /// How the packages differ from what the project asks for.
    pub caveats: Vec<String>,
    /// How long the tests took, without the build.
    pub test_time: Duration,
}

impl Observation {
    pub(crate) fn has_finished(&self) -> bool {
        self.ending == Ending::Finished
    }

    pub(crate) fn passed(&self) -> BTreeSet<String> {
        let passed = self
            .cases
            .iter()
            .filter(|case| case.result == TestResult::Passed);
        passed.map(|case| case.name.clone()).collect()
    }

    /// The tests that failed, or ended in an error.
    pub(crate) fn troubled(&self) -> BTreeSet<String> {
        let troubled = self
            .cases
            .iter()
            .filter(|case| case.result >= TestResult::Error);
        troubled.map(|case| case.name.clone()).collect()
    }

    /// Whether one test may have taken others with it.
    pub(crate) fn is_cut_short(&self) -> bool {
        !self.has_finished()
            || self
                .cases
                .iter()
                .any(|case| case.result >= TestResult::Crashed)
    }

    /// What became of a test that was to run here, and has no result of its own.
    ///
    /// None where another test ended the run before its turn, or where it is not there.
    pub(crate) fn fate_without_result(&self, test: &str, requested: &[String]) -> Option<Case> {
        let holds_it = |case: &&Case| match test.strip_prefix(&case.name) {
            // pytest reports a file that it skips as one test.
            Some(rest) if case.result == TestResult::Skipped => rest.starts_with("::"),
            Some(rest) => case.result >= TestResult::Error && rest.starts_with([':', ' ', '/']),
            None => false,
        };
        let (result, message) = match (&self.ending, self.cases.iter().find(holds_it)) {
            (_, Some(file)) if file.result <= TestResult::Error => {
                (file.result, file.message.clone())
            }
            (Ending::CompileError | Ending::BuildFailed, _) => (
                TestResult::Error,
                log_excerpt::from_first_error(&(self.build_log.clone() + &self.test_log)),
            ),
            // An operator's runner that dies before it reports looks as if it had no such test.
            (Ending::NoSuchTest(problem), _) if requested == [test] => {
                (TestResult::Error, problem.clone())
            }
            (Ending::CutShort, _) => (TestResult::Error, log_excerpt::of(&self.test_log)),
            _ => return None,
        };
        Some(Case {
            message,
            ..Case::new(test, result)
        })
    }

    pub(crate) fn has_only_passes(&self) -> bool {
        self.has_finished()
            && self
                .cases
                .iter()
                .all(|case| case.result == TestResult::Passed)
    }

    /// The result of `test` in this run of `requested`.
    ///
    /// A crash or a hang goes by the name that was requested, which may stand for several cases. It then gets their worst result.
    pub(crate) fn result_of(&self, test: &str, requested: &[String]) -> Option<TestResult> {
        if let Some(case) = self.cases.iter().find(|case| case.name == test) {
            return Some(case.result);
        }
        if requested != [test] {
            return None;
        }
        let results = self.cases.iter().map(|case| case.result);
        results
            .filter(|result| *result != TestResult::Skipped)
            .max()
    }
}

/// The time after which a test hangs, given how long it takes when it is sound.
pub(crate) fn hang_limit(sound_time: Duration) -> Duration {
    LEAST_HANG_TIME.max(sound_time * HANG_FACTOR)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_one_requested_name_stands_for_its_cases() {
        let seen = Observation {
            cases: vec![
                Case::new("t[1]", TestResult::Passed),
                Case::new("t[2]", TestResult::Failed),
            ],
            ..Observation::default()
        };
        let only = ["t".to_owned()];
        assert_eq!(seen.result_of("t[1]", &only), Some(TestResult::Passed));
        assert_eq!(seen.result_of("t", &only), Some(TestResult::Failed));
        assert_eq!(seen.result_of("t[3]", &only), None);
    }
}
