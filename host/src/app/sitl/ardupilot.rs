//! ArduPilot's autotest. It exits 0 for an unknown test and for a held lock, so only its JUnit counts.

use super::harness::{self, TestResults};
use super::runner::Execution;
use crate::adapters::sandbox::bubblewrap::End;
use crate::util::{files, text};
use anyhow::Result;
use cap_std::fs::Dir;
use std::collections::HashMap;

pub const FOLDER: &str = "Tools/autotest";
const SCRIPT: &str = "Tools/autotest/autotest.py";
const MAX_JUNIT_BYTES: u64 = 16 << 20;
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

#[derive(Clone, Copy, PartialEq, PartialOrd, Eq, Ord)]
enum Case {
    Passed,
    Skipped,
    Failed,
}

pub fn command(suite: &str, tests: &[String]) -> Vec<String> {
    vec![SCRIPT.into(), "--junit".into(), format!("test.{suite}.{}", tests.join(","))]
}

pub fn run_tests(execution: &mut Execution) -> Result<Result<TestResults, String>> {
    let plan = execution.plan;
    // The pull request or its build may have left results of its own.
    for name in junit_files(&execution.tree.root)? {
        execution.tree.remove(&name)?;
    }
    let ended = execution.test(&plan.tests[0])?;
    let cut_short = |end| Ok(Ok(TestResults { cut_short: Some(end), ..TestResults::default() }));
    let End::Exited(status) = ended.end else { return cut_short(ended.end) };
    if status != 0 && ended.log.contains("Alarm handler called") {
        return cut_short(End::TimedOut);
    }
    let (cases, mut results) = (cases(&execution.tree.root)?, TestResults::default());
    for test in &plan.request.tests {
        match cases.get(test) {
            Some(Case::Passed) => results.passed.push(test.clone()),
            Some(Case::Failed) => results.failed.push(test.clone()),
            Some(Case::Skipped) => return Ok(Err(format!("autotest skips {test}: it is disabled"))),
            None if status != 0 || ended.log.contains("autotest is locked") => return cut_short(ended.end),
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
    if status != 0 && results.failed.is_empty() { cut_short(ended.end) } else { Ok(Ok(results)) }
}

fn junit_files(root: &Dir) -> Result<Vec<String>> {
    let names = root.entries()?.flatten().flat_map(|entry| entry.file_name().into_string());
    Ok(names.filter(|name| name.starts_with("autotest_result_") && name.ends_with("_junit.xml")).collect())
}

/// The worst result of each test. A file that cannot be read holds none.
fn cases(root: &Dir) -> Result<HashMap<String, Case>> {
    let mut cases = HashMap::new();
    for name in junit_files(root)?.iter().take(20) {
        let bytes = files::open_within(root, name)
            .and_then(|file| text::read_limited(file, MAX_JUNIT_BYTES))
            .unwrap_or_default();
        let xml = String::from_utf8_lossy(&bytes);
        // The parser recurses, and this bounds how deep.
        if xml.matches('<').count() > 2000 {
            continue;
        }
        let Ok(document) = roxmltree::Document::parse(&xml) else { continue };
        for node in document.descendants().filter(|node| node.has_tag_name("testcase")) {
            let marks = node.children().map(|child| match child.tag_name().name() {
                "failure" | "error" => Case::Failed,
                "skipped" => Case::Skipped,
                _ => Case::Passed,
            });
            let worst =
                cases.entry(node.attribute("name").unwrap_or_default().to_owned()).or_insert(Case::Passed);
            *worst = marks.fold(*worst, Case::max);
        }
    }
    Ok(cases)
}
