//! The trial edits that change one condition, operator or value.

use super::change::{Change, is_a_dead_end};
use super::edit::{Kind, Replacement, SHOWN_CHARACTERS, TrialEdit};
use super::tokens::{Family, Token, is_one_of};
use crate::domain::change::diff::Edit;
use crate::domain::change::path::file_name::{ending_of, is_among};
use crate::util::text;
use std::ops::Range;

/// No person wrote a longer one.
const MAX_LINE_BYTES: usize = 1000;

/// Each operator, and what takes its place. The earlier, the more it says where no test notices.
const SWAPS: [(&str, &str); 16] = [
    ("==", "!="),
    ("!=", "=="),
    ("===", "!=="),
    ("!==", "==="),
    ("and", "or"),
    ("or", "and"),
    ("&&", "||"),
    ("||", "&&"),
    ("//", "*"),
    ("/", "*"),
    ("*", "+"),
    ("%", "*"),
    ("+", "-"),
    ("-", "+"),
    ("+=", "-="),
    ("-=", "+="),
];
/// These move a limit by one.
const BOUNDARIES: [(&str, &str); 4] = [("<", "<="), ("<=", "<"), (">", ">="), (">=", ">")];
const OPPOSITES: [(&str, &str); 6] = [
    ("True", "False"),
    ("False", "True"),
    ("true", "false"),
    ("false", "true"),
    ("min", "max"),
    ("max", "min"),
];

fn is_a_position(token: &Token) -> bool {
    let name = token.text.to_lowercase();
    let endings = ["idx", "index", "pos"];
    is_among(&name, "i j k") || endings.iter().any(|ending| name.ends_with(ending))
}

impl Change<'_> {
    pub(super) fn aimed_edits(&self, hunk: &Edit) -> Vec<TrialEdit> {
        let mut edits = Vec::new();
        let mut lines = Vec::from_iter(hunk.after.clone().map(|line| line..line + 1));
        lines.retain(|line| {
            self.head.text_of(line).len() <= MAX_LINE_BYTES
                && self.is_new(line.start)
                && !self.is_exempt(line)
                && !self.guards_a_dead_end(line)
                && !self.is_an_assertion(line)
        });
        for index in lines.iter().flat_map(|line| self.head.indexes_on(line)) {
            let token = self.head.tokens[index];
            let found = self.edit_at(index);
            let Some((kind, bytes, replacement)) =
                found.filter(|_| self.is_in_a_function(token.start))
            else {
                continue;
            };
            let was = text::shorten(
                &text::one_line(&self.head.text[bytes.clone()]),
                SHOWN_CHARACTERS,
            );
            let mut edit = self.edit(kind, hunk, token.start);
            if kind == Kind::Condition {
                edit.words = format!("`{was}` became false");
                edit.probe = self.probe_of_branch(&bytes);
            } else {
                edit.words = format!("`{was}` became `{replacement}`");
            }
            edit.replacement = Replacement {
                bytes,
                text: replacement,
            };
            edits.push(edit);
        }
        edits
    }

    /// It holds for every input, unless a programmer has erred.
    fn is_an_assertion(&self, line: &Range<u32>) -> bool {
        let first = self.head.tokens[self.head.indexes_on(line)].first();
        first.is_some_and(|token| is_one_of(token.text, "assert assert_eq assert_ne"))
    }

    fn guards_a_dead_end(&self, line: &Range<u32>) -> bool {
        let tokens = &self.head.tokens;
        let mut indexes = self.head.indexes_on(line);
        let keyword = indexes.find(|index| is_one_of(tokens[*index].text, "if elif"));
        let Some(condition) = keyword.and_then(|index| self.condition_after(index)) else {
            return false;
        };
        let after = self.head.tokens_in(&(condition.end..self.head.text.len()));
        let mut words = after.iter().filter(|token| token.is_word());
        let first = words.find(|word| !is_one_of(word.text, "raise throw new"));
        first.is_some_and(is_a_dead_end)
    }

    fn edit_at(&self, index: usize) -> Option<(Kind, Range<usize>, String)> {
        let text = self.head.text;
        let token = self.head.tokens[index];
        if matches!(token.text, "if" | "elif") {
            let bytes = self.condition_after(index)?;
            // It keeps the old text, so that each name in it is still used.
            let never = match self.family {
                Family::Python => "False and",
                _ if matches!(ending_of(self.path), "c" | "h") => "0 &&",
                _ => "false &&",
            };
            return Some((
                Kind::Condition,
                bytes.clone(),
                format!("{never} ({})", &text[bytes]),
            ));
        }
        let before = self.head.tokens.get(index.checked_sub(1)?)?;
        let after = self.head.tokens.get(index + 1);
        let swapped = |kind, table: &[(&str, &str)]| {
            let (_, other) = table.iter().find(|(own, _)| *own == token.text)?;
            Some((kind, token.start..token.end(), other.to_string()))
        };
        // Without spaces, such a sign is more often a part of a type or a pattern.
        let stands_alone = text[..token.start].ends_with(' ')
            && text[token.end()..].starts_with([' ', '\n', '\r']);
        let touches_text =
            before.text.starts_with(['"', '\'', '`']) || after.is_some_and(Token::is_message);
        if stands_alone
            && !(touches_text && matches!(token.text, "+" | "%" | "*" | "+="))
            && !before.names_an_error()
        {
            // Two positions that are compared are seldom ever equal.
            let compares_positions = is_a_position(before) && after.is_some_and(is_a_position);
            let boundary = swapped(Kind::Boundary, &BOUNDARIES).filter(|_| !compares_positions);
            let edit = swapped(Kind::Operator, &SWAPS).or(boundary);
            if edit.is_some() {
                return edit;
            }
        }
        if matches!(token.text, "min" | "max") && after.is_some_and(|after| after.text == "(")
            || before.text == "return"
        {
            let edit = swapped(Kind::Value, &OPPOSITES);
            if edit.is_some() {
                return edit;
            }
        }
        let number: u32 = token.text.parse().ok()?;
        // A number such as -1 most often only stands for "none".
        let is_negative = before.text == "-" && before.end() == token.start;
        (matches!(before.text, "+" | "-" | "==" | "===" | "return") && !is_negative).then(|| {
            (
                Kind::Value,
                token.start..token.end(),
                (u64::from(number) + 1).to_string(),
            )
        })
    }

    /// None where it binds names, or only passes an error on.
    fn condition_after(&self, keyword: usize) -> Option<Range<usize>> {
        let mut rest = &self.head.tokens[keyword + 1..];
        let end_mark = match self.family {
            Family::Python => ":",
            Family::Rust | Family::Go => "{",
            Family::LikeC => {
                rest = rest.split_first().filter(|(first, _)| first.text == "(")?.1;
                ")"
            }
        };
        let mut depth = 0;
        let mut start = 0;
        for (index, token) in rest.iter().enumerate() {
            match token.text {
                mark if mark == end_mark && depth == 0 => {
                    let condition = &rest[start..index];
                    let is_plumbing = condition.iter().any(|token| {
                        token.names_an_error()
                            || is_one_of(token.text, "let TYPE_CHECKING __name__")
                    });
                    let bytes = condition.first()?.start..condition.last()?.end();
                    return (!is_plumbing).then_some(bytes);
                }
                ";" if depth == 0 => start = index + 1,
                "else" | "=>" if depth == 0 => return None,
                _ => depth += token.nesting(),
            }
            if depth < 0 {
                return None;
            }
        }
        None
    }
}
