//! CMake's ctest, read through its JUnit file.

use super::{BUILD, Built, Case, CaseResult, TestRun, Tested, junit, missing};
use crate::adapters::jail::Shell;
use crate::domain::change::path;
use crate::util::{parallel, text};
use anyhow::Result;
use regex::Regex;
use serde_json::Value;
use std::sync::LazyLock;

pub const LISTS: &str = "CMakeLists.txt";
const REPORT: &str = "ctest.xml";

/// An option such as `ENABLE_TESTS` or `FOO_BUILD_TESTING`.
static TEST_OPTION: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)\boption\s*\(\s*((?:\w+_)?(?:BUILD_?|ENABLE_|WITH_)(?:[a-z0-9]+_)?TEST(?:S|ING)?|[a-z0-9]+_TEST(?:S|ING)?)\s")
        .expect("the pattern is valid")
});

pub fn files_of(run: &TestRun, test: &str) -> Vec<String> {
    let files = run.files.under(&run.project.folder).into_iter();
    files
        .filter(|file| path::name_of(file).split('.').next() == Some(test))
        .map(Into::into)
        .collect()
}

pub fn build(run: &TestRun, shell: &mut Shell) -> Result<Built> {
    let lists = run
        .files
        .settings(&run.project.folder, LISTS)
        .unwrap_or_default();
    let mut configure: Vec<String> = ["cmake", "-S", ".", "-B", BUILD, "-DBUILD_TESTING=ON"]
        .map(Into::into)
        .into();
    let options = TEST_OPTION
        .captures_iter(&lists)
        .map(|found| found[1].to_owned());
    let turns_tests_off = |option: &String| {
        ["DISABLE", "NO_", "SKIP"]
            .iter()
            .any(|word| option.to_uppercase().contains(word))
    };
    configure.extend(
        options
            .filter(|option| !turns_tests_off(option))
            .map(|option| format!("-D{option}=ON")),
    );
    configure.extend(run.arguments.iter().cloned());
    if shell.run(&configure)?.status != 0 {
        return Ok(Built::Failed);
    }
    let output = shell.run(&[
        "cmake",
        "--build",
        BUILD,
        "--parallel",
        &parallel::cores().to_string(),
    ])?;
    let is_rejected =
        output.text.contains(": error: ") || output.text.contains("undefined reference");
    let lacks_something = ["No such file", "file not found", "cannot find -l"]
        .iter()
        .any(|sign| output.text.contains(sign));
    Ok(match output.status {
        0 => Built::Done,
        _ if is_rejected && !lacks_something => Built::CompileError,
        _ => Built::Failed,
    })
}

fn names(shell: &mut Shell, folder: &str) -> Result<Vec<String>> {
    let listed = shell
        .ask(&[
            "ctest",
            "--test-dir",
            &path::join(BUILD, folder),
            "--show-only=json-v1",
        ])?
        .text;
    let listed: Value =
        serde_json::from_str(&listed[listed.find('{').unwrap_or(0)..]).unwrap_or_default();
    Ok(listed["tests"]
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(|test| Some(test["name"].as_str()?.into()))
        .collect())
}

pub fn first_names(shell: &mut Shell) -> Result<Vec<String>> {
    Ok(names(shell, "")?.into_iter().take(6).collect())
}

pub fn test(run: &TestRun, shell: &mut Shell) -> Result<Tested> {
    let (known, mut cases) = (names(shell, "")?, Vec::new());
    for test in run.tests {
        let mut command: Vec<String> = ["ctest", "--verbose", "--output-junit"]
            .map(Into::into)
            .into();
        command.extend([format!("/tmp/{REPORT}"), "--test-dir".into()]);
        if path::name_of(test) == LISTS && run.files.has(&run.project.path(test)) {
            command.push(path::join(BUILD, path::folder_of(test)));
        } else if known.contains(test) {
            command.extend([
                BUILD.into(),
                "-R".into(),
                format!("^{}$", regex::escape(test)),
            ]);
        } else {
            return Ok(missing(test, known.iter().map(String::as_str)));
        }
        shell.take_report(REPORT);
        let output = shell.run(&command)?;
        let Some(found) = shell.take_report(REPORT).and_then(|xml| junit::parse(&xml)) else {
            return Ok(Tested::Broken);
        };
        cases.extend(
            found
                .into_iter()
                .map(|case| with_output(case, &output.text)),
        );
    }
    Ok(Tested::Cases(cases))
}

/// `--verbose` prints `N: text` for a test's output, and then `1/1 Test #N: NAME ...`.
fn with_output(case: Case, log: &str) -> Case {
    if case.result == CaseResult::Passed {
        return Case::new(case.name, case.result);
    }
    let ending = log
        .lines()
        .find(|line| line.contains(" Test ") && line.contains(&format!(": {} .", case.name)))
        .unwrap_or_default();
    let number = ending.split(['#', ':']).nth(1).unwrap_or_default();
    let printed: Vec<_> = log
        .lines()
        .filter_map(|line| line.strip_prefix(number)?.strip_prefix(": "))
        .collect();
    let start = printed
        .iter()
        .position(|line| line.starts_with("Test timeout computed"))
        .map_or(0, |index| index + 1);
    let message = text::end_of(&printed[start..].join("\n"), 1000).into();
    let is_error = ending.contains("***Not Run") && !ending.contains("Disabled")
        || ending.contains("***Timeout");
    Case {
        message,
        ..Case::new(
            case.name,
            if is_error {
                CaseResult::Error
            } else {
                case.result
            },
        )
    }
}
