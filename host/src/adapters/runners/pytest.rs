//! pytest, read through its JUnit file.

use super::junit;
use super::patterns::Patterns;
use super::python::{self, PATTERNS, file_of};
use super::results::{Tested, agreeing};
use super::runner::{BuiltIn, Runner, Script, TestRun};
use crate::adapters::ecosystems::Tooling;
use crate::adapters::git::Files;
use crate::adapters::jail::{Access, Report, Shell};
use crate::adapters::scripts::Flags;
use crate::domain::proof::doctests;
use crate::domain::proof::observation::{Case, TestResult};
use anyhow::Result;
use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

const REPORT: &str = "pytest.xml";
const PLUGIN: &str = "draftbox_pytest";
const PLUGIN_FOLDER: &str = "/etc/draftbox";
/// pytest's exit statuses for a name that it does not find, and for a file without tests.
const NOT_FOUND: [i32; 2] = [4, 5];
/// Those with which it gives up by itself: interrupted, an internal error, and wrong usage.
const GAVE_UP: [i32; 3] = [2, 3, 4];

struct Pytest;

inventory::submit!(BuiltIn {
    rank: 1,
    open: || Arc::new(Pytest)
});

impl Runner for Pytest {
    fn name(&self) -> &str {
        "pytest"
    }

    fn guide(&self) -> String {
        "A test is `tests/test_a.py::test_b`, `tests/test_a.py::TestC::test_d[e f]`, or a file. A script is Python.".into()
    }

    fn tooling(&self) -> Tooling {
        Tooling::Python
    }

    fn patterns(&self) -> &Patterns {
        &PATTERNS
    }

    fn needs_no_manifest(&self) -> bool {
        true
    }

    fn is_test_only(&self, folder: &str, files: Files, file: &str) -> bool {
        python::is_test_only(folder, files, file)
    }

    fn holds_tests(&self, _: &str, files: Files, file: &str) -> bool {
        python::holds_tests(files, file)
    }

    fn flags(&self) -> Flags {
        Flags {
            programs: &["pytest", "py.test"],
            switches: "",
            options: "-c -p -o --ds --dc --import-mode --asyncio-mode",
        }
    }

    fn packages(&self) -> &[&str] {
        &["pytest"]
    }

    fn runs_doctests_of(&self, folder: &str, files: Files, file: &str) -> bool {
        // Most files have none, and this spares reading the settings for each.
        files.text(file).is_some_and(|text| text.contains(">>> "))
            && !python::holds_tests(files, file)
            && python::settings_mention(files, folder, "--doctest-modules")
    }

    fn test_documentation(&self, run: &TestRun, shell: &mut Shell) -> Result<Tested> {
        let files = BTreeSet::from_iter(run.tests.iter().map(|test| file_of(test).to_owned()));
        let arguments = [run.arguments, &["--doctest-modules".into()]].concat();
        let files = Vec::from_iter(files);
        let run = TestRun {
            tests: &files,
            arguments: &arguments,
            ..*run
        };
        let Tested::Cases(mut cases) = self.test(&run, shell)? else {
            return Ok(Tested::Cases(vec![]));
        };
        for case in &mut cases {
            let (file, item) = case.name.split_once("::").unwrap_or((&case.name, ""));
            case.name = format!("{file}{}::{}", doctests::MARK, item.replace('.', "::"));
        }
        Ok(Tested::Cases(cases))
    }

    fn files_of(&self, run: &TestRun, test: &str) -> Vec<String> {
        vec![run.path(file_of(test))]
    }

    fn script(&self, run: &TestRun, _: &[&str], text: &str) -> Script {
        run.script("py", text, &["python"])
    }

    fn test(&self, run: &TestRun, shell: &mut Shell) -> Result<Tested> {
        let files: Vec<_> = run.tests.iter().map(|test| file_of(test)).collect();
        if let Some(missing) = run.missing_file(self, &files) {
            return Ok(missing);
        }
        let mut command = run.command(&[
            "python",
            "-m",
            "pytest",
            "--rootdir=.",
            &format!("--junitxml=/tmp/{REPORT}"),
            "--tb=short",
            "--continue-on-collection-errors",
            // These undo what a project may set: colours, `-x`, and silence on what passes.
            "--color=no",
            "--maxfail=100000",
            "-rP",
            "-q",
            "-p",
            PLUGIN,
        ]);
        add_the_plugin(&mut shell.jail.access);
        command.extend_from_slice(run.tests);
        let output = shell.run_for_report(&command, Report::InTmp(REPORT))?;
        let Some(cases) = junit::of(&output) else {
            let never_started =
                output.status == 1 && output.text.contains("Traceback (most recent call last)");
            let has_died = !never_started && !GAVE_UP.contains(&output.status);
            return Ok(if has_died {
                Tested::Died
            } else {
                Tested::Broken
            });
        };
        if cases.is_empty() && NOT_FOUND.contains(&output.status) {
            return not_found(run, &files, shell);
        }
        let cases = one_for_each_test(cases.into_iter().map(|case| by_node_id(case, &files)));
        // A few tests never reach the coverage that a project asks of them all.
        let lacks_only_coverage =
            output.status == 1 && output.text.contains("FAIL Required test coverage");
        Ok(Tested::Cases(if lacks_only_coverage {
            cases
        } else {
            agreeing(cases, output.status)
        }))
    }
}

fn add_the_plugin(access: &mut Access) {
    let file = format!("{PLUGIN_FOLDER}/{PLUGIN}.py");
    access
        .files
        .insert(file.into(), include_str!("draftbox_pytest.py").into());
    access
        .last_searched
        .insert("PYTHONPATH", PLUGIN_FOLDER.into());
}

fn not_found(run: &TestRun, files: &[&str], shell: &mut Shell) -> Result<Tested> {
    let mut listing = run.command(&[
        "python",
        "-m",
        "pytest",
        "--rootdir=.",
        "--collect-only",
        "--verbosity=-1",
    ]);
    listing.extend(files.iter().map(|file| file.to_string()));
    let listed = shell.ask(&listing)?.text;
    let names: Vec<_> = listed.lines().filter(|line| line.contains("::")).collect();
    let unknown = run
        .tests
        .iter()
        .find(|test| !names.contains(&test.as_str()));
    Ok(Tested::missing(unknown.unwrap_or(&run.tests[0]), names))
}

/// With `--reruns`, each try but the last is written as if it had passed. So the worst entry is that of the last try.
fn one_for_each_test(cases: impl Iterator<Item = Case>) -> Vec<Case> {
    let mut kept = Vec::<Case>::new();
    let mut places = HashMap::new();
    for case in cases {
        let place = *places.entry(case.name.clone()).or_insert(kept.len());
        match kept.get_mut(place) {
            None => kept.push(case),
            Some(earlier) if case.result > earlier.result => *earlier = case,
            Some(_) => {}
        }
    }
    kept
}

/// Turns `.TestA.TestB` into `::TestA::TestB`. A file of test data, such as `check-basic.test`, keeps its dot.
fn as_node_path(classes: &str) -> String {
    let mut node_path = String::new();
    let mut follows_a_file_stem = false;
    for part in classes.split('.').skip(1) {
        let is_no_class = part.starts_with(char::is_lowercase);
        node_path += if follows_a_file_stem && is_no_class {
            "."
        } else {
            "::"
        };
        node_path += part;
        follows_a_file_stem = is_no_class;
    }
    node_path
}

/// JUnit spells `tests/test_a.py::TestB::test_c` as the class `tests.test_a.TestB` and the name `test_c`.
fn by_node_id(case: Case, files: &[&str]) -> Case {
    let dotted = if case.suite.is_empty() {
        case.name.clone()
    } else {
        case.suite.clone()
    };
    let in_file = |file: &&str| {
        let classes = dotted.strip_prefix(&file.trim_end_matches(".py").replace('/', "."))?;
        if case.suite.is_empty() && classes.is_empty() {
            return Some(file.to_string());
        }
        let is_whole = classes.is_empty() || classes.starts_with('.');
        is_whole.then(|| format!("{file}{}::{}", as_node_path(classes), case.name))
    };
    let name = files
        .iter()
        .find_map(in_file)
        .unwrap_or_else(|| format!("{}::{}", case.suite, case.name));
    let result = if python::is_an_import_error(&case.message) && case.result == TestResult::Failed {
        TestResult::Error
    } else {
        case.result
    };
    Case {
        name,
        result,
        suite: String::new(),
        ..case
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn junit_names_become_node_ids() {
        let name = |suite: &str, name: &str| {
            let case = Case {
                suite: suite.into(),
                ..Case::new(name, TestResult::Passed)
            };
            by_node_id(case, &["t/test_a.py", "t/test_ab.py"]).name
        };
        assert_eq!(
            name("t.test_ab.TestB", "test_c[1.5 x]"),
            "t/test_ab.py::TestB::test_c[1.5 x]"
        );
        assert_eq!(name("t.test_a", "test_c"), "t/test_a.py::test_c");
        assert_eq!(
            name("t.test_a.Suite.check-x.test", "testY"),
            "t/test_a.py::Suite::check-x.test::testY"
        );
        assert_eq!(name("", "t.test_a"), "t/test_a.py");
    }
}
