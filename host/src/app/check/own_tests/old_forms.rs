//! Did the change weaken a test? The base's form of each runs on the change's code.

use super::batch::Batch;
use super::touched::Unit;
use crate::app::check::checker::{BrokenTest, Checker};
use crate::app::check::results::{Key, Results, covering};
use crate::app::testing::{Rounds, Workspace};
use crate::domain::change::pull_request::Revision;
use crate::domain::check::answers::{Question, TestEdit};
use crate::domain::check::own_tests::{self as rules, is_a_subtest};
use crate::domain::proof::observation::{Case, TestResult};
use anyhow::Result;
use std::collections::{BTreeMap, BTreeSet};

/// A test that passed at the base and, as it stood there, does not pass on the change's code.
struct Suspect<'a> {
    key: &'a Key,
    /// Its key at the head, where that is another.
    new_key: &'a Key,
    case: Case,
    edit: TestEdit,
    /// Whether its old form ran, and so can be repeated.
    has_run: bool,
}

impl Batch<'_> {
    /// Returns what the change did to each test whose old form does not pass, by its key at the head.
    pub(super) fn try_old_forms(&self, checker: &mut Checker) -> Result<BTreeMap<Key, TestEdit>> {
        if self.base.cases.is_empty() {
            return Ok(BTreeMap::new());
        }
        checker.announce("the base's form of those tests, on the new code");
        let mut mixed = self.with_tests_of(Revision::Base, checker)?;
        // Tests beside the code have gone where that code went.
        let is_there = |name: &&String| {
            self.own.is_listed || mixed.files().has(&checker.lab.project.path(name))
        };
        let name_of = |unit: &&Unit| {
            unit.base
                .as_ref()
                .filter(is_there)
                .or(unit.base.as_ref().and(unit.head.as_ref()))
                .cloned()
        };
        let names: Vec<_> = self.units.iter().filter_map(name_of).collect();
        let mut results = Results::of(&names, &mut mixed)?;
        self.run_the_lost(&mut results, &mut mixed, checker)?;

        let mut suspects = self.suspects_in(&results, checker);
        self.drop_the_flaky(&mut suspects, &names, &mut mixed, checker)?;
        let mut edits = self.note_dying_files(&results, checker)?;
        for suspect in &suspects {
            edits.insert(suspect.new_key.clone(), suspect.edit);
            if !suspects
                .iter()
                .any(|other| is_a_subtest(&other.key.0, &suspect.key.0))
            {
                checker.note_old_test(&suspect.case, suspect.edit, self.as_broken(suspect));
            }
        }
        Ok(edits)
    }

    /// Runs the old forms whose turn never came, since another one ended the process.
    fn run_the_lost(
        &self,
        results: &mut Results,
        mixed: &mut Workspace,
        checker: &mut Checker,
    ) -> Result<()> {
        let passed = self
            .base
            .iter()
            .filter(|(_, case)| case.result == TestResult::Passed);
        let mut wanted = Vec::from_iter(passed.map(|(key, _)| (key, self.base.asked_for(key))));
        // A file that dies as a whole is judged as a whole.
        let with_result = BTreeSet::from_iter(results.cases.keys().map(|key| &key.0));
        wanted.retain(|(_, asked)| !asked.iter().any(|name| with_result.contains(name)));
        let lost = results.run_the_lost(&wanted, &*checker.lab.project.runner, mixed)?;
        if !lost.is_empty() {
            let why = "another test ends their process";
            checker
                .answers
                .leave_out("the old form of tests", why, lost);
            checker.answers.leave_unfinished(&[Question::WeakenedTests]);
        }
        Ok(())
    }

    fn suspects_in(&self, results: &Results, checker: &mut Checker) -> Vec<Suspect<'_>> {
        let mut suspects = Vec::new();
        let mut unloaded = BTreeSet::new();
        for (key, before) in self.base.iter() {
            let new_key = self.at_head.get(key).unwrap_or(key);
            let asked = self.base.asked_for(key);
            let now = self.now(key);
            let own_result = results.get(key).or(results.get(new_key));
            // A test that went with its module has no code left to run on.
            let is_gone = self.is_removed(key) && !results.has_died();
            let lost = is_gone.then(|| Case::new(&key.0, TestResult::Error));
            let old_form = own_result
                .cloned()
                .or_else(|| results.fate_of(key, asked))
                .or(lost);
            let Some(old_form) = old_form.filter(|case| {
                case.result != TestResult::Passed && before.result == TestResult::Passed
            }) else {
                continue;
            };
            let has_new_text = self
                .own
                .has_new_text(before, self.head.get(new_key).unwrap_or(before));
            let edit = rules::edit_to(&old_form, now.as_ref(), has_new_text, self.own.has_new_data);
            let suspect = |case: Case, edit| Suspect {
                key,
                new_key,
                case: Case {
                    name: before.name.clone(),
                    ..case
                },
                edit,
                has_run: own_result.is_some(),
            };
            // One changed import can keep a whole file from loading, and that says nothing about its other tests.
            if own_result.is_some() || edit != TestEdit::Edited || has_new_text {
                suspects.push(suspect(old_form, edit));
            } else if let Some(now) =
                now.filter(|now| now.result.is_failure() && !self.own.has_new_data)
            {
                suspects.push(suspect(now, TestEdit::None));
            } else {
                unloaded.extend(covering(key, asked).into_iter().cloned());
            }
        }
        if !unloaded.is_empty() {
            let why = "their files, as they were, do not build on the new code";
            checker.answers.leave_out(
                "the old form of the tests whose own text is unchanged",
                why,
                Vec::from_iter(unloaded),
            );
        }
        suspects
    }

    fn is_removed(&self, old: &Key) -> bool {
        let Some(test) = self.base.get(old) else {
            return false;
        };
        !self.at_head.contains_key(old)
            && self.own.base_texts.definition_of(test).is_some()
            && !self.own.head_texts.has_one_like(test)
    }

    /// What became of a test of the base at the head. A file that does not load there has lost none of its tests.
    fn now(&self, old: &Key) -> Option<Case> {
        match self.at_head.get(old) {
            Some(new) => self.head.get(new).cloned(),
            None if self.is_removed(old) => None,
            None => self.head.fate_of(old, self.base.asked_for(old)),
        }
    }

    /// `names` are what the old forms were asked for by.
    fn drop_the_flaky(
        &self,
        suspects: &mut Vec<Suspect>,
        names: &[String],
        mixed: &mut Workspace,
        checker: &mut Checker,
    ) -> Result<()> {
        let failing_where = |has_run: bool| {
            let own = suspects
                .iter()
                .filter(|it| it.has_run == has_run && it.key == it.new_key);
            let can_flake = own.filter(|it| {
                it.case.result.is_failure() || (has_run && it.case.result == TestResult::Error)
            });
            BTreeSet::from_iter(can_flake.map(|it| it.case.name.clone()))
        };
        let rounds = Rounds::for_results(suspects.iter().map(|it| it.case.result));
        let limit = self.hang_limit();
        let Checker {
            comparison,
            head,
            base,
            ..
        } = checker;
        if !suspects.is_empty() {
            comparison.allow_for_repeats(mixed);
            comparison.allow_for_repeats(head);
            comparison.allow_for_repeats(base);
        }
        if names == self.base_names {
            comparison.confirm(failing_where(true), names, limit, rounds, (mixed, base))?;
        }
        if self.head_names == self.base_names {
            comparison.confirm(
                failing_where(false),
                &self.head_names,
                limit,
                rounds,
                (head, base),
            )?;
        }
        suspects.retain(|it| !comparison.flaky.contains(&it.case.name));
        Ok(())
    }

    fn as_broken(&self, suspect: &Suspect) -> Option<BrokenTest> {
        let (requested, seen) = self
            .head
            .run_of(suspect.new_key, self.base.asked_for(suspect.key))?;
        let case = self.now(suspect.key)?;
        Some(BrokenTest {
            case,
            requested: requested.clone(),
            seen: seen.clone(),
        })
    }

    /// A file whose process dies or hangs has no result for any test. It is broken if its old form does so too.
    fn note_dying_files(
        &self,
        old_forms: &Results,
        checker: &mut Checker,
    ) -> Result<BTreeMap<Key, TestEdit>> {
        let mut edits = BTreeMap::new();
        for (key, (case, run)) in &self.head.cases {
            let (names, seen) = &self.head.runs[*run];
            let dies_in = |results: &Results| {
                results
                    .get(key)
                    .is_some_and(|case| case.result >= TestResult::Crashed)
            };
            let is_a_file = *names == [key.0.clone()] && self.base.get(key).is_none();
            let has_passed = self
                .base
                .runs
                .iter()
                .any(|(asked, seen)| asked.contains(&key.0) && !seen.passed().is_empty());
            if !is_a_file || !has_passed || !dies_in(&self.head) || !dies_in(old_forms) {
                continue;
            }
            let limit = self.hang_limit();
            let mut dies_each_time = true;
            for _ in 0..Rounds::for_results([case.result]).failing {
                dies_each_time = dies_each_time
                    && checker
                        .head
                        .run_until(names, &|elapsed| elapsed > limit)?
                        .is_cut_short();
            }
            if dies_each_time {
                let broken = BrokenTest {
                    case: case.clone(),
                    requested: names.clone(),
                    seen: seen.clone(),
                };
                checker.note_old_test(case, TestEdit::None, Some(broken));
                edits.insert(key.clone(), TestEdit::None);
            }
        }
        Ok(edits)
    }
}
