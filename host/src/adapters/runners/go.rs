//! `go test -json`.

use super::{Built, Case, CaseResult, TestRun, Tested, missing};
use crate::adapters::jail::Shell;
use crate::domain::change::path;
use anyhow::Result;
use regex::Regex;
use serde::Deserialize;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

static TEST: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?m)^func ((?:Test|Example|Fuzz)\w*)\(").expect("the pattern is valid")
});

#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
struct TestEvent {
    action: String,
    test: String,
    output: String,
}

fn tests_in(run: &TestRun, file: &str) -> Vec<String> {
    let text = run.files.text(file).unwrap_or_default();
    TEST.captures_iter(&text)
        .map(|found| found[1].to_owned())
        .filter(|name| name != "TestMain")
        .collect()
}

pub fn files_of(run: &TestRun, test: &str) -> Vec<String> {
    let file = run
        .project
        .path(test.split("::").next().unwrap_or_default());
    if file.ends_with("_test.go") {
        return if run.files.has(&file) {
            vec![file]
        } else {
            vec![]
        };
    }
    let function = test.split('/').next().unwrap_or_default();
    let files = run
        .project
        .test_files(run.files)
        .into_iter()
        .map(|file| run.project.path(&file));
    files
        .filter(|file| tests_in(run, file).iter().any(|name| name == function))
        .collect()
}

/// The tests to run in each package. The error is the name of one that is not there.
fn by_package<'a>(run: &TestRun<'a>) -> Result<BTreeMap<String, BTreeSet<String>>, &'a str> {
    let mut packages = BTreeMap::<_, BTreeSet<_>>::new();
    for test in run.tests {
        let files = files_of(run, test);
        if files.is_empty() {
            return Err(test);
        }
        for file in files {
            let names = match test.split_once("_test.go::") {
                Some((_, name)) => vec![name.into()],
                None if test.ends_with("_test.go") => tests_in(run, &file),
                None => vec![test.clone()],
            };
            let folder =
                path::within(&run.project.folder, path::folder_of(&file)).unwrap_or_default();
            packages
                .entry(format!("./{folder}"))
                .or_default()
                .extend(names);
        }
    }
    Ok(packages)
}

pub fn build(run: &TestRun, shell: &mut Shell) -> Result<Built> {
    let mut packages: Vec<_> = by_package(run).unwrap_or_default().into_keys().collect();
    if run.tests.is_empty() {
        packages.push("./...".into());
    }
    if packages.is_empty() {
        return Ok(Built::Done);
    }
    // Unlike `go build`, it takes a package that has only tests, and writes no program.
    let output = shell.run(
        &[
            run.command(&["go", "list", "-export", "-f={{.ImportPath}}"]),
            packages,
        ]
        .concat(),
    )?;
    let names_a_package = output.text.lines().any(|line| line.starts_with("# "));
    let lacks_something = [
        "module lookup disabled",
        "No such file",
        "is not in ",
        "requires go",
    ]
    .iter()
    .any(|sign| output.text.contains(sign));
    Ok(match output.status {
        0 => Built::Done,
        _ if names_a_package && !lacks_something => Built::CompileError,
        _ => Built::Failed,
    })
}

pub fn test(run: &TestRun, shell: &mut Shell) -> Result<Tested> {
    let packages = match by_package(run) {
        Ok(packages) => packages,
        Err(test) => {
            let files = run.project.test_files(run.files);
            let names: Vec<_> = files
                .iter()
                .flat_map(|file| tests_in(run, &run.project.path(file)))
                .collect();
            return Ok(missing(
                test,
                names.iter().chain(&files).map(String::as_str),
            ));
        }
    };
    let mut cases = Vec::new();
    for (package, names) in &packages {
        let mut command = run.command(&["go", "test", "-json", "-count=1", "-vet=off"]);
        command.extend([format!("-run={}", pattern(names)), package.clone()]);
        let output = shell.run_for_data(&command)?;
        let (found, log) = read_events(&output.text);
        shell.log += &log;
        if log.contains("[build failed]") || log.contains("[setup failed]") {
            return Ok(Tested::NotBuilt);
        }
        if found.is_empty() && output.status != 0 {
            return Ok(Tested::Broken);
        }
        let asked = |case: &Case| {
            names
                .iter()
                .any(|name| path::within(name, &case.name).is_some())
        };
        cases.extend(found.into_iter().filter(asked).map(|case| Case {
            suite: package.clone(),
            ..case
        }));
    }
    for test in run.tests.iter().filter(|test| !test.ends_with("_test.go")) {
        let name = test
            .split_once("_test.go::")
            .map_or(test.as_str(), |(_, name)| name);
        if !cases.iter().any(|case| case.name == name) {
            return Ok(missing(test, []));
        }
    }
    Ok(Tested::Cases(cases))
}

/// Go matches each level of a name on its own, so each is anchored.
fn pattern(names: &BTreeSet<String>) -> String {
    let anchored = |name: &String| {
        name.split('/')
            .map(|part| format!("^{}$", regex::escape(part)))
            .collect::<Vec<_>>()
            .join("/")
    };
    names.iter().map(anchored).collect::<Vec<_>>().join("|")
}

/// The cases, and the text that `go test -v` would have printed.
fn read_events(output: &str) -> (Vec<Case>, String) {
    let (mut cases, mut log) = (BTreeMap::<String, Case>::new(), String::new());
    for line in output.lines() {
        let Ok(event) = serde_json::from_str::<TestEvent>(line) else {
            log += &format!("{line}\n");
            continue;
        };
        if !event.output.starts_with("=== ") {
            log += &event.output;
        }
        if event.test.is_empty() {
            continue;
        }
        // One that starts and never ends was running when the process died, perhaps by another's fault.
        let case = cases
            .entry(event.test.clone())
            .or_insert(Case::new(event.test, CaseResult::Error));
        match event.action.as_str() {
            "pass" => case.result = CaseResult::Passed,
            "fail" => case.result = CaseResult::Failed,
            "skip" => case.result = CaseResult::Skipped,
            _ if ["=== ", "--- "]
                .iter()
                .any(|mark| event.output.trim_start().starts_with(mark)) => {}
            _ => case.message += event.output.trim_start_matches("    "),
        }
    }
    (cases.into_values().collect(), log)
}
