//! pytest, read through its JUnit file.

use super::{Case, CaseResult, TestRun, Tested, junit, missing};
use crate::adapters::jail::Shell;
use anyhow::Result;

const REPORT: &str = "pytest.xml";
/// pytest's exit statuses for a name that it does not find, and for a file without tests.
const NOT_FOUND: [i32; 2] = [4, 5];

pub fn file_of(test: &str) -> &str {
    test.split("::").next().unwrap_or_default()
}

pub fn test(run: &TestRun, shell: &mut Shell) -> Result<Tested> {
    let files: Vec<_> = run.tests.iter().map(|test| file_of(test)).collect();
    if let Some(file) = files
        .iter()
        .find(|file| !run.files.has(&run.project.path(file)))
    {
        let known = run.project.test_files(run.files);
        return Ok(missing(file, known.iter().map(String::as_str)));
    }
    let report = format!("--junitxml=/tmp/{REPORT}");
    // The last three undo what a project may set: colours, `-x`, and silence on what passes.
    let options = [
        "--rootdir=.",
        &report,
        "--tb=short",
        "--color=no",
        "--maxfail=100000",
        "-rP",
        "-q",
    ];
    let command = [
        run.command(&[&["python", "-m", "pytest"], &options[..]].concat()),
        run.tests.into(),
    ]
    .concat();
    shell.take_report(REPORT);
    let output = shell.run(&command)?;
    let Some(cases) = shell.take_report(REPORT).and_then(|xml| junit::parse(&xml)) else {
        return Ok(Tested::Broken);
    };
    if cases.is_empty() && NOT_FOUND.contains(&output.status) {
        let listing = [
            run.command(&[
                "python",
                "-m",
                "pytest",
                "--rootdir=.",
                "--collect-only",
                "--verbosity=-1",
            ]),
            files.iter().map(|file| file.to_string()).collect(),
        ];
        let listed = shell.ask(&listing.concat())?.text;
        let names: Vec<_> = listed.lines().filter(|line| line.contains("::")).collect();
        let unknown = run
            .tests
            .iter()
            .find(|test| !names.contains(&test.as_str()))
            .unwrap_or(&run.tests[0]);
        return Ok(missing(unknown, names));
    }
    Ok(Tested::Cases(
        cases
            .into_iter()
            .map(|case| by_node_id(case, &files))
            .collect(),
    ))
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
        is_whole.then(|| format!("{file}{}::{}", classes.replace('.', "::"), case.name))
    };
    let name = files
        .iter()
        .find_map(in_file)
        .unwrap_or_else(|| format!("{}::{}", case.suite, case.name));
    // An import within a test's body fails it, though no assertion did.
    let is_an_import = ["ModuleNotFoundError", "ImportError"]
        .iter()
        .any(|kind| case.message.starts_with(kind));
    let result = if is_an_import && case.result == CaseResult::Failed {
        CaseResult::Error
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
                ..Case::new(name, CaseResult::Passed)
            };
            by_node_id(case, &["t/test_a.py", "t/test_ab.py"]).name
        };
        assert_eq!(
            name("t.test_ab.TestB", "test_c[1.5 x]"),
            "t/test_ab.py::TestB::test_c[1.5 x]"
        );
        assert_eq!(name("t.test_a", "test_c"), "t/test_a.py::test_c");
        assert_eq!(name("", "t.test_a"), "t/test_a.py");
    }
}
