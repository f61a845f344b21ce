//! What a runner reports, and the checks that hold for every runner's report.

use crate::adapters::jail::Output;
use crate::domain::proof::observation::{Case, Ending, TestResult};
use crate::util::text;
use regex::{Captures, Regex};
use std::sync::LazyLock;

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

/// Keeps the cases that `tests` ask for, by names in which a separator joins a file, its suites and a test.
///
/// It answers with the first name that none has.
pub(crate) fn only_asked(all: Vec<Case>, tests: &[String], separators: &[&str]) -> Tested {
    let is_below = |whole: &str, start: &str| {
        let rest = whole.strip_prefix(start);
        rest.is_some_and(|rest| {
            separators
                .iter()
                .any(|separator| rest.starts_with(separator))
        })
    };
    // A file that does not load stands for each of its tests.
    let is_asked_by = |test: &str, case: &Case| {
        case.name == test
            || is_below(&case.name, test)
            || (case.result == TestResult::Error && is_below(test, &case.name))
    };
    // A test that dies takes the later ones with it.
    let has_died = all.iter().any(|case| case.result == TestResult::Crashed);
    if let Some(test) = tests
        .iter()
        .find(|test| !has_died && !all.iter().any(|case| is_asked_by(test, case)))
    {
        let file = test.split(separators[0]).next().unwrap_or_default();
        if !all.iter().any(|case| is_below(&case.name, file)) {
            return Tested::Missing(format!(
                "the project's settings leave {file} out, or it holds no such test"
            ));
        }
        return Tested::missing(test, all.iter().map(|case| case.name.as_str()));
    }
    let is_asked = |case: &Case| tests.iter().any(|test| is_asked_by(test, case));
    Tested::Cases(all.into_iter().filter(is_asked).collect())
}

/// How a build of C or C++ ended.
pub(crate) fn of_a_c_build(output: &Output) -> Ending {
    let says = |texts: &[&str]| texts.iter().any(|text| output.text.contains(text));
    let is_rejected = says(&[": error: ", "undefined reference"]);
    let lacks_something = says(&["No such file", "file not found", "cannot find -l"]);
    match output.status {
        0 => Ending::Finished,
        _ if is_rejected && !lacks_something => Ending::CompileError,
        _ => Ending::BuildFailed,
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

/// A test's title or message may hold half of a surrogate pair, which no Rust string can. Its escape then stays as text.
pub(super) fn from_json<T: serde::de::DeserializeOwned>(json: &str) -> Option<T> {
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?i)(\\\\|\\ud[89ab]..\\ud[c-f]..)|(\\ud[89a-f]..)")
            .expect("the pattern is valid")
    });
    let mended = ESCAPE.replace_all(json, |found: &Captures| match found.get(2) {
        Some(half) => format!("\\{}", half.as_str()),
        None => found[1].into(),
    });
    serde_json::from_str(&mended).ok()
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

    #[test]
    fn half_of_a_surrogate_pair_loses_no_report() {
        let read = from_json::<String>(r#""\udead \\udead \ud83d\ude00 \ud834""#);
        assert_eq!(read.as_deref(), Some(r"\udead \udead 😀 \ud834"));
    }
}
