//! Which tests a change breaks. A test that flakes is not blamed on it.

use super::workspace::Workspace;
use crate::adapters::runners::Runner;
use crate::domain::proof::namesakes::runners_name;
use crate::domain::proof::observation::{Ending, Observation, TestResult, hang_limit};
use anyhow::Result;
use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

/// So many tests are run by name, where their file dies without the change.
const MAX_SINGLED_OUT: usize = 10;
/// So many suspects are repeated by name. Where all of them hold, the rest are not repeated.
const MAX_REPEATED: usize = 20;

/// How many more runs rule chance out, after the first on each side.
#[derive(Clone, Copy)]
pub(crate) struct Rounds {
    /// The test must pass in none of these.
    pub failing: u32,
    /// It must pass in each of these.
    pub passing: u32,
}

impl Rounds {
    /// Before a change is blamed for a test.
    pub(crate) const TO_BLAME: Self = Self {
        failing: 4,
        passing: 2,
    };

    /// As [`Self::TO_BLAME`], but fewer where a test hangs, since each of its runs takes until its limit.
    pub(crate) fn for_results(results: impl IntoIterator<Item = TestResult>) -> Self {
        let hangs = results.into_iter().any(|result| result == TestResult::Hung);
        Self {
            failing: if hangs { 2 } else { Self::TO_BLAME.failing },
            ..Self::TO_BLAME
        }
    }
}

/// A run with the change that came to its end.
pub(crate) struct SoundRun {
    pub tests: Vec<String>,
    pub passed: BTreeSet<String>,
    pub time: Duration,
}

pub(crate) struct Comparison<'a> {
    runner: &'a dyn Runner,
    /// Whether one broken test is enough to know.
    pub stops_at_the_first: bool,
    /// The time that is left at least, once a test has failed and must be repeated.
    pub grace: Duration,
    latest: Option<Instant>,
    /// The names that were asked for, and that hold a passing test.
    pub ran: Vec<String>,
    pub passing: usize,
    pub broken: BTreeSet<String>,
    /// The first run with the change in which each broken test did not pass.
    pub witnesses: BTreeMap<String, usize>,
    /// Each first run with the change, with what was asked for.
    pub first_runs: Vec<(Vec<String>, Observation)>,
    pub flaky: BTreeSet<String>,
    pub failing_before: BTreeSet<String>,
    /// The tests that have not passed with the change, while the repeats go on.
    pub unconfirmed: BTreeSet<String>,
    /// The names whose tests did not end in time, even without the change.
    pub too_slow: Vec<String>,
}

impl<'a> Comparison<'a> {
    pub(crate) fn new(runner: &'a dyn Runner) -> Self {
        Self {
            runner,
            stops_at_the_first: true,
            grace: Duration::ZERO,
            latest: None,
            ran: vec![],
            passing: 0,
            broken: BTreeSet::new(),
            witnesses: BTreeMap::new(),
            first_runs: vec![],
            flaky: BTreeSet::new(),
            failing_before: BTreeSet::new(),
            unconfirmed: BTreeSet::new(),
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
        if after.is_cut_short() && tests.len() > 1 {
            // How long all take without the change bounds the search for the one that hangs.
            let usual = changed.limit;
            if after.ending == Ending::TimedOut {
                let before = unchanged.run(tests)?;
                changed.limit = before
                    .has_finished()
                    .then(|| hang_limit(before.test_time))
                    .or(usual);
            }
            let added = self.add_each(tests, changed, unchanged);
            changed.limit = usual;
            return added;
        }
        self.first_runs.push((tests.into(), after.clone()));
        if after.has_finished() && after.troubled().is_empty() {
            self.count(tests, after.passed().len());
            return Ok(());
        }
        self.unconfirmed.extend(after.troubled());
        self.find_the_broken(tests, &after, changed, unchanged)?;
        self.unconfirmed = &self.unconfirmed - &after.troubled();
        Ok(())
    }

    /// `after` is the last of the first runs, in which not all of `tests` passed.
    fn find_the_broken(
        &mut self,
        tests: &[String],
        after: &Observation,
        changed: &mut Workspace,
        unchanged: &mut Workspace,
    ) -> Result<()> {
        let witness = self.first_runs.len() - 1;
        self.allow_for_repeats(changed);
        self.allow_for_repeats(unchanged);
        let before = unchanged.run(tests)?;
        if before.is_cut_short() {
            if tests.len() > 1 {
                self.first_runs.pop();
                return self.add_each(tests, changed, unchanged);
            }
            // The test that the change mends may be the one that kills its file.
            let mut names = Vec::from_iter(after.troubled());
            names.retain(|name| *name != tests[0] && self.runner.problem_with(name).is_none());
            names.truncate(MAX_SINGLED_OUT);
            if !names.is_empty() && !after.is_cut_short() {
                self.count(tests, after.passed().len());
                return self.add_each(&names, changed, unchanged);
            }
        }
        if before.ending == Ending::TimedOut {
            self.too_slow.extend_from_slice(tests);
        } else {
            self.failing_before
                .extend(&after.troubled() & &before.troubled());
        }
        self.count(tests, before.passed().len());

        let suspects = &before.passed() - &after.passed();
        let limit = hang_limit(before.test_time);
        let broken = self.confirm(
            suspects,
            tests,
            limit,
            Rounds::for_results(after.cases.iter().map(|case| case.result)),
            (changed, unchanged),
        )?;
        self.witnesses
            .extend(broken.iter().map(|test| (test.clone(), witness)));
        self.broken.extend(broken);
        Ok(())
    }

    /// Moves a deadline that is near. All such moves together add at most the grace.
    pub(crate) fn allow_for_repeats(&mut self, workspace: &mut Workspace) {
        let Some(deadline) = workspace.deadline else {
            return;
        };
        let latest = *self.latest.get_or_insert(deadline + self.grace);
        workspace.deadline = Some(deadline.max(latest.min(Instant::now() + self.grace)));
    }

    /// As [`Self::drop_the_flaky`], for tests that fail with the change. If the time runs out, they stay unconfirmed.
    pub(crate) fn confirm(
        &mut self,
        suspects: BTreeSet<String>,
        tests: &[String],
        limit: Duration,
        rounds: Rounds,
        workspaces: (&mut Workspace, &mut Workspace),
    ) -> Result<BTreeSet<String>> {
        self.unconfirmed.extend(suspects.iter().cloned());
        let steady = self.drop_the_flaky(suspects.clone(), tests, limit, rounds, workspaces)?;
        self.unconfirmed = &self.unconfirmed - &suspects;
        Ok(steady)
    }

    /// Those suspects that never pass in the first workspace, and always do in the second. The others are flaky.
    ///
    /// Each has been seen to do so once, in a run of `tests`. `limit` ends a run that hangs in the first.
    pub(crate) fn drop_the_flaky(
        &mut self,
        suspects: BTreeSet<String>,
        tests: &[String],
        limit: Duration,
        mut rounds: Rounds,
        (failing, passing): (&mut Workspace, &mut Workspace),
    ) -> Result<BTreeSet<String>> {
        let is_overdue = |elapsed| elapsed > limit;
        let mut tests = tests.to_vec();
        let mut repeated = suspects.clone();
        // By name it is quicker, but a test may not have a name that its runner takes, or may need those before it.
        let few: BTreeSet<_> = suspects.iter().take(MAX_REPEATED).cloned().collect();
        let names = Vec::from_iter(few.iter().cloned());
        let can_be_named =
            |name: &String| runners_name(name) == name && self.runner.problem_with(name).is_none();
        if !names.is_empty()
            && names != tests
            && names.iter().all(can_be_named)
            && passing.run(&names)?.passed().is_superset(&few)
            && failing
                .run_until(&names, &is_overdue)?
                .passed()
                .is_disjoint(&few)
        {
            tests = names;
            repeated = few;
            rounds.failing -= 1;
            rounds.passing -= 1;
        }
        let mut steady = repeated.clone();
        for _ in 0..rounds.failing {
            if !steady.is_empty() {
                steady = &steady - &failing.run_until(&tests, &is_overdue)?.passed();
            }
        }
        for _ in 0..rounds.passing {
            if !steady.is_empty() {
                steady = &steady & &passing.run(&tests)?.passed();
            }
        }
        self.flaky.extend(&repeated - &steady);
        Ok(if steady == repeated { suspects } else { steady })
    }

    /// The first runs that came to their end, with the tests that can be relied on to pass in them.
    pub(crate) fn sound_runs(&self) -> Vec<SoundRun> {
        let whole = self
            .first_runs
            .iter()
            .filter(|(_, seen)| !seen.is_cut_short());
        let runs = whole.map(|(tests, seen)| SoundRun {
            tests: tests.clone(),
            passed: &seen.passed() - &self.flaky,
            time: seen.test_time,
        });
        runs.filter(|run| !run.passed.is_empty()).collect()
    }

    /// For tests that cannot run without the change, since the head does not compile. Each must pass with it.
    pub(crate) fn add_unconditionally(
        &mut self,
        tests: &[String],
        changed: &mut Workspace,
    ) -> Result<()> {
        let after = changed.run(tests)?;
        self.count(tests, after.passed().len());
        let mut suspects = after.troubled();
        if !after.has_finished() {
            self.broken.extend(tests.iter().cloned());
            return Ok(());
        }
        for _ in 0..Rounds::TO_BLAME.failing {
            if !suspects.is_empty() {
                suspects = &suspects - &changed.run(tests)?.passed();
            }
        }
        self.broken.extend(suspects);
        Ok(())
    }

    /// Each may take until its time limit.
    fn add_each(
        &mut self,
        tests: &[String],
        changed: &mut Workspace,
        unchanged: &mut Workspace,
    ) -> Result<()> {
        let known = self.broken.len();
        for test in tests.chunks(1) {
            if self.broken.len() == known || !self.stops_at_the_first {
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
