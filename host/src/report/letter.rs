//! The review as GitHub will show it. All that a model wrote goes through `inert`.

use super::{Evidence, RULINGS_ID, rulings, wording};
use crate::inert;
use crate::pr::PullRequest;
use crate::pr::anchor::{self, Anchor, ListedFile};
use crate::review::{Booked, Summary};
use crate::store::letter::{Letter, LetterComment, MAX_TEXT};
use crate::text;

const LISTED_FILES: usize = 30;

pub fn letter(summary: &Summary, server: &str, pr: &PullRequest, listed: &[ListedFile]) -> Letter {
    let home = format!("{server}/{}", summary.repository);
    let first_file = || Anchor {
        path: listed
            .first()
            .map(|file| file.filename.clone())
            .or(pr.files.first().map(|file| file.path.clone()))
            .unwrap_or_default(),
        lines: None,
    };
    let comment = |booked: &Booked| LetterComment {
        id: booked.id.clone(),
        // A later push may have taken an earlier finding's file out of the diff.
        anchor: pr
            .file(&booked.finding.path)
            .map_or_else(first_file, |file| anchor::anchor(&booked.finding, file, listed)),
        on_lines: comment(summary, booked, &home, true),
        on_file: comment(summary, booked, &home, false),
    };
    // A reply would publish at once, and the browser's submit box overwrites the body.
    let rulings = rulings::comment(summary).map(|text| text + &signature(summary));
    let rulings = rulings.map(|text| LetterComment {
        id: RULINGS_ID.into(),
        anchor: first_file(),
        on_lines: text.clone(),
        on_file: text,
    });
    let comments = summary.findings.iter().filter(|booked| booked.in_draft).map(comment).chain(rulings);
    Letter {
        format: Letter::FORMAT,
        run: summary.run.clone(),
        server: server.into(),
        repository: summary.repository.clone(),
        number: summary.number,
        head: summary.head.clone(),
        body: body(summary, &home),
        comments: comments.filter(|_| !pr.files.is_empty()).collect(),
    }
}

fn body(summary: &Summary, home: &str) -> String {
    let findings = wording::findings(summary);
    let before = format!(
        "**Draftbox's advice: {}.** {findings}; {}.",
        wording::verdict(summary),
        wording::coverage(summary)
    );
    let skipped = wording::not_reviewed(summary);
    let mut after = String::from(if skipped.is_empty() { "" } else { "**Not reviewed**\n\n" });
    for file in skipped.iter().take(LISTED_FILES) {
        after += &format!(
            "- {} ({})\n",
            inert::code_span(&text::shorten(&file.path, 200)),
            file.reason.as_deref().unwrap_or_default()
        );
    }
    if skipped.len() > LISTED_FILES {
        after += &format!("- and {} more\n", skipped.len() - LISTED_FILES);
    }
    around(&before, &summary.summary, &format!("{after}\n{}", signature(summary)), home)
}

fn comment(summary: &Summary, booked: &Booked, home: &str, is_on_lines: bool) -> String {
    let finding = &booked.finding;
    let evidence = Evidence::new(&finding.evidence, &summary.receipts);
    let mut before =
        format!("**{} · {}** · {}", finding.severity, evidence.label(), inert::line(&finding.title));
    if booked.outcome == crate::review::Outcome::Disputed {
        before += " (disputed)";
    }
    if !is_on_lines {
        let path = inert::code_span(&text::shorten(&finding.path, 1000));
        before += &wording::lines(finding)
            .map_or(format!("\n\nIn {path}:"), |lines| format!("\n\n{lines} in {path}:"));
    }
    let suggestion = match &finding.suggestion {
        Some(code) if is_on_lines => inert::code_block("suggestion", code) + "\n\n",
        Some(code) => format!("Suggested in their place:\n\n{}\n\n", inert::code_block("", code)),
        None => String::new(),
    };
    around(&before, &finding.body, &(suggestion + &evidence.markdown() + &signature(summary)), home)
}

/// The model's text is the part that gives way to the size limit.
fn around(before: &str, text: &str, after: &str, home: &str) -> String {
    let room = MAX_TEXT.saturating_sub(before.chars().count() + after.chars().count() + 4);
    format!(
        "{before}\n\n{}\n\n{}",
        inert::markdown_within(text, Some(home), room).trim_end(),
        after.trim_start()
    )
}

fn signature(summary: &Summary) -> String {
    format!("_Draftbox. Written by {}._", inert::line(&summary.written_by))
}
