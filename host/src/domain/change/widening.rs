//! Writes a diff with line numbers, and with the whole function around each change.

use super::pull_request::LineRange;
use super::repeats::FoldedDiff;
use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fmt::Write;

const MAX_FUNCTION_LINES: u32 = 120;

/// Unchanged lines of the head that no hunk shows, by their numbers.
pub(crate) type MoreLines<'a> = BTreeMap<u32, &'a str>;

/// `functions` come outermost first. What is added is taken from `room`.
pub(crate) fn rest_of_functions<'a>(
    diff: &FoldedDiff,
    head: &'a str,
    functions: &[LineRange],
    room: &mut usize,
) -> MoreLines<'a> {
    let (mut changed, mut last_at_head) = (BTreeSet::new(), 0);
    for folded in &diff.rows {
        last_at_head = folded.row.new.unwrap_or(last_at_head);
        if folded.row.text.starts_with(['+', '-']) && !folded.is_hidden && !folded.is_repeat {
            // A line that is removed lies between two, so the doubled numbers leave room for it.
            changed.insert(2 * u64::from(last_at_head) + u64::from(folded.row.new.is_none()));
        }
    }
    let in_hunks: HashSet<_> = diff
        .rows
        .iter()
        .filter_map(|folded| folded.row.new)
        .collect();
    let (lines, mut more) = (head.lines().collect::<Vec<_>>(), MoreLines::new());
    for &LineRange { first, last } in functions {
        if first > last
            || last - first >= MAX_FUNCTION_LINES
            || changed
                .range(2 * u64::from(first)..=2 * u64::from(last))
                .next()
                .is_none()
        {
            continue;
        }
        let missing = (first..=last)
            .filter(|number| !in_hunks.contains(number) && !more.contains_key(number));
        let missing: Vec<_> = missing
            .filter_map(|number| Some((number, *lines.get((number as usize).checked_sub(1)?)?)))
            .collect();
        if let Some(left) = room.checked_sub(missing.iter().map(|(_, line)| line.len() + 2).sum()) {
            *room = left;
            more.extend(missing);
        }
    }
    more
}

/// Each row has a number: the base's for a removed line, else the head's.
pub(crate) fn numbered(diff: &FoldedDiff, mut more: MoreLines) -> String {
    let (mut shown, mut next) = (String::new(), None);
    for hunk in diff
        .rows
        .chunk_by(|one, other| one.row.hunk == other.row.hunk)
    {
        let mut at_head = hunk.iter().filter_map(|folded| folded.row.new);
        let (start, last) = (at_head.next(), at_head.next_back());
        let lead: Vec<_> = (1..start.unwrap_or(0))
            .rev()
            .map_while(|number| more.remove_entry(&number))
            .collect();
        // Two hunks in one function become one.
        if next.is_none() || next != start {
            let _ = writeln!(shown, "{}", hunk[0].row.text);
        }
        for (number, line) in lead.into_iter().rev() {
            let _ = writeln!(shown, "{number}  {line}");
        }
        for folded in &hunk[1..] {
            shown.extend(folded.note.iter().map(|note| format!("{note}\n")));
            let _ = match folded.row.new.or(folded.row.old) {
                _ if folded.is_hidden => Ok(()),
                Some(number) => writeln!(shown, "{number} {}", folded.row.text),
                None => writeln!(shown, "{}", folded.row.text),
            };
        }
        next = last.or(start).map(|last| last + 1);
        while let Some((number, line)) = next.and_then(|number| more.remove_entry(&number)) {
            let _ = writeln!(shown, "{number}  {line}");
            next = Some(number + 1);
        }
    }
    shown
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::change::diff;
    use crate::domain::change::pull_request::ChangedFile;
    use crate::domain::change::repeats;
    use crate::domain::samples::SampleCode;

    #[test]
    fn a_function_that_fits_is_shown_whole_and_in_order() {
        let base: String = (1..=60).map(|line| format!("l{line}\n")).collect();
        let head = base.replace("l15\n", "x\n").replace("l30\n", "y\n");
        let file = ChangedFile {
            patch: diff::unified(base.as_bytes(), head.as_bytes()).text,
            ..SampleCode::at("head").pr.files.remove(0)
        };
        let diff = repeats::fold(&[&file]).remove(0);
        let functions = [
            LineRange { first: 5, last: 40 },
            LineRange {
                first: 41,
                last: 60,
            },
        ];
        let shown = |mut room| {
            numbered(
                &diff,
                rest_of_functions(&diff, &head, &functions, &mut room),
            )
        };
        assert_eq!(shown(10), diff::numbered(&file.patch));
        let mut numbers: Vec<_> = shown(1000)
            .lines()
            .skip(1)
            .map(|row| row.split(' ').next().unwrap().parse::<u32>().unwrap())
            .collect();
        numbers.dedup();
        assert_eq!(numbers, Vec::from_iter(5..=40));
    }
}
