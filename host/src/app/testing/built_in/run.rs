//! One request: a copy of a build, the patch, the tests, and the receipt.

use super::build::{Build, Builder};
use super::{Permit, ProjectSetup, Sandbox};
use crate::adapters::git::Files;
use crate::adapters::jail::bubblewrap::{End, TREE};
use crate::adapters::jail::{CutShort, Shell};
use crate::adapters::runners::{Built, Case, CaseResult, TestRun, Tested};
use crate::adapters::symbols::Symbols;
use crate::app::testing::harness::TestResults;
use crate::app::testing::runner::STOPPED;
use crate::app::testing::worktree::{self, WorkTree};
use crate::app::testing::{SitlPlan, edits};
use crate::domain::change::pull_request::{Revision, wit_name};
use crate::domain::proof::log_excerpt;
use crate::domain::proof::receipt::{Receipt, SitlOutcome};
use crate::domain::run::functions::SitlError;
use anyhow::{Result, bail};
use std::collections::HashMap;
use std::path::Path;
use std::time::Instant;

enum Ending {
    Tested(TestResults),
    NotBuilt {
        is_compile_error: bool,
    },
    /// For the program: why nothing ran.
    Invalid(String),
}

impl ProjectSetup {
    /// The receipt and the whole log. An error means that the host could not run it.
    pub fn run(
        &self,
        plan: &SitlPlan,
        sandbox: &Sandbox,
        permit: Permit,
        symbols: &Symbols,
    ) -> Result<Result<(Receipt, String), SitlError>> {
        let (builder, build) = (
            self.builder(sandbox)?,
            self.build_at(plan.request.at, sandbox, permit)?,
        );
        let (_slot, folder) = sandbox.host.take_slot(sandbox.should_stop)?;
        let result = run_in(&builder, build, plan, &folder, symbols);
        worktree::remove(sandbox.host.tools, &folder)?;
        result
    }
}

fn run_in(
    builder: &Builder,
    build: &Build,
    plan: &SitlPlan,
    folder: &Path,
    symbols: &Symbols,
) -> Result<Result<(Receipt, String), SitlError>> {
    let (started, request) = (Instant::now(), &plan.request);
    let what = if request.tests.is_empty() {
        format!("the build of {}", request.target)
    } else {
        request.tests.join(", ")
    };
    builder
        .sandbox
        .observer
        .phase(&format!("running {what} at the {}", wit_name(request.at)));
    let files = Files {
        edits: &plan.edits,
        ..builder.sandbox.files(request.at)
    };
    builder.copy(&build.folder, folder)?;
    WorkTree::open(&folder.join(TREE))?.edit(&plan.edits, files.tree)?;

    let (run, mut shell) = (
        builder.test_run(files, &request.tests),
        builder.shell(build, folder)?,
    );
    let mut tests_start = 0;
    let ending = match build_and_test(builder, &run, plan, &mut shell, &mut tests_start)
        .map_err(|error| error.downcast::<CutShort>())
    {
        Ok(ending) => ending,
        Err(Ok(CutShort(End::Stopped))) => bail!(STOPPED),
        Err(Ok(CutShort(end))) => Ending::Tested(TestResults {
            cut_short: Some(end),
            ..TestResults::default()
        }),
        Err(Err(error)) => return Err(error),
    };
    let receipt = match ending {
        Ending::Tested(results) => plan.receipt(results.outcome(), results),
        Ending::NotBuilt { is_compile_error } => Receipt {
            is_compile_error,
            ..plan.receipt(SitlOutcome::BuildFailed, TestResults::default())
        },
        Ending::Invalid(problem) => return Ok(Err(SitlError::Invalid(problem))),
    };
    let log = &shell.log[tests_start..];
    let is_of_a_build = receipt.outcome == SitlOutcome::BuildFailed;
    let receipt = Receipt {
        pr_changes_harness: rests_on_the_change(builder, &run, plan, symbols)?,
        commands: shell.commands.clone(),
        log: if is_of_a_build {
            log_excerpt::from_first_error(log)
        } else {
            log_excerpt::of(log)
        },
        seconds: started.elapsed().as_secs_f64(),
        ..receipt
    };
    Ok(Ok((receipt, shell.log)))
}

/// `tests_start` gets the place in the log where the build has ended.
fn build_and_test(
    builder: &Builder,
    run: &TestRun,
    plan: &SitlPlan,
    shell: &mut Shell,
    tests_start: &mut usize,
) -> Result<Ending> {
    match builder.compile(run, shell)? {
        Built::Done => {}
        Built::Failed => {
            return Ok(Ending::NotBuilt {
                is_compile_error: false,
            });
        }
        Built::CompileError => {
            let may_be_proof = plan.request.at == Revision::Head && plan.edits.is_empty();
            let is_compile_error = may_be_proof
                && matches!(
                    unlogged(shell, |shell| builder.compile(run, shell))?,
                    Built::CompileError
                );
            return Ok(Ending::NotBuilt { is_compile_error });
        }
    }
    let mut results = TestResults::default();
    if run.tests.is_empty() {
        return Ok(Ending::Tested(results));
    }
    *tests_start = shell.log.len();
    shell.timeout = plan.profile.test_timeout();
    let cases = match run.test(shell)? {
        Tested::Cases(cases) => with_unique_names(cases),
        Tested::NotBuilt => {
            return Ok(Ending::NotBuilt {
                is_compile_error: false,
            });
        }
        Tested::Missing(problem) => return Ok(Ending::Invalid(problem)),
        Tested::Broken => {
            return Ok(Ending::Tested(TestResults {
                cut_short: Some(End::Exited(1)),
                ..results
            }));
        }
    };
    if cases.iter().all(|case| case.result == CaseResult::Skipped) {
        let why = if cases.is_empty() {
            "holds no test that runs here"
        } else {
            "is skipped"
        };
        return Ok(Ending::Invalid(format!("{} {why}", run.tests.join(", "))));
    }
    if plan.may_be_proof() && cases.iter().any(|case| case.result == CaseResult::Failed) {
        let again = match unlogged(shell, |shell| run.test(shell))? {
            Tested::Cases(again) => with_unique_names(again),
            _ => vec![],
        };
        results.add(cases, Some(&again));
    } else {
        results.add(cases, None);
    }
    Ok(Ending::Tested(results))
}

/// For a repeat, which the receipt need not show twice.
fn unlogged<T>(shell: &mut Shell, repeat: impl FnOnce(&mut Shell) -> Result<T>) -> Result<T> {
    let (commands, log) = (shell.commands.len(), shell.log.len());
    let result = repeat(shell)?;
    shell.commands.truncate(commands);
    shell.log.truncate(log);
    Ok(result)
}

/// Else one test could fail here, and its namesake pass there.
fn with_unique_names(mut cases: Vec<Case>) -> Vec<Case> {
    let mut counts = HashMap::<String, usize>::new();
    for case in &cases {
        *counts.entry(case.name.clone()).or_default() += 1;
    }
    let mut seen = HashMap::<_, usize>::new();
    for case in cases.iter_mut().filter(|case| counts[&case.name] > 1) {
        let number = seen
            .entry((case.name.clone(), case.suite.clone()))
            .or_default();
        *number += 1;
        case.name += &if case.suite.is_empty() {
            format!(" (number {number})")
        } else {
            format!(" (in {})", case.suite)
        };
    }
    cases
}

/// Whether the pull request changes one of these tests, or what they rest on.
fn rests_on_the_change(
    builder: &Builder,
    run: &TestRun,
    plan: &SitlPlan,
    symbols: &Symbols,
) -> Result<bool> {
    let Builder {
        sandbox, project, ..
    } = builder;
    let (base, head) = (sandbox.files(Revision::Base), sandbox.files(Revision::Head));
    let test_files = run.test_files();
    for file in sandbox.changed() {
        if project.rests_on(run.files, &test_files, file) {
            return Ok(true);
        }
        // A test that the patch adds is the reviewer's, whatever else its file holds.
        if test_files.iter().any(|own| own == file) && !plan.sorted.test_hashes.contains_key(file) {
            let [old, new] = [base, head].map(|files| files.text(file).unwrap_or_default());
            let beside = if project.is_test_only(head, file) {
                None
            } else {
                edits::beside_the_code(file, &old, &new, head, symbols)?
            };
            if beside.is_none_or(|edit| edit.tests.is_some()) {
                return Ok(true);
            }
        }
    }
    Ok(false)
}
