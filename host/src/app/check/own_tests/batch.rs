//! Some of the touched tests, run at the head and at the base.

use super::touched::{TouchedTests, Unit};
use crate::app::check::checker::{Checker, TOO_SLOW};
use crate::app::check::results::{Key, Results};
use crate::app::check::swap;
use crate::app::testing::Workspace;
use crate::domain::change::pull_request::Revision;
use crate::domain::check::answers::Question;
use crate::domain::proof::observation::hang_limit;
use anyhow::Result;
use std::collections::BTreeMap;
use std::time::Duration;

/// The change may add slow tests to a quick file.
const LEAST_LIMIT: Duration = Duration::from_secs(30);

pub(super) struct Batch<'a> {
    pub own: &'a TouchedTests<'a>,
    /// Those that are not too slow.
    pub units: Vec<&'a Unit>,
    pub head: Results,
    pub base: Results,
    pub head_names: Vec<String>,
    pub base_names: Vec<String>,
    /// The head's key for each test of the base that it still has.
    pub at_head: BTreeMap<Key, Key>,
}

impl<'t> Batch<'t> {
    pub(super) fn run(
        own: &'t TouchedTests,
        units: &'t [Unit],
        checker: &mut Checker,
    ) -> Result<Self> {
        checker.announce("the tests that the change touches");
        let base = Results::of(
            &Vec::from_iter(units.iter().filter_map(|unit| unit.base.clone())),
            &mut checker.base,
        )?;
        let too_slow = base.too_slow();
        let units: Vec<_> = units
            .iter()
            .filter(|unit| unit.base.iter().all(|name| !too_slow.contains(name)))
            .collect();
        if !too_slow.is_empty() {
            checker
                .answers
                .leave_out("tests that the change touches", TOO_SLOW, too_slow);
            checker.answers.leave_unfinished(&Question::ALL);
        }
        let head_names: Vec<_> = units.iter().filter_map(|unit| unit.head.clone()).collect();
        let base_names: Vec<_> = units.iter().filter_map(|unit| unit.base.clone()).collect();

        // So that a hang leaves time to confirm it. Nothing says how long a new file should take.
        let usual = checker.head.limit;
        if head_names.len() == base_names.len() {
            checker.head.limit = usual.min(Some(LEAST_LIMIT.max(hang_limit(base.longest_run()))));
        }
        let head = Results::of(&head_names, &mut checker.head);
        checker.head.limit = usual;
        let head = head?;
        checker
            .comparison
            .first_runs
            .extend(head.runs.iter().cloned());
        checker
            .settled
            .extend(head.cases.keys().chain(base.cases.keys()).cloned());
        Ok(Self {
            own,
            units,
            at_head: own.pair_up(&base, &head),
            head,
            base,
            head_names,
            base_names,
        })
    }

    pub(super) fn with_tests_of<'a>(
        &self,
        tests: Revision,
        checker: &Checker<'a>,
    ) -> Result<Workspace<'a>> {
        let code = if tests == Revision::Base {
            &checker.head
        } else {
            &checker.base
        };
        let mut mixed = checker.lab.bench.fork(code)?;
        swap::take_tests(tests, &self.own.changed_files, &mut mixed, checker.lab)?;
        mixed.limit = mixed.limit.min(Some(self.hang_limit()));
        Ok(mixed)
    }

    pub(super) fn hang_limit(&self) -> Duration {
        hang_limit(self.base.longest_run().max(self.head.longest_run()))
    }
}
