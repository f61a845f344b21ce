//! Finds the change behind each break, by undoing parts of the pull request until the break is mended.

use super::checker::{BrokenTest, Checker, in_time, message_of};
use crate::app::testing::{Lab, Rounds, Workspace};
use crate::domain::change::location::LineRange;
use crate::domain::change::path::file_name::{Purpose, purpose_of};
use crate::domain::change::pull_request::Revision;
use crate::domain::check::answers::Break;
use crate::domain::proof::log_excerpt;
use crate::domain::proof::namesakes::runners_name;
use crate::domain::proof::observation::{Case, Ending, Observation, TestResult, hang_limit};
use crate::domain::proof::pieces::{Piece, most_to_blame};
use crate::domain::proof::receipt::Receipt;
use crate::domain::proof::trial::{Difference, PASSING_ROUNDS, Remedy};
use crate::util::text;
use anyhow::{Context, Result};
use std::collections::BTreeSet;
use std::time::{Duration, Instant};

/// The broken tests that are left after so many causes join the last.
const MAX_CAUSES: usize = 5;
/// One search may take this part of the budget.
const SEARCH_SHARE: f64 = 0.15;
/// The search for what breaks the build comes before the budget starts.
const BUILD_SEARCH_TIME: Duration = Duration::from_secs(120);
const BUILD_ROUNDS: u32 = 2;

/// What must pass again, and its failing run at the head.
struct Symptom {
    /// None for the build.
    test: Option<String>,
    requested: Vec<String>,
    seen: Observation,
}

impl Symptom {
    fn observe(&self, workspace: &mut Workspace) -> Result<Observation> {
        if self.test.is_none() {
            return workspace.compile(&[], &|_| false);
        }
        workspace.run(&self.requested)
    }

    fn is_mended_in(&self, seen: &Observation) -> bool {
        match &self.test {
            Some(test) => seen.result_of(test, &self.requested) == Some(TestResult::Passed),
            None => seen.has_finished(),
        }
    }
}

pub(super) fn of_the_build(built: Observation, checker: &mut Checker) -> Result<()> {
    let message = text::shorten(&log_excerpt::from_first_error(&built.build_log), 600);
    // The base builds and the head twice did not, so also under an operator's command the code is at fault.
    let seen = Observation {
        ending: Ending::CompileError,
        ..built
    };
    let symptom = Symptom {
        test: None,
        requested: vec![],
        seen,
    };
    let cure = in_time(find_cure(&symptom, BUILD_SEARCH_TIME, checker))?.flatten();
    let passing = match &cure {
        Some((_, seen)) => seen.clone(),
        None => checker.base.compile(&[], &|_| false)?,
    };
    let pieces = cure.map(|(pieces, _)| pieces).unwrap_or_default();
    note(&symptom, &pieces, (&passing, 1), vec![], message, checker)
}

pub(super) fn of_the_broken_tests(checker: &mut Checker) -> Result<()> {
    let mut left = std::mem::take(&mut checker.broken);
    // A test that fails says more than one that does not load.
    left.sort_by_key(|test| test.case.result != TestResult::Failed);
    while !left.is_empty() {
        let is_at_the_limit = checker.answers.breaks.len() >= MAX_CAUSES;
        if let Some(last) = checker
            .answers
            .breaks
            .last_mut()
            .filter(|_| is_at_the_limit)
        {
            last.tests.extend(left.drain(..).map(|test| test.case.name));
            break;
        }
        checker.announce("which change breaks the tests");
        let first = left.remove(0);
        explain(&first, &mut left, checker)?;
    }
    Ok(())
}

/// Takes the tests that have the same cause out of `others`.
fn explain(first: &BrokenTest, others: &mut Vec<BrokenTest>, checker: &mut Checker) -> Result<()> {
    // A finding needs its receipts, so these few runs are made even where the time has run out.
    let mut base = checker.lab.bench.fork(&checker.base)?;
    base.deadline = None;
    let (symptom, at_base) = symptom_of(first, &mut base, checker)?;
    let search_time = checker
        .time_until(1.0)
        .min(checker.share_of_the_budget(SEARCH_SHARE));
    checker.head.limit = Some(hang_limit(at_base.test_time));
    let cure = in_time(find_cure(&symptom, search_time, checker))?.flatten();
    checker.head.limit = base.limit;

    let (pieces, passing) = cure.unwrap_or((vec![], at_base));
    let mut mended = if pieces.is_empty() {
        base
    } else {
        with_pieces(&pieces, checker)?
    };
    mended.deadline = None;
    let mut tests = vec![first.case.name.clone()];
    if !pieces.is_empty() || symptom.is_mended_in(&passing) {
        for _ in 1..PASSING_ROUNDS {
            if !symptom.is_mended_in(&symptom.observe(&mut mended)?) {
                checker
                    .answers
                    .old_tests
                    .retain(|test| test.name != first.case.name);
                checker.comparison.flaky.extend(tests);
                return Ok(());
            }
        }
    }
    mended.deadline = checker.head.deadline;
    let passed = in_time(passed_among(others, &mut mended))?.filter(|_| !pieces.is_empty());
    let has_this_cause = |other: &mut BrokenTest| {
        passed
            .as_ref()
            .is_none_or(|passed| passed.contains(&other.case.name))
    };
    tests.extend(
        others
            .extract_if(.., has_this_cause)
            .map(|other| other.case.name),
    );
    let message =
        message_of(&first.case).unwrap_or_else(|| log_excerpt::brief(&first.seen.test_log, 600));
    note(
        &symptom,
        &pieces,
        (&passing, PASSING_ROUNDS),
        tests,
        message,
        checker,
    )
}

/// By its own name where that shows the break, and else as it first ran. Also returns its run at the base.
fn symptom_of(
    broken: &BrokenTest,
    base: &mut Workspace,
    checker: &mut Checker,
) -> Result<(Symptom, Observation)> {
    let name = &broken.case.name;
    // It passed at the base, so that it does not load is a failure too.
    let case = Case {
        result: broken.case.result.max(TestResult::Failed),
        ..broken.case.clone()
    };
    let seen = Observation {
        cases: vec![case],
        ending: Ending::Finished,
        ..broken.seen.clone()
    };
    let mut symptom = Symptom {
        test: Some(name.clone()),
        requested: vec![name.clone()],
        seen,
    };
    if runners_name(name) == name && checker.lab.project.runner.problem_with(name).is_none() {
        let at_base = symptom.observe(base)?;
        let limit = hang_limit(at_base.test_time);
        let alone = in_time(
            checker
                .head
                .run_until(&symptom.requested, &|elapsed| elapsed > limit),
        )?;
        if symptom.is_mended_in(&at_base)
            && alone
                .as_ref()
                .is_none_or(|seen| !symptom.is_mended_in(seen))
        {
            if let Some(alone) = alone {
                symptom.seen = Observation {
                    cases: symptom.seen.cases,
                    ending: Ending::Finished,
                    ..alone
                };
            }
            return Ok((symptom, at_base));
        }
    }
    symptom.requested = broken.requested.clone();
    let at_base = symptom.observe(base)?;
    Ok((symptom, at_base))
}

fn passed_among(tests: &[BrokenTest], workspace: &mut Workspace) -> Result<BTreeSet<String>> {
    let mut passed = BTreeSet::new();
    for requested in BTreeSet::from_iter(tests.iter().map(|test| &test.requested)) {
        let seen = workspace.run(requested)?;
        if seen.has_only_passes() {
            passed.extend(requested.iter().cloned());
        }
        passed.extend(seen.passed());
    }
    Ok(passed)
}

/// The fewest pieces of the base's code that the host finds to mend it, with their run.
fn find_cure(
    symptom: &Symptom,
    time: Duration,
    checker: &Checker,
) -> Result<Option<(Vec<Piece>, Observation)>> {
    let started = Instant::now();
    let mut cure = None;
    let try_with = |pieces: &[Piece]| -> Result<Option<(Vec<Piece>, Observation)>> {
        if pieces.is_empty() || started.elapsed() > time {
            return Ok(None);
        }
        let seen = symptom.observe(&mut with_pieces(pieces, checker)?)?;
        Ok(symptom.is_mended_in(&seen).then(|| (pieces.into(), seen)))
    };
    let mut candidates = code_pieces(checker.lab)?;
    // Halving finds a lone cause in a few runs. Where neither half mends it, single pieces may still.
    while candidates.len() > 1 {
        let (first, second) = candidates.split_at(candidates.len() / 2);
        let found = match try_with(first)? {
            None => try_with(second)?,
            found => found,
        };
        let Some((pieces, seen)) = found else { break };
        candidates = pieces.clone();
        cure = Some((pieces, seen));
    }
    if cure.as_ref().is_some_and(|(pieces, _)| pieces.len() == 1) {
        return Ok(cure);
    }
    for piece in candidates.chunks(1).filter(|_| candidates.len() != 2) {
        if let Some(found) = try_with(piece)? {
            return Ok(Some(found));
        }
    }
    if cure.is_none() && candidates.len() > 1 {
        cure = try_with(&candidates)?;
    }
    Ok(cure)
}

fn code_pieces(lab: &Lab) -> Result<Vec<Piece>> {
    let mut all = lab.pieces_to_base();
    all.retain(|piece| {
        path_can_break(&piece.path) && !lab.project.runner.outdates_build(&piece.path)
    });
    lab.only_code(all)
}

fn path_can_break(path: &str) -> bool {
    purpose_of(path) != Purpose::Docs
}

fn with_pieces<'a>(all: &[Piece], checker: &Checker<'a>) -> Result<Workspace<'a>> {
    let workspace = checker.lab.workspace_over(&checker.head, all)?;
    workspace.context("the pieces of one diff overlap")
}

/// With no `pieces`, the run that passed is of the base. It comes with how often it did.
fn note(
    symptom: &Symptom,
    pieces: &[Piece],
    passing: (&Observation, u32),
    tests: Vec<String>,
    message: String,
    checker: &mut Checker,
) -> Result<()> {
    let lab = checker.lab;
    let requested = &symptom.requested;
    let failing_rounds = match symptom.seen.cases.first() {
        Some(case) => 1 + Rounds::for_results([case.result]).failing,
        None => BUILD_ROUNDS,
    };
    let failing = lab.receipt(
        Revision::Head,
        &[],
        requested,
        &symptom.seen,
        failing_rounds,
    )?;
    let (at, remedy) = if pieces.is_empty() {
        (Revision::Base, Remedy::Base)
    } else {
        (Revision::Head, Remedy::BaseCode)
    };
    let passing = Receipt {
        puts_back_base: !pieces.is_empty(),
        ..lab.receipt(at, pieces, requested, passing.0, passing.1)?
    };

    let changed = lab.context.changed();
    let first_of_the_code = changed
        .iter()
        .filter(|file| path_can_break(file) && !lab.is_of_the_tests(file))
        .min_by_key(|file| !lab.project.is_source(file))
        .or(changed.first());
    let blamed = most_to_blame(pieces, &message);
    let path = blamed
        .map(|piece| piece.path.as_str())
        .or(first_of_the_code.copied())
        .unwrap_or_default();
    let length = lab.head().text(path).unwrap_or_default().lines().count() as u32;
    let lines = blamed.filter(|_| length > 0).map(|piece| {
        let first = (piece.lines.start + 1).min(length);
        LineRange {
            first,
            last: piece.lines.end.max(first),
        }
    });
    let is_the_same =
        |known: &&mut Break| known.path == path && known.lines == lines && !known.tests.is_empty();
    if let Some(known) = checker.answers.breaks.iter_mut().find(is_the_same) {
        known.tests.extend(tests);
        return Ok(());
    }
    let proof = Difference {
        test: symptom.test.clone(),
        key: String::new(),
        fails_in: failing.id.clone(),
        passes_in: passing.id.clone(),
        fixed_in: None,
        remedy,
        distance: 0,
        contradicted_by: vec![],
    };
    checker.answers.breaks.push(Break {
        tests,
        path: path.into(),
        lines,
        message,
        proof,
    });
    checker.receipts.extend([failing, passing]);
    Ok(())
}
