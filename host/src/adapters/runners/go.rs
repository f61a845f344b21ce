//! `go test -json`.

use super::patterns::{Names, Patterns};
use super::results::{Tested, agreeing};
use super::runner::{BuiltIn, Runner, SCRIPT, Script, TestRun};
use crate::adapters::ecosystems::Tooling;
use crate::adapters::git::Files;
use crate::adapters::jail::Shell;
use crate::adapters::scripts::{Command, Flags};
use crate::domain::change::path;
use crate::domain::proof::observation::{Case, Ending, TestResult};
use anyhow::Result;
use regex::Regex;
use serde::Deserialize;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, LazyLock};

const MANIFEST: &str = "go.mod";

static PATTERNS: LazyLock<Patterns> = LazyLock::new(|| Patterns {
    sources: Names::of("*.go"),
    manifests: Names::of(MANIFEST),
    tests: Names::of("*_test.go"),
    test_marks: &["func Test", "func Example", "func Fuzz"],
    build_files: Names::of("go.work go.sum"),
    ..Patterns::default()
});

struct Go;

inventory::submit!(BuiltIn {
    rank: 3,
    open: || Arc::new(Go)
});

impl Runner for Go {
    fn name(&self) -> &str {
        "go"
    }

    fn guide(&self) -> String {
        "A test is `TestZero`, `TestZero/sub_case`, or a `_test.go` file. A script is a whole `package main`.".into()
    }

    fn tooling(&self) -> Tooling {
        Tooling::Go
    }

    fn patterns(&self) -> &Patterns {
        &PATTERNS
    }

    fn flags(&self) -> Flags {
        Flags {
            programs: &["go test", "gotestsum"],
            switches: "",
            options: "-tags --tags",
        }
    }

    fn compiles(&self) -> bool {
        true
    }

    fn build(&self, run: &TestRun, shell: &mut Shell) -> Result<Ending> {
        build(run, shell)
    }

    /// A `_test.go` file is compiled into its package, so it can change what the code does.
    fn is_test_only(&self, _: &str, _: Files, file: &str) -> bool {
        path::file_name::is_under(file, "testdata")
    }

    fn holds_tests(&self, folder: &str, files: Files, file: &str) -> bool {
        let module =
            || path::folders_above(file).find(|above| files.has(&path::join(above, MANIFEST)));
        PATTERNS.is_named_as_test(file)
            && module() == Some(folder)
            && PATTERNS.has_test_mark(files, file)
    }

    fn files_of(&self, run: &TestRun, test: &str) -> Vec<String> {
        files_of(run, test)
    }

    fn script(&self, run: &TestRun, _: &[&str], text: &str) -> Script {
        Script {
            path: run.path(&format!("{SCRIPT}/main.go")),
            text: text.into(),
            command: vec!["go".into(), "run".into(), format!("./{SCRIPT}")],
        }
    }

    fn test(&self, run: &TestRun, shell: &mut Shell) -> Result<Tested> {
        test(run, shell)
    }
}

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

fn files_of(run: &TestRun, test: &str) -> Vec<String> {
    let file = run.path(test.split("::").next().unwrap_or_default());
    if file.ends_with("_test.go") {
        return if run.files.has(&file) {
            vec![file]
        } else {
            vec![]
        };
    }
    let function = test.split('/').next().unwrap_or_default();
    let files = run.test_files(&Go).into_iter().map(|file| run.path(&file));
    files
        .filter(|file| tests_in(run, file).iter().any(|name| name == function))
        .collect()
}

/// The names of one package's tests, each with its file.
type Tests = BTreeMap<String, String>;

/// The tests to run in each package, without those of the `unbuilt` files. The error is the name of one that is not there.
fn by_package<'a>(
    run: &TestRun<'a>,
    unbuilt: &BTreeSet<String>,
) -> Result<BTreeMap<String, Tests>, &'a str> {
    let mut packages = BTreeMap::<_, Tests>::new();
    for test in run.tests {
        let files = files_of(run, test);
        if files.is_empty() {
            return Err(test);
        }
        for file in files.into_iter().filter(|file| !unbuilt.contains(file)) {
            let names = match test.split_once("_test.go::") {
                Some((_, name)) => vec![name.into()],
                None if test.ends_with("_test.go") => tests_in(run, &file),
                None => vec![test.clone()],
            };
            let folder = path::within(run.folder, path::folder_of(&file)).unwrap_or_default();
            packages
                .entry(format!("./{folder}"))
                .or_default()
                .extend(names.into_iter().map(|name| (name, file.clone())));
        }
    }
    Ok(packages)
}

/// The files of these tests that a build tag leaves out. Asking for their tests by name would run namesakes in other files.
fn unbuilt_files(run: &TestRun, shell: &mut Shell) -> Result<BTreeSet<String>> {
    let has_a_tag = |file: &String| {
        run.files
            .text(file)
            .is_some_and(|text| text.contains("//go:build") || text.contains("// +build"))
    };
    let files = run.tests.iter().flat_map(|test| files_of(run, test));
    let folders = BTreeSet::from_iter(
        files
            .filter(has_a_tag)
            .map(|file| path::join("/work", path::folder_of(&file))),
    );
    if folders.is_empty() {
        return Ok(BTreeSet::new());
    }
    let format = "-f={{range .IgnoredGoFiles}}{{$.Dir}}/{{.}}{{println}}{{end}}";
    let listing = ["go", "list", "-e", format].map(String::from);
    let command = [
        &listing[..],
        &build_flags(run.arguments),
        &Vec::from_iter(folders),
    ]
    .concat();
    let listed = shell.ask(&command)?.text;
    Ok(listed
        .lines()
        .filter_map(|line| line.strip_prefix("/work/"))
        .map(String::from)
        .collect())
}

fn build(run: &TestRun, shell: &mut Shell) -> Result<Ending> {
    let mut packages: Vec<_> = by_package(run, &BTreeSet::new())
        .unwrap_or_default()
        .into_keys()
        .collect();
    if run.tests.is_empty() {
        packages.push("./...".into());
    } else if packages.is_empty() {
        return Ok(Ending::Finished);
    } else {
        // The time to compile a test must not count as the test's own.
        packages.insert(0, "-test".into());
    }
    // Unlike `go build`, it takes a package that has only tests, and writes no program.
    let listing = ["go", "list", "-export", "-f={{.ImportPath}}"].map(String::from);
    let output = shell.run(&[&listing[..], &build_flags(run.arguments), &packages].concat())?;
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
        0 => Ending::Finished,
        _ if names_a_package && !lacks_something => Ending::CompileError,
        _ => Ending::BuildFailed,
    })
}

/// Those of `go test`'s arguments that a build takes too. It refuses the others, such as `-timeout`.
fn build_flags(arguments: &[String]) -> Vec<String> {
    let command = Command {
        words: [&["go".into()], arguments].concat(),
        ..Command::default()
    };
    let flags = Flags {
        programs: &["go"],
        switches: "-race -trimpath -msan -asan",
        options: "-tags --tags -mod -modfile -ldflags -gcflags",
    };
    flags.taken_from(&command)
}

fn test(run: &TestRun, shell: &mut Shell) -> Result<Tested> {
    let packages = match by_package(run, &unbuilt_files(run, shell)?) {
        Ok(packages) => packages,
        Err(test) => {
            let files = run.test_files(&Go);
            let names: Vec<_> = files
                .iter()
                .flat_map(|file| tests_in(run, &run.path(file)))
                .collect();
            return Ok(Tested::missing(
                test,
                names.iter().chain(&files).map(String::as_str),
            ));
        }
    };
    let mut cases = Vec::new();
    for (package, tests) in &packages {
        let mut command = run.command(&["go", "test", "-json", "-count=1", "-vet=off"]);
        command.extend([format!("-run={}", pattern(tests.keys())), package.clone()]);
        let output = shell.run_for_data(&command)?;
        let (found, log) = read_events(&output.text);
        shell.log += &log;
        if log.contains("[build failed]") || log.contains("[setup failed]") {
            return Ok(Tested::NotBuilt);
        }
        if found.is_empty() && output.status != 0 {
            return Ok(Tested::Broken);
        }
        for case in agreeing(found, output.status) {
            let mut asked = tests.iter();
            if let Some((_, file)) =
                asked.find(|(name, _)| path::within(name, &case.name).is_some())
            {
                cases.push(Case {
                    suite: package.clone(),
                    file: Some(file.clone()),
                    ..case
                });
            }
        }
    }
    for test in run.tests.iter().filter(|test| !test.ends_with("_test.go")) {
        let name = test
            .split_once("_test.go::")
            .map_or(test.as_str(), |(_, name)| name);
        let has_died = cases.iter().any(|case| case.result == TestResult::Crashed);
        if !has_died && !cases.iter().any(|case| case.name == name) {
            return Ok(Tested::missing(test, []));
        }
    }
    Ok(Tested::Cases(cases))
}

/// Go matches each level of a name on its own, so each is anchored.
fn pattern<'a>(names: impl Iterator<Item = &'a String>) -> String {
    let anchored = |name: &String| {
        name.split('/')
            .map(|part| format!("^{}$", regex::escape(part)))
            .collect::<Vec<_>>()
            .join("/")
    };
    names.map(anchored).collect::<Vec<_>>().join("|")
}

/// The cases, and the text that `go test -v` would have printed.
fn read_events(output: &str) -> (Vec<Case>, String) {
    let mut cases = BTreeMap::<String, Case>::new();
    let mut log = String::new();
    let mut reported_failures = BTreeSet::new();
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
        if event.output.trim_start().starts_with("--- FAIL") {
            reported_failures.insert(event.test.clone());
        }
        // One that starts and never ends was running when the process died.
        let case = cases
            .entry(event.test.clone())
            .or_insert(Case::new(event.test, TestResult::Crashed));
        case.has_ended_the_run |= event.output.starts_with("panic: ");
        match event.action.as_str() {
            "pass" => case.result = TestResult::Passed,
            // Go also says so of the test that was running when the process died.
            "fail" if !reported_failures.contains(&case.name) => {}
            "fail" => case.result = TestResult::Failed,
            "skip" => case.result = TestResult::Skipped,
            _ if ["=== ", "--- "]
                .iter()
                .any(|mark| event.output.trim_start().starts_with(mark)) => {}
            _ => case.message += event.output.trim_start_matches("    "),
        }
    }
    (cases.into_values().collect(), log)
}
