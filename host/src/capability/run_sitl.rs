//! `run-sitl`.

use super::{Capabilities, as_json};
use crate::error::describe;
use crate::gate::{self, Passage};
use crate::sitl::{Plan, Receipt, Runner, SitlError};
use crate::snapshot::{Snapshot, submodules};
use crate::store::files;
use anyhow::Result;
use serde::Deserialize;
use serde_json::{Value, json};

impl<'a> Capabilities<'a> {
    pub(super) fn run_sitl(&mut self, arguments: &Value) -> Result<Value> {
        let (bench, id) = (self.bench, self.next_call_id());
        let refused = |error: SitlError| json!({"err": error});
        let Some(profile) = bench.setup.settings.profile(&bench.subject.pr.repository) else {
            return Ok(json!({"err": "not-configured"}));
        };
        let plan = match Plan::new(profile, Deserialize::deserialize(&arguments["request"])?, bench.subject)?
        {
            Ok(plan) => plan,
            Err(problem) => return Ok(refused(SitlError::Invalid(problem))),
        };
        // Another pass that asks for the same waits here, and then finds the receipt.
        let flight = bench.flights.lock().unwrap().entry(plan.id.clone()).or_default().clone();
        let _only_flight = flight.lock().unwrap();
        if let Some(receipt) = bench.gates.journal.receipts().iter().find(|receipt| receipt.id == plan.id) {
            return Ok(json!({"ok": as_run(receipt)}));
        }
        let (policy, key) = profile.gate_for(bench.subject.pr.from_fork);
        let request = gate::Request {
            id,
            question: self.question("run-sitl", &json!({"request": plan.request}), plan.details()),
            policy,
            remedy: format!("set `{key} = \"allow\"` under [sitl.{}]", profile.name),
            max_calls: profile.max_runs,
            has_side_effects: false,
        };
        let mut call = match self.enter(&request)? {
            Passage::Open(call) => call,
            Passage::Answered(answer) => return Ok(answer),
            Passage::Shut(reason) => return Ok(refused(SitlError::Denied(reason))),
        };
        let flown = bench.meter.while_waiting(|| self.fly(&plan)).unwrap_or_else(|error| {
            bench.observer.warn(&format!("run-sitl cannot run: {}", describe(&error)));
            // The cause names this machine's paths, so only the operator gets it.
            Err(SitlError::Unavailable("the host could not run it, and has told the operator why".into()))
        });
        if let Ok((receipt, log)) = &flown {
            files::write(&bench.gates.journal.folder.join(format!("{}.log", receipt.id)), log)?;
            call.receipt = Some(receipt.clone());
        }
        let answer = as_json(flown.map(|(receipt, _)| as_run(&receipt)));
        // A run that was stopped is made again on resuming.
        if call.receipt.is_some() || bench.meter.stop().is_none() {
            call.answer = Some(answer.clone());
            bench.gates.journal.note(&call)?;
        }
        Ok(answer)
    }

    fn fly(&self, plan: &Plan) -> Result<Result<(Receipt, String), SitlError>> {
        let bench = self.bench;
        let (setup, meter, observer) = (bench.setup, bench.meter, bench.observer);
        Runner {
            setup,
            pr: &bench.subject.pr,
            snapshot: self.with_submodules()?,
            origin: &bench.origin,
            meter,
            observer,
        }
        .run(plan)
    }

    fn with_submodules(&self) -> Result<&'a Snapshot> {
        let bench = self.bench;
        let Some(target) = bench.target else { return Ok(&bench.subject.snapshot) };
        let graft = || {
            submodules::graft(&bench.subject.snapshot, target, bench.setup, &|text| bench.observer.warn(text))
        };
        let grafted = bench.grafted.get_or_init(graft);
        grafted.as_ref().map_err(|error| anyhow::anyhow!(describe(error)))
    }
}

fn as_run(receipt: &Receipt) -> Value {
    json!({"receipt": receipt.id, "outcome": receipt.outcome, "failed-tests": receipt.failed_tests, "log": receipt.log})
}
