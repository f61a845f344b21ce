//! A crash that is put before a statement. Where every test still passes, none of them runs that statement.

use super::change::{Change, is_a_dead_end};
use super::crash_code::CrashCode;
use super::edit::{Kind, Probe, Replacement, TrialEdit};
use super::outline::Statement;
use super::tokens::{Family, Token, is_one_of};
use crate::domain::change::diff::Edit;
use std::ops::Range;

/// What these return is only for a person who debugs, or only a hint.
const UNTESTED_FUNCTIONS: &str = "__repr__ fmt GoString size_hint";
/// A function's name is among its first tokens.
const HEADING_TOKENS: usize = 8;

impl Change<'_> {
    /// One for each block that starts in the hunk: a function's body, a branch, a case.
    pub(super) fn crashes(&self, hunk: &Edit) -> Vec<TrialEdit> {
        // One line in other words is most often a mechanical change.
        let Some(outline) = self.outline.filter(|_| hunk.after.len() > 1) else {
            return vec![];
        };
        let mut edits = Vec::new();
        for statement in outline.starting_in(self.head.bytes_of(&hunk.after)) {
            let start = statement.bytes.start;
            let earlier = self.head.tokens_in(&(statement.block..start));
            // Comments and logging have no tokens.
            let is_first = earlier.iter().all(|token| token.text == "{")
                || outline.starting_in(statement.block..start).is_empty();
            let Some(function) = outline.function_at(start).filter(|_| is_first) else {
                continue;
            };
            let Some(probe) = self.probe_before(statement) else {
                continue;
            };
            let is_its_body = outline
                .starting_in(function.start..statement.block)
                .is_empty();
            let kind = if is_its_body {
                Kind::CrashInFunction
            } else {
                Kind::CrashInBranch
            };
            if self.is_worth_running(statement, function, kind) {
                edits.push(TrialEdit {
                    words: "a crash put before this line".into(),
                    replacement: probe.crash,
                    ..self.edit(kind, hunk, start)
                });
            }
        }
        edits
    }

    fn is_worth_running(&self, statement: &Statement, function: &Range<usize>, kind: Kind) -> bool {
        let own = self.head.tokens_in(&statement.bytes);
        let Some(first) = own.first() else {
            return false;
        };
        let before = self.head.tokens_in(&(function.start..first.start));
        let opening_line = before.last().map_or(first.line, |last| last.line);
        let opening = self.head.tokens_on(&(opening_line..opening_line + 1));
        // A dot starts Python's `...`.
        let does_nothing = is_one_of(first.text, "pass . break");
        let names_an_error = opening.iter().any(Token::names_an_error);
        let passes_an_error_on = kind == Kind::CrashInBranch && names_an_error;
        let is_untested =
            |pair: &[Token]| is_one_of(pair[0].text, UNTESTED_FUNCTIONS) && pair[1].text == "(";
        !does_nothing
            && !passes_an_error_on
            && !before.windows(2).take(HEADING_TOKENS).any(is_untested)
            && !own.iter().take(3).any(is_a_dead_end)
            && self.is_new(first.line)
            && !self.is_exempt(&(opening_line..first.line + 1))
    }

    pub(super) fn probe_at(&self, byte: usize) -> Option<Probe> {
        self.probe_before(self.outline?.statement_at(byte)?)
    }

    pub(super) fn probe_of_branch(&self, condition: &Range<usize>) -> Option<Probe> {
        let outline = self.outline?;
        let whole = outline.statement_at(condition.start)?;
        let first = outline
            .starting_in(condition.end..whole.bytes.end)
            .first()?;
        let between = self.head.tokens_in(&(condition.end..first.bytes.start));
        if !between.iter().all(|token| is_one_of(token.text, ") { :")) {
            return None;
        }
        Some(Probe {
            is_of_a_branch: true,
            ..self.probe_before(first)?
        })
    }

    fn probe_before(&self, statement: &Statement) -> Option<Probe> {
        let code = CrashCode::of(self.path)?;
        let put = |code| self.put_before(statement, code);
        let line = self.head.line_at(statement.bytes.start);
        let before = self.head.lines[line as usize]..statement.bytes.start;
        Some(Probe {
            line: line + 1,
            starts_its_line: self.head.tokens_in(&before).is_empty(),
            crash: put(code.crash),
            hang: put(code.hang),
            compile_error: code.compile_error.map(put),
            is_of_a_branch: false,
        })
    }

    fn put_before(&self, statement: &Statement, code: &str) -> Replacement {
        let start = statement.bytes.start;
        if statement.is_bare {
            let own = &self.head.text[statement.bytes.clone()];
            return Replacement {
                bytes: statement.bytes.clone(),
                text: format!("{{ {code} {own} }}"),
            };
        }
        let line_start = self.head.lines[self.head.line_at(start) as usize];
        let indent = &self.head.text[line_start..start];
        let text = match self.family {
            Family::Python if indent.trim().is_empty() => format!("{code}\n{indent}"),
            Family::Python => format!("{code}; "),
            _ => format!("{code} "),
        };
        Replacement {
            bytes: start..start,
            text,
        }
    }
}
