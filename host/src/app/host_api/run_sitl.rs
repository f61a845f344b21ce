//! `run-sitl`: checks the request, takes it through its gate, and keeps the receipt.

use super::HostApi;
use super::backends::Backends;
use super::gates::Admission;
use crate::app::testing::SitlPlan;
use crate::domain::policy::gate::GateRequest;
use crate::domain::run::functions::{
    RUN_SITL, SitlError, SitlRequest, SitlRun, result_from_json, result_to_json,
};
use crate::util::error::describe;
use crate::util::files;
use anyhow::Result;
use serde_json::json;

pub fn answer(api: &mut HostApi, request: SitlRequest) -> Result<Result<SitlRun, SitlError>> {
    let (backends, id) = (api.backends, api.next_call_id());
    let Some(sitl) = &backends.sitl else {
        let name = backends.policy.key();
        backends.observer.warn(&format!(
            "a program asks to run tests, but there is no --prove, and the settings have no `sitl` under [repos.{name:?}]"
        ));
        return Ok(Err(SitlError::NotConfigured));
    };
    if backends.subject.pr.sitl_targets.is_empty() {
        return Ok(Err(SitlError::NotConfigured));
    }
    run(backends, id, request, sitl.profile.max_runs())
}

/// `id` names the call in the journal.
pub fn run(
    backends: &Backends,
    id: String,
    request: SitlRequest,
    max_calls: usize,
) -> Result<Result<SitlRun, SitlError>> {
    let (Some(sitl), journal) = (&backends.sitl, &backends.gates.journal) else {
        return Ok(Err(SitlError::NotConfigured));
    };
    let plan = match SitlPlan::new(sitl.profile, request, backends.subject, &backends.symbols)? {
        Ok(plan) => plan,
        Err(problem) => return Ok(Err(SitlError::Invalid(problem))),
    };

    // Another pass that asks for the same waits here, and then finds the receipt.
    let lock = sitl.lock_for(&plan.id);
    let _only_run = lock.lock().unwrap();
    if let Some(receipt) = journal
        .calls()
        .iter()
        .filter_map(|call| call.receipt.as_ref())
        .find(|receipt| receipt.id == plan.id)
    {
        return Ok(Ok(receipt.into()));
    }

    let question = backends.question(RUN_SITL, json!({"request": plan.request}), plan.details());
    let request = GateRequest {
        max_calls,
        ..sitl.gate_request(id, question, backends.subject.pr.from_fork)
    };
    let mut call = match backends.enter_gate(&request)? {
        Admission::Allowed(call) => call,
        Admission::Answered(answer) => return result_from_json(&answer),
        Admission::Refused(reason) => return Ok(Err(SitlError::Denied(reason))),
    };

    let answer = match backends.meter.while_waiting(|| sitl.run(&plan, backends)) {
        Ok(Ok((receipt, log))) => {
            files::write(&journal.folder.join(format!("{}.log", receipt.id)), log)?;
            Ok(SitlRun::from(&*call.receipt.insert(receipt)))
        }
        Ok(Err(error)) => Err(error),
        Err(error) => {
            sitl.warn_once(backends, "run-sitl cannot run", &describe(&error));
            // The cause names this machine's paths, so only the operator gets it.
            Err(SitlError::Unavailable(
                "the host could not run it, and has told the operator why".into(),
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
