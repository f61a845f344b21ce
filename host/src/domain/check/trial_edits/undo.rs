//! The trial edit that puts a hunk back as it was.

use super::change::{Change, is_a_dead_end};
use super::edit::{Kind, Replacement, SHOWN_CHARACTERS, TrialEdit};
use super::hunk_shape::{added_to, swaps_a_value};
use super::tokens::{Family, Token, is_one_of};
use crate::domain::change::diff::Edit;
use crate::util::text;
use std::ops::Range;

/// Without one of these, lines that are only removed were most often dead.
const CHECKS: &str = "if raise throw assert";
const DEFINITIONS: &str = "def class fn func function struct enum trait impl type";

fn has_any(tokens: &[Token], words: &str) -> bool {
    tokens.iter().any(|token| is_one_of(token.text, words))
}

/// A definition has a keyword and then a name, which `node.type` has not.
fn defines(tokens: &[Token]) -> bool {
    let is_one = |pair: &[Token]| is_one_of(pair[0].text, DEFINITIONS) && pair[1].is_word();
    tokens.windows(2).any(is_one)
}

/// Whether the same statement only gains strings, as a list of names does.
fn gains_entries(old: &[Token], new: &[Token]) -> bool {
    let added = added_to(old, new).unwrap_or_default();
    !added.is_empty() && added.iter().all(|text| text.starts_with(['"', '\'']))
}

impl Change<'_> {
    pub(super) fn undoing(&self, hunk: &Edit) -> Option<TrialEdit> {
        let old = self.base.tokens_on(&hunk.before);
        let new = self.head.tokens_on(&hunk.after);
        let bytes = self.head.bytes_of(&hunk.after);
        // A new file has no place to be undone at.
        if self.base.text.is_empty() || self.head.text.is_empty() {
            return None;
        }
        // A formatter may have moved the lines above the real change.
        let alike = old
            .iter()
            .zip(&new)
            .take_while(|(old, new)| old.text == new.text);
        let place = new
            .get(alike.count())
            .or(new.last())
            .map_or(bytes.start.min(self.head.text.len() - 1), |first| {
                first.start
            });
        if self.only_declares(&old, &new, place) || self.may_do_nothing(hunk, &old, &new) {
            return None;
        }
        let old_text = self.base.text_of(&hunk.before);
        let lines = |range: &Range<u32>| text::count(range.len(), "line");
        let words = match (hunk.before.len(), hunk.after.len()) {
            (0, _) => format!("the {} added here taken out", lines(&hunk.after)),
            (_, 0) => format!("the {} removed here put back", lines(&hunk.before)),
            (1, 1) => format!(
                "put back as `{}`",
                text::shorten(old_text.trim(), SHOWN_CHARACTERS)
            ),
            _ => format!("the change to {} undone", lines(&hunk.after)),
        };
        let edit = self.edit(Kind::Undo, hunk, place);
        Some(TrialEdit {
            words,
            replacement: Replacement {
                bytes,
                text: old_text.into(),
            },
            ..edit
        })
    }

    /// A definition that nothing uses can come and go unseen, and so can a signature. A new function gets a crash, which says more.
    fn only_declares(&self, old: &[Token], new: &[Token], place: usize) -> bool {
        if self.is_in_a_function(place) {
            let is_in_a_heading = self
                .outline
                .is_some_and(|outline| outline.statement_at(place).is_none());
            return (is_in_a_heading && !new.is_empty() && !swaps_a_value(old, new))
                || defines(old) != defines(new);
        }
        let is_an_annotation = |tokens: &[Token]| {
            self.family == Family::Python
                && matches!(tokens, [name, colon, ..] if name.is_word() && colon.text == ":")
        };
        // In Rust, `$` marks a macro, which may never be expanded.
        let declares = |tokens: &[Token]| {
            defines(tokens)
                || is_an_annotation(tokens)
                || has_any(tokens, "= $")
                || tokens.last().is_some_and(|last| last.text == "{")
        };
        (declares(old) || declares(new)) && !swaps_a_value(old, new) && !gains_entries(old, new)
    }

    fn may_do_nothing(&self, hunk: &Edit, old: &[Token], new: &[Token]) -> bool {
        let old_text = self.base.text_of(&hunk.before);
        let has_only_moved = old.is_empty() && !hunk.after.clone().any(|line| self.is_new(line));
        // The compiler may leave `#[cfg]` out here, and `err` is most often nil by its last return.
        old_text.contains("#[cfg(")
            || old_text.trim() == "return err"
            || self.is_exempt(&hunk.after)
            || has_only_moved
            || new.iter().any(is_a_dead_end)
            || (new.is_empty() && !has_any(old, CHECKS))
    }
}
