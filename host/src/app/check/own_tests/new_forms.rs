//! Do the change's own tests fail without it? The head's form of each runs on the base's code.

use super::batch::Batch;
use crate::app::check::checker::{Checker, NO_TIME, in_time, message_of};
use crate::app::check::results::{Key, Results};
use crate::app::testing::{Rounds, Workspace};
use crate::domain::change::pull_request::Revision;
use crate::domain::check::answers::{Doubt, OwnTest, Shown, TestEdit};
use crate::domain::check::own_tests::{self as rules, is_a_subtest};
use crate::domain::proof::claim::function_of;
use crate::domain::proof::log_excerpt::telling_line;
use crate::domain::proof::observation::{Case, Ending, TestResult};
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
        self.note_files_without_results(edits, checker);
        checker.announce("the change's own tests, without the change");
        let mut mixed = self.with_tests_of(Revision::Head, checker)?;
        let mut results = Results::of(&self.head_names, &mut mixed)?;
        let former: BTreeMap<_, _> = self.at_head.iter().map(|(old, new)| (new, old)).collect();
        let has_a_break = edits.values().any(|edit| *edit == TestEdit::None);
        let mut added = BTreeSet::new();
        let mut edited = BTreeSet::new();
        for (key, case) in self.head.iter() {
            match former.get(key).and_then(|old| self.base.get(old)) {
                None if self.is_new(key, case) => added.insert(key),
                Some(before) if self.own.has_new_text(before, case) => edited.insert(key),
                _ => continue,
            };
        }
        let own = added.union(&edited);
        let wanted = Vec::from_iter(own.map(|key| (*key, self.head.asked_for(key))));
        results.run_the_lost(&wanted, &*checker.lab.project.runner, &mut mixed)?;

        let mut found = Vec::new();
        let mut unsteady = Vec::new();
        for (key, case) in self.head.iter() {
            let with = Shown::from(case.result);
            let before = former.get(key).and_then(|old| self.base.get(old));
            if before
                .or(self.base.get(key))
                .is_some_and(|before| before.result >= TestResult::Error)
                && with.is_trouble()
            {
                checker.comparison.failing_before.insert(case.name.clone());
                continue;
            }
            if edits.get(key) == Some(&TestEdit::None) {
                continue;
            }
            if !with.is_trouble() && results.has_only_other_rows_of(key) {
                unsteady.push(case.name.clone());
                continue;
            }
            let is_new = added.contains(key);
            let without = match results.fate_of(key, self.head.asked_for(key)) {
                Some(case) => case.result.into(),
                // The base's code lacks its module altogether.
                None if !results.has_died() => Shown::Error,
                None => Shown::Skipped,
            };
            let tells_them_apart = with == Shown::Passed && without == Shown::Failed;
            // A file that does not load stands for its old tests, which may be listed as broken already.
            let fails_anew = with.is_trouble() && (before.is_some() || !has_a_break);
            let is_only_reformatted = !edits.contains_key(key)
                && before.is_some_and(|before| self.own.is_only_reformatted(before, case));
            let is_edited = with != Shown::Skipped && edited.contains(key) && !is_only_reformatted;
            if is_new || fails_anew || is_edited || tells_them_apart {
                found.push((key, is_new, self.own_test(case, without, checker)));
            }
        }
        if !unsteady.is_empty() {
            let why = "without the change, their parameters give them other names";
            checker.answers.leave_out("rows of tests", why, unsteady);
        }
        drop_rows_without_news(&mut found);
        let keys: Vec<_> = found.iter().map(|(key, ..)| *key).collect();
        // A test that holds a subtest is no news beside it.
        found.retain(|(key, ..)| !keys.iter().any(|other| is_a_subtest(&other.0, &key.0)));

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

    /// For a test that has no result at the base.
    fn is_new(&self, key: &Key, case: &Case) -> bool {
        let is_an_old_file = self.base_names.contains(&key.0);
        // Where the base's file did not run to its end, only its text says what it holds.
        let may_be_lost =
            self.base.has_died() || self.base.fate_of(key, self.head.asked_for(key)).is_some();
        let was_lost = may_be_lost && self.own.base_texts.has_one_like(case);
        !is_an_old_file && !was_lost
    }

    /// A file of the change's own that does not even build fails, unless it did not before either.
    fn note_files_without_results(&self, edits: &BTreeMap<Key, TestEdit>, checker: &mut Checker) {
        let has_a_break = edits.values().any(|edit| *edit == TestEdit::None);
        for (names, seen) in self
            .head
            .runs
            .iter()
            .filter(|(_, seen)| seen.cases.is_empty())
        {
            let Some(case) = seen.fate_without_result(&names[0], &[]) else {
                continue;
            };
            let unit = self
                .units
                .iter()
                .find(|unit| unit.head.as_ref() == Some(&names[0]));
            let former = unit.and_then(|unit| unit.base.as_ref());
            let has_run_before = |name| {
                self.base
                    .runs
                    .iter()
                    .any(|(asked, seen)| asked.contains(name) && !seen.cases.is_empty())
            };
            // A build that fails for another reason than the code may only lack a library.
            let is_its_own_fault =
                former.map_or(seen.ending == Ending::CompileError, has_run_before);
            if is_its_own_fault && !has_a_break {
                let test = self.own_test(
                    &case,
                    if former.is_some() {
                        Shown::Skipped
                    } else {
                        Shown::Error
                    },
                    checker,
                );
                let list = if former.is_some() {
                    &mut checker.answers.edited_tests
                } else {
                    &mut checker.answers.new_tests
                };
                list.push(test);
            }
        }
    }

    fn own_test(&self, case: &Case, without_change: Shown, checker: &Checker) -> OwnTest {
        let definition = self.own.head_texts.definition_of(case);
        let mut test = OwnTest {
            name: case.name.clone(),
            target: checker.target(),
            path: definition.as_ref().map(|found| found.path.clone()),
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
        if test.fails() && test.message.is_none() {
            test.message = telling_line(said);
        }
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
        checker.comparison.drop_the_flaky(
            credited,
            &self.head_names,
            limit,
            TO_CREDIT,
            (mixed, &mut checker.head),
        )?;
        for _ in
            0..Rounds::for_results(self.head.cases.values().map(|(case, _)| case.result)).failing
        {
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

/// An old row that passes either way says nothing. Where a test has only such rows, it is listed once, by its own name.
fn drop_rows_without_news(found: &mut Vec<(&Key, bool, OwnTest)>) {
    let is_news = |(_, is_new, test): &(&Key, bool, OwnTest)| *is_new || !test.passes_anyway();
    let with_news = found.iter().filter(|row| is_news(row));
    let mut listed = BTreeSet::from_iter(with_news.map(|(key, ..)| (function_of(&key.0), &key.1)));
    found.retain_mut(|row| {
        if is_news(row) {
            return true;
        }
        let (key, _, test) = row;
        test.name = function_of(&test.name).to_owned();
        listed.insert((function_of(&key.0), &key.1))
    });
}
