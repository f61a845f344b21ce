//! What the runners of JavaScript share: their files, their tests' names, and how a project declares one.

use super::patterns::{Names, Patterns};
use super::results::{Tested, only_asked};
use super::runner::{Runner, Script, TestRun};
use crate::adapters::git::Files;
use crate::domain::change::path;
use crate::domain::proof::observation::{Case, TestResult};
use crate::util::documents::fields;
use anyhow::Result;
use serde_json::Value;
use std::sync::LazyLock;

pub(super) const MANIFEST: &str = "package.json";
pub(super) const SEPARATOR: &str = " > ";
/// The modules from which a test file takes its runner. It may take none, and use globals.
const RUNNER_MODULES: [&str; 4] = ["vitest", "node:test", "bun:test", "@playwright/test"];

pub(super) static PATTERNS: LazyLock<Patterns> = LazyLock::new(|| Patterns {
    sources: Names::of("*.{js,jsx,mjs,cjs,ts,tsx,mts,cts,vue,svelte}"),
    manifests: Names::of(MANIFEST),
    tests: Names::of("*.test.* *.spec.*"),
    test_marks: &[
        "it(", "it.", "test(", "Test(", "test.", "describe", "suite", "Suite", "run(",
    ],
    settings: Names::of(
        "vitest.* vite.config.* jest.* babel.config.* .babelrc* setupTests.* .mocharc* bunfig.toml",
    ),
    settings_sections: &[(MANIFEST, "\"jest\": {"), (MANIFEST, "\"mocha\": {")],
    ..Patterns::default()
});

pub(super) fn guide() -> String {
    "A test is `test/a.test.js > suite > keeps zero`, or a file. A script is plain JavaScript that Node runs in the \
     project's folder. To try TypeScript, print from a test."
        .into()
}

pub(super) fn script(run: &TestRun, text: &str) -> Script {
    let ending = if text.contains("require(") {
        "cjs"
    } else {
        "mjs"
    };
    run.script(ending, text, &["node"])
}

fn manifest(files: Files, folder: &str) -> Value {
    serde_json::from_str(&files.settings(folder, MANIFEST).unwrap_or_default()).unwrap_or_default()
}

/// Whether one of the package's scripts has these words, one after the other.
pub(super) fn is_in_a_script(files: Files, folder: &str, wanted: &[&str]) -> bool {
    let manifest = manifest(files, folder);
    let mut scripts = fields(&manifest["scripts"]).filter_map(|(_, script)| script.as_str());
    scripts.any(|script| {
        let words = Vec::from_iter(
            script
                .split([' ', '/'])
                .map(|word| word.trim_end_matches(".js")),
        );
        words.windows(wanted.len()).any(|some| some == wanted)
    })
}

/// Whether the package depends on this runner, or starts it.
pub(super) fn declares(files: Files, folder: &str, runner: &str) -> bool {
    let manifest = manifest(files, folder);
    let is_a_dependency = ["devDependencies", "dependencies"]
        .iter()
        .any(|list| manifest[list][runner].is_string());
    is_a_dependency || is_in_a_script(files, folder, &[runner])
}

pub(super) fn has_file_starting(files: Files, folder: &str, start: &str) -> bool {
    files
        .tree
        .entries_of(folder, 1000)
        .iter()
        .any(|entry| entry.starts_with(start))
}

/// Whether the file holds tests for the runner whose module is `own`.
pub(super) fn holds_tests(files: Files, file: &str, own: &str) -> bool {
    let is_among_tests = path::file_name::is_under(file, "__tests__ test tests spec");
    // A `test.svelte.js` is a sample that some test reads. So is a `test.ts` with no test's mark.
    let is_named_test = path::name_of(file)
        .rsplit_once('.')
        .is_some_and(|(stem, _)| stem == "test");
    let is_named_so = PATTERNS.is_named_as_test(file) || is_named_test;
    if !PATTERNS.sources.fit(file) || file.contains("-d.ts") || !(is_among_tests || is_named_so) {
        return false;
    }
    let text = files.text(file).unwrap_or_default();
    let imports = |module: &&str| {
        ['"', '\'']
            .iter()
            .any(|quote| text.contains(&format!("{quote}{module}{quote}")))
    };
    if !imports(&own) && RUNNER_MODULES.iter().any(imports) {
        return false;
    }
    if is_named_so {
        return PATTERNS.test_marks.iter().any(|mark| text.contains(mark));
    }
    let asserts = text.contains("expect")
        || text.contains("assert")
        || text.contains("should")
        || text.contains("Tester");
    asserts && text.lines().any(starts_a_test)
}

/// A test starts with its title. `test({ assert }) {` is a method of a sample's settings.
fn starts_a_test(line: &str) -> bool {
    let starts = ["it(", "test(", "describe(", "suite(", "ruleTester.run("];
    let mut rests = starts
        .iter()
        .filter_map(|start| line.trim_start().strip_prefix(start));
    rests.any(|rest| !rest.starts_with(['{', ')']))
}

pub(super) fn file_of(test: &str) -> &str {
    test.split(SEPARATOR).next().unwrap_or_default()
}

/// The files that these tests lie in, each once.
pub(super) fn files_among(tests: &[String]) -> Vec<&str> {
    let mut files = Vec::new();
    for file in tests.iter().map(|test| file_of(test)) {
        if !files.contains(&file) {
            files.push(file);
        }
    }
    files
}

/// The titles of each test. None where one of them is a whole file.
pub(super) fn titles_of<'a>(
    tests: impl IntoIterator<Item = &'a String>,
) -> Option<Vec<Vec<&'a str>>> {
    let titles = |test: &'a String| Some(test.split_once(SEPARATOR)?.1.split(SEPARATOR).collect());
    tests.into_iter().map(titles).collect()
}

/// A regular expression for those tests' whole names. Some runners join titles with a space, and some with the separator.
pub(super) fn name_pattern(titles: &[Vec<&str>]) -> String {
    let pattern = |titles: &Vec<&str>| {
        Vec::from_iter(titles.iter().map(|title| escaped(title))).join("( | > )")
    };
    format!(
        "^ ?({})( |$)",
        Vec::from_iter(titles.iter().map(pattern)).join("|")
    )
}

pub(super) fn escaped(title: &str) -> String {
    let escape = |character: char| {
        if "\\^$.*+?()[]{}|/".contains(character) {
            format!("\\{character}")
        } else {
            character.into()
        }
    };
    title.chars().map(escape).collect()
}

/// Gives a case its whole name. One that fails on an import has failed no assertion.
pub(super) fn named(case: Case, file: &str, suites: &[String]) -> Case {
    let titles = suites
        .iter()
        .filter(|title| !title.is_empty())
        .chain([&case.name]);
    let import_errors = [
        "Cannot find module",
        "Cannot find package",
        "Failed to load url",
    ];
    let is_an_import = case.result == TestResult::Failed
        && import_errors.iter().any(|text| case.message.contains(text));
    Case {
        name: titles.fold(file.to_owned(), |name, title| name + SEPARATOR + title),
        suite: String::new(),
        result: if is_an_import {
            TestResult::Error
        } else {
            case.result
        },
        ..case
    }
}

/// Stands for the tests of a file that does not load.
pub(super) fn unloaded(file: &str, output: &str) -> Case {
    Case {
        message: crate::domain::proof::log_excerpt::from_first_error(output),
        ..Case::new(file, TestResult::Error)
    }
}

/// For a runner whose report does not say which file a test is in. `run_file` gets the titles, unless all are wanted.
pub(super) fn file_by_file(
    runner: &dyn Runner,
    run: &TestRun,
    mut run_file: impl FnMut(&str, Option<Vec<Vec<&str>>>) -> Result<Tested>,
) -> Result<Tested> {
    let files = files_among(run.tests);
    if let Some(missing) = run.missing_file(runner, &files) {
        return Ok(missing);
    }
    let mut all = Vec::new();
    for file in files {
        match run_file(
            file,
            titles_of(run.tests.iter().filter(|test| file_of(test) == file)),
        )? {
            Tested::Cases(cases) => all.extend(cases),
            other => return Ok(other),
        }
    }
    Ok(only_asked(all, run.tests, &[SEPARATOR]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_method_that_is_called_test_is_no_test() {
        assert!(starts_a_test("  test('a', () => {") && starts_a_test("it("));
        assert!(!starts_a_test("\ttest({ assert }) {") && !starts_a_test("\ttest() {"));
    }
}
