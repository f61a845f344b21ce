//! vitest and jest, which write the same JSON report.

use super::{BUILD, Case, CaseResult, Runner, TestRun, Tested, missing};
use crate::adapters::jail::Shell;
use crate::domain::change::path;
use crate::domain::proof::log_excerpt;
use anyhow::Result;
use serde::Deserialize;

const REPORT: &str = "results.json";
const SEPARATOR: &str = " > ";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Report {
    test_results: Vec<FileReport>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct FileReport {
    name: String,
    status: String,
    message: String,
    assertion_results: Vec<Assertion>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Assertion {
    ancestor_titles: Vec<String>,
    title: String,
    status: String,
    failure_messages: Option<Vec<String>>,
}

pub fn file_of(test: &str) -> &str {
    test.split(SEPARATOR).next().unwrap_or_default()
}

pub fn test(run: &TestRun, shell: &mut Shell) -> Result<Tested> {
    let mut files: Vec<_> = run.tests.iter().map(|test| file_of(test)).collect();
    files.dedup();
    if let Some(file) = files
        .iter()
        .find(|file| !run.files.has(&run.project.path(file)))
    {
        return Ok(missing(
            file,
            run.project.test_files(run.files).iter().map(String::as_str),
        ));
    }
    shell.take_report(REPORT);
    let output = shell.run(&command(run, &files))?;
    let report = shell
        .take_report(REPORT)
        .and_then(|json| serde_json::from_str::<Report>(&json).ok());
    let is_left_out = ["No test files found", "No tests found"]
        .iter()
        .any(|sign| output.text.contains(sign));
    let reports = match report {
        Some(report) => report.test_results,
        None if is_left_out => vec![],
        None => return Ok(Tested::Broken),
    };
    let folder = path::join("/work", &run.project.folder);
    let all: Vec<_> = reports
        .iter()
        .flat_map(|file| cases_in(file, &folder))
        .collect();
    let is_asked_by = |test: &str, case: &Case| {
        let is_below = |whole: &str, start: &str| {
            whole
                .strip_prefix(start)
                .is_some_and(|rest| rest.starts_with(SEPARATOR))
        };
        // A file that does not load stands for each of its tests.
        case.name == test
            || is_below(&case.name, test)
            || (case.result == CaseResult::Error && is_below(test, &case.name))
    };
    if let Some(test) = run
        .tests
        .iter()
        .find(|test| !all.iter().any(|case| is_asked_by(test, case)))
    {
        if !all.iter().any(|case| file_of(&case.name) == file_of(test)) {
            return Ok(Tested::Missing(format!(
                "the project's settings leave {} out, or it holds no test",
                file_of(test)
            )));
        }
        return Ok(missing(test, all.iter().map(|case| case.name.as_str())));
    }
    Ok(Tested::Cases(
        all.into_iter()
            .filter(|case| run.tests.iter().any(|test| is_asked_by(test, case)))
            .collect(),
    ))
}

fn command(run: &TestRun, files: &[&str]) -> Vec<String> {
    let mut command = if run.project.runner == Runner::Vitest {
        let report = format!("--outputFile.json=/tmp/{REPORT}");
        run.command(&[
            "vitest",
            "run",
            "--reporter=default",
            "--reporter=json",
            &report,
            "--no-coverage",
        ])
    } else {
        let (report, cache) = (
            format!("--outputFile=/tmp/{REPORT}"),
            format!("--cacheDirectory={BUILD}/jest"),
        );
        run.command(&[
            "jest",
            "--json",
            &report,
            &cache,
            "--ci",
            "--coverage=false",
            "--forceExit",
            "--runTestsByPath",
        ])
    };
    let titles: Option<Vec<_>> = run
        .tests
        .iter()
        .map(|test| Some(test.split_once(SEPARATOR)?.1))
        .collect();
    if let Some(titles) = titles {
        // Jest and older vitest join the titles with a space, and newer vitest with the separator.
        let pattern = |title: &&str| {
            title
                .split(SEPARATOR)
                .map(escaped)
                .collect::<Vec<_>>()
                .join("( | > )")
        };
        let patterns: Vec<_> = titles.iter().map(pattern).collect();
        command.push(format!(
            "--testNamePattern=^ ?({})( |$)",
            patterns.join("|")
        ));
    }
    // vitest looks for each as text within its whole paths.
    command.extend(
        files
            .iter()
            .map(|file| path::join("/work", &run.project.path(file))),
    );
    command
}

fn escaped(title: &str) -> String {
    let escape = |sign: char| {
        if "\\^$.*+?()[]{}|/".contains(sign) {
            format!("\\{sign}")
        } else {
            sign.into()
        }
    };
    title.chars().map(escape).collect()
}

fn cases_in(report: &FileReport, folder: &str) -> Vec<Case> {
    let file = path::within(folder, &report.name).unwrap_or(&report.name);
    if report.assertion_results.is_empty() && report.status == "failed" {
        return vec![Case {
            message: without_stack(&report.message),
            ..Case::new(file, CaseResult::Error)
        }];
    }
    let case = |assertion: &Assertion| {
        let titles = assertion
            .ancestor_titles
            .iter()
            .filter(|title| !title.is_empty())
            .chain([&assertion.title]);
        let name = titles.fold(file.to_owned(), |name, title| name + SEPARATOR + title);
        let message = assertion
            .failure_messages
            .iter()
            .flatten()
            .next()
            .map(|text| without_stack(text))
            .unwrap_or_default();
        let is_an_import = [
            "Cannot find module",
            "Cannot find package",
            "Failed to load url",
        ]
        .iter()
        .any(|sign| message.contains(sign));
        let result = match assertion.status.as_str() {
            "passed" => CaseResult::Passed,
            "failed" if is_an_import => CaseResult::Error,
            "failed" => CaseResult::Failed,
            _ => CaseResult::Skipped,
        };
        Case {
            message,
            ..Case::new(name, result)
        }
    };
    report.assertion_results.iter().map(case).collect()
}

fn without_stack(message: &str) -> String {
    let plain = log_excerpt::without_colours(message);
    plain
        .lines()
        .take_while(|line| !line.trim_start().starts_with("at "))
        .collect::<Vec<_>>()
        .join("\n")
}
