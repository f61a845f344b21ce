//! Which tests a change breaks. A test that flakes is not blamed on it.

use crate::app::testing::workspace::Workspace;
use crate::domain::proof::observation::{Ending, hang_limit};
use anyhow::Result;
use std::collections::BTreeSet;

/// A broken test never passes in this many more runs with the change, and always does in this many without it.
const MORE_RUNS_WITH: usize = 4;
const MORE_RUNS_WITHOUT: usize = 2;

#[derive(Default)]
pub struct Comparison {
    /// The names that were asked for, and that hold a test which passes without the change.
    pub ran: Vec<String>,
    pub passing: usize,
    pub broken: BTreeSet<String>,
    /// The names whose tests did not end in time, even without the change.
    pub too_slow: Vec<String>,
}

impl Comparison {
    /// Runs `tests` with the change. Only where some do not pass does it also run them without it.
    pub fn add(
        &mut self,
        tests: &[String],
        changed: &mut Workspace,
        unchanged: &mut Workspace,
    ) -> Result<()> {
        let after = changed.run(tests)?;
        if after.has_only_passes() {
            self.count(tests, after.cases.len());
            return Ok(());
        }
        // One of them took the others with it.
        if !after.has_finished() && tests.len() > 1 {
            return tests
                .chunks(1)
                .try_for_each(|test| self.add(test, changed, unchanged));
        }
        let before = unchanged.run(tests)?;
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

    fn count(&mut self, tests: &[String], passing: usize) {
        if passing > 0 {
            self.ran.extend_from_slice(tests);
            self.passing += passing;
        }
    }
}
