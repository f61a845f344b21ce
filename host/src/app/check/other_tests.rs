//! The tests that the change leaves alone. Does it break one?

use super::checker::{BrokenTest, Checker, NO_TIME, TOO_SLOW, in_time};
use super::own_tests::TouchedTests;
use super::results::key_of;
use crate::app::testing::{Lab, Suite};
use crate::domain::check::answers::{Question, TestEdit};
use crate::domain::check::own_tests::is_a_subtest;
use crate::domain::proof::observation::{Case, Ending, Observation, TestResult};
use anyhow::Result;
use std::collections::VecDeque;
use std::time::Instant;

/// Each start of a runner costs time, so a batch grows until it takes this part of the budget.
const BATCH_SHARE: f64 = 0.08;
/// The next files may be much slower than the last.
const MAX_GROWTH: usize = 8;
const MAX_BATCH_FILES: usize = 128;

pub(super) struct OtherTests {
    /// Those that reach the changed code, the most direct first.
    reaching: VecDeque<String>,
    rest: VecDeque<String>,
}

impl OtherTests {
    pub(super) fn new(suite: &Suite, touched: &TouchedTests, lab: &Lab) -> Self {
        let mut changed = lab.context.changed();
        changed.retain(|file| lab.project.owns(file));
        let (reaching, rest): (Vec<_>, Vec<_>) = suite
            .by_reach(&changed, &[], lab)
            .into_iter()
            .filter(|(name, _)| !touched.has(name))
            .partition(|(_, steps)| steps.is_some());
        let names = |names: Vec<(String, _)>| names.into_iter().map(|(name, _)| name).collect();
        Self {
            reaching: names(reaching),
            rest: names(rest),
        }
    }

    pub(super) fn put_first(&mut self, names: Vec<String>) {
        names
            .into_iter()
            .rev()
            .for_each(|name| self.reaching.push_front(name));
    }

    /// It starts no run once the part `until` of the budget is spent.
    pub(super) fn run_those_that_reach(&mut self, until: f64, checker: &mut Checker) -> Result<()> {
        run(
            &mut self.reaching,
            "the tests that reach the changed code",
            until,
            checker,
        )
    }

    pub(super) fn has_run_those_that_reach(&self) -> bool {
        self.reaching.is_empty()
    }

    pub(super) fn run_the_rest(&mut self, until: f64, checker: &mut Checker) -> Result<()> {
        self.run_those_that_reach(until, checker)?;
        run(&mut self.rest, "the other tests", until, checker)
    }

    pub(super) fn tell_what_is_left(self, checker: &mut Checker) {
        let comparison = &checker.comparison;
        checker.answers.unconfirmed =
            Vec::from_iter(&checker.unconfirmed | &comparison.unconfirmed);
        if !self.reaching.is_empty()
            || !comparison.too_slow.is_empty()
            || !checker.answers.unconfirmed.is_empty()
        {
            checker.answers.leave_unfinished(&[Question::BrokenTests]);
        }
        let has_no_result = |(_, seen): &&(Vec<String>, Observation)| {
            seen.cases.is_empty()
                && matches!(
                    seen.ending,
                    Ending::CompileError | Ending::BuildFailed | Ending::CutShort
                )
        };
        let silent = comparison
            .first_runs
            .iter()
            .filter(has_no_result)
            .flat_map(|(names, _)| names.clone());
        for (what, why, names) in [
            (
                "tests",
                "they do not build, or their runner reports nothing",
                silent.collect(),
            ),
            (
                "tests that reach the changed code",
                NO_TIME,
                self.reaching.into(),
            ),
            ("tests", TOO_SLOW, comparison.too_slow.clone()),
            ("tests further from the change", NO_TIME, self.rest.into()),
        ] {
            if !names.is_empty() {
                checker.answers.leave_out(what, why, names);
            }
        }
    }
}

fn run(queue: &mut VecDeque<String>, doing: &str, until: f64, checker: &mut Checker) -> Result<()> {
    let mut size = checker.batch_size();
    while !queue.is_empty() && !checker.time_until(until).is_zero() {
        checker.announce(&format!("{doing}, {} to go", queue.len()));
        let batch: Vec<_> = queue.iter().take(size).cloned().collect();
        let started = Instant::now();
        let added = in_time(
            checker
                .comparison
                .add(&batch, &mut checker.head, &mut checker.base),
        )?;
        note_broken(checker);
        if added.is_none() {
            break;
        }
        queue.drain(..batch.len());
        if !checker.lab.project.has_own_commands() {
            let growth = checker
                .share_of_the_budget(BATCH_SHARE)
                .div_duration_f64(started.elapsed());
            size =
                ((size as f64 * growth) as usize).clamp(1, MAX_BATCH_FILES.min(size * MAX_GROWTH));
        }
    }
    Ok(())
}

fn note_broken(checker: &mut Checker) {
    let broken = std::mem::take(&mut checker.comparison.broken);
    for name in &broken {
        let (requested, seen) = &checker.comparison.first_runs[checker.comparison.witnesses[name]];
        let has_a_broken_subtest = broken.iter().any(|other| is_a_subtest(other, name));
        let Some(case) = case_of(name, requested, seen).filter(|_| !has_a_broken_subtest) else {
            continue;
        };
        // Under cargo, one file's name also runs the tests of the modules below it.
        if checker.settled.insert(key_of(&case)) {
            let broken = BrokenTest {
                case: case.clone(),
                requested: requested.clone(),
                seen: seen.clone(),
            };
            checker.note_old_test(&case, TestEdit::None, Some(broken));
        }
    }
}

/// A file whose process dies or hangs stands for its tests. None for a test whose turn never came.
fn case_of(name: &str, requested: &[String], seen: &Observation) -> Option<Case> {
    let own = seen.cases.iter().find(|case| case.name == name);
    let is_the_file =
        |case: &&Case| case.result >= TestResult::Crashed && requested == [case.name.clone()];
    let file = seen
        .cases
        .iter()
        .find(is_the_file)
        .filter(|_| matches!(seen.ending, Ending::Finished | Ending::TimedOut));
    own.or(file)
        .cloned()
        .or_else(|| seen.fate_without_result(name, requested))
}
