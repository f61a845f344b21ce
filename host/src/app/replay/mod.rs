//! `host replay`: runs a past review's programs again, and answers every call from its record.

mod comparison;
pub(crate) mod export;
mod recorded_calls;

use crate::adapters::jail::Tools;
use crate::adapters::recording;
use crate::adapters::store::run_folder::RunFolder;
use crate::adapters::wasm::{GuestRuntime, Interface, Program, ProgramOutcome};
use crate::app::dependencies::Dependencies;
use crate::config::Limits;
use anyhow::{Context, Result, ensure};
use comparison::Comparison;
use recorded_calls::RecordedCalls;
use serde::Serialize;
use std::path::Path;

#[derive(Default, Serialize)]
pub(crate) struct Replayed {
    pub identical: bool,
    pub programs: usize,
    /// How many of them were compiled from source, because their components are for an earlier WIT.
    pub rebuilt: usize,
    /// Those that a clock or a kill ended, which no replay can repeat.
    pub skipped: Vec<String>,
    /// Whether each recorded read was also checked against the run's recording.
    pub audited: bool,
    pub difference: Option<String>,
}

/// Programs run with the interface and the fuel that the run had. `limits` gives the rest.
pub(crate) fn replay(
    run: &RunFolder,
    from_source: bool,
    limits: Limits,
    tools: &Tools,
    cache: &Path,
) -> Result<Replayed> {
    let manifest = run.manifest()?;
    let limits = Limits {
        fuel: manifest.fuel,
        ..limits
    };
    let runtime = GuestRuntime::new(Interface::load(manifest.extensions)?, limits, tools, cache)?;
    let code = run.path.join(export::RECORDING);
    let subject = if code.exists() {
        Some(recording::load(&code)?)
    } else {
        None
    };
    let dependencies = subject
        .as_ref()
        .map(|subject| Dependencies::new(subject, cache, Some(&code), None));
    let snapshot = subject
        .as_ref()
        .map(|subject| &subject.snapshot)
        .zip(dependencies.as_ref());

    let mut replayed = Replayed {
        audited: snapshot.is_some(),
        ..Default::default()
    };
    for (pass, record) in run.passes()? {
        for program in record
            .programs()
            .filter(|program| program.compiled != Some(false))
        {
            let name = format!("{pass}, program {}", program.number);
            let Some(then) = program.ran.filter(|ran| !ran.was_cut_short) else {
                replayed.skipped.push(name);
                continue;
            };
            replayed.programs += 1;
            let component = record.component(program.number);
            let is_outdated = match &component {
                Ok(component) => runtime.is_for_another_version(component)?,
                Err(_) => false,
            };
            let (stored, comparison) = if is_outdated {
                replayed.rebuilt += 1;
                let source = record.source(program.number).with_context(|| {
                    format!("{name} was built for another version of Draftbox, and only that one can replay it without its source")
                })?;
                (source, Comparison::WithoutNewFields)
            } else if from_source {
                (record.source(program.number)?, Comparison::Exact)
            } else {
                (component?, Comparison::Exact)
            };
            let calls = RecordedCalls::new(&record, program.entries, snapshot, comparison);
            if let Some(difference) =
                first_difference(&runtime, &stored, program.seed, calls, then)?
            {
                return Ok(Replayed {
                    difference: Some(format!("{name}: {difference}")),
                    ..replayed
                });
            }
        }
    }
    ensure!(
        replayed.programs > 0,
        "run {} holds no program that ran to its end",
        run.id
    );
    Ok(Replayed {
        identical: true,
        ..replayed
    })
}

/// Runs a program again. None where it does just what it did `then`.
fn first_difference(
    runtime: &GuestRuntime,
    program: &Program,
    seed: u64,
    mut calls: RecordedCalls,
    then: &ProgramOutcome,
) -> Result<Option<String>> {
    let compiled = match runtime.compile(program)? {
        Ok(compiled) => compiled,
        Err(errors) => return Ok(Some(format!("it cannot run: {errors}"))),
    };
    let now = runtime.run(&compiled, seed, &mut calls);
    if calls.difference.is_some() {
        return Ok(calls.difference);
    }
    let now = now?;
    if let Some(difference) = calls.comparison.first_difference(&then.output, &now.output) {
        return Ok(Some(format!("in its output, {difference}")));
    }
    if now.failure != then.failure {
        let ending = |ran: &ProgramOutcome| ran.failure.clone().unwrap_or("it succeeded".into());
        return Ok(Some(format!("then {}; now {}", ending(then), ending(&now))));
    }
    Ok(calls
        .first_unmade()
        .map(|number| format!("it now ends before call {number}")))
}
