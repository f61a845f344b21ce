//! The host's own sentences, which every form of the report shares.

use crate::domain::coverage::FileCoverage;
use crate::domain::draft::Finding;
use crate::domain::ledger::{LedgerEntry, Outcome, RulingRecord};
use crate::domain::pull_request::{Revision, wit_name};
use crate::domain::summary::{CallSummary, Summary};
use crate::domain::verdict::{Status, Verdict};
use crate::util::text::count;

/// The verdict, with how much of the change it rests on where that is not all.
pub fn headline(summary: &Summary) -> String {
    if summary.verdict.is_none() || not_reviewed(summary).is_empty() {
        return verdict(summary).into();
    }
    format!("{} ({})", verdict(summary), coverage(summary))
}

pub fn verdict(summary: &Summary) -> &'static str {
    match (summary.verdict, summary.status) {
        (Some(Verdict::RequestChanges), _) => "Request changes",
        (Some(Verdict::Comment), _) => "Comment",
        (Some(Verdict::NoFindings), _) => "No findings",
        (None, Status::Complete) => "Nothing to review",
        (None, Status::BudgetSpent) => "No verdict: budget spent",
        (None, Status::Denied) => "No verdict: stopped at a gate",
        (None, Status::Stalled) => "No verdict: stalled",
        (None, _) => "No verdict: incomplete",
    }
}

pub fn findings(summary: &Summary) -> String {
    let posted = summary.findings.iter().filter(|entry| entry.posted).count();
    let held = summary.findings.iter().filter(|entry| !entry.posted && !entry.in_draft).count();
    let notes = [(posted, "posted earlier"), (held, "minor, only in the local report")];
    let notes: Vec<_> = notes
        .iter()
        .filter(|(number, _)| *number > 0)
        .map(|(number, note)| format!("{number} {note}"))
        .collect();
    count(summary.findings.len(), "finding")
        + &if notes.is_empty() { String::new() } else { format!(" ({})", notes.join("; ")) }
}

/// Where a finding came from, and where it went.
pub fn standing(entry: &LedgerEntry) -> String {
    // "Confirmed" would jar beside UNCONFIRMED, which speaks of receipts.
    let outcome = match entry.outcome {
        Outcome::Raised => "no second pass checked it".into(),
        Outcome::Confirmed => "a second pass agrees".into(),
        other => other.to_string(),
    };
    let place = match (entry.posted, entry.in_draft || !entry.outcome.is_live()) {
        (true, _) => "; posted earlier",
        (_, false) => "; not in the draft",
        _ => "",
    };
    format!("from {}; {outcome}{place}", entry.sources.join(" and "))
}

/// What a pass did to a finding, less its reason.
pub fn ruling(record: &RulingRecord, now: &Finding) -> String {
    let who = if record.by_notes { "your notes on the author" } else { &record.pass };
    let other = record.same_as.as_ref().map(|id| format!(" of {id}")).unwrap_or_default();
    let heading = |it: &Finding| format!("{} at {}: {}", it.severity, it.place(), it.title);
    let was = record
        .before
        .as_ref()
        .map(heading)
        .filter(|was| *was != heading(now))
        .map(|was| format!(" (it was {was})"))
        .unwrap_or_default();
    format!("{who}: {}{other}{was}", wit_name(record.ruling))
}

/// What a reader must know before trusting the rest.
pub fn cautions(summary: &Summary) -> Vec<String> {
    let mut cautions = Vec::new();
    if !summary.remaining.is_empty() {
        let passes = summary.remaining.join(", ");
        cautions.push(format!("Still to run: {passes}. The same command goes on from here."));
    }
    if let Some(run) = &summary.reused_from {
        cautions.push(format!("Reused from run {run}."));
    }
    if summary.published {
        cautions.push("An extension published it, so no pending review is left.".into());
    }
    for pass in &summary.passes {
        if pass.failure.is_some() && summary.verdict.is_some() {
            cautions.push(format!("The optional pass {} failed.", pass.name));
        }
    }
    for CallSummary { function, outcome_unknown, .. } in &summary.calls {
        let is_extension = function.contains('.');
        if *outcome_unknown && is_extension {
            cautions.push(format!(
                "A call to {function} was cut short. Its outcome is unknown, and it was not repeated."
            ));
        }
    }
    cautions
}

pub fn not_reviewed(summary: &Summary) -> Vec<&FileCoverage> {
    summary.coverage.iter().filter(|file| file.reason.is_some()).collect()
}

pub fn coverage(summary: &Summary) -> String {
    let all = summary.coverage.len();
    let whole = format!("{} of {} reviewed", all - not_reviewed(summary).len(), count(all, "changed file"));
    match summary.coverage.iter().filter(|file| file.partly_read).count() {
        0 => whole,
        parts => format!("{whole}, and a part of {parts}"),
    }
}

/// Such as `Lines 5-42 of the base`.
pub fn lines(finding: &Finding) -> Option<String> {
    let side = if finding.at == Revision::Base { " of the base" } else { "" };
    finding
        .lines
        .map(|lines| format!("Line{} {lines}{side}", if lines.first == lines.last { "" } else { "s" }))
}

pub fn cost(summary: &Summary) -> String {
    let programs = summary.passes.iter().map(|pass| pass.programs as usize).sum();
    let usd = summary.usd.filter(|usd| *usd > 0.0).map(|usd| format!(", ${usd:.2}")).unwrap_or_default();
    format!("{}, {} tokens{usd}, {:.0} s", count(programs, "program"), summary.usage.total(), summary.seconds)
}
