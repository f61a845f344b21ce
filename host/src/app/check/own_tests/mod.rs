//! The tests in the files that the change touches. Do its new ones fail without it, and did it weaken an old one?
//!
//! Each runs four ways: at the head, at the base, and each revision's form on the other's code.

mod batch;
mod new_forms;
mod old_forms;
mod touched;

use super::checker::{Checker, NO_TIME, in_time};
use crate::domain::check::answers::Question;
use anyhow::Result;
use batch::Batch;
pub(super) use touched::TouchedTests;
use touched::Unit;

/// Tests that moved between the changed files are known as such only within one batch.
const BATCH_FILES: usize = 12;

/// It starts no batch once the part `until` of the budget is spent. Returns the names at both revisions that have not run.
pub(super) fn run(
    touched: &TouchedTests,
    until: f64,
    checker: &mut Checker,
) -> Result<Vec<String>> {
    let mut left = Vec::new();
    let mut not_begun = Vec::new();
    for units in touched.units.chunks(BATCH_FILES) {
        let is_too_late = checker.time_until(until).is_zero();
        if is_too_late {
            not_begun.extend(
                units
                    .iter()
                    .filter(|unit| unit.head == unit.base)
                    .filter_map(|unit| unit.head.clone()),
            );
        }
        if is_too_late || in_time(run_batch(touched, units, checker))?.is_none() {
            left.extend(
                units
                    .iter()
                    .filter_map(|unit| unit.head.clone().or(unit.base.clone())),
            );
        }
    }
    let runs = checker.comparison.first_runs.iter();
    let unseen = touched.new_and_unseen(&Vec::from_iter(runs.flat_map(|(_, seen)| &seen.cases)));
    if !left.is_empty() {
        checker.answers.leave_out(
            "both forms of the tests that the change touches",
            NO_TIME,
            left,
        );
        checker.answers.leave_unfinished(&Question::ALL);
    } else if !unseen.is_empty() && !checker.answers.has_failure() {
        checker.answers.leave_out(
            "new tests",
            "the runner reported no result for them",
            unseen,
        );
        checker.answers.leave_unfinished(&[Question::NewTests]);
    }
    Ok(not_begun)
}

fn run_batch(touched: &TouchedTests, units: &[Unit], checker: &mut Checker) -> Result<()> {
    let batch = Batch::run(touched, units, checker)?;
    let tried = batch
        .try_old_forms(checker)
        .and_then(|edits| batch.try_new_forms(&edits, checker));
    if tried.is_err() {
        let troubled = batch.head.runs.iter().flat_map(|(_, seen)| seen.troubled());
        checker.unconfirmed.extend(troubled);
    }
    tried
}
