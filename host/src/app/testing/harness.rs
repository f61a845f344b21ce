//! How tests are started, and how their results are read.

use super::ardupilot;
use super::runner::Execution;
use crate::adapters::jail::bubblewrap::End;
use crate::adapters::runners::{Case, CaseResult, junit};
use crate::config::{Harness, Profile};
use crate::domain::change::path::{clean_path, is_test};
use crate::domain::proof::receipt::SitlOutcome;
use crate::util::text;
use anyhow::Result;
use std::collections::{BTreeMap, HashSet};

/// What a shell gives for a command that is not there.
const NO_SUCH_TEST: i32 = 127;
const KEPT_MESSAGES: usize = 10;
const MESSAGE_CHARACTERS: usize = 1000;
#[rustfmt::skip]
const BUILD_SCRIPTS: [&str; 8] = ["CMakeLists.txt", ".cmake", "wscript", "meson.build", "/build.rs", "Cargo.toml", "setup.py", "package.json"];

#[derive(Default)]
pub struct TestResults {
    pub passed: Vec<String>,
    pub failed: Vec<String>,
    pub in_error: Vec<String>,
    pub wavering: Vec<String>,
    pub messages: BTreeMap<String, String>,
    /// Why the tests did not all reach their end.
    pub cut_short: Option<End>,
}

impl TestResults {
    /// `again` holds the cases of a second run, where a failure had to show once more.
    pub fn add(&mut self, cases: Vec<Case>, again: Option<&[Case]>) {
        let fails_again: Option<HashSet<_>> = again.map(|again| {
            again
                .iter()
                .filter(|case| case.result == CaseResult::Failed)
                .map(|case| &case.name)
                .collect()
        });
        for Case {
            name,
            result,
            message,
            ..
        } in cases
        {
            if result >= CaseResult::Error
                && !message.trim().is_empty()
                && self.messages.len() < KEPT_MESSAGES
            {
                self.messages.insert(
                    name.clone(),
                    text::shorten(message.trim(), MESSAGE_CHARACTERS),
                );
            }
            match result {
                CaseResult::Passed => self.passed.push(name),
                CaseResult::Failed
                    if fails_again
                        .as_ref()
                        .is_none_or(|names| names.contains(&name)) =>
                {
                    self.failed.push(name)
                }
                CaseResult::Failed => self.wavering.push(name),
                CaseResult::Error => self.in_error.push(name),
                CaseResult::Skipped => {}
            }
        }
    }

    pub fn outcome(&self) -> SitlOutcome {
        let has_trouble = [&self.failed, &self.in_error, &self.wavering]
            .iter()
            .any(|tests| !tests.is_empty());
        match self.cut_short {
            Some(End::TimedOut) => SitlOutcome::TimedOut,
            None if !has_trouble => SitlOutcome::Passed,
            _ => SitlOutcome::Failed,
        }
    }
}

pub fn filled(command: &[String], target: &str, test: &str) -> Vec<String> {
    let binary = ardupilot::SUITES
        .iter()
        .find(|(suite, _)| *suite == target)
        .map_or(target, |(_, binary)| binary);
    command
        .iter()
        .map(|word| {
            word.replace("{target}", target)
                .replace("{binary}", binary)
                .replace("{test}", test)
        })
        .collect()
}

pub fn test_commands(profile: &Profile, target: &str, tests: &[String]) -> Vec<Vec<String>> {
    match profile.harness {
        Harness::Ardupilot if !tests.is_empty() => vec![ardupilot::command(target, tests)],
        Harness::BuiltIn => vec![],
        _ => tests
            .iter()
            .map(|test| filled(&profile.test, target, test))
            .collect(),
    }
}

pub fn has_test_paths(profile: &Profile) -> bool {
    profile.harness != Harness::Command || !profile.test_paths.is_empty()
}

/// Whether a file is under `test-paths`, or is one that the test command names.
pub fn holds(profile: &Profile, path: &str) -> bool {
    let is_autotest = profile.harness == Harness::Ardupilot
        && std::path::Path::new(path).starts_with(ardupilot::FOLDER);
    is_autotest
        || profile.is_test_path(path)
        || names(&profile.test, path)
        || names(&profile.list, path)
}

/// Whether a change to this file may change what the tests are. Without `test-paths`, names must tell.
pub fn may_hold(profile: &Profile, tests: &[String], path: &str) -> bool {
    let is_named_so = is_test(path) || tests.iter().any(|test| test.contains(path));
    holds(profile, path) || (!has_test_paths(profile) && is_named_so)
}

fn names(command: &[String], path: &str) -> bool {
    command
        .iter()
        .flat_map(|argument| argument.split(' '))
        .any(|word| clean_path(word).is_ok_and(|word| word == path))
}

/// Make does not build again when only its own rules change.
pub fn is_makefile(path: &str) -> bool {
    ["Makefile", "makefile", "GNUmakefile"].contains(&path.rsplit('/').next().unwrap_or_default())
        || path.ends_with(".mk")
}

pub fn is_build_script(profile: &Profile, path: &str) -> bool {
    let is_source = [".c", ".cc", ".cpp", ".rs", ".go"]
        .iter()
        .any(|end| path.ends_with(end));
    is_makefile(path)
        || path == "build.rs"
        || BUILD_SCRIPTS.iter().any(|end| path.ends_with(end))
        || (names(&profile.build, path) && !is_source)
}

/// The inner error says that a test is not there.
pub fn run_tests(execution: &mut Execution) -> Result<Result<TestResults, String>> {
    let (plan, mut results) = (execution.plan, TestResults::default());
    let (profile, tests) = (plan.profile, &plan.request.tests);
    if tests.is_empty() {
        return Ok(Ok(results));
    }
    if profile.harness == Harness::Ardupilot {
        return ardupilot::run_tests(execution);
    }
    if !profile.list.is_empty() {
        let names = execution.list(&filled(&profile.list, &plan.request.target, ""))?;
        if let Some(test) = tests.iter().find(|test| !names.contains(test)) {
            return Ok(Err(unknown(test, &names)));
        }
    }
    for (test, command) in tests.iter().zip(&plan.tests) {
        let cases = match run_one(execution, test, command)? {
            Ran::Cases(cases) => cases,
            Ran::Missing(problem) => return Ok(Err(problem)),
            Ran::CutShort(end) => {
                return Ok(Ok(TestResults {
                    cut_short: Some(end),
                    ..TestResults::default()
                }));
            }
        };
        if plan.may_be_proof() && cases.iter().any(|case| case.result == CaseResult::Failed) {
            match execution.unlogged(|execution| run_one(execution, test, command))? {
                Ran::Cases(again) => results.add(cases, Some(&again)),
                _ => results.add(cases, Some(&[])),
            }
        } else {
            results.add(cases, None);
        }
    }
    Ok(Ok(results))
}

enum Ran {
    Cases(Vec<Case>),
    /// For the guest: why nothing ran.
    Missing(String),
    CutShort(End),
}

fn run_one(execution: &mut Execution, test: &str, command: &[String]) -> Result<Ran> {
    let profile = execution.plan.profile;
    if let Some(path) = &profile.junit {
        // The pull request, its build or an earlier test may have left one.
        execution.tree.remove(path)?;
    }
    let ended = execution.test(command)?;
    let End::Exited(status) = ended.end else {
        return Ok(Ran::CutShort(ended.end));
    };
    let missing = |why: String| match text::end_of(ended.log.trim(), 500) {
        "" => Ran::Missing(why),
        printed => Ran::Missing(format!("{why}. It printed: {printed}")),
    };
    let Some(path) = &profile.junit else {
        if status == NO_SUCH_TEST && profile.list.is_empty() {
            return Ok(missing(unknown(test, &execution.harness_file_stems())));
        }
        return Ok(Ran::Cases(vec![Case::new(
            test,
            if status == 0 {
                CaseResult::Passed
            } else {
                CaseResult::Failed
            },
        )]));
    };
    let Some(cases) = junit::read(&execution.tree.root, path) else {
        return Ok(missing(format!(
            "{test} left no results that can be read; name a single test"
        )));
    };
    if cases.is_empty() {
        return Ok(missing(format!("there is no test {test}")));
    }
    if cases.iter().all(|case| case.result == CaseResult::Skipped) {
        return Ok(missing(format!("{test} is skipped")));
    }
    // A run that failed for a reason outside its tests shows none of them passing.
    let has_failed_elsewhere =
        status != 0 && cases.iter().all(|case| case.result < CaseResult::Error);
    let named = cases.iter().map(|case| {
        // For a whole file, the same one of its tests must fail here and pass there.
        let name = if cases.len() == 1 {
            test.into()
        } else {
            format!("{test} > {}.{}", case.suite, case.name)
        };
        Case {
            name,
            result: if has_failed_elsewhere {
                CaseResult::Error
            } else {
                case.result
            },
            ..case.clone()
        }
    });
    Ok(Ran::Cases(named.collect()))
}

pub fn unknown(test: &str, names: &[String]) -> String {
    match text::nearest(test, names.iter().map(String::as_str)).join(", ") {
        none if none.is_empty() => format!("there is no test {test}, and the harness lists none"),
        near => format!(
            "there is no test {test}; the nearest names are {}",
            text::shorten(&near, 1000)
        ),
    }
}
