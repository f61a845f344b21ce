//! A review for the terminal.

use super::evidence::{Exhibit, suggestion_as_diff};
use super::lines::{Lines, Style};
use super::{check_plain, tests_table, wording};
use crate::domain::change::excerpt::Excerpt;
use crate::domain::change::pull_request::wit_name;
use crate::domain::findings::coverage::FileCoverage;
use crate::domain::findings::draft::{Draft, Finding};
use crate::domain::findings::ledger::{LedgerEntry, Outcome};
use crate::domain::findings::repair;
use crate::domain::findings::verdict::Verdict;
use crate::domain::proof::label::Evidence;
use crate::domain::proof::receipt::Receipt;
use crate::domain::proof::trial::TrialReport;
use crate::domain::run::estimate::Estimate;
use crate::domain::run::summary::Summary;
use crate::util::text;

const SHOWN_CHARACTERS: usize = 2000;
/// From this many findings on, a list of them comes first.
pub(super) const INDEXED_FINDINGS: usize = 3;
const SHOWN_FILES: usize = 10;
const SHOWN_CODE_LINES: usize = 14;

pub(crate) fn summary_lines(summary: &Summary) -> Lines {
    let mut lines = Lines::default();
    lines.add(
        if summary.verdict == Some(Verdict::RequestChanges) {
            Style::Blocker
        } else {
            Style::Strong
        },
        format!(
            "{}: {}",
            wording::headline(summary),
            text::one_line(&summary.name())
        ),
    );
    lines.add(Style::Plain, wording::tests_run(summary));
    check_plain::add_table(&mut lines, &tests_table::rows_of(summary));
    if let Some(answers) = &summary.check {
        check_plain::add_answers(&mut lines, &answers.beside_findings());
    }
    lines.add_gap();
    lines.add_indented(
        Style::Plain,
        &text::shorten(&summary.summary, SHOWN_CHARACTERS),
    );
    lines.add_gap();
    if summary.findings.len() >= INDEXED_FINDINGS {
        for (entry, number) in summary.findings.iter().zip(1..) {
            lines.add(
                Style::Plain,
                format!(
                    "{number:2}. {} {}",
                    entry.finding.severity,
                    text::one_line(&entry.finding.title)
                ),
            );
        }
        lines.add_gap();
    }
    lines.append(findings_lines(summary));
    lines.add_gap();
    for entry in summary
        .dropped
        .iter()
        .filter(|entry| entry.outcome == Outcome::Resolved)
    {
        lines.add(
            Style::Added,
            format!(
                "Resolved: {} {}",
                entry.id,
                text::one_line(&entry.finding.title)
            ),
        );
        lines.add_indented(
            Style::Quiet,
            &wording::no_test_decided(summary, entry).unwrap_or_default(),
        );
    }
    // After a failure, "0 findings" would read as a result.
    let has_a_result =
        summary.reason.is_none() || summary.verdict.is_some() || !summary.findings.is_empty();
    let findings = if has_a_result {
        format!("{}; ", wording::findings(summary))
    } else {
        String::new()
    };
    lines.add(
        Style::Plain,
        format!(
            "{findings}{}; {}.",
            wording::coverage(summary),
            wording::cost(summary)
        ),
    );
    lines.append(not_reviewed_lines(&wording::not_reviewed(summary)));
    wording::cautions(summary)
        .iter()
        .for_each(|caution| lines.add(Style::Risk, caution));
    lines.add(Style::Quiet, format!("Written by {}.", summary.written_by));
    if let Some(url) = &summary.draft_url {
        lines.add(Style::Plain, format!("The draft: {url}"));
    }
    lines
}

pub(crate) fn not_reviewed_lines(files: &[&FileCoverage]) -> Lines {
    let mut lines = Lines::default();
    for file in files.iter().take(SHOWN_FILES) {
        let style = if file.is_gap() {
            Style::Risk
        } else {
            Style::Plain
        };
        let reason = file.reason.as_deref().unwrap_or_default();
        lines.add(
            style,
            format!("Not reviewed: {} ({reason})", text::one_line(&file.path)),
        );
    }
    if files.len() > SHOWN_FILES {
        lines.add(
            Style::Plain,
            format!(
                "Not reviewed: {} more, which the report lists",
                files.len() - SHOWN_FILES
            ),
        );
    }
    lines
}

pub(crate) fn findings_lines(summary: &Summary) -> Lines {
    let mut lines = Lines::default();
    for entry in &summary.findings {
        lines.add_gap();
        let evidence = entry.evidence(&summary.receipts);
        add_heading(&mut lines, &entry.finding, &evidence, &summary.head);
        add_code(&mut lines, entry);
        add_finding(
            &mut lines,
            &entry.finding,
            entry.code.as_ref(),
            &evidence,
            &summary.head,
            SHOWN_CHARACTERS,
        );
        lines.add_indented(Style::Quiet, &wording::not_tried(entry).unwrap_or_default());
        lines.add_indented(
            Style::Quiet,
            &wording::no_test_decided(summary, entry).unwrap_or_default(),
        );
        let id = &entry.id;
        let apply = if repair::has_a_fix(entry, &summary.receipts) {
            format!("host apply {id}  ·  ")
        } else {
            String::new()
        };
        lines.add(
            Style::Command,
            format!("Next: {apply}host ask {id} \"...\"  ·  host dismiss {id}"),
        );
    }
    lines
}

/// `reports` has one for each finding.
pub(crate) fn draft_text(
    draft: &Draft,
    reports: &[TrialReport],
    receipts: &[Receipt],
    head: &str,
) -> String {
    let mut lines = Lines::default();
    lines.add(Style::Plain, "Draft:");
    lines.add_indented(Style::Plain, &draft.summary);
    for (finding, report) in draft.findings.iter().zip(reports) {
        let evidence = Evidence::of(
            finding,
            report.trial.as_ref(),
            report.fix_check.as_ref(),
            receipts,
        );
        lines.add_gap();
        add_heading(&mut lines, finding, &evidence, head);
        add_finding(&mut lines, finding, None, &evidence, head, usize::MAX);
        for receipt in &evidence.receipts {
            lines.add(Style::Quiet, receipt.statement(text::one_line));
        }
    }
    for judgement in &draft.judgements {
        lines.add_gap();
        lines.add(
            Style::Plain,
            format!("{} {}", judgement.id, wit_name(judgement.ruling)),
        );
        lines.add_indented(Style::Plain, &judgement.reason);
    }
    lines.text()
}

pub(crate) fn estimate_text(estimate: &Estimate) -> String {
    let range =
        |[least, most]: [u64; 2]| format!("{}k to {}k tokens", least / 1000, most.div_ceil(1000));
    let mut lines = vec![format!(
        "{} of {} would be reviewed.",
        estimate.reviewed_files,
        text::count(estimate.changed_files, "changed file")
    )];
    for pass in &estimate.passes {
        lines.push(format!(
            "  {:12} {:22} {}",
            pass.name,
            range(pass.tokens),
            pass.model.as_deref().unwrap_or("no model is set")
        ));
    }
    let usd = match estimate.usd {
        None => "; the price is not known".into(),
        Some([_, 0.0]) => String::new(),
        Some([least, most]) => format!(", ${least:.2} to ${most:.2}"),
    };
    lines.push(format!(
        "In all: {}{usd}. No model was asked.",
        range(estimate.tokens)
    ));
    lines.join("\n")
}

fn add_heading(lines: &mut Lines, finding: &Finding, evidence: &Evidence, head: &str) {
    let label = if evidence.state.is_verified() {
        evidence.label(head)
    } else {
        format!("({})", evidence.label(head))
    };
    let style = if finding.severity.is_blocker() {
        Style::Blocker
    } else {
        Style::Risk
    };
    lines.add(
        style,
        text::one_line(&format!(
            "{} {label} {}: {}",
            finding.severity,
            finding.place(),
            finding.title
        )),
    );
}

fn add_code(lines: &mut Lines, entry: &LedgerEntry) {
    let (Some(excerpt), Some(own)) = (&entry.code, entry.finding.lines) else {
        return;
    };
    let near = excerpt
        .lines
        .iter()
        .zip(excerpt.first..)
        .filter(|(_, number)| (own.first.saturating_sub(1)..=own.last + 1).contains(number));
    for (code, number) in near.take(SHOWN_CODE_LINES) {
        let (style, mark) = if (own.first..=own.last).contains(&number) {
            (Style::Strong, '>')
        } else {
            (Style::Quiet, ' ')
        };
        lines.add_code(style, "  ", &format!("{mark}{number:4} | {code}"));
    }
}

/// `excerpt` is the code at its place.
fn add_finding(
    lines: &mut Lines,
    finding: &Finding,
    excerpt: Option<&Excerpt>,
    evidence: &Evidence,
    head: &str,
    room: usize,
) {
    let code = &text::one_line;
    lines.add_indented(Style::Plain, &text::shorten(finding.body.trim_end(), room));
    let failure = evidence
        .outcome(head, code)
        .map(|exhibit| (Style::Removed, exhibit));
    let suggestion = suggestion_as_diff(finding, excerpt).map(|diff| Exhibit {
        text: text::shorten(&diff.text, room),
        ..diff
    });
    let patches = evidence
        .tests(code)
        .into_iter()
        .chain(evidence.fix(code))
        .chain(suggestion);
    for (style, exhibit) in failure
        .into_iter()
        .chain(patches.map(|exhibit| (Style::Plain, exhibit)))
    {
        lines.add(Style::Strong, exhibit.caption);
        if exhibit.language == "diff" {
            lines.add_diff("  ", &exhibit.text);
        } else {
            lines.add_code(style, "  ", &exhibit.text);
        }
    }
    let style = if evidence.has_a_harmful_fix() {
        Style::Blocker
    } else {
        Style::Plain
    };
    lines.add(style, evidence.fix_result(code).unwrap_or_default());
}
