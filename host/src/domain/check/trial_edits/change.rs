//! One file before and after the change, and which of its hunks and lines can matter to a test.

use super::edit::{Kind, TrialEdit};
use super::hunk_shape::{self, Shape};
use super::outline::Outline;
use super::tokens::{self, Family, Token};
use crate::domain::change::diff::Edit;
use crate::util::text::without_spaces;
use regex::Regex;
use std::collections::HashSet;
use std::ops::Range;
use std::sync::LazyLock;

/// How code asks which system it is on, and how a project leaves code out of its coverage.
static EXEMPTING: LazyLock<Regex> = LazyLock::new(|| {
    let signs = [
        r"(sys|process|os)\.platform|platform\.system|os\.name|sys\.version_info",
        r"runtime\.GOOS|target_os|cfg!\(windows|WIN|WINDOWS|(?i:_?is_?windows)",
        r"no cover|(istanbul|c8|v8) ignore",
    ];
    let words = signs.join("|");
    Regex::new(&format!(r"\b({words})\b")).expect("the pattern is valid")
});

/// A warning with its message takes up to so many lines, before or after the code that it is about.
const WARNING_LINES: u32 = 9;

/// A branch that starts with one of these is for a programmer's error, or for what no test can bring about.
const DEAD_ENDS: [&str; 8] = [
    "panic",
    "abort",
    "handle_alloc_error",
    "unreachable",
    "unreachable_unchecked",
    "unimplemented",
    "NotImplementedError",
    "AssertionError",
];

pub(super) fn is_a_dead_end(token: &Token) -> bool {
    DEAD_ENDS.contains(&token.text)
}

pub(super) struct Side<'a> {
    pub text: &'a str,
    pub tokens: Vec<Token<'a>>,
    words: HashSet<&'a str>,
    /// Where each line starts, and then the end of the text.
    pub lines: Vec<usize>,
}

impl<'a> Side<'a> {
    pub(super) fn of(family: Family, text: &'a str) -> Self {
        let tokens = tokens::of(family, text);
        let mut lines = vec![0];
        for line in text.split_inclusive('\n') {
            lines.push(lines[lines.len() - 1] + line.len());
        }
        Self {
            text,
            words: tokens.iter().map(|token| token.text).collect(),
            tokens,
            lines,
        }
    }

    /// The indexes of the tokens on these lines.
    pub(super) fn indexes_on(&self, lines: &Range<u32>) -> Range<usize> {
        let first_from = |line: u32| self.tokens.partition_point(|token| token.line < line);
        first_from(lines.start)..first_from(lines.end)
    }

    /// Without the commas and quotes that a formatter may change.
    pub(super) fn tokens_on(&self, lines: &Range<u32>) -> Vec<Token<'a>> {
        let mut own = self.tokens[self.indexes_on(lines)].to_vec();
        own.retain(|token| !matches!(token.text, "," | ";"));
        own
    }

    pub(super) fn bytes_of(&self, lines: &Range<u32>) -> Range<usize> {
        self.lines[lines.start as usize]..self.lines[lines.end as usize]
    }

    pub(super) fn text_of(&self, lines: &Range<u32>) -> &'a str {
        &self.text[self.bytes_of(lines)]
    }

    pub(super) fn tokens_in(&self, bytes: &Range<usize>) -> &[Token<'a>] {
        let first_from = |byte| self.tokens.partition_point(|token| token.start < byte);
        &self.tokens[first_from(bytes.start)..first_from(bytes.end)]
    }

    /// The index of the line that holds this byte.
    pub(super) fn line_at(&self, byte: usize) -> u32 {
        self.lines.partition_point(|start| *start <= byte) as u32 - 1
    }
}

pub(super) struct Change<'a> {
    pub path: &'a str,
    pub family: Family,
    pub base: Side<'a>,
    pub head: Side<'a>,
    /// Of the head. None where no parser reads it.
    pub outline: Option<&'a Outline>,
    /// Of all changed files, without the spaces that a formatter may move. One that the head still has was only moved.
    pub removed_lines: &'a HashSet<String>,
}

impl Change<'_> {
    pub(super) fn shape_of(&self, hunk: &Edit) -> Shape {
        let old = self.base.tokens_on(&hunk.before);
        hunk_shape::of(self.path, &old, &self.head.tokens_on(&hunk.after))
    }

    /// Whether it changes only comments, logging, layout, messages or names.
    pub(super) fn cannot_matter(&self, hunk: &Edit) -> bool {
        let old = self.base.tokens_on(&hunk.before);
        let new = self.head.tokens_on(&hunk.after);
        let is_alike = |(old, new): (&Token, &Token)| {
            let is_renamed = old.is_word()
                && new.is_word()
                && !self.head.words.contains(old.text)
                && !self.base.words.contains(new.text);
            let unquoted = |token: &Token| token.text.trim_matches(['"', '\'']).to_owned();
            unquoted(old) == unquoted(new)
                || (is_renamed && !hunk_shape::swaps_a_value(&[*old], &[*new]))
                || (old.is_message() && new.is_message())
        };
        // In Python, a line's indentation says which block it is in.
        let indent = |side: &Side, tokens: &[Token]| {
            tokens
                .first()
                .map(|first| first.start - side.lines[first.line as usize])
        };
        let has_moved =
            self.family == Family::Python && indent(&self.base, &old) != indent(&self.head, &new);
        old.len() == new.len() && old.iter().zip(&new).all(is_alike) && !has_moved
    }

    /// Whether these lines are for another platform or build, or the project leaves them out of its coverage.
    pub(super) fn is_exempt(&self, lines: &Range<u32>) -> bool {
        let with_line_above = lines.start.saturating_sub(1)..lines.end;
        EXEMPTING.is_match(self.head.text_of(lines))
            || self.head.text_of(&with_line_above).contains("#[cfg(")
    }

    /// Whether the first line of its function, or of a statement around it, is exempt.
    pub(super) fn is_within_exempt_code(&self, byte: usize) -> bool {
        let mut starts = self
            .outline
            .iter()
            .flat_map(|outline| outline.starts_around(byte));
        starts.any(|start| {
            let line = self.head.line_at(start);
            EXEMPTING.is_match(self.head.text_of(&(line..line + 1)))
        })
    }

    pub(super) fn is_new(&self, line: u32) -> bool {
        let text = self.head.text_of(&(line..line + 1));
        !self.removed_lines.contains(&without_spaces(text))
    }

    /// Whether the code at this place comes with a warning that it is on its way out. Few projects test such code.
    pub(super) fn is_deprecated(&self, line: u32) -> bool {
        let last = self.head.lines.len() as u32 - 1;
        let around = line.saturating_sub(WARNING_LINES).min(last)..(line + WARNING_LINES).min(last);
        self.head.text_of(&around).contains("DeprecationWarning")
    }

    /// Outside of functions, code mostly declares things. Without a parser, all code counts as within one.
    pub(super) fn is_in_a_function(&self, byte: usize) -> bool {
        self.outline
            .is_none_or(|outline| outline.function_at(byte).is_some())
    }

    /// An edit of this hunk that is about the code at `place`. It replaces nothing yet.
    pub(super) fn edit(&self, kind: Kind, hunk: &Edit, place: usize) -> TrialEdit {
        let function = self.outline.and_then(|outline| outline.function_at(place));
        TrialEdit {
            path: self.path.into(),
            line: self.head.line_at(place) + 1,
            hunk: hunk.after.start,
            function: function.map(|bytes| bytes.start),
            kind,
            words: String::new(),
            replacement: Default::default(),
            probe: self.probe_at(place),
        }
    }
}
