//! Do the change's own tests fail without it? The head's form of each runs on the base's code.

use super::batch::Batch;
use crate::app::check::checker::{Checker, NO_TIME, in_time, message_of};
use crate::app::check::results::{Key, Results};
use crate::app::testing::{Rounds, Workspace};
use crate::domain::change::pull_request::Revision;
use crate::domain::check::answers::{Doubt, OwnTest, Shown, TestEdit};
use crate::domain::check::own_tests::{self as rules, is_a_subtest};
use crate::domain::proof::claim::function_of;
use crate::domain::proof::observation::{Case, TestResult};
use anyhow::Result;
use std::collections::{BTreeMap, BTreeSet};

/// That a test of the change's own fails without it blames nobody, so one more run each way is enough.
const TO_CREDIT: Rounds = Rounds {
    failing: 1,
    passing: 1,
};

impl Batch<'_> {
    /// Runs the head's form of each test on the base's code. `edits` is from [`Self::try_old_forms`].
    pub(super) fn try_new_forms(
        &self,
        edits: &BTreeMap<Key, TestEdit>,
        checker: &mut Checker,
    ) -> Result<()> {
        if self.head_names.is_empty() {
            return Ok(());
        }
        checker.announce("the change's own tests, without the change");
        let mut mixed = self.with_tests_of(Revision::Head, checker)?;
        let results = Results::of(&self.head_names, &mut mixed)?;
        let former: BTreeMap<_, _> = self.at_head.iter().map(|(old, new)| (new, old)).collect();

        let mut found = Vec::new();
        for (key, (case, _)) in &self.head.cases {
            let asked = self.head.asked_for(key);
            let is_a_lost_file = self.head_names.contains(&key.0)
                && case.result >= TestResult::Crashed
                && checker
                    .answers
                    .edited_tests
                    .iter()
                    .any(|test| test.name == key.0);
            if is_a_lost_file
                || edits.get(key) == Some(&TestEdit::None)
                || asked.iter().all(|name| !self.head_names.contains(name))
            {
                continue;
            }
            // A test that the base's code lacks altogether did not build there.
            let without = results
                .fate_of(key, asked)
                .map_or(Shown::Error, |case| case.result.into());
            let with = Shown::from(case.result);
            let before = former.get(key).and_then(|old| self.base.get(old));
            let is_new = match before {
                Some(_) => false,
                // The base's file may not load, and the head's file that does not load stands for tests that are old.
                None => {
                    self.base
                        .fate_of(key, asked)
                        .is_none_or(|_| self.own.base_texts.definition_of(&key.0).is_none())
                        && !self.base_names.contains(&key.0)
                }
            };
            if before.is_some_and(|before| before.result >= TestResult::Error) && with.is_trouble()
            {
                checker.comparison.failing_before.insert(case.name.clone());
                continue;
            }
            let has_new_text = former
                .get(key)
                .is_some_and(|old| self.own.has_new_text(old, key));
            let tells_them_apart = with == Shown::Passed && without == Shown::Failed;
            let is_told_already =
                before.is_none() && edits.values().any(|edit| *edit == TestEdit::None);
            if is_new
                || (with != Shown::Skipped
                    && (has_new_text
                        || tells_them_apart
                        || (with.is_trouble() && !is_told_already)))
            {
                found.push((key, is_new, self.own_test(case, without, checker)));
            }
        }
        let keys: Vec<_> = found.iter().map(|(key, ..)| *key).collect();
        // A test that holds a new subtest, and an unchanged row of a changed table, are no news.
        found.retain(|(key, is_new, test)| {
            let is_an_old_row = !is_new
                && test.passes_anyway()
                && keys
                    .iter()
                    .any(|other| other != key && function_of(&other.0) == function_of(&key.0));
            !is_an_old_row && !keys.iter().any(|other| is_a_subtest(&other.0, &key.0))
        });

        let mut tests: Vec<_> = found.iter_mut().map(|(_, _, test)| test).collect();
        let repeated = in_time(self.repeat(&mut tests, &mut mixed, checker))?;
        for (_, is_new, test) in found {
            let list = if is_new {
                &mut checker.answers.new_tests
            } else {
                &mut checker.answers.edited_tests
            };
            list.push(test);
        }
        if repeated.is_none() {
            checker.answers.leave_out(
                "repeating the change's own tests, to rule chance out",
                NO_TIME,
                vec![],
            );
        }
        Ok(())
    }

    fn own_test(&self, case: &Case, without_change: Shown, checker: &Checker) -> OwnTest {
        let definition = self.own.head_texts.definition_of(&case.name);
        let mut test = OwnTest {
            name: case.name.clone(),
            target: checker.target(),
            path: definition.as_ref().map(|found| found.path.into()),
            line: definition.map(|found| found.line),
            with_change: case.result.into(),
            without_change,
            message: message_of(case),
            not_tried: None,
        };
        // A runner that goes by exit statuses keeps the message in its log.
        let alone = self
            .head
            .runs
            .iter()
            .find(|(_, seen)| seen.troubled() == BTreeSet::from([case.name.clone()]));
        let said = alone
            .filter(|_| case.message.is_empty())
            .map_or(&case.message, |(_, seen)| &seen.test_log);
        if test.fails() && without_change != Shown::Passed && rules::lacks_a_network(said) {
            test.not_tried = Some(Doubt::NeedsNetwork);
            test.with_change = Shown::Skipped;
            test.without_change = Shown::Skipped;
        }
        test
    }

    /// Marks those that flake. `mixed` has the head's tests on the base's code.
    fn repeat(
        &self,
        tests: &mut [&mut OwnTest],
        mixed: &mut Workspace,
        checker: &mut Checker,
    ) -> Result<()> {
        let names_where = |is_wanted: &dyn Fn(&OwnTest) -> bool| -> BTreeSet<String> {
            tests
                .iter()
                .filter(|test| is_wanted(test))
                .map(|test| test.name.clone())
                .collect()
        };
        let credited = names_where(&|test| {
            test.with_change == Shown::Passed && test.without_change == Shown::Failed
        });
        let mut failing = names_where(&|test| test.fails() && test.with_change == Shown::Failed);
        let limit = self.hang_limit();
        checker.comparison.confirm(
            credited,
            &self.head_names,
            limit,
            TO_CREDIT,
            (mixed, &mut checker.head),
        )?;
        for _ in 0..Rounds::TO_BLAME.failing {
            let runs = self
                .head
                .runs
                .iter()
                .filter(|(_, seen)| !seen.troubled().is_disjoint(&failing));
            let asked: Vec<_> = runs.flat_map(|(names, _)| names.clone()).collect();
            if !asked.is_empty() {
                let passed = checker
                    .head
                    .run_until(&asked, &|elapsed| elapsed > limit)?
                    .passed();
                checker
                    .comparison
                    .flaky
                    .extend(failing.extract_if(.., |test| passed.contains(test)));
            }
        }
        for test in tests
            .iter_mut()
            .filter(|test| checker.comparison.flaky.contains(&test.name))
        {
            test.not_tried = Some(Doubt::Flaky);
        }
        Ok(())
    }
}
