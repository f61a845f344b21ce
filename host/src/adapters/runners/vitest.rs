//! vitest and jest, which write the same JSON report.

use super::javascript::{self, MANIFEST, PATTERNS, SEPARATOR, has_file_starting};
use super::junit::without_stack;
use super::patterns::Patterns;
use super::results::{Tested, agreeing, from_json, is_by_signal, only_asked};
use super::runner::{BuiltIn, Runner, Script, TestRun};
use crate::adapters::ecosystems::Tooling;
use crate::adapters::git::Files;
use crate::adapters::jail::{Access, BUILD, Report, Shell};
use crate::adapters::scripts::Flags;
use crate::domain::change::path;
use crate::domain::proof::observation::{Case, TestResult};
use anyhow::Result;
use serde::Deserialize;
use std::sync::Arc;

const REPORT: &str = "results.json";
const PRELOAD: &str = "/etc/draftbox/hide-flags.cjs";
/// What the two print when the process that ran a test is gone.
const DEATHS: [&str; 3] = [
    "Worker exited unexpectedly",
    "A jest worker process (pid=",
    "process.exit called with",
];

#[derive(PartialEq)]
enum JsonRunner {
    Vitest,
    Jest,
}

inventory::submit!(BuiltIn {
    rank: 4,
    open: || Arc::new(JsonRunner::Vitest)
});
inventory::submit!(BuiltIn {
    rank: 5,
    open: || Arc::new(JsonRunner::Jest)
});

impl Runner for JsonRunner {
    fn name(&self) -> &str {
        match self {
            Self::Vitest => "vitest",
            Self::Jest => "jest",
        }
    }

    fn guide(&self) -> String {
        javascript::guide()
    }

    fn tooling(&self) -> Tooling {
        Tooling::Node
    }

    fn patterns(&self) -> &Patterns {
        &PATTERNS
    }

    fn files_of(&self, run: &TestRun, test: &str) -> Vec<String> {
        vec![run.path(javascript::file_of(test))]
    }

    fn script(&self, run: &TestRun, _: &[&str], text: &str) -> Script {
        javascript::script(run, text)
    }

    fn flags(&self) -> Flags {
        match self {
            Self::Vitest => Flags {
                programs: &["vitest"],
                switches: "--globals --dom",
                options: "--config -c --root --dir --environment --pool",
            },
            Self::Jest => Flags {
                programs: &["jest"],
                switches: "",
                options: "--config -c --env --testEnvironment --testTimeout",
            },
        }
    }

    fn is_project(&self, files: Files, folder: &str) -> bool {
        if *self == Self::Vitest && is_listed_above(files, folder) {
            return false;
        }
        let has_file = |folder, start| has_file_starting(files, folder, start);
        let settings = format!("{}.config.", self.name());
        // Vitest would take settings from above, whose paths then lead nowhere.
        let is_set_up_above = *self == Self::Vitest
            && !has_file(folder, "vite.config.")
            && path::folders_above(folder)
                .any(|above| has_file(above, &settings) && has_file(above, MANIFEST));
        has_file(folder, &settings)
            || (javascript::declares(files, folder, self.name()) && !is_set_up_above)
    }

    fn holds_tests(&self, _: &str, files: Files, file: &str) -> bool {
        javascript::holds_tests(files, file, self.name())
    }

    fn test(&self, run: &TestRun, shell: &mut Shell) -> Result<Tested> {
        let files = javascript::files_among(run.tests);
        if let Some(missing) = run.missing_file(self, &files) {
            return Ok(missing);
        }
        if *self == Self::Jest {
            hide_flags(&mut shell.jail.access);
        }
        let output = shell.run_for_report(&self.command(run, &files), Report::InTmp(REPORT))?;
        let report = output
            .reports
            .first()
            .and_then(|json| from_json::<RunReport>(json));
        let says = |texts: &[&str]| texts.iter().any(|text| output.text.contains(text));
        if output.status != 0 && (says(&DEATHS) || is_by_signal(output.status)) {
            return Ok(Tested::Died);
        }
        let reports = match report {
            Some(report) => report.test_results,
            None if says(&["No test files found", "No tests found"]) => vec![],
            None => return Ok(Tested::Broken),
        };
        let folder = path::join("/work", run.folder);
        let all = reports
            .iter()
            .flat_map(|file| cases_in(file, &folder))
            .collect();
        Ok(only_asked(
            agreeing(all, output.status),
            run.tests,
            &[SEPARATOR],
        ))
    }
}

/// jest may run tests in its own process, where one that parses `process.argv` would meet the host's flags.
fn hide_flags(access: &mut Access) {
    // jest has read them before its first wait.
    let script =
        r"if (/\/jest(\.js)?$/.test(process.argv[1])) setImmediate(() => process.argv.splice(2));";
    if access.files.insert(PRELOAD.into(), script.into()).is_none() {
        let options = access.project_env.entry("NODE_OPTIONS".into());
        *options.or_default() += &format!(" --require={PRELOAD}");
    }
}

/// Whether vitest's settings in a folder above have this one among their `projects`. The project then starts vitest there.
fn is_listed_above(files: Files, folder: &str) -> bool {
    path::folders_above(folder).any(|above| {
        let within = path::within(above, folder).unwrap_or_default();
        let first_part = within.split('/').next().unwrap_or_default();
        let mut names = files.tree.entries_of(above, 1000);
        names.retain(|name| name.starts_with("vitest.config."));
        let mut texts = names.iter().filter_map(|name| files.settings(above, name));
        texts.any(|text| text.contains("projects:") && text.contains(&format!("{first_part}/*")))
    })
}

impl JsonRunner {
    fn command(&self, run: &TestRun, files: &[&str]) -> Vec<String> {
        let mut command = if *self == Self::Vitest {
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
            let report = format!("--outputFile=/tmp/{REPORT}");
            // ts-jest checks no types in a file that it has cached, though the types that it uses have changed.
            let checks_types = javascript::declares(run.files, run.folder, "ts-jest");
            let cache = format!(
                "--cacheDirectory={}/jest",
                if checks_types { "/tmp" } else { BUILD }
            );
            let mut command = run.command(&[
                "jest",
                "--json",
                &report,
                &cache,
                "--ci",
                "--coverage=false",
                "--forceExit",
            ]);
            command.push("--runTestsByPath".into());
            command
        };
        if let Some(titles) = javascript::titles_of(run.tests) {
            command.push(format!(
                "--testNamePattern={}",
                javascript::name_pattern(&titles)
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
}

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
        let result = match assertion.status.as_str() {
            "passed" if fails_as_a_file => TestResult::Error,
            "passed" => TestResult::Passed,
            "failed" => TestResult::Failed,
            _ => TestResult::Skipped,
        };
        let message = assertion.failure_messages.iter().flatten().next();
        let case = Case {
            message: message.map(|text| without_stack(text)).unwrap_or_default(),
            ..Case::new(&assertion.title, result)
        };
        javascript::named(case, file, &assertion.ancestor_titles)
    };
    report.assertion_results.iter().map(case).collect()
}
