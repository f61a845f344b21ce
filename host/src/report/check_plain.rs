//! A check's answers, and the table of tests, for the terminal.

use super::check_wording::{self, Tone};
use super::lines::{Lines, Style};
use super::tests_table::{self, Table};
use crate::domain::check::answers::Answers;
use crate::util::text;

fn style_of(tone: Tone) -> Style {
    match tone {
        Tone::Bad => Style::Removed,
        Tone::Doubtful => Style::Risk,
        Tone::Good | Tone::Plain => Style::Plain,
    }
}

/// All that `host check` has to say. `name` is the pull request's.
pub(crate) fn check_screen(answers: &Answers, name: &str) -> Lines {
    let mut lines = Lines::default();
    let style = if answers.has_failure() {
        Style::Blocker
    } else {
        Style::Strong
    };
    lines.add(
        style,
        format!(
            "{}: {}",
            check_wording::headline(answers),
            text::one_line(name)
        ),
    );
    lines.append(check_lines(answers));
    lines
}

pub(crate) fn check_lines(answers: &Answers) -> Lines {
    let mut lines = Lines::default();
    lines.add(Style::Plain, check_wording::what_ran(answers));
    add_table(&mut lines, &tests_table::of_check(answers));
    add_answers(&mut lines, answers);
    lines
}

/// The name comes last, so that a long one leaves the columns in line.
pub(super) fn add_table(lines: &mut Lines, table: &Table) {
    if table.rows.is_empty() {
        return;
    }
    let widest_fix = table
        .rows
        .iter()
        .map(|row| row.fixed.len())
        .fold("with the fix".len(), usize::max);
    let line = |base: &str, head: &str, fixed: &str, rest: &str| {
        let fixed = if table.has_fixes {
            format!("{fixed:widest_fix$}  ")
        } else {
            String::new()
        };
        format!("{base:8}  {head:8}  {fixed}{rest}")
    };
    lines.add_gap();
    lines.add_code(
        Style::Quiet,
        "  ",
        &line("base", "head", "with the fix", "test"),
    );
    for row in &table.rows {
        lines.add_code(
            style_of(row.tone),
            "  ",
            &line(
                row.base,
                row.head,
                row.fixed,
                &format!("{} ({})", row.test, row.note),
            ),
        );
    }
    if table.left_out > 0 {
        lines.add_indented(
            Style::Quiet,
            &format!("and {} more, which --json lists", table.left_out),
        );
    }
}

pub(super) fn add_answers(lines: &mut Lines, answers: &Answers) {
    lines.add_gap();
    for it in check_wording::four_answers(answers) {
        lines.add(
            style_of(it.tone),
            format!("{}: {}.", it.question, it.answer),
        );
    }
    lines.add_gap();
    for detail in check_wording::details(answers, &text::one_line) {
        let style = if detail.tone == Tone::Plain {
            Style::Quiet
        } else {
            style_of(detail.tone)
        };
        lines.add(style, detail.text);
        lines.add_code(Style::Plain, "  | ", &detail.code);
    }
}
