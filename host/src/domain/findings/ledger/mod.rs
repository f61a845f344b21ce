//! The ledger of findings: each has one id, the passes that raised it, and one outcome.

mod by_tests;
mod entry;
mod rulings;
#[cfg(test)]
mod tests;

pub(crate) use entry::{DismissalNote, LedgerEntry, Outcome, RulingRecord};
pub(crate) use rulings::Contributor;

use super::draft::{Draft, Finding, Judgement, Ruling, Severity};
use crate::domain::change::pull_request::ReviewedCode;
use crate::domain::check::answers::Answers;
use crate::domain::proof::label::{self, Evidence, ProofState};
use crate::domain::proof::receipt::Receipt;
use rulings::{apply_judgement, keep_in_sight, merge_duplicate};
use serde::{Deserialize, Serialize};
use std::cmp::Reverse;

const MINOR_DELIVERED: usize = 3;

/// Which live findings go into the pending review.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Selection {
    MajorOnly,
    #[default]
    Usual,
    Full,
}

#[derive(Clone, Default)]
pub(crate) struct Ledger {
    pub findings: Vec<LedgerEntry>,
}

impl Ledger {
    pub(crate) fn live(&self) -> impl Iterator<Item = &LedgerEntry> {
        self.findings.iter().filter(|entry| entry.outcome.is_live())
    }

    /// Enters a pass's judgements, then its new findings.
    pub(crate) fn enter(&mut self, pass: &Contributor, draft: &Draft, code: &dyn ReviewedCode) {
        // Duplicates go last, so that they join the finding as this pass left it.
        let mut judgements: Vec<_> = draft.judgements.iter().collect();
        judgements.sort_by_key(|judgement| judgement.ruling == Ruling::Duplicate);
        for judgement in judgements {
            self.judge(pass, judgement, code);
        }
        if !pass.role.only_words() {
            for finding in &draft.findings {
                self.raise(pass, finding, code);
            }
        }
    }

    fn judge(&mut self, pass: &Contributor, judgement: &Judgement, code: &dyn ReviewedCode) {
        if pass.role.only_words()
            && judgement.ruling == Ruling::Duplicate
            && !self.would_survive_a_merge(judgement)
        {
            return;
        }
        let is_judged =
            |entry: &&mut LedgerEntry| entry.id == judgement.id && entry.outcome.is_live();
        let Some(entry) = self.findings.iter_mut().find(is_judged) else {
            return;
        };
        if apply_judgement(entry, pass, judgement) {
            entry.take_excerpt(code);
        }
        if entry.outcome != Outcome::Duplicate {
            return;
        }
        let duplicate = entry.clone();
        if let Some(kept) = self
            .findings
            .iter_mut()
            .find(|kept| Some(&kept.id) == judgement.same_as.as_ref())
        {
            if pass.role.only_words() {
                keep_in_sight(&mut kept.finding, &duplicate.finding);
            }
            merge_duplicate(kept, &duplicate);
        }
    }

    /// A finding would be lost in one that has fallen, and in a milder one that is posted and so is not sent again.
    fn would_survive_a_merge(&self, judgement: &Judgement) -> bool {
        let find = |id: Option<&String>| self.live().find(|entry| Some(&entry.id) == id);
        let (Some(merged), Some(kept)) =
            (find(Some(&judgement.id)), find(judgement.same_as.as_ref()))
        else {
            return false;
        };
        !kept.posted || kept.finding.severity <= merged.finding.severity
    }

    fn raise(&mut self, pass: &Contributor, finding: &Finding, code: &dyn ReviewedCode) {
        let mut raised = LedgerEntry::raised(finding.clone(), code);
        raised.sources = vec![pass.name.into()];
        raised.program = pass.program.clone();

        let known = self.findings.iter_mut().find(|entry| {
            let is_repeat = entry.is_repeated_by(finding) && entry.outcome != Outcome::Resolved;
            // An earlier finding stands for one repeat from each pass; a second is another defect.
            let has_had_its_repeat =
                entry.earlier && entry.sources.iter().any(|source| source == pass.name);
            (is_repeat || entry.id == raised.id) && !has_had_its_repeat
        });
        match known {
            Some(kept) => merge_duplicate(kept, &raised),
            None => self.findings.push(raised),
        }
    }

    /// Gives an outcome to each earlier finding that no pass judged, which only a program may leave so.
    /// `program` is the operator's program that made this review, if one did.
    pub(crate) fn settle_unjudged(&mut self, program: Option<&str>) {
        for entry in &mut self.findings {
            if !entry.earlier || entry.outcome != Outcome::Raised {
                continue;
            }
            let (outcome, ruling, reason) = if entry.sources.len() > 1 {
                (
                    Outcome::StillOpen,
                    Ruling::StillOpen,
                    "It was raised again.",
                )
            } else if program.is_some() && entry.program.as_deref() == program {
                (
                    Outcome::Resolved,
                    Ruling::Resolved,
                    "The program no longer raises it.",
                )
            } else {
                (
                    Outcome::StillOpen,
                    Ruling::StillOpen,
                    "No pass judged it, so it stands.",
                )
            };
            entry.outcome = outcome;
            entry
                .rulings
                .push(RulingRecord::of_the_host(ruling, reason));
        }
    }

    pub(crate) fn keep_one_finding_a_test(&mut self) {
        let live = self
            .findings
            .iter_mut()
            .filter(|entry| entry.outcome.is_live());
        label::keep_one_finding_a_test(
            live.filter_map(|entry| Some((&entry.finding, entry.trial.as_mut()?))),
        );
    }

    /// Makes the findings agree with what the host's own check saw. No pass's ruling can stand against that.
    pub(crate) fn take_check(
        &mut self,
        answers: &Answers,
        receipts: &[Receipt],
        code: &dyn ReviewedCode,
    ) {
        self.take_retests(answers);
        for broken in &answers.breaks {
            by_tests::take_break(&mut self.findings, broken, receipts, code);
        }
    }

    pub(crate) fn take_retests(&mut self, answers: &Answers) {
        for retest in &answers.earlier_findings {
            if let Some(entry) = self.findings.iter_mut().find(|entry| entry.id == retest.id) {
                by_tests::take_retest(entry, retest);
            }
        }
    }

    /// Ranks the findings, and settles which are VERIFIED and which go into the pending review.
    pub(crate) fn close(mut self, receipts: &[Receipt], selection: Selection) -> Vec<LedgerEntry> {
        self.keep_one_finding_a_test();
        for entry in &mut self.findings {
            let Evidence {
                state,
                flaw,
                fix_check,
                ..
            } = entry.evidence(receipts);
            let is_checked = fix_check.is_some();
            entry
                .finding
                .evidence
                .retain(|id| receipts.iter().any(|receipt| receipt.id == *id));
            entry.verified = state.is_verified();
            entry.store_test(receipts);
            entry.proof = Some(state);
            entry.not_tried_because = match state {
                ProofState::NotTried => flaw.or(entry.not_tried_because.take()),
                _ => None,
            };
            // A follow-up has no receipts for an earlier finding. That its suggestion broke a test still holds.
            let is_known_to_break =
                entry.finding.suggestion.is_some() && !entry.tests_broken_by_fix().is_empty();
            if !is_checked && !is_known_to_break {
                entry.fix_check = None;
            }
        }

        self.findings.sort_by_key(|entry| {
            let support = (entry.sources.len(), entry.finding.confidence);
            (
                !entry.outcome.is_live(),
                entry.finding.severity,
                !entry.verified,
                Reverse(support),
            )
        });

        let mut room_for_minor = match selection {
            Selection::MajorOnly => 0,
            Selection::Usual => MINOR_DELIVERED,
            Selection::Full => usize::MAX,
        };
        for entry in &mut self.findings {
            let is_minor = entry.finding.severity > Severity::P2;
            entry.in_draft =
                entry.outcome.is_live() && !entry.posted && (!is_minor || room_for_minor > 0);
            if entry.in_draft && is_minor {
                room_for_minor -= 1;
            }
        }
        self.findings
    }
}
