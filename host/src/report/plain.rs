//! A review for the terminal. The command line strips control sequences from it.

use super::wording;
use crate::domain::draft::{Draft, Finding};
use crate::domain::proof::Evidence;
use crate::domain::pull_request::wit_name;
use crate::domain::receipt::Receipt;
use crate::domain::summary::Summary;
use crate::util::text;

const SHOWN_CHARACTERS: usize = 2000;
const SHOWN_FILES: usize = 10;

pub fn summary_text(summary: &Summary) -> String {
    let mut parts = vec![format!("{}: {}", wording::headline(summary), text::one_line(&summary.name()))];
    parts.push(indented(&text::shorten(&summary.summary, SHOWN_CHARACTERS)));
    parts.extend(
        summary
            .findings
            .iter()
            .map(|entry| finding_text(&entry.finding, &summary.receipts, &summary.head, SHOWN_CHARACTERS)),
    );
    let mut ending = vec![format!(
        "{}; {}; {}.",
        wording::findings(summary),
        wording::coverage(summary),
        wording::cost(summary)
    )];
    let skipped = wording::not_reviewed(summary).into_iter().take(SHOWN_FILES);
    ending.extend(skipped.map(|file| {
        format!(
            "Not reviewed: {} ({})",
            text::one_line(&file.path),
            file.reason.as_deref().unwrap_or_default()
        )
    }));
    ending.extend(wording::cautions(summary));
    ending.push(format!("Written by {}.", summary.written_by));
    ending.extend(summary.draft_url.as_ref().map(|url| format!("The draft on GitHub: {url}")));
    parts.push(ending.join("\n"));
    parts.retain(|part| !part.is_empty());
    parts.join("\n\n")
}

pub fn draft_text(draft: &Draft, receipts: &[Receipt], head: &str) -> String {
    let mut parts = vec![format!("Draft:\n{}", indented(&draft.summary))];
    parts.extend(draft.findings.iter().map(|finding| finding_text(finding, receipts, head, usize::MAX)));
    parts.extend(
        draft
            .judgements
            .iter()
            .map(|record| format!("{} {}\n{}", record.id, wit_name(record.ruling), indented(&record.reason))),
    );
    parts.join("\n\n")
}

fn finding_text(finding: &Finding, receipts: &[Receipt], head: &str, room: usize) -> String {
    let evidence = Evidence::new(&finding.evidence, receipts);
    let statements = evidence.receipts.iter().map(|receipt| receipt.statement(str::to_owned));
    let proof: String = evidence
        .conclusion(head, str::to_owned)
        .into_iter()
        .chain(statements)
        .chain(
            evidence
                .patches()
                .into_iter()
                .map(|(id, patch)| format!("The patch of {id}:\n{}", indented(patch))),
        )
        .map(|line| format!("\n{line}"))
        .collect();
    let suggestion =
        finding.suggestion.as_ref().map(|code| format!("\nSuggested:\n{code}")).unwrap_or_default();
    let body = indented(&text::shorten(&format!("{}{suggestion}", finding.body.trim_end()), room));
    format!(
        "{} {} {}: {}\n{body}{proof}",
        finding.severity,
        evidence.label(head),
        text::one_line(&finding.place()),
        finding.title
    )
}

/// So that no line of a model's can pass for one of the host's.
fn indented(text: &str) -> String {
    text.lines().map(|line| format!("  {line}").trim_end().to_owned()).collect::<Vec<_>>().join("\n")
}
