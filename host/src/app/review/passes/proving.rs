//! Takes findings from reading to proof: the `prove` pass, and the host's trial of each finding.

use super::coach::is_grave;
use super::jobs::named;
use super::{Panel, PanelPreview, PanelState};
use crate::app::host_api;
use crate::app::review::presets::PassSpec;
use crate::domain::findings::ledger::LedgerEntry;
use crate::domain::proof::label::ProofState;
use crate::domain::run::pass::Role;
use crate::util::text;
use anyhow::Result;

/// Each takes several turns.
const FINDINGS_A_PROVER: usize = 5;
const RULING_AGAIN: &str = "rule-again";

impl<'a> Panel<'a> {
    /// With no pass for it, those that find also prove.
    pub(super) fn must_prove(&self, spec: &PassSpec) -> bool {
        let has_prover = self
            .request
            .passes
            .iter()
            .any(|spec| spec.role == Role::Prove);
        spec.program().is_none() && spec.role == if has_prover { Role::Prove } else { Role::Find }
    }

    pub(super) fn prove(
        &self,
        spec: &'a PassSpec,
        preview: Option<PanelPreview>,
        state: &mut PanelState,
    ) -> Result<()> {
        self.settle_proof(state)?;
        let open = self.live_where(state, |entry, proof| {
            is_grave(&entry.finding) && !entry.posted && proof != ProofState::VerifiedWithFix
        });
        let testing = self.runner.backends.testing();
        if open.is_empty() || testing.is_none_or(|testing| testing.wait_until_ready().is_err()) {
            return Ok(());
        }
        let jobs = self.jobs_judging(spec, &open, FINDINGS_A_PROVER, self.full_room());
        self.run_stage(named(&spec.name, jobs), preview, state)?;

        let doubted = self.live_where(state, |entry, proof| {
            proof == ProofState::NotReproduced && open.iter().any(|tried| tried.id == entry.id)
        });
        let validator = self
            .request
            .passes
            .iter()
            .rfind(|spec| spec.role == Role::Validate);
        if let Some(validator) = validator
            && state.failed.is_none()
        {
            let mut jobs = self.jobs_judging(validator, &doubted, usize::MAX, self.full_room());
            for job in &mut jobs {
                job.extra_task = include_str!("../../../../../prompts/rule-again.md");
            }
            self.run_stage(named(RULING_AGAIN, jobs), None, state)?;
        }
        self.settle_proof(state)
    }

    fn live_where(
        &self,
        state: &PanelState,
        wanted: impl Fn(&LedgerEntry, ProofState) -> bool,
    ) -> Vec<LedgerEntry> {
        let receipts = self.runner.backends.gates.journal.receipts();
        state
            .ledger
            .live()
            .filter(|entry| wanted(entry, entry.evidence(&receipts).state))
            .cloned()
            .collect()
    }

    /// Tries each finding, and notes why one has no test.
    pub(super) fn settle_proof(&self, state: &mut PanelState) -> Result<()> {
        let Some(testing) = self.runner.backends.testing() else {
            return Ok(());
        };
        // A pass may have closed a finding whose test still fails.
        if let Some(answers) = &state.check {
            state.ledger.take_retests(answers);
        }
        let needs_a_test = state.ledger.live().any(|entry| is_grave(&entry.finding));
        let readiness = if needs_a_test || state.check.is_some() {
            Some(testing.wait_until_ready())
        } else {
            testing.readiness()
        };
        state.tests_unavailable = readiness.and_then(|readiness| readiness.clone().err());
        let is_by_a_prover = |pass: &str| {
            self.request
                .passes
                .iter()
                .any(|spec| spec.name == pass && spec.role == Role::Prove)
        };
        let live: Vec<_> = state.ledger.live().map(|entry| &entry.finding).collect();
        let reports = host_api::try_findings(&testing, &live)?;
        let entries = state
            .ledger
            .findings
            .iter_mut()
            .filter(|entry| entry.outcome.is_live());
        for (entry, report) in entries.zip(reports) {
            entry.take_report(report);
            let by_prover = entry
                .rulings
                .iter()
                .rfind(|record| is_by_a_prover(&record.pass));
            entry.not_tried_because = Some(match by_prover {
                _ if !is_grave(&entry.finding) => "only P0 to P2 get a test".into(),
                _ if state.tests_unavailable.is_some() => {
                    "the project's tests could not be run".into()
                }
                Some(record) => text::shorten(&text::one_line(&record.reason), 400),
                None => "no pass wrote a test for it".into(),
            });
        }
        Ok(())
    }
}
