//! Finds the rows of a diff that a reader need not read twice: a moved block, and a repeated edit.

use super::diff::{self, Row};
use super::pull_request::ChangedFile;
use std::collections::HashMap;
use std::ops::Range;

const MIN_MOVED_ROWS: usize = 5;
/// Fewer are brackets and blank lines, which are alike anywhere.
const MIN_MOVED_BYTES: usize = 60;
const MIN_REPEATS: usize = 3;

/// One file's diff, with what the host says in place of some rows.
pub(crate) struct FoldedDiff<'a> {
    pub path: &'a str,
    pub rows: Vec<FoldedRow<'a>>,
}

pub(crate) struct FoldedRow<'a> {
    pub row: Row<'a>,
    /// Stands before the row.
    pub note: Option<String>,
    pub is_hidden: bool,
    /// Whether its hunk is a repeat, which needs no function around it.
    pub is_repeat: bool,
}

pub(crate) fn fold<'a>(files: &[&'a ChangedFile]) -> Vec<FoldedDiff<'a>> {
    let unfolded = |file: &&'a ChangedFile| FoldedDiff {
        path: &file.path,
        rows: diff::rows(&file.patch)
            .map(|row| FoldedRow {
                row,
                note: None,
                is_hidden: false,
                is_repeat: false,
            })
            .collect(),
    };
    let mut diffs: Vec<_> = files.iter().map(unfolded).collect();
    fold_moves(&mut diffs);
    fold_repeated_edits(&mut diffs);
    diffs
}

impl<'a> FoldedDiff<'a> {
    /// The line of a row that has this sign, and is still shown.
    fn line(&self, index: usize, sign: char) -> Option<&'a str> {
        self.rows
            .get(index)
            .filter(|row| !row.is_hidden)?
            .row
            .text
            .strip_prefix(sign)
    }

    fn window(&self, start: usize, sign: char) -> Option<Vec<&'a str>> {
        let lines: Vec<_> = (start..start + MIN_MOVED_ROWS)
            .map(|index| self.line(index, sign))
            .collect::<Option<_>>()?;
        (lines.iter().map(|line| line.trim().len()).sum::<usize>() >= MIN_MOVED_BYTES)
            .then_some(lines)
    }

    fn place(&self, rows: Range<usize>) -> String {
        let [first, last] = [rows.start, rows.end - 1]
            .map(|index| self.rows[index].row)
            .map(|row| row.new.or(row.old).unwrap_or(0));
        let lines = if first == last {
            first.to_string()
        } else {
            format!("{first}-{last}")
        };
        format!("{}:{lines}", self.path.escape_debug())
    }
}

/// The block stays where it arrives, since its new surroundings matter. Indentation must be the same too.
fn fold_moves(diffs: &mut [FoldedDiff]) {
    let mut removed = HashMap::new();
    for (file, diff) in diffs.iter().enumerate() {
        for start in 0..diff.rows.len() {
            if let Some(lines) = diff.window(start, '-') {
                removed.entry(lines).or_insert((file, start));
            }
        }
    }
    for to in 0..diffs.len() {
        let mut start = 0;
        while start < diffs[to].rows.len() {
            let (from, origin) = diffs[to]
                .window(start, '+')
                .and_then(|lines| removed.get(&lines).copied())
                .unwrap_or((0, usize::MAX / 2));
            let is_same = |offset: &usize| {
                diffs[to]
                    .line(start + offset, '+')
                    .is_some_and(|line| diffs[from].line(origin + offset, '-') == Some(line))
            };
            let length = (0..).take_while(is_same).count();
            if length >= MIN_MOVED_ROWS {
                let (old, new) = (
                    diffs[from].place(origin..origin + length),
                    diffs[to].place(start..start + length),
                );
                diffs[from].rows[origin].note =
                    Some(format!("[{old} of the base moved, unchanged, to {new}]"));
                diffs[from].rows[origin..origin + length]
                    .iter_mut()
                    .for_each(|row| row.is_hidden = true);
                diffs[to].rows[start].note = Some(format!(
                    "[{new} moved here, unchanged, from {old} of the base]"
                ));
            }
            start += length.max(1);
        }
    }
}

/// Of a later hunk with the same edit, only new lines that differ from the first's are left.
fn fold_repeated_edits(diffs: &mut [FoldedDiff]) {
    let mut hunks_by_edit = HashMap::<_, Vec<_>>::new();
    for (file, diff) in diffs.iter().enumerate() {
        let mut start = 0;
        for hunk in diff
            .rows
            .chunk_by(|one, next| one.row.hunk == next.row.hunk)
        {
            let rows = start..start + hunk.len();
            start = rows.end;
            // Apart, the same rows can mean anything: a line that moves has no words that differ.
            let is_changed = |row: &FoldedRow| row.row.text.starts_with(['+', '-', '\\']);
            let is_one_run = hunk
                .chunk_by(|one, next| is_changed(one) == is_changed(next))
                .filter(|run| is_changed(&run[0]))
                .count()
                == 1;
            if is_one_run && hunk.iter().all(|row| row.note.is_none()) {
                let [old, new] = ['-', '+'].map(|sign| {
                    rows.clone()
                        .filter_map(|index| diff.line(index, sign))
                        .collect::<Vec<_>>()
                });
                hunks_by_edit
                    .entry(edit_of(&old, &new))
                    .or_default()
                    .push((file, rows, new));
            }
        }
    }
    for hunks in hunks_by_edit
        .values()
        .filter(|hunks| hunks.len() >= MIN_REPEATS)
    {
        let first_changed = |diff: &FoldedDiff, rows: &Range<usize>| {
            let signed = |sign| rows.clone().find(|index| diff.line(*index, sign).is_some());
            signed('+').or(signed('-')).unwrap_or(rows.start)
        };
        let (file, rows, first_lines) = &hunks[0];
        let index = first_changed(&diffs[*file], rows);
        let original = diffs[*file].place(index..index + 1);
        for (file, rows, lines) in &hunks[1..] {
            let index = first_changed(&diffs[*file], rows);
            let row = &mut diffs[*file].rows[index];
            row.note = Some(format!(
                "[line {}: the same edit as at {original}]",
                row.row.new.or(row.row.old).unwrap_or(0)
            ));
            for row in &mut diffs[*file].rows[rows.start + 1..rows.end] {
                (row.is_repeat, row.is_hidden) =
                    (true, lines == first_lines || !row.row.text.starts_with('+'));
            }
        }
    }
}

/// What goes and what comes: the words that differ, where that is the same on each line, and else the whole lines.
fn edit_of<'a>(old: &[&'a str], new: &[&'a str]) -> (bool, Vec<&'a str>, Vec<&'a str>) {
    let mut changes: Vec<_> = old
        .iter()
        .zip(new)
        .map(|(old, new)| differing_words(old, new))
        .collect();
    changes.dedup();
    match changes[..] {
        [(gone, come)] if old.len() == new.len() && gone != come => (true, vec![gone], vec![come]),
        _ => (false, old.into(), new.into()),
    }
}

fn differing_words<'a>(old: &'a str, new: &'a str) -> (&'a str, &'a str) {
    let is_in_word = |sign: char| sign.is_alphanumeric() || sign == '_';
    let same: usize = old
        .chars()
        .zip(new.chars())
        .take_while(|(a, b)| a == b)
        .map(|(a, _)| a.len_utf8())
        .sum();
    let start = old[..same].trim_end_matches(is_in_word).len();
    let (old, new) = (&old[start..], &new[start..]);
    let same: usize = old
        .chars()
        .rev()
        .zip(new.chars().rev())
        .take_while(|(a, b)| a == b)
        .map(|(a, _)| a.len_utf8())
        .sum();
    let end = old[old.len() - same..].trim_start_matches(is_in_word).len();
    (&old[..old.len() - end], &new[..new.len() - end])
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::samples::SampleCode;

    fn shown(changes: &[(&str, &str)]) -> Vec<String> {
        let file = |(number, (old, new)): (usize, &(&str, &str))| ChangedFile {
            path: format!("f{number}"),
            patch: diff::unified(old.as_bytes(), new.as_bytes()).text,
            ..SampleCode::at("head").pr.files.remove(0)
        };
        let files: Vec<_> = changes.iter().enumerate().map(file).collect();
        let rows = fold(&files.iter().collect::<Vec<_>>())
            .into_iter()
            .flat_map(|diff| diff.rows.into_iter().skip(1));
        rows.flat_map(|row| {
            row.note
                .into_iter()
                .chain((!row.is_hidden).then(|| row.row.text.into()))
        })
        .collect()
    }

    #[test]
    fn a_moved_block_is_shown_once_and_a_line_that_changed_on_the_way_twice() {
        let block: String = (1..=6)
            .map(|line| format!("a statement, number {line}\n"))
            .collect();
        let rows = shown(&[
            (&format!("{block}end(1)\n"), ""),
            ("", &format!("{block}end(2)\n")),
        ]);
        assert_eq!(
            rows[..3],
            [
                "[f0:1-6 of the base moved, unchanged, to f1:1-6]",
                "-end(1)",
                "[f1:1-6 moved here, unchanged, from f0:1-6 of the base]"
            ]
        );
        assert_eq!(rows.len(), 10);
    }

    #[test]
    fn lines_that_only_move_are_no_repeated_edit() {
        let rows = shown(&[
            ("log\na\nb\n", "a\nb\nlog\n"),
            ("log\nc\nd\n", "c\nd\nlog\n"),
            ("check\ne\nf\n", "e\nf\ncheck\n"),
        ]);
        assert_eq!(rows[8..], ["-check", " e", " f", "+check"]);
    }

    #[test]
    fn a_repeated_edit_is_shown_once_and_one_that_differs_in_full() {
        let rows = shown(&[
            ("get(a)\n", "getter(a)\n"),
            ("get(a)\n", "getter(a)\n"),
            ("get(b)\n", "getter(b)\n"),
            ("get(c)\n", "getter(d)\n"),
        ]);
        let note = "[line 1: the same edit as at f0:1]";
        assert_eq!(
            rows,
            [
                "-get(a)",
                "+getter(a)",
                note,
                note,
                "+getter(b)",
                "-get(c)",
                "+getter(d)"
            ]
        );
    }
}
