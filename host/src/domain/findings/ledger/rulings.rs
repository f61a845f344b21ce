//! What a pass's judgement does to a finding, and how two findings become one.

use super::entry::{LedgerEntry, Outcome, RulingRecord};
use crate::domain::findings::draft::{Finding, Judgement, Ruling, Severity};
use crate::domain::findings::inert;
use crate::domain::run::pass::Role;

/// The pass whose draft is being entered.
pub(crate) struct Contributor<'a> {
    pub name: &'a str,
    pub role: Role,
    /// The operator's program, where one stood in for the model.
    pub program: Option<String>,
}

/// Returns whether the finding itself changed.
pub(crate) fn apply_judgement(
    entry: &mut LedgerEntry,
    pass: &Contributor,
    judgement: &Judgement,
) -> bool {
    let before = entry.finding.clone();
    let was_disputed = entry.outcome == Outcome::Disputed;

    match pass.role {
        Role::Tailor => {
            let Some(softened) = tailored(&before, judgement) else {
                return false;
            };
            entry.finding = softened;
        }
        Role::Reconcile => match (judgement.ruling, &judgement.replacement) {
            (Ruling::Duplicate, _) => entry.outcome = Outcome::Duplicate,
            (Ruling::Adjusted, Some(wanted)) => entry.finding = reworded(&before, wanted),
            _ => return false,
        },
        Role::Find | Role::Validate | Role::Prove => {
            entry.outcome = next_outcome(entry, judgement);
            if let Some(replacement) = &judgement.replacement {
                entry.finding = Finding {
                    evidence: before.evidence.clone(),
                    test: replacement.test.clone().or(before.test.clone()),
                    ..replacement.clone()
                };
            }
        }
    }
    // Only a refutation ends a disputed blocker.
    if before.severity.is_blocker() && was_disputed {
        entry.finding.severity = entry.finding.severity.min(Severity::P1);
    }
    let is_changed = entry.finding != before;
    if !pass.role.only_words() {
        entry.cite(&judgement.evidence);
        if judgement.test.is_some() {
            entry.finding.test = judgement.test.clone();
        }
        if let Some(replacement) = &judgement.replacement {
            entry.cite(&replacement.evidence);
        }
    }
    entry.rulings.push(RulingRecord {
        pass: pass.name.into(),
        ruling: judgement.ruling,
        reason: judgement.reason.clone(),
        same_as: if judgement.ruling == Ruling::Duplicate {
            judgement.same_as.clone()
        } else {
            None
        },
        before: if is_changed { Some(before) } else { None },
        by_notes: pass.role == Role::Tailor,
    });
    is_changed
}

/// Notes on the author may reword or lower a finding that is no blocker, and do nothing else.
fn tailored(finding: &Finding, judgement: &Judgement) -> Option<Finding> {
    if finding.severity.is_blocker() {
        return None;
    }
    let wanted = judgement.replacement.as_ref()?;
    Some(Finding {
        severity: wanted.severity.max(finding.severity),
        ..reworded(finding, wanted)
    })
}

fn reworded(finding: &Finding, wanted: &Finding) -> Finding {
    Finding {
        title: wanted.title.clone(),
        body: wanted.body.clone(),
        ..finding.clone()
    }
}

fn next_outcome(entry: &LedgerEntry, judgement: &Judgement) -> Outcome {
    match judgement.ruling {
        Ruling::Refuted => Outcome::Refuted,
        Ruling::Duplicate => Outcome::Duplicate,
        Ruling::Resolved => Outcome::Resolved,
        Ruling::Partial => Outcome::Partial,
        Ruling::Disputed => Outcome::Disputed,
        Ruling::Confirmed | Ruling::StillOpen | Ruling::Adjusted => {
            let is_first_ruling = entry.outcome == Outcome::Raised;
            let rewrites_a_confirmed_one =
                entry.outcome == Outcome::Confirmed && judgement.replacement.is_some();
            if !is_first_ruling && !rewrites_a_confirmed_one {
                // Agreeing with a finding does not undo what another pass ruled, such as `disputed`.
                entry.outcome
            } else if entry.earlier {
                Outcome::StillOpen
            } else if judgement.ruling == Ruling::Adjusted {
                Outcome::Adjusted
            } else {
                Outcome::Confirmed
            }
        }
    }
}

/// The one that stays takes the other's sources and receipts, and is no less grave than a blocker in it.
pub(crate) fn merge_duplicate(kept: &mut LedgerEntry, duplicate: &LedgerEntry) {
    for source in &duplicate.sources {
        if !kept.sources.contains(source) {
            kept.sources.push(source.clone());
        }
    }
    kept.cite(&duplicate.finding.evidence);
    if kept.finding.test.is_none() {
        kept.finding.test = duplicate.finding.test.clone();
    }
    kept.posted |= duplicate.posted;

    // A pass that lowered the one on purpose has lowered its unchecked twin too.
    let is_twin_unchecked = duplicate.rulings.len() <= 1;
    let stays_lowered = was_lowered_from_blocker(kept) && is_twin_unchecked;
    if duplicate.finding.severity.is_blocker() && !stays_lowered {
        kept.finding.severity = kept.finding.severity.min(duplicate.finding.severity);
    }

    let has_lost_its_lines = kept.earlier && kept.finding.lines.is_none();
    if has_lost_its_lines && kept.finding.path == duplicate.finding.path {
        kept.finding.lines = duplicate.finding.lines;
        kept.finding.at = duplicate.finding.at;
        kept.code = duplicate.code.clone();
    }
}

/// For a merge that nothing checked. What is graver, or a blocker in another place, stays in the text.
pub(crate) fn keep_in_sight(kept: &mut Finding, merged: &Finding) {
    if merged.severity < kept.severity || (merged.severity.is_blocker() && !merged.is_near(kept)) {
        let Finding {
            severity,
            title,
            body,
            ..
        } = merged;
        kept.body += &format!(
            "\n\nMerged into this one: {severity} at {}, {title}\n\n{body}",
            inert::code_span(&merged.place())
        );
    }
    kept.severity = kept.severity.min(merged.severity);
}

fn was_lowered_from_blocker(entry: &LedgerEntry) -> bool {
    let mut earlier_forms = entry
        .rulings
        .iter()
        .filter_map(|record| record.before.as_ref());
    earlier_forms
        .any(|before| before.severity.is_blocker() && before.severity < entry.finding.severity)
}
