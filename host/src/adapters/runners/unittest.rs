//! Python's unittest, and Django's runner, which rests on it. A test has the name that pytest would give it.

use super::patterns::Patterns;
use super::python::{self, PATTERNS, file_of};
use super::results::{Tested, agreeing, from_json, only_asked};
use super::runner::{BuiltIn, Runner, Script, TestRun};
use crate::adapters::ecosystems::Tooling;
use crate::adapters::git::Files;
use crate::adapters::jail::{Report, Shell};
use crate::adapters::scripts::Flags;
use crate::domain::change::path;
use crate::domain::proof::observation::{Case, TestResult};
use anyhow::Result;
use serde::Deserialize;
use std::collections::BTreeMap;
use std::sync::Arc;

const REPORT: &str = "unittest.jsonl";
const REPORTER: &str = "/etc/draftbox/report_unittest.py";
/// So many test files say whether a project needs pytest.
const SAMPLED_FILES: usize = 30;

struct Unittest;

// Ahead of pytest, which can run such tests too, but not as their project does.
inventory::submit!(BuiltIn {
    rank: 0,
    open: || Arc::new(Unittest)
});

#[derive(Deserialize)]
struct Line {
    id: String,
    result: String,
    message: String,
}

impl Runner for Unittest {
    fn name(&self) -> &str {
        "unittest"
    }

    fn guide(&self) -> String {
        "A test is `tests/test_a.py::TestB::test_c`, or a file. It must be a method of a `TestCase`. A script is Python.".into()
    }

    fn tooling(&self) -> Tooling {
        Tooling::Python
    }

    fn patterns(&self) -> &Patterns {
        &PATTERNS
    }

    fn flags(&self) -> Flags {
        Flags {
            programs: &[
                "manage.py test",
                "-m unittest",
                "runtests.py",
                "django test",
                "django-admin test",
            ],
            switches: "",
            options: "--settings",
        }
    }

    fn needs_no_manifest(&self) -> bool {
        true
    }

    fn is_project(&self, files: Files, folder: &str) -> bool {
        let all = files.under(folder);
        let lists_pytest = |file: &&str| {
            file.contains("requirements")
                && files.text(file).is_some_and(|text| text.contains("pytest"))
        };
        let uses_pytest = python::settings_mention(files, folder, "pytest")
            || all
                .iter()
                .any(|file| path::name_of(file) == "conftest.py" || lists_pytest(file));
        if uses_pytest {
            return false;
        }
        let tests = all.iter().filter(|file| python::holds_tests(files, file));
        let texts = Vec::from_iter(
            tests
                .take(SAMPLED_FILES)
                .filter_map(|file| files.text(file)),
        );
        let needs_pytest =
            |text: &String| text.contains("pytest") || format!("\n{text}").contains("\ndef test");
        let has_a_test_case = texts.iter().any(|text| text.contains("TestCase"));
        !texts.iter().any(needs_pytest)
            && (has_a_test_case || djangos_script(files, folder).is_some())
    }

    fn is_test_only(&self, folder: &str, files: Files, file: &str) -> bool {
        python::is_test_only(folder, files, file)
    }

    fn holds_tests(&self, _: &str, files: Files, file: &str) -> bool {
        python::holds_tests(files, file)
    }

    fn files_of(&self, run: &TestRun, test: &str) -> Vec<String> {
        vec![run.path(file_of(test))]
    }

    fn script(&self, run: &TestRun, _: &[&str], text: &str) -> Script {
        run.script("py", text, &["python"])
    }

    fn test(&self, run: &TestRun, shell: &mut Shell) -> Result<Tested> {
        let files = Vec::from_iter(run.tests.iter().map(|test| file_of(test)));
        if let Some(missing) = run.missing_file(self, &files) {
            return Ok(missing);
        }
        let script = djangos_script(run.files, run.folder);
        let mut command =
            Vec::from_iter(["python", REPORTER, &format!("/tmp/{REPORT}")].map(String::from));
        let top = script.as_deref().map_or("", path::folder_of);
        let module_of = |file: &str| {
            let within = path::within(top, file).unwrap_or(file);
            within
                .trim_start_matches("src/")
                .trim_end_matches(".py")
                .replace('/', ".")
        };
        match &script {
            Some(script) => {
                command.push(script.clone());
                command.extend(script.ends_with("manage.py").then(|| "test".into()));
                command.extend(["--noinput", "--parallel=1"].map(String::from));
                command.extend_from_slice(run.arguments);
            }
            None => {
                command.push("unittest".into());
                // Discovery lets the tests in a folder that is no package import each other.
                let folder = path::folder_of(files[0]);
                if !run.files.has(&run.path(&path::join(folder, "__init__.py"))) {
                    let searched = &mut shell.jail.access.last_searched;
                    searched.insert("PYTHONPATH", format!("./{folder}"));
                }
            }
        }
        let label = |test: &String| {
            module_of(file_of(test)) + &test[file_of(test).len()..].replace("::", ".")
        };
        command.extend(run.tests.iter().map(label));

        let reporter = include_str!("report_unittest.py");
        shell
            .jail
            .access
            .files
            .insert(REPORTER.into(), reporter.into());
        let output = shell.run_for_report(&command, Report::InTmp(REPORT))?;
        let modules = BTreeMap::from_iter(files.iter().map(|file| (module_of(file), *file)));
        let cases = read_cases(output.reports.first().map_or("", String::as_str), &modules);
        if cases.is_empty() && output.status != 0 && !output.text.contains("Ran ") {
            // unittest itself gives up on a module that raises anything but an ImportError.
            let unloaded = |file: &&str| Case {
                message: output.text.trim().lines().last().unwrap_or_default().into(),
                ..Case::new(*file, TestResult::Error)
            };
            return Ok(match &files[..] {
                [file] if output.text.contains(*file) => Tested::Cases(vec![unloaded(file)]),
                _ => Tested::Broken,
            });
        }
        let has_died = cases.iter().any(|case| case.result == TestResult::Crashed);
        let cases = if has_died {
            cases
        } else {
            agreeing(cases, output.status)
        };
        Ok(only_asked(cases, run.tests, &["::"]))
    }
}

/// The script that starts Django's runner, from the project's folder.
fn djangos_script(files: Files, folder: &str) -> Option<String> {
    let mut scripts = Vec::from_iter(
        files
            .under(folder)
            .into_iter()
            .filter_map(|file| path::within(folder, file)),
    );
    scripts.retain(|file| {
        ["manage.py", "runtests.py"].contains(&path::name_of(file))
            && file.matches('/').count() <= 1
    });
    scripts.sort_by_key(|file| file.matches('/').count());
    let is_djangos = |file: &&str| {
        files
            .text(&path::join(folder, file))
            .is_some_and(|text| text.contains("django"))
    };
    scripts.into_iter().find(is_djangos).map(Into::into)
}

/// `modules` gives the file of each module that was asked for.
fn read_cases(report: &str, modules: &BTreeMap<String, &str>) -> Vec<Case> {
    let mut cases = BTreeMap::<String, Case>::new();
    for line in report.lines().filter_map(from_json::<Line>) {
        // `setUpClass (a.B)` stands for a whole class, and a `_FailedTest` for a module that cannot be imported.
        let of_a_fixture = line
            .id
            .split_once(" (")
            .map(|(_, whole)| whole.trim_end_matches(')'));
        let unloaded = line.id.strip_prefix("unittest.loader._FailedTest.");
        let name = modules
            .iter()
            .rev()
            .find_map(|(module, file)| match unloaded {
                Some(part) => module
                    .split('.')
                    .any(|own| own == part)
                    .then(|| file.to_string()),
                None => {
                    let rest = of_a_fixture.unwrap_or(&line.id).strip_prefix(module)?;
                    (rest.is_empty() || rest.starts_with('.'))
                        .then(|| format!("{file}{}", rest.replace('.', "::")))
                }
            });
        let is_no_assertion =
            of_a_fixture.or(unloaded).is_some() || python::is_an_import_error(&line.message);
        let result = match line.result.as_str() {
            // Unless a result follows, the process died in it.
            "started" => TestResult::Crashed,
            "passed" => TestResult::Passed,
            "skipped" => TestResult::Skipped,
            _ if is_no_assertion => TestResult::Error,
            _ => TestResult::Failed,
        };
        let Some(name) = name else {
            continue;
        };
        let case = cases.entry(name.clone()).or_insert(Case::new(name, result));
        if case.result == TestResult::Crashed
            || (result >= case.result && result != TestResult::Crashed)
        {
            case.result = result;
            case.message = line.message.trim().into();
        }
    }
    cases.into_values().collect()
}
