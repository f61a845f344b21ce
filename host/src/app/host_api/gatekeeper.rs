//! Takes the calls of one pull request to their gates.

use super::arbiter::{self, ArbiterView};
use super::gates::{Admission, Gates};
use crate::adapters::jail::OperatorCommands;
use crate::app::meter::Meter;
use crate::domain::change::pull_request::PullRequest;
use crate::domain::policy::gate::GateRequest;
use crate::domain::policy::question::Question;
use crate::domain::run::events::Observer;
use crate::util::text;
use anyhow::{Result, bail};
use serde_json::{Value, json};

/// What a call needs in order to pass a gate.
pub(crate) struct Gatekeeper<'a> {
    pub gates: &'a Gates<'a>,
    pub pr: &'a PullRequest,
    /// Starts an arbiter.
    pub commands: &'a OperatorCommands,
    pub meter: &'a Meter,
    pub observer: &'a dyn Observer,
}

impl Gatekeeper<'_> {
    pub(crate) fn question(
        &self,
        function: &str,
        arguments: Value,
        details: Vec<(String, String)>,
    ) -> Question {
        let pr = self.pr;
        let fork = if pr.from_fork { ", from a fork" } else { "" };
        let pr = format!(
            "{}#{} at {}{fork}",
            pr.repository,
            pr.number,
            text::short_sha(&pr.head_sha)
        );
        Question {
            pr,
            function: function.into(),
            arguments,
            details,
        }
    }

    /// For a step of the host's own, which has no answer to keep.
    pub(crate) fn pass(&self, request: &GateRequest) -> Result<()> {
        match self.enter(request)? {
            Admission::Allowed(mut call) => {
                call.answer = Some(json!({"ok": null}));
                self.gates.journal.note(&call)
            }
            Admission::Answered(_) => Ok(()),
            Admission::Refused(reason) => bail!(reason),
        }
    }

    pub(crate) fn enter(&self, request: &GateRequest) -> Result<Admission> {
        let view = ArbiterView {
            run: &self.gates.run,
            pr: self.pr,
            commands: self.commands,
            meter: self.meter,
        };
        self.gates
            .enter(request, self.meter, self.observer, &|arbiter| {
                arbiter::consult(arbiter, request, &view)
            })
    }
}
