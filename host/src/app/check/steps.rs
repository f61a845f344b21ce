//! The steps of one project's check, the most useful first.

use super::checker::Checker;
use super::other_tests::OtherTests;
use super::own_tests::{self, TouchedTests};
use super::results::key_of;
use super::retest::{self, EarlierFinding};
use super::{causes, own_doctests, unnoticed};
use crate::adapters::ecosystems::Permit;
use crate::app::testing::{Context, Lab, ProjectSetup, Suite};
use crate::domain::change::path::name_of;
use crate::domain::change::pull_request::Revision;
use crate::domain::check::answers::Answers;
use crate::domain::proof::observation::{Ending, TestResult};
use crate::domain::proof::receipt::Receipt;
use anyhow::Result;
use std::collections::BTreeMap;
use std::time::Duration;

/// The parts of the budget after which a step starts no further run.
const OWN_TESTS_UNTIL: f64 = 0.5;
const REACHING_TESTS_UNTIL: f64 = 0.7;
const TRIAL_EDITS_UNTIL: f64 = 0.9;
/// So many of a profile's test files are tried in each spelling, to learn which one its command takes.
const SPELLING_TRIES: usize = 3;

pub(crate) struct CheckRequest<'a> {
    /// It does not cover the set-up, the build, or the stored tests.
    pub budget: Duration,
    pub earlier: &'a [&'a EarlierFinding],
}

/// Returns the answers, and the receipts that they name.
pub(crate) fn check_project(
    request: &CheckRequest,
    setup: &ProjectSetup,
    context: &Context,
    permit: Permit,
) -> Result<(Answers, Vec<Receipt>)> {
    let lab = Lab::open(setup, context, permit)?;
    let mut checker = Checker::new(&lab, request.budget)?;
    let can_run = request.budget.is_zero() || builds(&mut checker)?;
    for finding in request.earlier {
        retest::run_again(finding, &mut checker)?;
    }
    if request.budget.is_zero() {
        checker.answers.leave_out(
            format!("the tests of {}", checker.target()),
            "the check has no time",
            vec![],
        );
    } else if can_run {
        ask_the_questions(&mut checker)?;
    }
    Ok((checker.answers, checker.receipts))
}

/// Builds the whole project. False where no test can run at the head.
fn builds(checker: &mut Checker) -> Result<bool> {
    let built = checker.head.compile(&[], &|_| false)?;
    if built.has_finished() {
        checker.answers.counts.builds += usize::from(checker.lab.project.runner.compiles());
        return Ok(true);
    }
    // A part of the project may need what this machine lacks, while the rest can be tested.
    if !checker.base.compile(&[], &|_| false)?.has_finished() {
        checker.answers.leave_out(
            format!("the whole build of {}", checker.target()),
            "it fails at the base too",
            vec![],
        );
        return Ok(!checker.lab.project.has_own_commands());
    }
    let is_the_codes_fault = built.ending == Ending::CompileError
        || (built.ending == Ending::BuildFailed
            && (checker.lab.project.has_own_commands()
                || names_a_lost_file(&built.build_log, checker.lab)));
    checker.head.forget_build();
    let why = if is_the_codes_fault && checker.head.compile(&[], &|_| false)?.ending == built.ending
    {
        causes::of_the_build(built, checker)?;
        "the head does not build"
    } else {
        "the head's build needs more time, or something that this machine lacks"
    };
    checker
        .answers
        .leave_out_a_suite(format!("the tests of {}", checker.target()), why, vec![]);
    Ok(false)
}

/// Whether a failed build speaks of a file that the pull request deletes or renames.
fn names_a_lost_file(log: &str, lab: &Lab) -> bool {
    let former_paths = lab
        .context
        .pr
        .files
        .iter()
        .map(|file| file.path_at(Revision::Base));
    former_paths
        .filter(|path| !lab.head().has(path))
        .any(|path| log.contains(name_of(path)))
}

fn ask_the_questions(checker: &mut Checker) -> Result<()> {
    let like = spelling_of_names(checker)?;
    let listed = checker.head.list(&like)?;
    if listed.is_some() {
        checker.base.compile(&[], &|_| false)?;
    }
    let listed_before = checker.base.list(&like)?;
    let suite = Suite::new(listed.clone(), &like, checker.lab)?;
    let touched = TouchedTests::new(&suite, listed.zip(listed_before), checker.lab);
    let mut others = OtherTests::new(&suite, &touched, checker.lab);

    checker.start_the_clock();
    others.put_first(own_tests::run(&touched, OWN_TESTS_UNTIL, checker)?);
    own_doctests::run(OWN_TESTS_UNTIL, checker)?;
    others.run_those_that_reach(REACHING_TESTS_UNTIL, checker)?;
    let reaching_runs = checker.comparison.sound_runs().len();
    let have_all_run = others.has_run_those_that_reach() && checker.comparison.too_slow.is_empty();
    let reaching_runs = have_all_run.then_some(reaching_runs);
    // A trial edit is only unnoticed by the tests that have run, so a quick suite runs whole first.
    others.run_the_rest(OWN_TESTS_UNTIL, checker)?;
    causes::of_the_broken_tests(checker)?;
    unnoticed::find(TRIAL_EDITS_UNTIL, reaching_runs, checker)?;
    others.run_the_rest(1.0, checker)?;
    causes::of_the_broken_tests(checker)?;
    others.tell_what_is_left(checker);
    count(checker);
    Ok(())
}

/// A profile without `list` may name a test by its file's stem, or by its path. This returns a path where it is that.
fn spelling_of_names(checker: &mut Checker) -> Result<Vec<String>> {
    let profile = checker.lab.context.profile;
    if !checker.lab.project.has_own_commands()
        || !profile.list.is_empty()
        || profile.test.is_empty()
    {
        return Ok(vec![]);
    }
    let base = checker.lab.context.files(Revision::Base);
    let at_head = checker.lab.head().under("");
    let in_both = at_head.into_iter().find(|file| base.has(file));
    let by_path = Vec::from_iter(in_both.map(str::to_owned));
    let by_stem = checker.head.list(&[])?.unwrap_or_default();
    let paths = checker.head.list(&by_path)?.unwrap_or_default();
    for (stem, path) in by_stem.iter().zip(&paths).take(SPELLING_TRIES) {
        for (name, like) in [(stem, vec![]), (path, by_path.clone())] {
            let is_allowed = checker.lab.project.runner.problem_with(name).is_none();
            if is_allowed
                && !checker
                    .head
                    .run(std::slice::from_ref(name))?
                    .passed()
                    .is_empty()
            {
                return Ok(like);
            }
        }
    }
    Ok(vec![])
}

fn count(checker: &mut Checker) {
    let comparison = &checker.comparison;
    let mut results = BTreeMap::new();
    for case in comparison
        .first_runs
        .iter()
        .flat_map(|(_, seen)| &seen.cases)
    {
        if case.result != TestResult::Skipped {
            results.insert(key_of(case), case.result);
        }
    }
    let answers = &mut checker.answers;
    answers.counts.tests = results.len();
    answers.counts.passed = results
        .values()
        .filter(|result| **result == TestResult::Passed)
        .count();
    answers.flaky = Vec::from_iter(comparison.flaky.iter().cloned());
    answers.failing_before = Vec::from_iter(comparison.failing_before.iter().cloned());
    if results.is_empty() && answers.not_tried.is_empty() {
        answers.leave_out(
            format!("the tests of {}", checker.lab.project.target()),
            "the host found none that it can run one by one",
            vec![],
        );
    }
}
