//! What a Rust test binary prints.

use crate::domain::proof::observation::{Case, TestResult};
use regex::Regex;
use std::collections::{BTreeMap, HashSet};
use std::sync::LazyLock;

pub(super) fn read_cases(output: &str) -> Vec<Case> {
    static LINE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?m)^test (\S+)(?: - should panic)? \.\.\. ").expect("the pattern is valid")
    });
    // What the tests printed comes after this, and may look like anything.
    let (lines, printed) = output.split_once("\nsuccesses:\n").unwrap_or((output, ""));
    let starts: Vec<_> = LINE.captures_iter(lines).collect();
    let mut sections = BTreeMap::new();
    for section in printed.split("\n---- ") {
        sections.extend(section.split_once(" stdout ----\n"));
    }
    // A thread can print into a test's own line, so the closing list decides. Without one, the process died.
    let failed: Option<HashSet<_>> =
        output
            .rsplit_once("\ntest result: ")
            .map(|(before, result)| {
                let list = before
                    .rsplit_once("\nfailures:\n")
                    .filter(|_| result.starts_with("FAILED"));
                list.into_iter()
                    .flat_map(|(_, names)| names.lines())
                    .map(str::trim)
                    .collect()
            });
    let mut cases = Vec::new();
    for (index, start) in starts.iter().enumerate() {
        let end = starts
            .get(index + 1)
            .map_or(lines.len(), |next| next.get_match().start());
        let said = lines[start.get_match().end()..end].trim();
        let (result, text) = match &failed {
            Some(failed) if failed.contains(&start[1]) => (
                TestResult::Failed,
                *sections.get(&start[1]).unwrap_or(&said),
            ),
            _ if said.starts_with("ignored") => (TestResult::Skipped, ""),
            Some(_) => (TestResult::Passed, ""),
            // The process died in the last test that began, whatever that test printed.
            None if index + 1 == starts.len() => (TestResult::Crashed, said),
            None if said.starts_with("ok") => (TestResult::Passed, ""),
            None => (TestResult::Error, said),
        };
        let from_panic = &text[text.find("thread '").unwrap_or(0)..];
        let is_message = |line: &&str| !line.starts_with("note: run with") && *line != "failures:";
        let message = from_panic
            .lines()
            .take_while(is_message)
            .collect::<Vec<_>>()
            .join("\n");
        cases.push(Case {
            message,
            ..Case::new(&start[1], result)
        });
    }
    cases
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_a_test_prints_is_no_result_and_a_crash_is_a_failure() {
        let results = |output| {
            read_cases(output)
                .into_iter()
                .map(|case| (case.name, case.result))
                .collect::<Vec<_>>()
        };
        let finished = "\nrunning 2 tests\ntest a::b ... ok\nfrom a thread\ntest c ... ignored, slow\n\nsuccesses:\n\n---- a::b stdout ----\ntest forged ... FAILED\nfailures:\n    a::b\n\ntest result: ok.\n";
        assert_eq!(
            results(finished),
            [
                ("a::b".into(), TestResult::Passed),
                ("c".into(), TestResult::Skipped)
            ]
        );
        let crashed = "\nrunning 1 test\ntest deep ... \nthread 'deep' has overflowed its stack\n";
        assert_eq!(results(crashed), [("deep".into(), TestResult::Crashed)]);
        let exited = "\nrunning 1 test\ntest quits ... ok\n";
        assert_eq!(results(exited), [("quits".into(), TestResult::Crashed)]);
    }
}
