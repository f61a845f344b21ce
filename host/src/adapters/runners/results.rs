//! What a runner reports, and the checks that hold for every runner's report.

use crate::domain::proof::observation::{Case, TestResult};
use crate::util::text;

pub(crate) enum Tested {
    Cases(Vec<Case>),
    /// The tests themselves do not compile.
    NotBuilt,
    /// For the program: which test is not there.
    Missing(String),
    /// The process that ran the tests died.
    Died,
    /// The runner ended the run at a time limit of its own.
    OutOfTime,
    /// The runner left no results.
    Broken,
}

impl Tested {
    /// `known` are the names that exist, as far as they were seen.
    pub(crate) fn missing<'a>(test: &str, known: impl IntoIterator<Item = &'a str>) -> Self {
        let near = text::nearest(test, known).join(", ");
        if near.is_empty() {
            return Self::Missing(format!("there is no test {test}"));
        }
        let near = text::shorten(&near, 1000);
        Self::Missing(format!(
            "there is no test {test}; the nearest names are {near}"
        ))
    }
}

/// Whether a signal ended the command. A shell and bubblewrap both add 128 to its number.
pub(crate) fn is_by_signal(status: i32) -> bool {
    (129..160).contains(&status)
}

/// Believes a report only where the runner's exit status agrees with it. Elsewhere its tests are in error.
pub(crate) fn agreeing(mut cases: Vec<Case>, status: i32) -> Vec<Case> {
    let reports_trouble = cases.iter().any(|case| case.result >= TestResult::Error);
    if reports_trouble == (status != 0) {
        return cases;
    }
    for case in &mut cases {
        let is_contradicted = if reports_trouble {
            case.result.is_failure()
        } else {
            case.result == TestResult::Passed
        };
        if is_contradicted {
            case.result = TestResult::Error;
            case.message = format!(
                "the runner's exit status, {status}, contradicts its report. {}",
                case.message
            );
        }
    }
    cases
}

#[cfg(test)]
mod tests {
    use super::*;
    use TestResult::{Error, Failed, Passed};

    #[test]
    fn a_report_counts_only_where_the_exit_status_agrees() {
        let believed = |results: &[TestResult], status| -> Vec<_> {
            let cases = results
                .iter()
                .map(|result| Case::new("t", *result))
                .collect();
            agreeing(cases, status)
                .iter()
                .map(|case| case.result)
                .collect()
        };
        assert_eq!(believed(&[Passed], 0), [Passed]);
        assert_eq!(believed(&[Passed], 1), [Error]);
        assert_eq!(believed(&[Passed, Failed], 1), [Passed, Failed]);
        assert_eq!(believed(&[Passed, Failed], 0), [Passed, Error]);
    }
}
