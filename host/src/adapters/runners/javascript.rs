//! vitest and jest, which write the same JSON report.

use super::patterns::{Names, Patterns};
use super::results::{Tested, agreeing, is_by_signal};
use super::runner::{BuiltIn, Runner, Script, TestRun};
use crate::adapters::ecosystems::Tooling;
use crate::adapters::git::Files;
use crate::adapters::jail::{BUILD, Report, Shell};
use crate::domain::change::path;
use crate::domain::proof::log_excerpt;
use crate::domain::proof::observation::{Case, TestResult};
use anyhow::Result;
use serde::Deserialize;
use serde_json::Value;
use std::sync::{Arc, LazyLock};

const MANIFEST: &str = "package.json";
/// What the two print when the process that ran a test is gone.
const DEATHS: [&str; 3] = [
    "Worker exited unexpectedly",
    "A jest worker process (pid=",
    "process.exit called with",
];

static PATTERNS: LazyLock<Patterns> = LazyLock::new(|| Patterns {
    sources: Names::of("*.{js,jsx,mjs,cjs,ts,tsx,mts,cts,vue,svelte}"),
    manifests: Names::of(MANIFEST),
    tests: Names::of("*.test.* *.spec.*"),
    test_marks: &[
        "it(", "it.", "test(", "test.", "describe", "suite", "Suite", "run(",
    ],
    settings: Names::of("vitest.* vite.config.* jest.* babel.config.* .babelrc* setupTests.*"),
    settings_sections: &[(MANIFEST, "\"jest\": {")],
    ..Patterns::default()
});

#[derive(PartialEq)]
enum JavaScript {
    Vitest,
    Jest,
}

inventory::submit!(BuiltIn {
    rank: 4,
    open: || Arc::new(JavaScript::Vitest)
});
inventory::submit!(BuiltIn {
    rank: 5,
    open: || Arc::new(JavaScript::Jest)
});

impl Runner for JavaScript {
    fn name(&self) -> &str {
        match self {
            Self::Vitest => "vitest",
            Self::Jest => "jest",
        }
    }

    fn guide(&self) -> String {
        "A test is `test/a.test.js > suite > keeps zero`, or a file. A script is plain JavaScript that Node runs in the \
         project's folder. To try TypeScript, print from a test.".into()
    }

    fn tooling(&self) -> Tooling {
        Tooling::Node
    }

    fn patterns(&self) -> &Patterns {
        &PATTERNS
    }

    fn is_project(&self, files: Files, folder: &str) -> bool {
        let name = self.name();
        let text = files.settings(folder, MANIFEST).unwrap_or_default();
        let manifest: Value = serde_json::from_str(&text).unwrap_or_default();
        let is_a_dependency = ["devDependencies", "dependencies"]
            .iter()
            .any(|list| manifest[list][name].is_string());
        let scripts = manifest["scripts"].as_object().into_iter().flatten();
        let mut words = scripts
            .filter_map(|(_, script)| script.as_str())
            .flat_map(|script| script.split([' ', '/']));
        let is_in_a_script = words.any(|word| word.trim_end_matches(".js") == name);
        let has_file = |folder: &str, start: &str| {
            let entries = files.tree.entries_of(folder, 1000);
            entries.iter().any(|entry| entry.starts_with(start))
        };
        let settings = format!("{name}.config.");
        // Vitest would take settings from above, whose paths then lead nowhere.
        let is_set_up_above = *self == Self::Vitest
            && !folder.is_empty()
            && !has_file(folder, "vite.config.")
            && path::folders_above(folder)
                .any(|above| has_file(above, &settings) && has_file(above, MANIFEST));
        has_file(folder, &settings) || ((is_a_dependency || is_in_a_script) && !is_set_up_above)
    }

    fn holds_tests(&self, _: &str, files: Files, file: &str) -> bool {
        if PATTERNS.is_named_as_test(file) {
            return PATTERNS.has_test_mark(files, file);
        }
        let is_among_tests = path::file_name::is_under(file, "__tests__ test tests");
        if !is_among_tests || !PATTERNS.sources.fit(file) || file.contains("-d.ts") {
            return false;
        }
        let text = files.text(file).unwrap_or_default();
        let asserts = text.contains("expect(") && (text.contains("it(") || text.contains("test("));
        // A `test.svelte.js` is a sample that some test reads.
        let is_named_test = path::name_of(file)
            .rsplit_once('.')
            .is_some_and(|(stem, _)| stem == "test");
        asserts || is_named_test
    }

    fn files_of(&self, run: &TestRun, test: &str) -> Vec<String> {
        vec![run.path(file_of(test))]
    }

    fn script(&self, run: &TestRun, _: &[&str], text: &str) -> Script {
        let ending = if text.contains("require(") {
            "cjs"
        } else {
            "mjs"
        };
        run.script(ending, text, &["node"])
    }

    fn test(&self, run: &TestRun, shell: &mut Shell) -> Result<Tested> {
        test(self, run, shell)
    }
}

const REPORT: &str = "results.json";
const SEPARATOR: &str = " > ";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RunReport {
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

fn file_of(test: &str) -> &str {
    test.split(SEPARATOR).next().unwrap_or_default()
}

fn test(runner: &JavaScript, run: &TestRun, shell: &mut Shell) -> Result<Tested> {
    let mut files: Vec<_> = run.tests.iter().map(|test| file_of(test)).collect();
    files.dedup();
    if let Some(missing) = run.missing_file(runner, &files) {
        return Ok(missing);
    }
    let output = shell.run_for_report(&command(runner, run, &files), Report::InTmp(REPORT))?;
    let report = output
        .reports
        .first()
        .and_then(|json| serde_json::from_str::<RunReport>(json).ok());
    let is_left_out = ["No test files found", "No tests found"]
        .iter()
        .any(|sign| output.text.contains(sign));
    let has_lost_a_worker = DEATHS.iter().any(|sign| output.text.contains(sign));
    if output.status != 0 && (has_lost_a_worker || is_by_signal(output.status)) {
        return Ok(Tested::Died);
    }
    let reports = match report {
        Some(report) => report.test_results,
        None if is_left_out => vec![],
        None => return Ok(Tested::Broken),
    };
    let folder = path::join("/work", run.folder);
    let all: Vec<_> = reports
        .iter()
        .flat_map(|file| cases_in(file, &folder))
        .collect();
    let all = agreeing(all, output.status);
    let is_asked_by = |test: &str, case: &Case| {
        let is_below = |whole: &str, start: &str| {
            whole
                .strip_prefix(start)
                .is_some_and(|rest| rest.starts_with(SEPARATOR))
        };
        // A file that does not load stands for each of its tests.
        case.name == test
            || is_below(&case.name, test)
            || (case.result == TestResult::Error && is_below(test, &case.name))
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
        return Ok(Tested::missing(
            test,
            all.iter().map(|case| case.name.as_str()),
        ));
    }
    Ok(Tested::Cases(
        all.into_iter()
            .filter(|case| run.tests.iter().any(|test| is_asked_by(test, case)))
            .collect(),
    ))
}

fn command(runner: &JavaScript, run: &TestRun, files: &[&str]) -> Vec<String> {
    let mut command = if *runner == JavaScript::Vitest {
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
            .map(|file| path::join("/work", &run.path(file))),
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
            ..Case::new(file, TestResult::Error)
        }];
    }
    // As when `afterAll` throws.
    let has_a_failure = report
        .assertion_results
        .iter()
        .any(|assertion| assertion.status == "failed");
    let fails_as_a_file = report.status == "failed" && !has_a_failure;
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
            "passed" if fails_as_a_file => TestResult::Error,
            "passed" => TestResult::Passed,
            "failed" if is_an_import => TestResult::Error,
            "failed" => TestResult::Failed,
            _ => TestResult::Skipped,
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
