//! Takes findings from reading to proof: the `prove` pass, the same work in a lone pass, and the check of each fix.

use super::jobs::{PassJob, named};
use super::{Panel, PanelPreview, PanelState, prompt};
use crate::app::host_api::{Backends, HostApi};
use crate::app::review::presets::PassSpec;
use crate::domain::findings::draft::{Finding, Severity};
use crate::domain::findings::ledger::LedgerEntry;
use crate::domain::proof::label::{Evidence, ProofState};
use crate::domain::run::pass::{PassView, Role};
use crate::util::text;
use anyhow::Result;

/// Each takes several turns.
const FINDINGS_A_PROVER: usize = 5;
const CHECKED: &str = "proven, with a checked fix";
const RULING_AGAIN: &str = "rule-again";

fn is_grave(finding: &Finding) -> bool {
    finding.severity <= Severity::P2
}

/// Waits for the set-up. The error is for the operator.
fn wait_for_tests<'a>(backends: &'a Backends) -> Option<Result<(), &'a String>> {
    Some(
        backends
            .sitl
            .as_ref()?
            .wait_until_ready(backends)
            .as_ref()
            .map(drop),
    )
}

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

    /// A finding pass starts before the base has been tried, and is told later.
    pub(super) fn tells_of_tests(&self, job: &PassJob) -> bool {
        let is_ready = self
            .runner
            .backends
            .sitl
            .as_ref()
            .is_some_and(|sitl| sitl.readiness().is_some());
        is_ready
            && matches!(job.spec.role, Role::Validate | Role::Prove)
            && job.spec.view == PassView::Everything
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
        if open.is_empty() || wait_for_tests(self.runner.backends) != Some(Ok(())) {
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
            let jobs = self.jobs_judging(validator, &doubted, usize::MAX, self.full_room());
            self.run_stage(named(RULING_AGAIN, jobs), None, state)?;
        }
        self.settle_proof(state)
    }

    /// What a job that rules on findings again is told, beside its pass's task.
    pub(super) fn task_after_proving(&self, job: &PassJob) -> &'static str {
        if job.name.starts_with(RULING_AGAIN) {
            include_str!("../../../../../prompts/rule-again.md")
        } else {
            ""
        }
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
            .filter(|entry| wanted(entry, entry.evidence(&receipts).state()))
            .cloned()
            .collect()
    }

    /// Checks each fix, and notes why a finding has no test.
    pub(super) fn settle_proof(&self, state: &mut PanelState) -> Result<()> {
        let backends = self.runner.backends;
        let Some(sitl) = &backends.sitl else {
            return Ok(());
        };
        let needs_a_test = state.ledger.live().any(|entry| is_grave(&entry.finding));
        let readiness = if needs_a_test {
            Some(sitl.wait_until_ready(backends))
        } else {
            sitl.readiness()
        };
        state.tests_unavailable = readiness.and_then(|readiness| readiness.clone().err());
        let is_by_a_prover = |pass: &str| {
            self.request
                .passes
                .iter()
                .any(|spec| spec.name == pass && spec.role == Role::Prove)
        };
        for entry in state
            .ledger
            .findings
            .iter_mut()
            .filter(|entry| entry.outcome.is_live())
        {
            let trial = backends.try_fix(&entry.finding)?;
            trial.apply_to(&mut entry.finding);
            // The ledger drops an earlier review's check, unless that still matters.
            entry.fix_check = trial
                .check
                .or(entry.fix_check.take().filter(|_| entry.earlier));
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

/// Adds to a program's result what the model can still act on.
pub struct Coach {
    was_told_at_first: bool,
    knows_of_tests: bool,
    was_asked_to_prove: bool,
}

#[derive(Default)]
pub struct Advice {
    pub text: String,
    /// Whether the model should act on it, even if it meant to finish.
    pub needs_an_answer: bool,
}

impl Coach {
    pub fn new(knows_of_tests: bool) -> Self {
        Self {
            was_told_at_first: knows_of_tests,
            knows_of_tests,
            was_asked_to_prove: false,
        }
    }

    /// For a new conversation.
    pub fn start_afresh(&mut self) {
        *self = Self::new(self.was_told_at_first);
    }

    pub fn after_program(&mut self, api: &HostApi, has_saved: bool) -> Result<Advice> {
        let (scope, backends) = (&api.scope, api.backends);
        if backends.sitl.is_none()
            || scope.diff_only
            || scope.only_words
            || scope.is_by_program
            || scope.is_a_question
        {
            return Ok(Advice::default());
        }
        let draft = if has_saved && scope.must_prove {
            api.draft.as_ref()
        } else {
            None
        };
        let lacks_a_test = draft.is_some_and(|draft| {
            draft
                .findings
                .iter()
                .any(|finding| is_grave(finding) && finding.evidence.is_empty())
        });
        let asks_for_proof =
            lacks_a_test && !self.was_asked_to_prove && wait_for_tests(backends) == Some(Ok(()));

        let mut advice = Advice {
            text: String::new(),
            needs_an_answer: asks_for_proof,
        };
        if !self.knows_of_tests {
            advice.text += &prompt::built_in_runners(backends);
            self.knows_of_tests = !advice.text.is_empty();
        }
        if asks_for_proof {
            advice.text += concat!(
                "\n",
                include_str!("../../../../../prompts/prove-your-own.md")
            );
            self.was_asked_to_prove = true;
        }
        let Some(draft) = draft else {
            return Ok(advice);
        };
        let judged = draft
            .judgements
            .iter()
            .filter(|judgement| judgement.ruling.keeps_alive())
            .filter_map(|judgement| {
                Some(
                    judgement.applied_to(
                        &scope
                            .open_findings
                            .iter()
                            .find(|open| open.id == judgement.id)?
                            .finding,
                    ),
                )
            });
        for finding in draft.findings.iter().cloned().chain(judged) {
            if let Some(remark) = remark_on(&finding, backends)? {
                advice.text += &format!("\n[{}: {remark}.]", text::printable(&finding.place()));
                advice.needs_an_answer |= remark != CHECKED;
            }
        }
        Ok(advice)
    }
}

fn remark_on(finding: &Finding, backends: &Backends) -> Result<Option<String>> {
    let trial = backends.try_fix(finding)?;
    let receipts = backends.gates.journal.receipts();
    let evidence = Evidence::of(finding, &receipts);
    let suggestion = if trial.suggestion_fails {
        "its test still fails with its suggestion, which is therefore left out; "
    } else {
        ""
    };
    Ok(match (evidence.state(), &trial.check) {
        (ProofState::NotTried, _) => None,
        (ProofState::NotReproduced, _) => Some("its test passes at the head. Rule on it again: let it stand only if you can say why the test misses it".into()),
        (_, Some(check)) if check.broken.is_empty() => Some(format!("{suggestion}{CHECKED}")),
        (_, Some(check)) => {
            let broken = text::printable(&text::shorten(&check.broken.join(", "), 600));
            Some(format!("{suggestion}proven, but its fix breaks {broken}. Try a better fix, unless those tests assert the defect"))
        }
        (_, None) if evidence.fixed().is_none() => Some(format!("{suggestion}proven, but no cited run is the failing one, with the same tests, and only a fix added")),
        (_, None) => None,
    })
}
