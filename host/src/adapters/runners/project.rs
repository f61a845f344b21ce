//! A folder with its runner: which of its files are tests, which ones they rest on, and which lie near a change.

use super::results::Tested;
use super::runner::{Runner, TestRun};
use crate::adapters::ecosystems::Tooling;
use crate::adapters::git::Files;
use crate::adapters::jail::Shell;
use crate::domain::change::path::{self, folder_of};
use crate::domain::proof::namesakes::with_unique_names;
use crate::domain::proof::reach::import_name;
use anyhow::Result;
use std::cmp::Reverse;
use std::sync::Arc;

/// Ranking reads each one.
const MAX_RANKED: usize = 3000;
const MAX_CHANGED: usize = 50;

/// A folder whose tests one runner runs.
#[derive(Clone)]
pub(crate) struct Project {
    pub runner: Arc<dyn Runner>,
    pub folder: String,
}

impl Project {
    /// What a program calls it: `RUNNER` or `RUNNER:FOLDER`.
    pub(crate) fn target(&self) -> String {
        if self.folder.is_empty() {
            return self.runner.name().into();
        }
        format!("{}:{}", self.runner.name(), self.folder)
    }

    /// Whether the operator's own commands build and test it.
    pub(crate) fn is_the_operators(&self) -> bool {
        self.runner.tooling() == Tooling::Operators
    }

    /// A path from the repository's root.
    pub(crate) fn path(&self, relative: &str) -> String {
        path::join(&self.folder, relative)
    }

    pub(crate) fn owns(&self, file: &str) -> bool {
        path::within(&self.folder, file).is_some()
    }

    pub(crate) fn is_source(&self, file: &str) -> bool {
        self.runner.patterns().sources.fit(file)
    }

    /// Whether all of a file belongs to the tests. `files` is the unpatched revision.
    pub(crate) fn is_test_only(&self, files: Files, file: &str) -> bool {
        self.runner.is_test_only(&self.folder, files, file)
    }

    pub(crate) fn run<'a>(&'a self, files: Files<'a>, tests: &'a [String]) -> TestRun<'a> {
        TestRun {
            folder: &self.folder,
            files,
            tests,
            arguments: &[],
        }
    }

    /// Runs the tests, and gives each case a name of its own.
    pub(crate) fn test(&self, run: &TestRun, shell: &mut Shell) -> Result<Tested> {
        Ok(match self.runner.test(run, shell)? {
            Tested::Cases(cases) => Tested::Cases(with_unique_names(cases)),
            other => other,
        })
    }

    /// The files that may hold these tests.
    pub(crate) fn files_of(&self, files: Files, tests: &[String]) -> Vec<String> {
        let run = self.run(files, tests);
        tests
            .iter()
            .flat_map(|test| self.runner.files_of(&run, test))
            .collect()
    }

    /// The paths that can be named as tests, relative to the project's folder.
    pub(crate) fn test_files(&self, files: Files) -> Vec<String> {
        self.run(files, &[]).test_files(&*self.runner)
    }

    /// Whether one of `test_files` names this other file of the tests: a helper, a snapshot or data.
    pub(crate) fn names_helper(&self, files: Files, test_files: &[String], other: &str) -> bool {
        let is_helper = self.is_test_only(files, other)
            && !self.runner.patterns().is_named_as_test(other)
            && !test_files.iter().any(|file| file == other);
        let name = import_name(other);
        let names_it = |file: &String| {
            import_name(file) == name || files.text(file).is_some_and(|text| text.contains(name))
        };
        is_helper && test_files.iter().any(names_it)
    }

    /// The test files, the nearest to these changed ones first. Among equals, a short one comes first.
    pub(crate) fn tests_near(&self, files: Files, changed: &[&str]) -> Vec<String> {
        let changed: Vec<_> = changed
            .iter()
            .filter(|file| self.is_source(file))
            .take(MAX_CHANGED)
            .collect();
        let mut tests = self.test_files(files);
        let ranked = tests.len().min(MAX_RANKED);
        tests[..ranked].sort_by_cached_key(|test| {
            let test = self.path(test);
            let text = files.text(&test).unwrap_or_default();
            let nearest = changed
                .iter()
                .map(|file| nearness(&test, &text, file))
                .max();
            (Reverse(nearest), text.len())
        });
        tests
    }
}

/// The fields are in the order of their weight.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Nearness {
    is_the_file: bool,
    is_its_namesake: bool,
    shared_folders: usize,
    has_it_in_its_name: bool,
    has_it_in_its_text: bool,
}

fn nearness(test: &str, text: &str, file: &str) -> Nearness {
    let subject = import_name(file);
    let name = import_name(test);
    let shared =
        path::folders_above(file).filter(|folder| path::within(folder, folder_of(test)).is_some());
    Nearness {
        is_the_file: test == file,
        is_its_namesake: name.trim_start_matches("test_").trim_end_matches("_test") == subject,
        shared_folders: shared.count(),
        has_it_in_its_name: name.contains(subject),
        has_it_in_its_text: text.contains(subject),
    }
}
