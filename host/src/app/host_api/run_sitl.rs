//! `run-sitl`: checks the request, takes it through its gate, and keeps the receipt.

use super::backends::Backends;
use super::gates::Admission;
use crate::app::testing::{self, Experiment};
use crate::domain::policy::gate::GateRequest;
use crate::domain::run::functions::{
    RUN_SITL, SitlError, SitlRequest, SitlRun, result_from_json, result_to_json,
};
use crate::util::error::describe;
use anyhow::Result;
use serde_json::json;

/// `id` names the call in the journal.
pub fn answer(
    backends: &Backends,
    id: String,
    request: SitlRequest,
) -> Result<Result<SitlRun, SitlError>> {
    let Some(sitl) = &backends.sitl else {
        let name = backends.policy.key();
        backends.observer.warn(&format!(
            "a program asks to run tests, but there is no --prove, and the settings have no `sitl` under [repos.{name:?}]"
        ));
        return Ok(Err(SitlError::NotConfigured));
    };
    let subject = backends.subject;
    if subject.pr.sitl_targets.is_empty() {
        return Ok(Err(SitlError::NotConfigured));
    }
    let journal = &backends.gates.journal;
    let experiment = match Experiment::from_request(
        sitl.profile,
        request,
        &journal.receipts(),
        subject,
        &backends.symbols,
    )? {
        Ok(experiment) => experiment,
        Err(problem) => return Ok(Err(SitlError::Invalid(problem))),
    };

    // Another pass that asks for the same waits here, and then finds the receipt.
    let lock = sitl.lock_for(&experiment.id);
    let _only_run = lock.lock().unwrap();
    if let Some(receipt) = journal
        .receipts()
        .iter()
        .find(|receipt| receipt.id == experiment.id)
    {
        return Ok(Ok(receipt.into()));
    }

    let question = backends.question(
        RUN_SITL,
        json!({"request": experiment.request}),
        experiment.details(sitl.profile, subject),
    );
    let request = GateRequest {
        max_calls: sitl.profile.max_runs(),
        ..sitl.gate_request(id, question, subject.pr.from_fork)
    };
    let mut call = match backends.enter_gate(&request)? {
        Admission::Allowed(call) => call,
        Admission::Answered(answer) => return result_from_json(&answer),
        Admission::Refused(reason) => return Ok(Err(SitlError::Denied(reason))),
    };

    let ran = backends.meter.while_waiting(|| {
        sitl.with_project(
            &experiment.request.target,
            &backends.testing(),
            |setup, context, permit| testing::run(&experiment, setup, context, permit),
        )
    });
    let answer = match ran {
        Ok(Ok((receipt, log))) => {
            journal.keep_log(&receipt, &log)?;
            Ok(SitlRun::from(&*call.receipt.insert(receipt)))
        }
        Ok(Err(problem)) => Err(SitlError::Invalid(problem)),
        Err(error) => {
            sitl.warn_once(
                &backends.testing(),
                "run-sitl cannot run",
                &describe(&error),
            );
            // The cause names this machine's paths, so only the operator gets it.
            Err(SitlError::Unavailable(
                "the host could not run it, and has told the operator why; go on by reading".into(),
            ))
        }
    };
    // A run that was stopped is made again on resuming.
    if call.receipt.is_some() || backends.meter.stop().is_none() {
        call.answer = Some(result_to_json(&answer));
        journal.note(&call)?;
    }
    Ok(answer)
}
