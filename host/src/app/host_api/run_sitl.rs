//! `run-sitl`: checks the request, takes it through its gate, and keeps the receipt.

use super::HostApi;
use super::backends::Backends;
use super::gates::Admission;
use crate::adapters::git::{Git, Snapshot, submodules};
use crate::adapters::store::origin::CodeLocation;
use crate::app::sitl::{SitlHost, SitlPlan, SitlRunner};
use crate::config::Profile;
use crate::domain::functions::{RUN_SITL, SitlError, SitlRequest, SitlRun, result_from_json, result_to_json};
use crate::domain::gate::GateRequest;
use crate::domain::receipt::Receipt;
use crate::util::error::describe;
use crate::util::files;
use anyhow::{Result, anyhow};
use serde_json::json;
use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock};

pub struct SitlBackend<'a> {
    host: SitlHost<'a>,
    profile: &'a Profile,
    git: &'a Git,
    /// Where the code comes from.
    origin: String,
    /// The snapshot with its submodules. They are fetched for the first run.
    with_submodules: OnceLock<Result<Snapshot>>,
    /// A lock for each request, by its receipt's id.
    under_way: Mutex<HashMap<String, Arc<Mutex<()>>>>,
}

pub fn answer(api: &mut HostApi, request: SitlRequest) -> Result<Result<SitlRun, SitlError>> {
    let (backends, id) = (api.backends, api.next_call_id());
    let journal = &backends.gates.journal;
    let Some(sitl) = &backends.sitl else {
        let name = match backends.subject.pr.repository.as_str() {
            "" => "*",
            name => name,
        };
        backends.observer.warn(&format!(
            "a program asks to run tests, but the settings have no `sitl` under [repos.{name:?}]"
        ));
        return Ok(Err(SitlError::NotConfigured));
    };
    let plan = match SitlPlan::new(sitl.profile, request, backends.subject)? {
        Ok(plan) => plan,
        Err(problem) => return Ok(Err(SitlError::Invalid(problem))),
    };

    // Another pass that asks for the same waits here, and then finds the receipt.
    let lock = sitl.under_way.lock().unwrap().entry(plan.id.clone()).or_default().clone();
    let _only_run = lock.lock().unwrap();
    if let Some(receipt) = journal.receipts().iter().find(|receipt| receipt.id == plan.id) {
        return Ok(Ok(receipt.into()));
    }

    let (policy, key) = sitl.profile.gate_for(backends.subject.pr.from_fork);
    let request = GateRequest {
        id,
        question: api.question(RUN_SITL, json!({"request": plan.request}), plan.details()),
        policy,
        remedy: format!("set `{key} = \"allow\"` under [sitl.{}]", sitl.profile.name),
        max_calls: sitl.profile.max_runs,
        has_side_effects: false,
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
            backends.observer.warn(&format!("run-sitl cannot run: {}", describe(&error)));
            // The cause names this machine's paths, so only the operator gets it.
            Err(SitlError::Unavailable("the host could not run it, and has told the operator why".into()))
        }
    };
    // A run that was stopped is made again on resuming.
    if call.receipt.is_some() || backends.meter.stop().is_none() {
        call.answer = Some(result_to_json(&answer));
        journal.note(&call)?;
    }
    Ok(answer)
}

impl<'a> SitlBackend<'a> {
    pub fn new(host: SitlHost<'a>, profile: &'a Profile, git: &'a Git, code: &CodeLocation) -> Self {
        Self {
            host,
            profile,
            git,
            origin: code.key(),
            with_submodules: OnceLock::new(),
            under_way: Mutex::default(),
        }
    }

    fn run(&self, plan: &SitlPlan, backends: &Backends) -> Result<Result<(Receipt, String), SitlError>> {
        let Backends { subject, meter, observer, .. } = *backends;
        let mut snapshot = &subject.snapshot;
        if let Some(target) = backends.target {
            let graft = || submodules::graft(snapshot, target, self.git, &|text| observer.warn(text));
            snapshot =
                self.with_submodules.get_or_init(graft).as_ref().map_err(|error| anyhow!(describe(error)))?;
        }
        SitlRunner { host: self.host, pr: &subject.pr, snapshot, origin: &self.origin, meter, observer }
            .run(plan)
    }
}
