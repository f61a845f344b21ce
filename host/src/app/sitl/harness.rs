//! How tests are started, and how their results are read.

use super::ardupilot;
use super::runner::Execution;
use crate::adapters::sandbox::bubblewrap::End;
use crate::config::{Harness, Profile};
use crate::domain::path::clean_path;
use crate::util::text;
use anyhow::Result;

/// What a shell gives for a command that is not there.
const NO_SUCH_TEST: i32 = 127;
#[rustfmt::skip]
const BUILD_SCRIPTS: [&str; 8] = ["CMakeLists.txt", ".cmake", "wscript", "meson.build", "/build.rs", "Cargo.toml", "setup.py", "package.json"];

#[derive(Default)]
pub struct TestResults {
    pub passed: Vec<String>,
    pub failed: Vec<String>,
    /// Why the tests did not all reach their end.
    pub cut_short: Option<End>,
}

pub fn filled(command: &[String], target: &str, test: &str) -> Vec<String> {
    let binary =
        ardupilot::SUITES.iter().find(|(suite, _)| *suite == target).map_or(target, |(_, binary)| binary);
    command
        .iter()
        .map(|word| word.replace("{target}", target).replace("{binary}", binary).replace("{test}", test))
        .collect()
}

pub fn test_commands(profile: &Profile, target: &str, tests: &[String]) -> Vec<Vec<String>> {
    match profile.harness {
        Harness::Ardupilot if !tests.is_empty() => vec![ardupilot::command(target, tests)],
        _ => tests.iter().map(|test| filled(&profile.test, target, test)).collect(),
    }
}

pub fn has_test_paths(profile: &Profile) -> bool {
    profile.harness == Harness::Ardupilot || !profile.test_paths.is_empty()
}

/// Whether a file is under `test-paths`, or is one that the test command names.
pub fn holds(profile: &Profile, path: &str) -> bool {
    let own = if profile.harness == Harness::Ardupilot { Some(ardupilot::FOLDER) } else { None };
    let mut folders = profile.test_paths.iter().map(String::as_str).chain(own);
    folders.any(|folder| std::path::Path::new(path).starts_with(folder))
        || names(&profile.test, path)
        || names(&profile.list, path)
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
    let is_source = [".c", ".cc", ".cpp", ".rs", ".go"].iter().any(|end| path.ends_with(end));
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
        let ended = execution.test(command)?;
        match ended.end {
            End::Exited(0) => results.passed.push(test.clone()),
            End::Exited(NO_SUCH_TEST) if profile.list.is_empty() => {
                let printed = Some(text::end_of(ended.log.trim(), 500))
                    .filter(|log| !log.is_empty())
                    .map(|log| format!(". It printed: {log}"));
                return Ok(
                    Err(unknown(test, &execution.harness_file_stems()) + &printed.unwrap_or_default()),
                );
            }
            End::Exited(_) => results.failed.push(test.clone()),
            end => return Ok(Ok(TestResults { cut_short: Some(end), ..TestResults::default() })),
        }
    }
    Ok(Ok(results))
}

pub fn unknown(test: &str, names: &[String]) -> String {
    match text::nearest(test, names.iter().map(String::as_str)).join(", ") {
        none if none.is_empty() => format!("there is no test {test}, and the harness lists none"),
        near => format!("there is no test {test}; the nearest names are {}", text::shorten(&near, 1000)),
    }
}
