//! ArduPilot's autotest. It exits 0 for an unknown test and for a held lock, so only its JUnit counts.

use super::harness::{self, TestResults};
use super::runner::Execution;
use crate::adapters::jail::bubblewrap::End;
use crate::adapters::runners::{CaseResult, junit};

use anyhow::Result;
use cap_std::fs::Dir;
use std::collections::HashMap;

pub const FOLDER: &str = "Tools/autotest";
const SCRIPT: &str = "Tools/autotest/autotest.py";

/// Each suite, and the program that it runs.
pub const SUITES: [(&str, &str); 10] = [
    ("Copter", "arducopter"),
    ("Plane", "arduplane"),
    ("QuadPlane", "arduplane"),
    ("Rover", "ardurover"),
    ("BalanceBot", "ardurover"),
    ("Sailboat", "ardurover"),
    ("Helicopter", "arducopter-heli"),
    ("Sub", "ardusub"),
    ("Tracker", "antennatracker"),
    ("Blimp", "blimp"),
];

pub fn command(suite: &str, tests: &[String]) -> Vec<String> {
    vec![
        SCRIPT.into(),
        "--junit".into(),
        format!("test.{suite}.{}", tests.join(",")),
    ]
}

pub fn run_tests(execution: &mut Execution) -> Result<Result<TestResults, String>> {
    let mut results = match run_once(execution)? {
        Ok(results) if execution.plan.may_be_proof() && !results.failed.is_empty() => results,
        other => return Ok(other),
    };
    let again = execution.unlogged(run_once)?.unwrap_or_default();
    (results.failed, results.wavering) = results
        .failed
        .into_iter()
        .partition(|test| again.failed.contains(test));
    Ok(Ok(results))
}

fn run_once(execution: &mut Execution) -> Result<Result<TestResults, String>> {
    let plan = execution.plan;
    // The pull request or its build may have left results of its own.
    for name in junit_files(&execution.tree.root)? {
        execution.tree.remove(&name)?;
    }
    let ended = execution.test(&plan.tests[0])?;
    let cut_short = |end| {
        Ok(Ok(TestResults {
            cut_short: Some(end),
            ..TestResults::default()
        }))
    };
    let End::Exited(status) = ended.end else {
        return cut_short(ended.end);
    };
    if status != 0 && ended.log.contains("Alarm handler called") {
        return cut_short(End::TimedOut);
    }
    let (cases, mut results) = (cases(&execution.tree.root)?, TestResults::default());
    for test in &plan.request.tests {
        match cases.get(test) {
            Some(CaseResult::Passed) => results.passed.push(test.clone()),
            // A firmware's crash reaches autotest as an error.
            Some(CaseResult::Failed | CaseResult::Error) => results.failed.push(test.clone()),
            Some(CaseResult::Skipped) => {
                return Ok(Err(format!("autotest skips {test}: it is disabled")));
            }
            None if status != 0 || ended.log.contains("autotest is locked") => {
                return cut_short(ended.end);
            }
            None => {
                let names = execution.list(&[
                    SCRIPT.into(),
                    "--list-subtests-for-vehicle".into(),
                    plan.request.target.clone(),
                ])?;
                return if names.contains(test) {
                    cut_short(ended.end)
                } else {
                    Ok(Err(harness::unknown(test, &names)))
                };
            }
        }
    }
    if status != 0 && results.failed.is_empty() {
        cut_short(ended.end)
    } else {
        Ok(Ok(results))
    }
}

fn junit_files(root: &Dir) -> Result<Vec<String>> {
    let names = root
        .entries()?
        .flatten()
        .flat_map(|entry| entry.file_name().into_string());
    Ok(names
        .filter(|name| name.starts_with("autotest_result_") && name.ends_with("_junit.xml"))
        .collect())
}

/// The worst result of each test. A file that cannot be read holds none.
fn cases(root: &Dir) -> Result<HashMap<String, CaseResult>> {
    let mut cases = HashMap::new();
    for case in junit_files(root)?
        .iter()
        .take(20)
        .filter_map(|name| junit::read(root, name))
        .flatten()
    {
        let worst = cases.entry(case.name).or_insert(case.result);
        *worst = case.result.max(*worst);
    }
    Ok(cases)
}
