//! Did the change weaken a test? The base's form of each runs on the change's code.

use super::batch::Batch;
use crate::app::check::checker::{BrokenTest, Checker, message_of};
use crate::app::check::results::{Key, Results};
use crate::app::testing::Rounds;
use crate::domain::change::pull_request::Revision;
use crate::domain::check::answers::{OldTest, OwnTest, Shown, TestEdit};
use crate::domain::check::own_tests::{self as rules, is_a_subtest};
use crate::domain::proof::observation::{Case, Observation, TestResult};
use anyhow::Result;
use std::collections::{BTreeMap, BTreeSet};

impl Batch<'_> {
    /// What became of a test of the base at the head. A file that does not load there has lost none of its tests.
    fn now(&self, old: &Key) -> Option<Case> {
        match self.at_head.get(old) {
            Some(new) => self.head.get(new).cloned(),
            None if self.own.base_texts.definition_of(&old.0).is_some()
                && self.own.head_texts.definition_of(&old.0).is_none() =>
            {
                None
            }
            None => self.head.fate_of(old, self.base.asked_for(old)),
        }
    }

    /// Runs the base's form of each test on the change's code. Returns what the change did to each that does not pass.
    pub(super) fn try_old_forms(&self, checker: &mut Checker) -> Result<BTreeMap<Key, TestEdit>> {
        if self.base_names.is_empty() {
            return Ok(BTreeMap::new());
        }
        checker.announce("the base's form of those tests, on the new code");
        let mut mixed = self.with_tests_of(Revision::Base, checker)?;
        let results = Results::of(&self.base_names, &mut mixed)?;
        let mut found = Vec::new();
        let mut unloaded = BTreeSet::new();
        for (key, (before, _)) in self
            .base
            .cases
            .iter()
            .filter(|(_, (case, _))| case.result == TestResult::Passed)
        {
            let asked = self.base.asked_for(key);
            let Some(old_form) = results
                .fate_of(key, asked)
                .filter(|case| case.result != TestResult::Passed)
            else {
                continue;
            };
            let now = self.now(key);
            let has_new_text = self
                .own
                .has_new_text(key, self.at_head.get(key).unwrap_or(key));
            let edit = rules::edit_to(&old_form, now.as_ref(), has_new_text);
            // One changed import can keep a whole file from loading, and that says nothing about its other tests.
            if results.get(key).is_none() && edit == TestEdit::Edited && !has_new_text {
                unloaded.extend(asked.iter().cloned());
            } else {
                found.push((
                    key,
                    Case {
                        name: before.name.clone(),
                        ..old_form
                    },
                    edit,
                ));
            }
        }
        if !unloaded.is_empty() {
            checker.answers.leave_out(
                "the old form of the tests whose own text is unchanged",
                "their files, as they were, do not build on the new code",
                Vec::from_iter(unloaded),
            );
        }
        self.note_crashed_files(checker)?;

        let has_run = |(key, case, _): &&(&Key, Case, TestEdit)| {
            results.get(key).is_some() && case.result != TestResult::Skipped
        };
        let suspects = found
            .iter()
            .filter(has_run)
            .map(|(_, case, _)| case.name.clone())
            .collect();
        checker.comparison.confirm(
            suspects,
            &self.base_names,
            self.hang_limit(),
            Rounds::TO_BLAME,
            (&mut mixed, &mut checker.base),
        )?;
        found.retain(|(_, case, _)| !checker.comparison.flaky.contains(&case.name));

        let mut edits = BTreeMap::new();
        for (key, case, edit) in &found {
            let new_key = self.at_head.get(*key).unwrap_or(key);
            edits.insert(new_key.clone(), *edit);
            if found
                .iter()
                .any(|(other, ..)| is_a_subtest(&other.0, &key.0))
            {
                continue;
            }
            let test = OldTest {
                name: case.name.clone(),
                target: checker.target(),
                edit: *edit,
                with_change: case.result.into(),
                message: message_of(case),
            };
            let is_its_run = |(names, seen): &&(Vec<String>, Observation)| {
                names == self.head.asked_for(new_key)
                    || (self.head.get(new_key).is_none()
                        && seen.fate_without_result(&key.0).is_some())
            };
            if let Some((requested, seen)) = self
                .head
                .runs
                .iter()
                .find(is_its_run)
                .filter(|_| test.is_broken())
            {
                let case = self.now(key).unwrap_or(case.clone());
                checker.broken.push(BrokenTest {
                    case,
                    requested: requested.clone(),
                    seen: seen.clone(),
                });
            }
            checker.answers.old_tests.push(test);
        }
        Ok(edits)
    }

    /// A file whose process dies or hangs has no result for any test. Where it ran at the base, the change is to blame.
    fn note_crashed_files(&self, checker: &mut Checker) -> Result<()> {
        for (names, seen) in &self.head.runs {
            let is_lost =
                |case: &Case| case.result >= TestResult::Crashed && *names == [case.name.clone()];
            let Some(case) = seen.cases.iter().find(|case| is_lost(case)) else {
                continue;
            };
            let has_its_own_result = self.base.cases.keys().any(|key| key.0 == case.name);
            if !has_its_own_result
                && self.head_names.contains(&case.name)
                && checker.head.run(names)?.is_cut_short()
            {
                checker.answers.edited_tests.push(OwnTest {
                    name: case.name.clone(),
                    target: checker.target(),
                    path: Some(checker.lab.project.path(&case.name)),
                    line: None,
                    with_change: Shown::Failed,
                    without_change: Shown::Skipped,
                    message: Some(
                        "its process dies or hangs, so none of its tests has a result".into(),
                    ),
                    not_tried: None,
                });
            }
        }
        Ok(())
    }
}
