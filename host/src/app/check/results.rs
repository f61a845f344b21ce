//! The result of each test in some runs, under a name that is the same in every run.

use crate::app::testing::Workspace;
use crate::domain::proof::namesakes::runners_name;
use crate::domain::proof::observation::{Case, Ending, Observation};
use anyhow::Result;
use std::collections::BTreeMap;

/// A test's name as its runner gives it, and its suite.
pub(super) type Key = (String, String);

#[derive(Default)]
pub(super) struct Results {
    /// Each run, with what was asked for.
    pub runs: Vec<(Vec<String>, Observation)>,
    /// Each test, with the index of its run.
    pub cases: BTreeMap<Key, (Case, usize)>,
}

impl Results {
    /// Runs the names together, and one by one where that is cut short.
    pub(super) fn of(names: &[String], workspace: &mut Workspace) -> Result<Self> {
        let mut results = Self::default();
        if names.is_empty() {
            return Ok(results);
        }
        let seen = workspace.run(names)?;
        if seen.is_cut_short() && names.len() > 1 {
            for name in names.chunks(1) {
                results.add(name, workspace.run(name)?);
            }
        } else {
            results.add(names, seen);
        }
        Ok(results)
    }

    fn add(&mut self, names: &[String], seen: Observation) {
        for case in &seen.cases {
            let key = (runners_name(&case.name).to_owned(), case.suite.clone());
            self.cases.insert(key, (case.clone(), self.runs.len()));
        }
        self.runs.push((names.into(), seen));
    }

    pub(super) fn get(&self, key: &Key) -> Option<&Case> {
        self.cases.get(key).map(|(case, _)| case)
    }

    /// Its own result, or else that of the file which did not build or load. `asked` is what covered it in another run.
    pub(super) fn fate_of(&self, key: &Key, asked: &[String]) -> Option<Case> {
        if let Some(case) = self.get(key) {
            return Some(case.clone());
        }
        let mut runs: Vec<_> = self
            .runs
            .iter()
            .filter(|(names, _)| names.iter().any(|name| asked.contains(name)))
            .collect();
        // Where a test's name starts with its file, no other file's run says anything about it.
        let covers_it = |(names, _): &&(Vec<String>, Observation)| {
            names.iter().any(|name| key.0.starts_with(name))
        };
        if runs.iter().any(covers_it) {
            runs.retain(covers_it);
        }
        runs.iter()
            .find_map(|(_, seen)| seen.fate_without_result(&key.0))
    }

    /// The names whose runs were ended at the time limit.
    pub(super) fn too_slow(&self) -> Vec<String> {
        let ended = self
            .runs
            .iter()
            .filter(|(_, seen)| seen.ending == Ending::TimedOut);
        ended.flat_map(|(names, _)| names.clone()).collect()
    }

    /// What was asked for in the run that has this test.
    pub(super) fn asked_for(&self, key: &Key) -> &[String] {
        self.cases
            .get(key)
            .map_or(&[], |(_, run)| &self.runs[*run].0)
    }
}
