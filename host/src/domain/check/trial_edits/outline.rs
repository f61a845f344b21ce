//! Where a file's functions and statements are, as its parser sees them.

use serde::{Deserialize, Serialize};
use std::ops::Range;

/// A search for what holds a place looks back over so many others.
const MAX_NESTED: usize = 1000;

/// Both lists are in the order of their starts.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Outline {
    pub functions: Vec<Range<usize>>,
    /// Only those within functions.
    pub statements: Vec<Statement>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Statement {
    pub bytes: Range<usize>,
    /// The start of the block that holds it.
    pub block: usize,
    /// It is a whole branch, with no braces around it.
    pub is_bare: bool,
}

impl Outline {
    /// Whether each place is in this text, and in its order.
    pub(crate) fn fits(&self, text: &str) -> bool {
        let is_a_part =
            |bytes: &Range<usize>| !bytes.is_empty() && text.get(bytes.clone()).is_some();
        let is_sound = |one: &Statement| is_a_part(&one.bytes) && one.block <= one.bytes.start;
        self.functions.iter().all(is_a_part)
            && self.functions.is_sorted_by_key(|bytes| bytes.start)
            && self.statements.iter().all(is_sound)
            && self.statements.is_sorted_by_key(|one| one.bytes.start)
    }

    /// The innermost.
    pub(super) fn function_at(&self, byte: usize) -> Option<&Range<usize>> {
        let started = self.functions.partition_point(|range| range.start <= byte);
        let nearest = self.functions[..started].iter().rev();
        nearest.take(MAX_NESTED).find(|range| range.contains(&byte))
    }

    /// The innermost.
    pub(super) fn statement_at(&self, byte: usize) -> Option<&Statement> {
        let function = self.function_at(byte)?;
        let started = self.starting_in(function.start..byte + 1);
        let nearest = started.iter().rev();
        nearest
            .take(MAX_NESTED)
            .find(|found| found.bytes.contains(&byte))
    }

    /// The first bytes of the function and of the statements that hold this place.
    pub(super) fn starts_around(&self, byte: usize) -> Vec<usize> {
        let Some(function) = self.function_at(byte) else {
            return vec![];
        };
        let nearest = self.starting_in(function.start..byte + 1).iter().rev();
        let around = nearest
            .take(MAX_NESTED)
            .filter(|found| found.bytes.contains(&byte));
        around
            .map(|found| found.bytes.start)
            .chain([function.start])
            .collect()
    }

    pub(super) fn starting_in(&self, bytes: Range<usize>) -> &[Statement] {
        let first_from = |byte| {
            self.statements
                .partition_point(|statement| statement.bytes.start < byte)
        };
        let found = first_from(bytes.start)..first_from(bytes.end);
        self.statements.get(found).unwrap_or_default()
    }
}
