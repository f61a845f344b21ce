//! The host's own sentences, which every form of the report shares.

use crate::pr::{Finding, Revision};
use crate::review::{Coverage, Covered, Status, Summary, Verdict};
use crate::text::count;

pub fn verdict(summary: &Summary) -> &'static str {
    match (summary.verdict, summary.status) {
        (Some(Verdict::RequestChanges), _) => "Request changes",
        (Some(Verdict::Comment), _) => "Comment",
        (Some(Verdict::NoFindings), _) => "No findings",
        (None, Status::BudgetSpent) => "No verdict: budget spent",
        (None, Status::Denied) => "No verdict: stopped at a gate",
        (None, Status::Stalled) => "No verdict: stalled",
        (None, _) => "No verdict: incomplete",
    }
}

pub fn not_reviewed(summary: &Summary) -> Vec<&Covered> {
    summary.coverage.iter().filter(|file| file.state == Coverage::NotReviewed).collect()
}

pub fn coverage(summary: &Summary) -> String {
    let all = summary.coverage.len();
    format!("{} of {} reviewed", all - not_reviewed(summary).len(), count(all, "changed file"))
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
    format!("{}, {} tokens, {:.0} s", count(programs, "program"), summary.usage.total(), summary.seconds)
}
