//! Which files of a project are tests, which ones its tests rest on, and which lie near a change.

use super::{Project, Runner, ctest};
use crate::adapters::git::Files;
use crate::domain::change::path::{self, folder_of, name_of};
use std::cmp::Reverse;

const TEST_FOLDERS: [&str; 8] = [
    "test",
    "tests",
    "__tests__",
    "testing",
    "spec",
    "testdata",
    "unittests",
    "__snapshots__",
];
/// How the names of the files start that set up a runner.
#[rustfmt::skip]
const RUNNER_SETTINGS: [&str; 10] = [
    "conftest.py", "pytest.ini", "pytest.toml", "vitest.", "vite.config.", "jest.", "babel.config.", ".babelrc", "setupTests.", "sitecustomize.py",
];
#[rustfmt::skip]
const BUILD_FILES: [&str; 11] = [
    "CMakeLists.txt", "build.rs", "Cargo.toml", "Cargo.lock", "setup.py", "setup.cfg", "tox.ini", "pyproject.toml", "package.json", "go.mod", "go.work",
];
/// Ranking reads each one.
const MAX_RANKED: usize = 3000;

impl Runner {
    pub fn is_source(self, file: &str) -> bool {
        let endings: &[&str] = match self {
            Self::Pytest => &["py", "pyi", "pyx"],
            Self::Cargo => &["rs"],
            Self::Go => &["go"],
            Self::Vitest | Self::Jest => &[
                "js", "jsx", "mjs", "cjs", "ts", "tsx", "mts", "cts", "vue", "svelte",
            ],
            Self::Ctest => &["c", "cc", "cpp", "cxx", "h", "hh", "hpp"],
        };
        file.rsplit_once('.')
            .is_some_and(|(_, ending)| endings.contains(&ending))
    }

    /// Whether its name alone makes it a file of tests.
    fn is_named_as_test(self, file: &str) -> bool {
        let name = name_of(file);
        self.is_source(file)
            && match self {
                Self::Pytest => {
                    name.starts_with("test_") || name.ends_with("_test.py") || name == "tests.py"
                }
                Self::Go => name.ends_with("_test.go"),
                Self::Vitest | Self::Jest => name.contains(".test.") || name.contains(".spec."),
                Self::Ctest => path::is_test(name),
                Self::Cargo => false,
            }
    }
}

impl Project {
    pub fn owns(&self, file: &str) -> bool {
        path::within(&self.folder, file).is_some()
    }

    /// Whether all of a file belongs to the tests. `files` is the unpatched revision.
    pub fn is_test_only(&self, files: Files, file: &str) -> bool {
        let is_test_folder = |folder: &&str| TEST_FOLDERS.contains(&name_of(folder));
        let mut test_folders = path::folders_above(file).filter(is_test_folder);
        match self.runner {
            Runner::Cargo => {
                test_folders.any(|folder| files.has(&path::join(folder_of(folder), "Cargo.toml")))
            }
            Runner::Go => file.split('/').any(|part| part == "testdata"),
            _ if self.runner.is_named_as_test(file) || name_of(file) == "conftest.py" => true,
            // Deeper down, a folder such as django/test or numpy/testing is the product.
            _ => test_folders.any(|folder| {
                let is_never_shipped = !["test", "testing", "spec"].contains(&name_of(folder));
                let is_at_a_top = folder_of(folder) == self.folder
                    || files.has(&path::join(folder_of(folder), "package.json"));
                is_never_shipped || is_at_a_top || !files.has(file)
            }),
        }
    }

    /// Such a file can rewrite anything, so a patch to it is no fix.
    pub fn is_build_file(&self, file: &str) -> bool {
        let name = name_of(file);
        BUILD_FILES.contains(&name)
            || name.ends_with(".cmake")
            || name_of(folder_of(file)) == ".cargo"
            || is_runner_setting(name)
    }

    /// Whether the tests in `test_files` rest on this other file: the runner's settings, or a helper that they name.
    pub fn rests_on(&self, files: Files, test_files: &[String], other: &str) -> bool {
        let is_above = test_files
            .iter()
            .any(|file| path::within(folder_of(other), file).is_some());
        if is_runner_setting(name_of(other)) {
            return is_above;
        }
        let is_helper = self.is_test_only(files, other)
            && !self.runner.is_named_as_test(other)
            && !test_files.iter().any(|file| file == other);
        is_helper
            && test_files.iter().any(|file| {
                files
                    .text(file)
                    .is_some_and(|text| text.contains(subject_of(other)))
            })
    }

    /// What can be named as a test that means all of a file's. Paths are relative to the project's folder.
    pub fn test_files(&self, files: Files) -> Vec<String> {
        let holds = |file: &str, marks: &[&str]| {
            files
                .text(file)
                .is_some_and(|text| marks.iter().any(|mark| text.contains(mark)))
        };
        let is_test_file = |file: &&str| match self.runner {
            Runner::Cargo => {
                file.ends_with(".rs") && holds(file, &["#[test]", "::test]", "#[rstest]"])
            }
            Runner::Ctest => {
                name_of(file) == ctest::LISTS
                    && holds(
                        file,
                        &[
                            "add_test",
                            "ADD_TEST",
                            "discover_tests",
                            "enable_testing",
                            "include(CTest)",
                        ],
                    )
            }
            Runner::Vitest | Runner::Jest if !self.runner.is_named_as_test(file) => {
                let is_among_tests = file
                    .split('/')
                    .any(|part| ["__tests__", "test", "tests"].contains(&part));
                is_among_tests
                    && self.runner.is_source(file)
                    && !file.contains("-d.ts")
                    && holds(file, &["it(", "test("])
                    && holds(file, &["expect("])
            }
            _ => self.runner.is_named_as_test(file),
        };
        let is_foreign = |file: &&str| {
            file.split('/')
                .any(|part| ["node_modules", "vendor", "testdata", "fixtures"].contains(&part))
        };
        let is_in_another_module = |file: &str| {
            self.runner == Runner::Go
                && path::folders_above(file).find(|folder| files.has(&path::join(folder, "go.mod")))
                    != Some(&self.folder)
        };
        let all = files
            .under(&self.folder)
            .into_iter()
            .filter(|file| !is_foreign(file) && !is_in_another_module(file));
        all.filter(is_test_file)
            .filter_map(|file| Some(path::within(&self.folder, file)?.into()))
            .collect()
    }

    /// The test files, the nearest to these changed ones first. Among equals, a short one comes first.
    pub fn tests_near(&self, files: Files, changed: &[&str], most: usize) -> Vec<String> {
        let changed: Vec<_> = changed
            .iter()
            .filter(|file| self.runner.is_source(file))
            .take(50)
            .collect();
        let mut tests = self.test_files(files);
        tests.truncate(MAX_RANKED);
        tests.sort_by_cached_key(|test| {
            let test = self.path(test);
            let text = files.text(&test).unwrap_or_default();
            let nearness = |file: &&&str| {
                let (subject, name) = (subject_of(file), subject_of(&test));
                let is_its_namesake =
                    name.trim_start_matches("test_").trim_end_matches("_test") == subject;
                let shared_folders = path::folders_above(file)
                    .filter(|folder| path::within(folder, &test).is_some())
                    .count();
                (
                    test == **file,
                    is_its_namesake,
                    shared_folders,
                    name.contains(subject),
                    text.contains(subject),
                )
            };
            // One with hardly any text may hold no test at all.
            (
                Reverse(changed.iter().map(nearness).max()),
                text.len() < 300,
                text.len(),
            )
        });
        tests.truncate(most);
        tests
    }
}

fn is_runner_setting(name: &str) -> bool {
    RUNNER_SETTINGS.iter().any(|start| name.starts_with(start)) && !name.contains(".test.")
}

/// The name by which other code imports a file.
fn subject_of(file: &str) -> &str {
    match name_of(file).split('.').next().unwrap_or_default() {
        "mod" | "index" | "__init__" if file.contains('/') => name_of(folder_of(file)),
        stem => stem.trim_start_matches('_'),
    }
}
