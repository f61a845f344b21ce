//! Which changed lines does no test notice? Each trial edit runs against the tests that passed at the head.

use super::checker::{Checker, NO_TIME, in_time};
use super::trial::{Fate, Trial};
use crate::app::testing::{Lab, SoundRun};
use crate::domain::change::pull_request::{FileKind, Revision};
use crate::domain::check::answers::{Shown, Unnoticed};
use crate::domain::check::trial_edits::{self, ChangedFile, TrialEdit};
use crate::domain::proof::observation::{Case, TestResult};
use crate::util::text;
use anyhow::Result;
use std::collections::BTreeSet;
use std::time::Duration;

/// A maintainer reads a few lines, and no list.
const MAX_UNNOTICED: usize = 5;
const MAX_EDITS: usize = 60;
/// The tests of one edit may take this part of the time that is left. Those that do not reach the change are then left out.
const EDIT_SHARE: f64 = 0.4;
/// Most suites skip a few tests, which are for other systems.
const MAX_LACKING_SHARE: f64 = 0.1;

/// It starts no edit once the part `until` of the budget is spent.
///
/// `reaching` is how many of the sound runs hold the tests that reach the change. None where some of those have not run.
pub(super) fn find(until: f64, reaching: Option<usize>, checker: &mut Checker) -> Result<()> {
    let files = changed_code(checker.lab)?;
    let mut edits = trial_edits::of(&files);
    // The tests that such a line breaks have noticed it.
    let breaks = &checker.answers.breaks;
    edits.retain(|edit| {
        !breaks
            .iter()
            .any(|broken| broken.is_at(&edit.path, edit.line))
    });
    let mut runs = checker.comparison.sound_runs();
    if edits.is_empty() {
        return Ok(());
    }
    if !runs.is_empty() && lacks_likely_tests(checker) {
        leave_out(
            &edits,
            "tests that might notice them do not run here",
            checker,
        );
        return Ok(());
    }
    let mut why = if runs.is_empty() {
        "no test passes at the head"
    } else {
        NO_TIME
    };
    let time_left = checker.time_until(1.0);
    let fitting = fitting_in(time_left.mul_f64(EDIT_SHARE), &runs);
    // Any test that reaches a line may be the one that notices.
    let needed = reaching.filter(|needed| *needed <= fitting_in(time_left, &runs));
    runs.truncate(needed.map_or(0, |needed| needed.max(fitting)));
    let tests = BTreeSet::from_iter(runs.iter().flat_map(|run| &run.passed)).len();
    let mut workspace = checker.lab.bench.fork(&checker.head)?;

    let mut tried = 0;
    let mut found = 0;
    let mut uncompiled = Vec::new();
    while !edits.is_empty() && !runs.is_empty() && !checker.time_until(until).is_zero() {
        if found == MAX_UNNOTICED || tried == MAX_EDITS {
            why = "the check stops after a few";
            break;
        }
        let edit = edits[0].clone();
        checker.announce(&format!("a trial edit to {}:{}", edit.path, edit.line));
        let file = files.iter().find(|file| file.path == edit.path);
        let file = file.expect("an edit is to one of the files");
        let mut trial = Trial {
            file,
            runs: &mut runs,
            workspace: &mut workspace,
            lab: checker.lab,
        };
        let Some(fate) = in_time(trial.fate_of(&edit))? else {
            break;
        };
        tried += 1;
        let mut take_out = |is_it: &dyn Fn(&TrialEdit) -> bool| {
            Vec::from_iter(edits.extract_if(.., |other| is_it(other)))
        };
        match fate {
            Fate::Noticed | Fate::DoesNotBuild => drop(edits.remove(0)),
            Fate::Shortcut => drop(take_out(&|other| edit.shares_its_place_with(other))),
            Fate::FileNotCompiled => uncompiled.extend(take_out(&|other| {
                other.path == edit.path && other.breaking_its_file(&file.head).is_some()
            })),
            Fate::PartNotCompiled => uncompiled.extend(take_out(&|other| edit.speaks_for(other))),
            Fate::Unnoticed(unrun_line) => {
                take_out(&|other| edit.speaks_for(other) || edit.is_repeated_by(other));
                found += 1;
                let code = file
                    .head
                    .lines()
                    .nth(edit.line as usize - 1)
                    .unwrap_or_default();
                checker.answers.unnoticed.push(Unnoticed {
                    path: edit.path,
                    line: edit.line,
                    edit: edit.words,
                    code: text::shorten(code.trim(), 200),
                    tests,
                    unrun_line,
                });
            }
        }
        let has_run = matches!(fate, Fate::Noticed | Fate::Shortcut | Fate::Unnoticed(_));
        checker.answers.counts.trial_edits += usize::from(has_run);
    }
    leave_out(
        &uncompiled,
        "the tests that ran do not compile or load them",
        checker,
    );
    leave_out(&edits, why, checker);
    Ok(())
}

/// Whether a new test, or many others, are skipped or fail for want of a package or a service. A line that they test would look untested.
fn lacks_likely_tests(checker: &Checker) -> bool {
    let comparison = &checker.comparison;
    let cases = Vec::from_iter(
        comparison
            .first_runs
            .iter()
            .flat_map(|(_, seen)| &seen.cases),
    );
    let is_lacking = |case: &&&Case| {
        case.result == TestResult::Skipped || comparison.failing_before.contains(&case.name)
    };
    let lacking = cases.iter().filter(is_lacking).count();
    let mut new_tests = checker.answers.new_tests.iter();
    lacking as f64 > cases.len() as f64 * MAX_LACKING_SHARE
        || new_tests.any(|test| test.with_change == Shown::Skipped)
}

fn leave_out(edits: &[TrialEdit], why: &str, checker: &mut Checker) {
    let places: BTreeSet<_> = edits.iter().map(|edit| (&edit.path, edit.line)).collect();
    if !places.is_empty() {
        let names = places.iter().map(|(path, line)| format!("{path}:{line}"));
        checker
            .answers
            .leave_out("trial edits", why, names.collect());
    }
}

/// The changed files of this project that hold code, and not only tests.
fn changed_code(lab: &Lab) -> Result<Vec<ChangedFile>> {
    let project = lab.project;
    let mut changed = Vec::new();
    for file in &lab.context.pr.files {
        let path = &file.path;
        let is_code = file.kind == FileKind::Text
            && !file.facts.is_marked_generated
            && (project.is_source(path) || project.has_own_commands());
        let is_for_tests =
            lab.is_of_the_tests(path) || lab.is_a_test_module(path) || path.ends_with("_test.go");
        if !is_code || is_for_tests || !project.owns(path) || project.runner.is_build_file(path) {
            continue;
        }
        let text_at = |at| {
            lab.context
                .files(at)
                .text(file.path_at(at))
                .unwrap_or_default()
        };
        let head = text_at(Revision::Head);
        let structure = lab.context.symbols.structure(path, &head)?;
        let items = structure.test_items.filter(|_| path.ends_with(".rs"));
        changed.push(ChangedFile {
            path: path.clone(),
            base: text_at(Revision::Base),
            head,
            syntax_errors: structure.syntax_errors,
            outline: structure.outline,
            tests: Vec::from_iter(items.into_iter().flatten().map(|item| item.range)),
        });
    }
    Ok(changed)
}

/// The runs are in the order of their nearness to the change.
fn fitting_in(time: Duration, runs: &[SoundRun]) -> usize {
    let mut total = Duration::ZERO;
    let fitting = runs.iter().take_while(|run| {
        total += run.time;
        total <= time
    });
    fitting.count()
}
