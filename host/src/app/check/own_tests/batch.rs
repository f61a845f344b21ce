//! Some of the touched tests, run at the head and at the base.

use super::touched::{TouchedTests, Unit};
use crate::app::check::checker::{Checker, TOO_SLOW};
use crate::app::check::results::{Key, Results};
use crate::app::check::swap;
use crate::app::testing::Workspace;
use crate::domain::change::pull_request::Revision;
use crate::domain::proof::observation::hang_limit;
use anyhow::Result;
use std::collections::BTreeMap;
use std::time::Duration;

pub(super) struct Batch<'a> {
    pub own: &'a TouchedTests<'a>,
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
        units: &[Unit],
        checker: &mut Checker,
    ) -> Result<Self> {
        let mut head_names: Vec<_> = units.iter().filter_map(|unit| unit.head.clone()).collect();
        let mut base_names: Vec<_> = units.iter().filter_map(|unit| unit.base.clone()).collect();
        checker.announce("the tests that the change touches");
        let head = Results::of(&head_names, &mut checker.head)?;
        checker
            .comparison
            .first_runs
            .extend(head.runs.iter().cloned());
        let base = Results::of(&base_names, &mut checker.base)?;
        let too_slow = base.too_slow();
        if !too_slow.is_empty() {
            head_names.retain(|name| !too_slow.contains(name));
            base_names.retain(|name| !too_slow.contains(name));
            checker
                .answers
                .leave_out("tests that the change touches", TOO_SLOW, too_slow);
        }
        Ok(Self {
            own,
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
        Ok(mixed)
    }

    pub(super) fn hang_limit(&self) -> Duration {
        let runs = self.base.runs.iter().chain(&self.head.runs);
        hang_limit(
            runs.map(|(_, seen)| seen.test_time)
                .max()
                .unwrap_or_default(),
        )
    }
}
