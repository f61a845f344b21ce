//! Takes a call through its gate: applies the rules in `domain::policy::gate`, asks a person, and keeps the journal.

use super::arbiter::Ruling;
use crate::adapters::store::gate_journal::GateJournal;
use crate::app::meter::Meter;
use crate::config::{Harness, Profile};
use crate::domain::policy::approver::Approver;
use crate::domain::policy::gate::{Arbiter, Decision, GateRequest, GatedCall, Precedent};
use crate::domain::policy::question::Question;
use crate::domain::run::events::Observer;
use anyhow::Result;
use serde_json::Value;
use std::sync::Mutex;

pub(crate) enum Admission {
    Allowed(Box<GatedCall>),
    /// It ran before this run was resumed.
    Answered(Value),
    Refused(String),
}

pub(crate) struct Gates<'a> {
    pub run: String,
    pub journal: GateJournal,
    pub approver: Option<&'a dyn Approver>,
    pub dry_run: bool,
    /// A person gets one question at a time.
    one_at_a_time: Mutex<()>,
}

impl<'a> Gates<'a> {
    pub(crate) fn new(
        run: &str,
        journal: GateJournal,
        approver: Option<&'a dyn Approver>,
        dry_run: bool,
    ) -> Self {
        Self {
            run: run.into(),
            journal,
            approver,
            dry_run,
            one_at_a_time: Mutex::default(),
        }
    }

    /// The call and the decision are both on disk before this returns.
    pub(crate) fn enter(
        &self,
        request: &GateRequest,
        meter: &Meter,
        observer: &dyn Observer,
        consult: &dyn Fn(&Arbiter) -> Ruling,
    ) -> Result<Admission> {
        let _only_call = self.one_at_a_time.lock().unwrap();
        let Question {
            function,
            arguments,
            ..
        } = &request.question;
        let was_denied = match request.precedent(&self.journal.calls()) {
            Precedent::Answered(answer) => return Ok(Admission::Answered(answer)),
            Precedent::Refused(reason) => return Ok(Admission::Refused(reason)),
            Precedent::Undecided { was_denied } => was_denied,
        };
        let mut call = GatedCall::new(&request.id, function, arguments);
        self.journal.note(&call)?;
        let mut decision = request.decision(was_denied, self.dry_run);
        let mut question = request.question.clone();
        if let Some(arbiter) = request.arbiter.as_ref().filter(|_| decision.is_none()) {
            let ruling = consult(arbiter);
            observer.phase(&format!("the arbiter on {function}: {}", ruling.reason));
            question
                .details
                .push(("The arbiter leaves it to you".into(), ruling.reason.clone()));
            decision = ruling.decision;
            call.reason = Some(ruling.reason);
        }
        let decision = match (decision, self.approver) {
            (Some(decision), _) => decision,
            (None, None) => Decision::NobodyToAsk,
            (None, Some(approver)) => {
                meter.paused(|| approver.ask(&question, &|| meter.stop().is_some()))?
            }
        };
        tracing::debug!(call = request.id, function, %decision, "gate");
        call.decision = Some(decision);
        self.journal.note(&call)?;
        if decision.lets_through() {
            return Ok(Admission::Allowed(call.into()));
        }
        if decision.is_denial() && !was_denied {
            let or_ask = if decision == Decision::NobodyToAsk {
                "; or pass --approval-wait, and answer with `host approvals`"
            } else {
                ""
            };
            let reason = call
                .reason
                .map(|reason| format!(" ({reason})"))
                .unwrap_or_default();
            observer.warn(&format!(
                "{function} was {decision}{reason}. To allow it: {}{or_ask}",
                request.remedy
            ));
        }
        Ok(Admission::Refused(format!("{function} was {decision}")))
    }

    /// Whether a call was denied that a pass may have needed. A review goes on without a fork's packages.
    pub(crate) fn has_denied(&self) -> bool {
        let is_denied = |call: &GatedCall| call.decision.is_some_and(Decision::is_denial);
        self.journal
            .calls()
            .iter()
            .any(|call| is_denied(call) && call.function != DOWNLOAD)
    }
}

/// A request to the gate of a profile. The target branch's code is from no fork.
pub(super) fn request_under(
    profile: &Profile,
    id: String,
    question: Question,
    from_fork: bool,
) -> GateRequest {
    let (policy, key) = profile.gate_for(from_fork);
    let harness = if profile.harness == Harness::BuiltIn {
        ", which needs `harness = \"built-in\"`"
    } else {
        ""
    };
    GateRequest {
        id,
        question,
        policy,
        remedy: format!(
            "set `{key} = \"allow\"` under [sitl.{}]{harness}",
            profile.name
        ),
        max_calls: usize::MAX,
        has_side_effects: false,
        is_approved: false,
        arbiter: Arbiter::from_settings(
            &profile.arbiter,
            &profile.arbiter_env,
            profile.arbiter_seconds,
        ),
    }
}

/// The name of the gated call that downloads a fork's packages.
pub(super) const DOWNLOAD: &str = "download-packages";
