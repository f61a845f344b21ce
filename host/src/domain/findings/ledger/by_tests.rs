//! What the host's own test runs do to the findings.

use super::entry::{HOST, LedgerEntry, Outcome, RulingRecord};
use crate::domain::change::pull_request::{ReviewedCode, Revision};
use crate::domain::check::answers::{Break, Retest, RetestResult};
use crate::domain::findings::draft::{Finding, Ruling, Severity};
use crate::domain::findings::inert;
use crate::domain::proof::claim;
use crate::domain::proof::receipt::Receipt;
use crate::domain::proof::trial::Trial;
use crate::util::text;

const NAMED_TESTS: usize = 10;

/// A failure keeps a finding open, and a real pass resolves it. Only a person's dismissal stands against either.
pub(super) fn take_retest(entry: &mut LedgerEntry, retest: &Retest) {
    let subject = if retest.test.is_some() {
        "its test"
    } else {
        "the build"
    };
    let (outcome, ruling, reason) = match &retest.result {
        _ if entry.outcome == Outcome::Dismissed => return,
        RetestResult::Undecided { .. } => return,
        RetestResult::Resolved { .. } => (
            Outcome::Resolved,
            Ruling::Resolved,
            format!("Draftbox ran {subject} again, and it passes."),
        ),
        RetestResult::StillFails { receipt } => {
            entry.cite(std::slice::from_ref(receipt));
            entry.finding.test = retest.test.clone();
            let earlier_forms = entry
                .rulings
                .iter()
                .filter_map(|record| record.before.as_ref());
            entry.finding.severity = earlier_forms
                .map(|form| form.severity)
                .fold(entry.finding.severity, Severity::min);
            (
                Outcome::StillOpen,
                Ruling::StillOpen,
                format!("Draftbox ran {subject} again, and it still fails."),
            )
        }
    };
    entry.outcome = outcome;
    entry.rulings.retain(|record| {
        record.pass != HOST && record.ruling.keeps_alive() == ruling.keeps_alive()
    });
    entry
        .rulings
        .insert(0, RulingRecord::of_the_host(ruling, reason));
}

/// One cause is one finding. Where a pass has reported it, that finding keeps its words and gets the proof.
pub(super) fn take_break(
    findings: &mut Vec<LedgerEntry>,
    broken: &Break,
    receipts: &[Receipt],
    code: &dyn ReviewedCode,
) {
    let is_dismissed = |entry: &LedgerEntry| {
        entry.outcome == Outcome::Dismissed && has_its_test(entry, broken, receipts)
    };
    if findings.iter().any(is_dismissed) {
        return;
    }
    let is_a_report_of_it = |entry: &&mut LedgerEntry| {
        let is_taken = matches!(&entry.trial, Some(Trial::Difference(other)) if other.key.is_empty() && *other != broken.proof);
        entry.outcome.is_live()
            && !is_taken
            && (has_its_test(entry, broken, receipts) || is_on_its_lines(&entry.finding, broken))
    };
    let reports = findings.iter_mut().filter(is_a_report_of_it);
    let Some(entry) = reports.min_by_key(|entry| {
        (
            !has_its_test(entry, broken, receipts),
            entry.finding.severity,
        )
    }) else {
        let mut entry = LedgerEntry::raised(finding_for(broken), code);
        entry.sources = vec![HOST.into()];
        entry.by_host = true;
        entry.trial = Some(Trial::Difference(broken.proof.clone()));
        findings.push(entry);
        return;
    };
    entry.finding.severity = entry.finding.severity.min(Severity::P1);
    if entry.outcome == Outcome::Disputed {
        entry.outcome = Outcome::Confirmed;
    }
    if !entry.sources.iter().any(|source| source == HOST) {
        entry.sources.push(HOST.into());
    }
    match &mut entry.trial {
        // Its own proof may come with a fix. No other finding can take that proof from it now.
        Some(Trial::Difference(own)) if own.contradicted_by.is_empty() => own.key.clear(),
        trial => {
            *trial = Some(Trial::Difference(broken.proof.clone()));
            entry.finding.test = broken.proof.test.clone();
            entry.fix_check.take_if(|check| check.broken.is_empty());
        }
    }
}

fn has_its_test(entry: &LedgerEntry, broken: &Break, receipts: &[Receipt]) -> bool {
    let cited = claim::of(&entry.finding, receipts)
        .ok()
        .map(|claim| claim.test);
    let stored = entry
        .stored_test
        .as_ref()
        .map(|stored| stored.test.as_deref());
    cited.into_iter().chain(stored).any(|test| match test {
        Some(test) => broken.tests.iter().any(|name| name == test),
        None => broken.tests.is_empty(),
    })
}

/// A remark on style is no report of a defect, wherever it stands.
fn is_on_its_lines(finding: &Finding, broken: &Break) -> bool {
    let overlaps = finding
        .lines
        .zip(broken.lines)
        .is_some_and(|(own, cause)| own.first <= cause.last && cause.first <= own.last);
    finding.path == broken.path
        && finding.at == Revision::Head
        && finding.severity <= Severity::P2
        && overlaps
}

fn finding_for(broken: &Break) -> Finding {
    let name = |test: &String| inert::code_span(&text::shorten(test, 150));
    let title = match &broken.tests[..] {
        [] => "This change breaks the build".into(),
        [test] => format!("This change breaks {}", name(test)),
        [test, others @ ..] => format!(
            "This change breaks {} and {}",
            name(test),
            text::count(others.len(), "other test")
        ),
    };
    let mut body = match broken.tests.len() {
        0 => "The base builds, and the head does not.".to_owned(),
        1 => "The test passes at the base, and the pull request leaves it as it was.".into(),
        _ => {
            "These tests pass at the base, and the pull request leaves them as they were:\n".into()
        }
    };
    if broken.tests.len() > 1 {
        body.extend(
            broken
                .tests
                .iter()
                .take(NAMED_TESTS)
                .map(|test| format!("\n- {}", name(test))),
        );
    }
    if broken.tests.len() > NAMED_TESTS {
        body += &format!("\n- and {} more", broken.tests.len() - NAMED_TESTS);
    }
    if broken.lines.is_none() {
        body += "\n\nThe host found no single place that is the cause, so this stands on the first changed file.";
    }
    Finding {
        severity: Severity::P1,
        confidence: None,
        path: broken.path.clone(),
        at: Revision::Head,
        lines: broken.lines,
        quote: None,
        title,
        body,
        suggestion: None,
        evidence: vec![],
        test: broken.proof.test.clone(),
    }
}
