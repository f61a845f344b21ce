//! The tests in the files that the change touches. Do its new ones fail without it, and did it weaken an old one?
//!
//! Each runs four ways: at the head, at the base, and each revision's form on the other's code.

mod batch;
mod new_forms;
mod old_forms;
mod touched;

use super::checker::{Checker, NO_TIME, in_time};
use anyhow::Result;
use batch::Batch;
pub(super) use touched::TouchedTests;
use touched::Unit;

/// Tests that moved between the changed files are known as such only within one batch.
const BATCH_FILES: usize = 12;

/// It starts no batch once the part `until` of the budget is spent.
pub(super) fn run(touched: &TouchedTests, until: f64, checker: &mut Checker) -> Result<()> {
    let mut left = Vec::new();
    for units in touched.units.chunks(BATCH_FILES) {
        if checker.time_until(until).is_zero()
            || in_time(run_batch(touched, units, checker))?.is_none()
        {
            left.extend(
                units
                    .iter()
                    .filter_map(|unit| unit.head.clone().or(unit.base.clone())),
            );
        }
    }
    if !left.is_empty() {
        checker.answers.leave_out(
            "some or all of the tests that the change touches",
            NO_TIME,
            left,
        );
    }
    Ok(())
}

fn run_batch(touched: &TouchedTests, units: &[Unit], checker: &mut Checker) -> Result<()> {
    let batch = Batch::run(touched, units, checker)?;
    let edits = batch.try_old_forms(checker)?;
    batch.try_new_forms(&edits, checker)
}
