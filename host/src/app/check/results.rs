//! The result of each test in some runs, under a name that is the same in every run.

use crate::adapters::runners::Runner;
use crate::app::testing::Workspace;
use crate::domain::change::path::folder_of;
use crate::domain::proof::claim::function_of;
use crate::domain::proof::namesakes::runners_name;
use crate::domain::proof::observation::{Case, Ending, Observation, TestResult};
use anyhow::Result;
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

/// For the tests whose turn never came.
const MAX_RERUNS: usize = 16;

/// A test's name as its runner gives it, and its suite.
pub(super) type Key = (String, String);

pub(super) fn key_of(case: &Case) -> Key {
    (runners_name(&case.name).to_owned(), case.suite.clone())
}

/// Those of the names that are known to cover the test, or else all of them.
///
/// A file does if the test's name starts with it, or if the test's suite is that file or its folder.
pub(super) fn covering<'a>(
    key: &Key,
    names: impl IntoIterator<Item = &'a String>,
) -> Vec<&'a String> {
    let (known, others): (Vec<_>, Vec<_>) = names.into_iter().partition(|file| {
        key.0.starts_with(*file)
            || **file == key.1
            || key.1.strip_prefix("./") == Some(folder_of(file))
    });
    if known.is_empty() { others } else { known }
}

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
            self.cases
                .insert(key_of(case), (case.clone(), self.runs.len()));
        }
        self.runs.push((names.into(), seen));
    }

    /// Runs the tests whose turn never came, since another one ended the process. Returns those that still have no result.
    ///
    /// `wanted` has each test that needs a result, with what covered it in another run.
    pub(super) fn run_the_lost(
        &mut self,
        wanted: &[(&Key, &[String])],
        runner: &dyn Runner,
        workspace: &mut Workspace,
    ) -> Result<Vec<String>> {
        if !self.has_died() {
            return Ok(vec![]);
        }
        let mut tried = BTreeSet::new();
        for _ in 0..MAX_RERUNS {
            let mut lost = self.lost_among(wanted);
            lost.retain(|key| runner.problem_with(&key.0).is_none());
            // Whole tests run together. Then each test or subtest that is still lost runs alone.
            let mut together = lost.clone();
            together.retain(|key| function_of(&key.0) == key.0);
            let mut choices = [together.as_slice()].into_iter().chain(lost.chunks(1));
            let Some(keys) = choices.find(|keys| !keys.is_empty() && tried.insert(keys.to_vec()))
            else {
                break;
            };
            self.run_by_name(keys, workspace)?;
        }
        Ok(Vec::from_iter(
            self.lost_among(wanted).iter().map(|key| key.0.clone()),
        ))
    }

    fn lost_among<'k>(&self, wanted: &[(&'k Key, &[String])]) -> Vec<&'k Key> {
        let lost = wanted
            .iter()
            .filter(|(key, asked)| self.fate_of(key, asked).is_none());
        lost.map(|(key, _)| *key).collect()
    }

    /// Keeps each result that is known already.
    fn run_by_name(&mut self, keys: &[&Key], workspace: &mut Workspace) -> Result<()> {
        let names = Vec::from_iter(keys.iter().map(|key| key.0.clone()));
        let mut seen = workspace.run(&names)?;
        // A process that dies names no suite.
        if let ([key], [case]) = (keys, &mut seen.cases[..])
            && case.suite.is_empty()
        {
            case.suite = key.1.clone();
        }
        seen.cases.retain(|case| self.get(&key_of(case)).is_none());
        self.add(&names, seen);
        Ok(())
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (&Key, &Case)> {
        self.cases.iter().map(|(key, (case, _))| (key, case))
    }

    pub(super) fn get(&self, key: &Key) -> Option<&Case> {
        self.cases.get(key).map(|(case, _)| case)
    }

    /// Its own result, or else that of the file which did not build or load. `asked` is what covered it in another run.
    pub(super) fn fate_of(&self, key: &Key, asked: &[String]) -> Option<Case> {
        let (names, seen) = self.run_of(key, asked)?;
        self.get(key)
            .cloned()
            .or_else(|| seen.fate_without_result(&key.0, names))
    }

    /// The run that has this test's result, or that lost it.
    pub(super) fn run_of(
        &self,
        key: &Key,
        asked: &[String],
    ) -> Option<&(Vec<String>, Observation)> {
        if let Some((_, run)) = self.cases.get(key) {
            return Some(&self.runs[*run]);
        }
        let mut runs = Vec::from_iter(&self.runs);
        runs.retain(|(names, _)| names.iter().any(|name| asked.contains(name)));
        // No other run speaks for it than one that covers it.
        let covering = covering(key, runs.iter().flat_map(|(names, _)| names));
        runs.into_iter().find(|(names, seen)| {
            names.iter().any(|name| covering.contains(&name))
                && seen.fate_without_result(&key.0, names).is_some()
        })
    }

    /// Whether this row of a parametrised test is missing, while others of it ran. Its name may hold the time of day.
    pub(super) fn has_only_other_rows_of(&self, key: &Key) -> bool {
        if self.get(key).is_some() || !key.0.contains('[') || self.has_died() {
            return false;
        }
        let start = format!("{}[", function_of(&key.0));
        let mut from_there = self.cases.range((start.clone(), String::new())..);
        from_there
            .next()
            .is_some_and(|(other, _)| other.0.starts_with(&start))
    }

    /// Whether a crash or a hang may have kept some tests from running.
    pub(super) fn has_died(&self) -> bool {
        let mut cases = self.cases.values();
        cases.any(|(case, _)| case.result >= TestResult::Crashed || case.has_ended_the_run)
    }

    /// Of those that came to their end.
    pub(super) fn longest_run(&self) -> Duration {
        let ended = self
            .runs
            .iter()
            .filter(|(_, seen)| seen.ending != Ending::TimedOut);
        ended
            .map(|(_, seen)| seen.test_time)
            .max()
            .unwrap_or_default()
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
