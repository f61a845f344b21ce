//! `cargo test`.

use super::cargo_doctests;
use super::cargo_targets::{MANIFEST, Selection, files_of, has_its_own_harness, select, split};
use super::libtest::read_cases;
use super::patterns::{Names, Patterns};
use super::results::{Tested, agreeing};
use super::runner::{BuiltIn, Runner, SCRIPT, Script, TestRun};
use crate::adapters::ecosystems::Tooling;
use crate::adapters::git::Files;
use crate::adapters::jail::{Output, Shell};
use crate::adapters::scripts::Flags;
use crate::domain::change::path;
use crate::domain::proof::observation::{Case, Ending, TestResult};
use anyhow::Result;
use std::sync::{Arc, LazyLock};

const FEATURES: &str = "--features";

static PATTERNS: LazyLock<Patterns> = LazyLock::new(|| Patterns {
    sources: Names::of("*.rs"),
    manifests: Names::of(MANIFEST),
    test_marks: &["#[test]", "::test]", "#[rstest]"],
    build_files: Names::of("build.rs Cargo.lock config.toml rust-toolchain*"),
    ..Patterns::default()
});

struct Cargo;

inventory::submit!(BuiltIn {
    rank: 2,
    open: || Arc::new(Cargo)
});

impl Runner for Cargo {
    fn name(&self) -> &str {
        "cargo"
    }

    fn guide(&self) -> String {
        "A test is `tests::zero` as libtest lists it (in `tests/a.rs`, just `zero`), or a file. Add a file to a crate's `tests/`, \
         or append a `#[cfg(test)] mod` to reach what is private. `src/a.rs::doc` runs that file's doctests. \
         A script is the body of `main` in an example of the changed crate.".into()
    }

    fn tooling(&self) -> Tooling {
        Tooling::Cargo
    }

    fn patterns(&self) -> &Patterns {
        &PATTERNS
    }

    fn flags(&self) -> Flags {
        Flags {
            programs: &["cargo test", "cargo nextest"],
            switches: "--all-features",
            options: FEATURES,
        }
    }

    fn runs_doctests_of(&self, _: &str, files: Files, file: &str) -> bool {
        cargo_doctests::library_of(files, file).is_some()
    }

    fn test_documentation(&self, run: &TestRun, shell: &mut Shell) -> Result<Tested> {
        cargo_doctests::test(run, shell, |manifest| {
            command(run, &["cargo", "test", "--doc"], &[manifest])
        })
    }

    fn compiles(&self) -> bool {
        true
    }

    fn build(&self, run: &TestRun, shell: &mut Shell) -> Result<Ending> {
        build(run, shell)
    }

    /// A path dependency of a plain package is no member of a workspace, and has its own tests.
    fn is_project(&self, files: Files, folder: &str) -> bool {
        let is_workspace = |folder| {
            files
                .settings(folder, MANIFEST)
                .is_some_and(|text| text.contains("[workspace"))
        };
        is_workspace(folder) || !path::folders_above(folder).any(is_workspace)
    }

    fn is_test_only(&self, _: &str, files: Files, file: &str) -> bool {
        let is_in_a_crate = |folder| files.has(&path::join(path::folder_of(folder), MANIFEST));
        let is_for_tests = |folder| {
            path::file_name::is_among(
                path::name_of(folder),
                "tests test testdata test-data test_data",
            )
        };
        let is_snapshot = file.ends_with(".snap");
        is_snapshot
            || path::folders_above(file).any(|folder| is_for_tests(folder) && is_in_a_crate(folder))
    }

    fn holds_tests(&self, _: &str, files: Files, file: &str) -> bool {
        // Going by the path first spares reading a manifest for each source file.
        let is_a_program = || file.contains("test") && has_its_own_harness(files, file);
        PATTERNS.sources.fit(file) && (PATTERNS.has_test_mark(files, file) || is_a_program())
    }

    fn files_of(&self, run: &TestRun, test: &str) -> Vec<String> {
        files_of(run, test)
    }

    fn script(&self, run: &TestRun, changed: &[&str], text: &str) -> Script {
        let sources = changed.iter().filter(|file| PATTERNS.sources.fit(file));
        let mut folders = sources.flat_map(|file| path::folders_above(file));
        let package = folders
            .find(|folder| run.files.has(&path::join(folder, MANIFEST)))
            .unwrap_or(run.folder);
        let manifest = format!("--manifest-path=/work/{}", path::join(package, MANIFEST));
        Script {
            path: path::join(package, &format!("examples/{SCRIPT}.rs")),
            text: if text.contains("fn main(") {
                text.into()
            } else {
                format!("fn main() {{\n{text}\n}}\n")
            },
            command: command(
                run,
                &["cargo", "run", "--quiet", "--example", SCRIPT],
                &[manifest],
            ),
        }
    }

    fn test(&self, run: &TestRun, shell: &mut Shell) -> Result<Tested> {
        test(run, shell)
    }
}

/// `choice` says which package to build. Cargo refuses a feature that only another member of the workspace has.
fn command(run: &TestRun, words: &[&str], choice: &[String]) -> Vec<String> {
    let manifest = choice
        .iter()
        .find_map(|word| word.strip_prefix("--manifest-path=/work/"));
    let manifest = manifest.and_then(|file| run.files.text(file));
    let is_known = |feature: &&str| {
        let name = feature.split('/').next().unwrap_or_default();
        let starts_a_line = |text: &String| {
            text.lines()
                .any(|line| line.split([' ', '=', '.']).next() == Some(name))
        };
        !name.is_empty() && manifest.as_ref().is_none_or(starts_a_line)
    };
    let mut command = Vec::from_iter(words.iter().map(|word| word.to_string()));
    let mut arguments = run.arguments.iter();
    while let Some(argument) = arguments.next() {
        let list = match argument.strip_prefix(FEATURES) {
            Some("") => arguments.next().map_or("", String::as_str),
            Some(rest) => rest.trim_start_matches('='),
            None => {
                command.push(argument.clone());
                continue;
            }
        };
        command.extend(
            list.split([',', ' '])
                .filter(is_known)
                .map(|feature| format!("{FEATURES}={feature}")),
        );
    }
    command.extend_from_slice(choice);
    command
}

/// The project's code is not at fault for a dependency, the linker, a killed compiler, or a feature of nightly Rust.
fn ending_of_a_failed_build(log: &str) -> Ending {
    let signs = [
        "--> /packages/",
        "error: linking with",
        "(signal: ",
        "error[E0658]",
        "error[E0554]",
    ];
    let is_elsewhere = signs.iter().any(|sign| log.contains(sign));
    if log.contains("error: could not compile") && !is_elsewhere {
        Ending::CompileError
    } else {
        Ending::BuildFailed
    }
}

fn build(run: &TestRun, shell: &mut Shell) -> Result<Ending> {
    let mut choices: Vec<_> = select(run, shell)?.into_keys().collect();
    if run.tests.is_empty() {
        choices.push(vec!["--workspace".into()]);
    }
    for choice in choices {
        let output = shell.run(&command(
            run,
            &["cargo", "test", "--quiet", "--no-run"],
            &choice,
        ))?;
        if output.status != 0 {
            return Ok(ending_of_a_failed_build(&output.text));
        }
    }
    Ok(Ending::Finished)
}

fn test(run: &TestRun, shell: &mut Shell) -> Result<Tested> {
    let selections = select(run, shell)?;
    let mut cases = Vec::new();
    let cargo_test =
        |choice: &[String]| [command(run, &["cargo", "test"], choice), vec!["--".into()]].concat();
    for (
        choice,
        Selection {
            suite,
            names,
            modules,
        },
    ) in &selections
    {
        if names.is_empty() && has_its_own_harness(run.files, suite) {
            let passes = shell.run(&cargo_test(choice))?.status == 0;
            let result = if passes {
                TestResult::Passed
            } else {
                TestResult::Failed
            };
            cases.push(Case::new(
                path::within(run.folder, suite).unwrap_or(suite),
                result,
            ));
            continue;
        }
        // On one thread, a test that kills the process is the one whose line is left open.
        let mut command = [
            cargo_test(choice),
            vec!["--show-output".into(), "--test-threads=1".into()],
        ]
        .concat();
        if modules.is_empty() {
            command.push("--exact".into());
        }
        if !modules.contains(&String::new()) {
            command.push("--".into());
            command.extend(names.iter().chain(modules).cloned());
        }
        let Output {
            status,
            text: output,
            ..
        } = shell.run_for_data(&command)?;
        let Some(start) = output.find("\nrunning ") else {
            shell.log += &output;
            return Ok(Tested::Broken);
        };
        // What comes before is the compiler's warnings, once more.
        shell.log += output[start..].trim_start();
        let is_asked = |case: &Case| {
            names.contains(&case.name) || modules.iter().any(|module| case.name.starts_with(module))
        };
        cases.extend(
            agreeing(read_cases(&output[start..]), status)
                .into_iter()
                .filter(is_asked)
                .map(|case| Case {
                    suite: suite.clone(),
                    ..case
                }),
        );
    }
    for test in run.tests {
        let is_there = match split(test) {
            (_, Some(name)) => cases.iter().any(|case| case.name == name),
            _ => !files_of(run, test).is_empty(),
        };
        // A test that dies takes the later ones with it.
        let has_died = cases.iter().any(|case| case.result == TestResult::Crashed);
        if !is_there && !has_died {
            let mut listed = String::new();
            for choice in selections.keys() {
                listed += &shell
                    .ask(&[cargo_test(choice), vec!["--list".into()]].concat())?
                    .text;
            }
            return Ok(Tested::missing(
                test,
                listed
                    .lines()
                    .filter_map(|line| line.strip_suffix(": test")),
            ));
        }
    }
    Ok(Tested::Cases(cases))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn code_that_needs_a_nightly_compiler_is_not_blamed() {
        let ending_after = |error: &str| {
            ending_of_a_failed_build(&format!("{error}\nerror: could not compile `a`"))
        };
        assert_eq!(
            ending_after("error[E0308]: mismatched types"),
            Ending::CompileError
        );
        assert_eq!(
            ending_after(
                "error[E0554]: `#![feature]` may not be used on the stable release channel"
            ),
            Ending::BuildFailed
        );
    }
}
