//! Runs one experiment for a program, and ends it early where its test hangs.

use super::bench::Bench;
use super::context::Context;
use super::experiment::Experiment;
use super::patch;
use super::setup::ProjectSetup;
use super::workspace::{IsOverdue, Workspace};
use crate::adapters::ecosystems::Permit;
use crate::adapters::git::Edits;
use crate::domain::change::pull_request::Revision;
use crate::domain::findings::repair;
use crate::domain::proof::observation::{Ending, Observation, TestResult, hang_limit};
use crate::domain::proof::receipt::Receipt;
use crate::domain::run::functions::LOGS;
use anyhow::Result;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

/// A test that runs this long at the head is timed at the base meanwhile.
const SUSPICIOUS_TIME: Duration = Duration::from_secs(10);

/// Returns the receipt and the whole log. The outer error is the host's own; the inner one is for the program.
pub(crate) fn run(
    experiment: &Experiment,
    setup: &ProjectSetup,
    context: &Context,
    permit: Permit,
) -> Result<Result<(Receipt, String), String>> {
    let request = &experiment.request;
    let bench = Bench::take(setup, context, request.at, permit)?;
    let started = Instant::now();
    let mut workspace = bench.workspace(request.at, experiment.edits.clone())?;
    let seen = match &request.script {
        Some(script) => workspace.run_script(script)?,
        None if request.at == Revision::Head && request.tests.len() == 1 => {
            run_watching_for_a_hang(experiment, &bench, &mut workspace, context)?
        }
        None => workspace.run(&request.tests)?,
    };
    if let Ending::NoSuchTest(problem) = seen.ending {
        return Ok(Err(problem));
    }
    let has_run_none = seen
        .cases
        .iter()
        .all(|case| case.result == TestResult::Skipped);
    if seen.has_finished() && has_run_none && !request.tests.is_empty() {
        let why = if seen.cases.is_empty() {
            "holds no test that runs here"
        } else {
            "is skipped"
        };
        return Ok(Err(format!("{} {why}", request.tests.join(", "))));
    }
    let mut receipt = experiment.receipt(&seen, started.elapsed(), context)?;
    let log = seen.build_log + &seen.test_log;
    if log.len() > receipt.log.len() + 1000 {
        receipt.log += &format!(
            "\n[the whole log has {} lines, and is the file {LOGS}{}]",
            log.lines().count(),
            receipt.id
        );
    }
    Ok(Ok((receipt, log)))
}

fn run_watching_for_a_hang(
    experiment: &Experiment,
    bench: &Bench,
    head: &mut Workspace,
    context: &Context,
) -> Result<Observation> {
    let tests = &experiment.request.tests;
    head.compile(tests, &|_| false)?;
    let limit = OnceLock::new();
    let has_ended = AtomicBool::new(false);
    let (sender, end) = mpsc::channel::<()>();
    std::thread::scope(|scope| {
        let watch = |end: mpsc::Receiver<()>| {
            if end.recv_timeout(SUSPICIOUS_TIME) != Err(RecvTimeoutError::Timeout) {
                return;
            }
            // A test that the pull request changes may be slower on purpose.
            if !experiment.runs_a_changed_test(context)
                && let Ok(Some(time)) = time_at_base(experiment, bench, context, &|_| {
                    has_ended.load(Ordering::Relaxed)
                })
            {
                limit.get_or_init(|| hang_limit(time));
            }
        };
        scope.spawn(move || watch(end));
        let seen = head.run_until(tests, &|elapsed| {
            limit.get().is_some_and(|limit| elapsed > *limit)
        });
        has_ended.store(true, Ordering::Relaxed);
        drop(sender);
        seen
    })
}

/// How long the experiment's tests take at the base, without its edits to the code. None unless they pass there.
pub(super) fn time_at_base(
    experiment: &Experiment,
    bench: &Bench,
    context: &Context,
    is_overdue: IsOverdue,
) -> Result<Option<Duration>> {
    let base = context.files(Revision::Base);
    let mut edits = Edits::new();
    for (file, hunks) in &experiment.sorted.test_diffs {
        let own = repair::headers(file, base.has(file), true) + hunks;
        // Where the base's file is too different for the hunks, a file that holds only tests is taken whole.
        match patch::apply(&own, context.snapshot, Revision::Base)? {
            Ok(applied) => edits.extend(applied),
            Err(_) if experiment.project.is_test_only(base, file) => {
                _ = edits.insert(file.clone(), experiment.edits[file].clone())
            }
            Err(_) => return Ok(None),
        }
    }
    let tests = &experiment.request.tests;
    let mut workspace = bench.workspace(Revision::Base, edits)?;
    workspace.compile(tests, is_overdue)?;
    let seen = workspace.run_until(tests, is_overdue)?;
    Ok((seen.has_only_passes() && !seen.cases.is_empty()).then_some(seen.test_time))
}
