//! Says where in its file a hunk lies, in a way that a rebase does not change.
//!
//! The text goes into the patch key, so it is a stored format.

use crate::domain::change::diff::{self, Row};
use std::collections::HashMap;

/// The place of each hunk: how far it lies below the nearest line that `base` has only once.
/// None for a hunk that holds such a line itself, since it then fits nowhere else.
pub(crate) fn of_hunks(patch: &str, base: &str) -> Vec<Option<String>> {
    let landmarks = unique_lines(base);
    let rows: Vec<Row> = diff::rows(patch).collect();
    let place_of = |hunk: &[Row]| {
        let first = hunk.iter().find_map(|row| row.old)?;
        let last = hunk.iter().rev().find_map(|row| row.old)?;
        let up_to_its_end = landmarks.partition_point(|(number, _)| *number <= last);
        match landmarks[..up_to_its_end].last() {
            Some((number, _)) if *number >= first => None,
            Some((number, line)) => Some(format!("@@ {} below {line}", first - number)),
            None if base.is_empty() => None,
            None => Some(format!("@@ at {first}")),
        }
    };
    rows.chunk_by(|a, b| a.hunk == b.hunk)
        .map(place_of)
        .collect()
}

/// The lines that occur once, in order, each with its number.
fn unique_lines(text: &str) -> Vec<(u32, &str)> {
    let mut counts: HashMap<&str, u32> = HashMap::new();
    for line in text.lines() {
        *counts.entry(line).or_default() += 1;
    }
    (1..)
        .zip(text.lines())
        .filter(|(_, line)| counts[line] == 1)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const BODY: &str = "a\na\na\ncheck\nb\nb\nb\n";

    /// The place of the hunk that removes this line.
    fn place(base: &str, removed: usize) -> Option<String> {
        let mut lines: Vec<_> = base.split_inclusive('\n').collect();
        lines.remove(removed - 1);
        let patch = diff::unified(base.as_bytes(), lines.concat().as_bytes());
        of_hunks(&patch.text, base).remove(0)
    }

    #[test]
    fn a_hunk_that_fits_twice_is_placed_by_a_line_above_it() {
        let base = format!("preview\n{BODY}pay\n{BODY}{BODY}");
        assert_eq!(place(&base, 5).unwrap(), "@@ 1 below preview");
        assert_eq!(place(&base, 13).unwrap(), "@@ 1 below pay");
        assert_eq!(place(&base, 20).unwrap(), "@@ 8 below pay");
        assert_eq!(place(&format!("new\n{base}"), 14), place(&base, 13));
        assert_eq!(place(&BODY.repeat(2), 11).unwrap(), "@@ at 8");
    }

    #[test]
    fn a_hunk_that_fits_once_needs_no_place() {
        assert_eq!(place(&format!("pay\n{BODY}"), 5), None);
    }
}
