use super::*;
use crate::domain::change::pull_request::LineRange;
use crate::domain::proof::trial::Trial;
use crate::domain::run::pass::Role;
use crate::domain::samples::{SampleCode, failing_at_head, finding, passing_at_base};
use Severity::*;

fn enter(ledger: &mut Ledger, name: &str, role: Role, draft: Draft) {
    ledger.enter(
        &Contributor {
            name,
            role,
            program: None,
        },
        &draft,
        &SampleCode::at("head"),
    );
}

fn raise(ledger: &mut Ledger, pass: &str, findings: &[Finding]) {
    enter(
        ledger,
        pass,
        Role::Find,
        Draft {
            findings: findings.into(),
            ..Draft::default()
        },
    );
}

fn holding(findings: &[Finding]) -> Ledger {
    let mut ledger = Ledger::default();
    raise(&mut ledger, "primary", findings);
    ledger
}

/// Rules on the finding at `index`. A duplicate is one of the first finding.
fn judge(
    ledger: &mut Ledger,
    role: Role,
    index: usize,
    ruling: Ruling,
    replacement: Option<Finding>,
) {
    let judgement = Judgement {
        id: ledger.findings[index].id.clone(),
        ruling,
        reason: "Because.".into(),
        replacement,
        same_as: Some(ledger.findings[0].id.clone()),
        evidence: vec![],
        test: None,
    };
    enter(
        ledger,
        "judge",
        role,
        Draft {
            judgements: vec![judgement],
            ..Draft::default()
        },
    );
}

fn first(ledger: &Ledger) -> (Outcome, Severity) {
    (
        ledger.findings[0].outcome,
        ledger.findings[0].finding.severity,
    )
}

fn earlier(finding: Finding) -> LedgerEntry {
    LedgerEntry {
        earlier: true,
        sources: vec!["earlier".into()],
        ..LedgerEntry::new("f-old".into(), finding, "old")
    }
}

#[test]
fn the_same_finding_from_two_passes_is_one_entry() {
    let mut ledger = holding(&[finding(P2, "Wraps")]);
    raise(
        &mut ledger,
        "cold",
        &[finding(P1, "WRAPS"), finding(P2, "Leaks")],
    );
    assert_eq!(ledger.findings.len(), 2);
    assert_eq!(ledger.findings[0].sources, ["primary", "cold"]);
    assert_eq!(first(&ledger), (Outcome::Raised, P1));
}

#[test]
fn a_refuted_finding_stays_refuted() {
    let mut ledger = holding(&[finding(P1, "Wraps")]);
    judge(&mut ledger, Role::Validate, 0, Ruling::Refuted, None);
    judge(&mut ledger, Role::Reconcile, 0, Ruling::Confirmed, None);
    assert_eq!(
        (first(&ledger).0, ledger.live().count()),
        (Outcome::Refuted, 0)
    );
}

#[test]
fn a_validator_may_lower_a_blocker_and_the_entry_keeps_what_it_was() {
    let mut ledger = holding(&[finding(P0, "Wraps")]);
    judge(
        &mut ledger,
        Role::Validate,
        0,
        Ruling::Adjusted,
        Some(finding(P3, "Wraps")),
    );
    assert_eq!(first(&ledger), (Outcome::Adjusted, P3));
    assert_eq!(
        ledger.findings[0].rulings[0].before,
        Some(finding(P0, "Wraps"))
    );
}

#[test]
fn rewording_cannot_lower_a_blocker() {
    let mut ledger = holding(&[finding(P0, "Wraps")]);
    judge(
        &mut ledger,
        Role::Reconcile,
        0,
        Ruling::Adjusted,
        Some(finding(Nit, "Wraps")),
    );
    assert_eq!(first(&ledger), (Outcome::Raised, P0));
}

#[test]
fn reconcile_changes_only_the_words_and_raises_nothing() {
    let mut ledger = holding(&[finding(P0, "Wraps")]);
    judge(&mut ledger, Role::Validate, 0, Ruling::Confirmed, None);
    for ruling in [
        Ruling::Refuted,
        Ruling::Resolved,
        Ruling::Disputed,
        Ruling::Partial,
    ] {
        judge(&mut ledger, Role::Reconcile, 0, ruling, None);
    }
    let other = Finding {
        path: "b.c".into(),
        suggestion: Some("x".into()),
        evidence: vec!["r-fails".into()],
        ..finding(P1, "Clearer")
    };
    judge(
        &mut ledger,
        Role::Reconcile,
        0,
        Ruling::Adjusted,
        Some(other),
    );
    enter(
        &mut ledger,
        "reconcile",
        Role::Reconcile,
        Draft {
            findings: vec![finding(P0, "New")],
            ..Draft::default()
        },
    );
    let all: Vec<_> = ledger
        .findings
        .iter()
        .map(|entry| (entry.outcome, entry.finding.clone()))
        .collect();
    assert_eq!(all, [(Outcome::Confirmed, finding(P0, "Clearer"))]);
}

#[test]
fn reconcile_cannot_merge_a_finding_away() {
    let mut ledger = holding(&[finding(Nit, "Taste"), finding(P2, "Leaks")]);
    judge(&mut ledger, Role::Reconcile, 1, Ruling::Duplicate, None);
    assert!(first(&ledger).1 == P2 && ledger.findings[0].finding.body.contains("Leaks"));

    let mut ledger = holding(&[finding(Nit, "Posted"), finding(P0, "Wraps")]);
    ledger.findings[0].posted = true;
    judge(&mut ledger, Role::Reconcile, 1, Ruling::Duplicate, None);
    assert_eq!(ledger.live().count(), 2);

    let mut ledger = holding(&[finding(Nit, "Rejected"), finding(P0, "Wraps")]);
    ledger.findings[0].outcome = Outcome::Dismissed;
    judge(&mut ledger, Role::Reconcile, 1, Ruling::Duplicate, None);
    assert_eq!(ledger.live().count(), 1);
}

#[test]
fn a_disputed_blocker_stays_a_disputed_blocker() {
    let mut ledger = holding(&[finding(P1, "Wraps")]);
    judge(&mut ledger, Role::Validate, 0, Ruling::Disputed, None);
    judge(
        &mut ledger,
        Role::Validate,
        0,
        Ruling::Adjusted,
        Some(finding(P3, "Wraps")),
    );
    assert_eq!(first(&ledger), (Outcome::Disputed, P1));
}

#[test]
fn a_duplicate_passes_on_its_severity_unless_the_other_was_lowered_on_purpose() {
    let mut ledger = holding(&[finding(P2, "Wraps"), finding(P0, "Overflows")]);
    judge(&mut ledger, Role::Reconcile, 1, Ruling::Duplicate, None);
    assert_eq!((first(&ledger).1, ledger.live().count()), (P0, 1));

    let mut ledger = holding(&[finding(P1, "Wraps"), finding(P1, "Overflows")]);
    judge(
        &mut ledger,
        Role::Validate,
        0,
        Ruling::Adjusted,
        Some(finding(P3, "Wraps")),
    );
    judge(&mut ledger, Role::Validate, 1, Ruling::Duplicate, None);
    assert_eq!(first(&ledger).1, P3);
}

#[test]
fn notes_on_the_author_only_soften_what_is_no_blocker() {
    let mut ledger = holding(&[finding(P2, "Wraps"), finding(P1, "Leaks")]);
    judge(&mut ledger, Role::Tailor, 0, Ruling::Refuted, None);
    judge(
        &mut ledger,
        Role::Tailor,
        0,
        Ruling::Adjusted,
        Some(finding(P0, "Reworded")),
    );
    judge(
        &mut ledger,
        Role::Tailor,
        1,
        Ruling::Adjusted,
        Some(finding(Nit, "Reworded")),
    );
    enter(
        &mut ledger,
        "tailor",
        Role::Tailor,
        Draft {
            findings: vec![finding(P0, "New")],
            ..Draft::default()
        },
    );
    let live: Vec<_> = ledger.live().map(|entry| entry.finding.clone()).collect();
    assert_eq!(live, [finding(P2, "Reworded"), finding(P1, "Leaks")]);
}

#[test]
fn an_earlier_finding_takes_one_repeat_from_a_pass_and_only_near_its_lines() {
    let at = |first| Finding {
        lines: Some(LineRange { first, last: first }),
        ..finding(P2, "Wraps")
    };
    let mut ledger = Ledger {
        findings: vec![earlier(at(5))],
    };
    raise(&mut ledger, "primary", &[at(30), at(8), at(9)]);
    let lines: Vec<_> = ledger
        .findings
        .iter()
        .map(|entry| entry.finding.lines.unwrap().first)
        .collect();
    assert_eq!(lines, [5, 30, 9]);
}

#[test]
fn only_the_program_that_raised_a_finding_resolves_it_by_silence() {
    for (program, outcome) in [
        (Some("a.rs"), Outcome::Resolved),
        (Some("b.rs"), Outcome::StillOpen),
        (None, Outcome::StillOpen),
    ] {
        let entry = LedgerEntry {
            program: Some("a.rs".into()),
            ..earlier(finding(P2, "Wraps"))
        };
        let mut ledger = Ledger {
            findings: vec![entry],
        };
        ledger.settle_unjudged(program);
        assert_eq!(first(&ledger).0, outcome);
    }
}

#[test]
fn closing_ranks_by_severity_then_proof_and_drops_receipts_that_do_not_exist() {
    let citing = |ids: &[&str], title| Finding {
        evidence: ids.iter().map(|id| id.to_string()).collect(),
        ..finding(P2, title)
    };
    let mut ledger = holding(&[
        citing(&["r-invented"], "Claimed"),
        citing(&["r-fails", "r-passes"], "Proven"),
        finding(P1, "Grave"),
    ]);
    ledger.findings[1].trial = Some(Trial::Difference(crate::domain::samples::difference()));
    let closed = ledger.close(&[failing_at_head(), passing_at_base()], Selection::Usual);
    let ranked: Vec<_> = closed
        .iter()
        .map(|entry| (entry.finding.title.as_str(), entry.verified))
        .collect();
    assert_eq!(
        ranked,
        [("Grave", false), ("Proven", true), ("Claimed", false)]
    );
    assert!(closed[2].finding.evidence.is_empty());
}

#[test]
fn the_selection_limits_only_minor_findings_and_nothing_is_posted_twice() {
    let mut findings: Vec<_> = (0..5)
        .map(|number| finding(P3, &format!("Minor {number}")))
        .collect();
    findings.extend([finding(P2, "Major"), finding(P0, "Posted")]);
    let mut ledger = holding(&findings);
    ledger.findings[6].posted = true;
    for (selection, sent) in [
        (Selection::MajorOnly, 1),
        (Selection::Usual, 4),
        (Selection::Full, 6),
    ] {
        assert_eq!(
            ledger
                .clone()
                .close(&[], selection)
                .iter()
                .filter(|entry| entry.in_draft)
                .count(),
            sent
        );
    }
}

#[test]
fn after_a_push_a_suggestion_stays_only_among_the_same_lines() {
    let ledger = holding(&[Finding {
        suggestion: Some("mended".into()),
        ..finding(P2, "Wraps")
    }]);
    let after = |edit: fn(String) -> String| {
        let (mut entry, pushed) = (ledger.findings[0].clone(), SampleCode::at("new"));
        entry.relocate(&SampleCode {
            text: edit(pushed.text),
            pr: pushed.pr,
        });
        (
            entry.finding.lines.unwrap().first,
            entry.finding.suggestion.is_some(),
        )
    };
    assert_eq!(after(|text| format!("new\n{text}")), (6, true));
    assert_eq!(
        after(|text| text.replace("line 4\n", "if (new) {\n")),
        (5, false)
    );
}
