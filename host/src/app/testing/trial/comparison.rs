//! Which tests a change breaks. A test that flakes is not blamed on it.

use crate::adapters::runners::Runner;
use crate::app::testing::workspace::Workspace;
use crate::domain::proof::observation::{Ending, Observation, TestResult, hang_limit};
use anyhow::Result;
use std::collections::BTreeSet;

/// A broken test never passes in this many more runs with the change, and always does in this many without it.
const MORE_RUNS_WITH: usize = 4;
const MORE_RUNS_WITHOUT: usize = 2;
/// So many tests are run by name, where their file dies without the change.
const MAX_SINGLED_OUT: usize = 10;

pub(crate) struct Comparison<'a> {
    runner: &'a dyn Runner,
    /// The names that were asked for, and that hold a passing test.
    pub ran: Vec<String>,
    pub passing: usize,
    pub broken: BTreeSet<String>,
    /// The names whose tests did not end in time, even without the change.
    pub too_slow: Vec<String>,
}

impl<'a> Comparison<'a> {
    pub(crate) fn new(runner: &'a dyn Runner) -> Self {
        Self {
            runner,
            ran: vec![],
            passing: 0,
            broken: BTreeSet::new(),
            too_slow: vec![],
        }
    }

    /// Runs `tests` with the change. Only where some do not pass does it also run them without it.
    pub(crate) fn add(
        &mut self,
        tests: &[String],
        changed: &mut Workspace,
        unchanged: &mut Workspace,
    ) -> Result<()> {
        let after = changed.run(tests)?;
        if after.has_finished() && troubled(&after).is_empty() {
            self.count(tests, after.passed().len());
            return Ok(());
        }
        if is_cut_short(&after) && tests.len() > 1 {
            return self.add_each(tests, changed, unchanged);
        }
        let before = unchanged.run(tests)?;
        if is_cut_short(&before) {
            if tests.len() > 1 {
                return self.add_each(tests, changed, unchanged);
            }
            // The test that the change mends may be the one that kills its file.
            let mut names = Vec::from_iter(troubled(&after));
            names.retain(|name| *name != tests[0] && self.runner.problem_with(name).is_none());
            names.truncate(MAX_SINGLED_OUT);
            if !names.is_empty() && !is_cut_short(&after) {
                self.count(tests, after.passed().len());
                return self.add_each(&names, changed, unchanged);
            }
        }
        if before.ending == Ending::TimedOut {
            self.too_slow.extend_from_slice(tests);
        }
        self.count(tests, before.passed().len());

        let limit = hang_limit(before.test_time);
        let mut suspects = &before.passed() - &after.passed();
        for _ in 0..MORE_RUNS_WITH {
            if !suspects.is_empty() {
                suspects = &suspects
                    - &changed
                        .run_until(tests, &|elapsed| elapsed > limit)?
                        .passed();
            }
        }
        for _ in 0..MORE_RUNS_WITHOUT {
            if !suspects.is_empty() {
                suspects = &suspects & &unchanged.run(tests)?.passed();
            }
        }
        self.broken.extend(suspects);
        Ok(())
    }

    /// For tests that cannot run without the change, since the head does not compile. Each must pass with it.
    pub(crate) fn add_unconditionally(
        &mut self,
        tests: &[String],
        changed: &mut Workspace,
    ) -> Result<()> {
        let after = changed.run(tests)?;
        self.count(tests, after.passed().len());
        let mut suspects = troubled(&after);
        if !after.has_finished() {
            self.broken.extend(tests.iter().cloned());
            return Ok(());
        }
        for _ in 0..MORE_RUNS_WITH {
            if !suspects.is_empty() {
                suspects = &suspects - &changed.run(tests)?.passed();
            }
        }
        self.broken.extend(suspects);
        Ok(())
    }

    /// It stops at the first that is broken, since each may take until its time limit.
    fn add_each(
        &mut self,
        tests: &[String],
        changed: &mut Workspace,
        unchanged: &mut Workspace,
    ) -> Result<()> {
        let known = self.broken.len();
        for test in tests.chunks(1) {
            if self.broken.len() == known {
                self.add(test, changed, unchanged)?;
            }
        }
        Ok(())
    }

    fn count(&mut self, tests: &[String], passing: usize) {
        if passing > 0 {
            self.ran.extend_from_slice(tests);
            self.passing += passing;
        }
    }
}

fn troubled(seen: &Observation) -> BTreeSet<String> {
    let cases = seen
        .cases
        .iter()
        .filter(|case| case.result >= TestResult::Error);
    cases.map(|case| case.name.clone()).collect()
}

/// Whether one test may have taken others with it.
fn is_cut_short(seen: &Observation) -> bool {
    !seen.has_finished()
        || seen
            .cases
            .iter()
            .any(|case| case.result >= TestResult::Crashed)
}
