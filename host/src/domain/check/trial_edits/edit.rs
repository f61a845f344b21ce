//! One trial edit, and the probe that goes with it.

use super::crash_code::CrashCode;
use super::tokens::Family;
use std::ops::Range;

pub(super) const SHOWN_CHARACTERS: usize = 60;

/// Finds out whether the tests come to one statement.
#[derive(Clone, Debug)]
pub(crate) struct Probe {
    pub line: u32,
    pub crash: Replacement,
    pub hang: Replacement,
    pub compile_error: Option<Replacement>,
    /// The statement starts the branch that the edit takes away.
    ///
    /// Where tests take that branch, and all goes the same without it, it is only a shortcut.
    pub is_of_a_branch: bool,
    /// No other code stands before it on its line, as a condition may.
    pub starts_its_line: bool,
}

/// In the order in which they are tried.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Kind {
    CrashInFunction,
    Undo,
    Condition,
    CrashInBranch,
    Operator,
    Value,
    Boundary,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Replacement {
    pub(super) bytes: Range<usize>,
    pub(super) text: String,
}

impl Replacement {
    pub(crate) fn applied_to(&self, head: &str) -> String {
        [
            &head[..self.bytes.start],
            &self.text,
            &head[self.bytes.end..],
        ]
        .concat()
    }
}

#[derive(Clone, Debug)]
pub(crate) struct TrialEdit {
    pub path: String,
    pub line: u32,
    /// The first line of its hunk.
    pub(super) hunk: u32,
    /// The first byte of its function.
    pub(super) function: Option<usize>,
    pub(super) kind: Kind,
    /// What it does, for a person.
    pub words: String,
    pub replacement: Replacement,
    pub probe: Option<Probe>,
}

impl TrialEdit {
    /// Whether a maintainer who is shown this edit learns nothing more from the other.
    pub(crate) fn speaks_for(&self, other: &Self) -> bool {
        let is_near = self.kind == Kind::Undo || other.line.abs_diff(self.line) <= 3;
        let is_in_its_function = self.function.is_some() && other.function == self.function;
        other.path == self.path && (is_in_its_function || (other.hunk == self.hunk && is_near))
    }

    /// Whether the other is the same edit of the same code, in another place.
    pub(crate) fn is_repeated_by(&self, other: &Self) -> bool {
        let is_telling = matches!(self.kind, Kind::Undo | Kind::Condition);
        is_telling
            && !self.replacement.text.is_empty()
            && other.replacement.text == self.replacement.text
    }

    /// An edit that stops every test which compiles or loads its file.
    ///
    /// None for a function in a file that needs no build. That no test loads it is then worth showing.
    pub(crate) fn breaking_its_file(&self, head: &str) -> Option<Replacement> {
        let code = CrashCode::of(&self.path)?;
        let line = match Family::of(&self.path)? {
            Family::Rust => code.compile_error?,
            Family::Go => "var _ int = \"\"",
            _ if self.function.is_some() => return None,
            Family::Python | Family::LikeC => code.crash,
        };
        Some(Replacement {
            bytes: head.len()..head.len(),
            text: format!("\n{line}\n"),
        })
    }

    /// Whether both are about the same branch, or the same line.
    pub(crate) fn shares_its_place_with(&self, other: &Self) -> bool {
        let probed = |edit: &Self| edit.probe.as_ref().map_or(edit.line, |probe| probe.line);
        other.path == self.path && (other.line == self.line || probed(other) == probed(self))
    }
}
