//! The built-in test runners: how each is found, started and read.

mod cargo;
mod ctest;
mod detect;
mod go;
mod javascript;
pub mod junit;
mod pytest;
mod test_files;

pub use detect::detect;

use super::git::Files;
use super::jail::Shell;
use crate::domain::change::path;
use crate::domain::change::pull_request::wit_name;
use anyhow::Result;
use serde::Serialize;

/// Where a build writes. It is kept beside the work tree, and copied with it.
pub const BUILD: &str = "/build";
/// For one run.
pub const MAX_CASES: usize = 20_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Runner {
    Pytest,
    Cargo,
    Go,
    Vitest,
    Jest,
    Ctest,
}

/// A folder whose tests one runner runs.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Project {
    pub runner: Runner,
    pub folder: String,
}

/// The worst sorts last.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Eq, Ord)]
pub enum CaseResult {
    Passed,
    Skipped,
    Error,
    Failed,
}

#[derive(Clone, Debug)]
pub struct Case {
    pub name: String,
    /// What tells it from another test of the same name: its class, its binary or its package.
    pub suite: String,
    pub result: CaseResult,
    /// Why it did not pass.
    pub message: String,
}

pub enum Built {
    Done,
    /// The compiler rejects the project's own code.
    CompileError,
    /// For any other reason, such as a library that this machine lacks.
    Failed,
}

pub enum Tested {
    Cases(Vec<Case>),
    /// The tests themselves do not compile.
    NotBuilt,
    /// For the program: which test is not there.
    Missing(String),
    /// The runner left no results.
    Broken,
}

/// One run of some tests.
pub struct TestRun<'a> {
    pub project: &'a Project,
    pub files: Files<'a>,
    /// By the runner's own names. Paths are relative to the project's folder.
    pub tests: &'a [String],
    /// The operator's, for the runner.
    pub arguments: &'a [String],
}

impl Case {
    pub fn new(name: impl Into<String>, result: CaseResult) -> Self {
        Self {
            name: name.into(),
            suite: String::new(),
            result,
            message: String::new(),
        }
    }
}

impl Runner {
    const ALL: [Self; 6] = [
        Self::Pytest,
        Self::Cargo,
        Self::Go,
        Self::Vitest,
        Self::Jest,
        Self::Ctest,
    ];

    /// Whether an earlier build saves time for the next.
    pub fn compiles(self) -> bool {
        matches!(self, Self::Cargo | Self::Go | Self::Ctest)
    }

    /// For the model: what a test is called, and how to add one.
    pub fn guide(self) -> &'static str {
        match self {
            Self::Pytest => {
                "a test is `tests/test_a.py::test_b`, `tests/test_a.py::TestC::test_d[e f]`, or a file."
            }
            Self::Cargo => {
                "a test is `tests::zero` as libtest lists it (in `tests/a.rs`, just `zero`), or a file. Add a file to a crate's `tests/`, or append a `#[cfg(test)] mod` to reach what is private. Doctests do not run, and only default features are built."
            }
            Self::Go => "a test is `TestZero`, `TestZero/sub_case`, or a `_test.go` file.",
            Self::Vitest | Self::Jest => {
                "a test is `test/a.test.js > suite > keeps zero`, or a file."
            }
            Self::Ctest => {
                "a test goes by its name in `add_test`; a `CMakeLists.txt` means all tests of its folder. Add a source file among the tests, and append `add_executable`, `target_link_libraries` and `add_test` for it."
            }
        }
    }
}

impl Project {
    /// Reads `RUNNER` or `RUNNER:FOLDER`.
    pub fn named(target: &str) -> Option<Self> {
        let (name, folder) = target.split_once(':').unwrap_or((target, ""));
        let runner = Runner::ALL
            .into_iter()
            .find(|runner| wit_name(runner) == name)?;
        Some(Self {
            runner,
            folder: path::clean_path(folder).ok()?,
        })
    }

    pub fn target(&self) -> String {
        let runner = wit_name(self.runner);
        if self.folder.is_empty() {
            runner
        } else {
            format!("{runner}:{}", self.folder)
        }
    }

    /// A path from the repository's root.
    pub fn path(&self, relative: &str) -> String {
        path::join(&self.folder, relative)
    }
}

impl TestRun<'_> {
    /// Compiles what the tests need.
    pub fn build(&self, shell: &mut Shell) -> Result<Built> {
        match self.project.runner {
            Runner::Cargo => cargo::build(self, shell),
            Runner::Go => go::build(self, shell),
            Runner::Ctest => ctest::build(self, shell),
            Runner::Pytest | Runner::Vitest | Runner::Jest => Ok(Built::Done),
        }
    }

    pub fn test(&self, shell: &mut Shell) -> Result<Tested> {
        match self.project.runner {
            Runner::Pytest => pytest::test(self, shell),
            Runner::Cargo => cargo::test(self, shell),
            Runner::Go => go::test(self, shell),
            Runner::Vitest | Runner::Jest => javascript::test(self, shell),
            Runner::Ctest => ctest::test(self, shell),
        }
    }

    /// The files that hold these tests, from the repository's root.
    pub fn test_files(&self) -> Vec<String> {
        let of_test = |test: &String| match self.project.runner {
            Runner::Pytest => vec![self.project.path(pytest::file_of(test))],
            Runner::Cargo => cargo::files_of(self, test),
            Runner::Go => go::files_of(self, test),
            Runner::Vitest | Runner::Jest => vec![self.project.path(javascript::file_of(test))],
            Runner::Ctest => ctest::files_of(self, test),
        };
        self.tests.iter().flat_map(of_test).collect()
    }

    /// The few tests with which to try a fresh build, the most promising first.
    pub fn trial_tests(&self, shell: &mut Shell) -> Result<Vec<String>> {
        if self.project.runner == Runner::Ctest {
            ctest::first_names(shell)
        } else {
            Ok(self.tests.into())
        }
    }

    fn command(&self, words: &[&str]) -> Vec<String> {
        words
            .iter()
            .map(|word| word.to_string())
            .chain(self.arguments.iter().cloned())
            .collect()
    }
}

/// `known` are the names that exist, as far as they were seen.
fn missing<'a>(test: &str, known: impl IntoIterator<Item = &'a str>) -> Tested {
    let near = crate::util::text::nearest(test, known).join(", ");
    if near.is_empty() {
        return Tested::Missing(format!("there is no test {test}"));
    }
    Tested::Missing(format!(
        "there is no test {test}; the nearest names are {near}"
    ))
}
