//! A check's answers, and the table of tests, as inert Markdown.

use super::check_wording;
use super::tests_table::{self, Table};
use crate::domain::check::answers::Answers;
use crate::domain::findings::inert;
use crate::domain::run::summary::Summary;

/// All that `host check` has to say. `name` is the pull request's.
pub(crate) fn check_markdown(answers: &Answers, name: &str) -> String {
    paragraphs(&[
        format!(
            "## {}: {}",
            check_wording::headline(answers),
            inert::line(name)
        ),
        check_wording::what_ran(answers),
        table(&tests_table::of_check(answers)),
        self::answers(answers),
    ])
}

pub(super) fn paragraphs(parts: &[String]) -> String {
    let trimmed = parts.iter().map(|part| part.trim_end());
    Vec::from_iter(trimmed.filter(|part| !part.is_empty())).join("\n\n") + "\n"
}

pub(super) fn table(table: &Table) -> String {
    if table.rows.is_empty() {
        return String::new();
    }
    let line = |[test, base, head, fixed, note]: [&str; 5]| {
        let fixed = if table.has_fixes {
            format!(" {fixed} |")
        } else {
            String::new()
        };
        format!("| {test} | {base} | {head} |{fixed} {note} |\n")
    };
    let mut text = line(["Test", "Base", "Head", "With the fix", "Note"]) + &line(["---"; 5]);
    for row in &table.rows {
        // A bar would end the cell, even within code, and forges differ on how to escape one.
        let test = inert::code_span(&row.test.replace('|', "¦"));
        text += &line([&test, row.base, row.head, row.fixed, &row.note]);
    }
    if table.left_out > 0 {
        text += &format!("\nAnd {} more, which the JSON lists.\n", table.left_out);
    }
    text
}

pub(super) fn answers(answers: &Answers) -> String {
    let four = check_wording::four_answers(answers);
    let mut parts = vec![
        four.iter()
            .map(|it| format!("- **{}:** {}.\n", it.question, it.answer))
            .collect(),
    ];
    for detail in check_wording::details(answers, &inert::code_span)
        .into_iter()
        .take(40)
    {
        parts.push(detail.text);
        if !detail.code.is_empty() {
            parts.push(inert::code_block("", &detail.code));
        }
    }
    paragraphs(&parts)
}

/// The table of a review's tests, and the check's answers.
pub(super) fn of_review(summary: &Summary) -> String {
    let mut parts = vec![table(&tests_table::rows_of(summary))];
    parts.extend(
        summary
            .check
            .iter()
            .map(|check| answers(&check.beside_findings())),
    );
    paragraphs(&parts)
}
