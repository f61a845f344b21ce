//! Makes and reads unified hunks.

use gix_imara_diff::{Algorithm, Diff, InternedInput};
use std::fmt::Write;
use std::ops::Range;

const CONTEXT: u32 = 3;

#[derive(Debug, Default)]
pub(crate) struct Patch {
    pub text: String,
    pub additions: u32,
    pub deletions: u32,
}

/// The indexes of the lines that go, and of those that take their place.
pub(crate) struct Edit {
    pub before: Range<u32>,
    pub after: Range<u32>,
}

/// The edits that turn the lines of `before` into those of `after`, in order.
pub(crate) fn edits_between(before: &[u8], after: &[u8]) -> Vec<Edit> {
    let input = InternedInput::new(before, after);
    let mut diff = Diff::compute(Algorithm::Myers, &input);
    diff.postprocess_lines(&input);
    diff.hunks()
        .map(|hunk| Edit {
            before: hunk.before,
            after: hunk.after,
        })
        .collect()
}

/// Compares bytes, so that a change between two invalid UTF-8 sequences still shows.
pub(crate) fn unified(before: &[u8], after: &[u8]) -> Patch {
    let [old_lines, new_lines] =
        [before, after].map(|side| Vec::from_iter(side.split_inclusive(|byte| *byte == b'\n')));
    let old = |index: u32| old_lines[index as usize];
    let new = |index: u32| new_lines[index as usize];
    // A file that is added or removed needs no comparing, which takes several times its size in memory.
    let edits = if before.is_empty() != after.is_empty() {
        vec![Edit {
            before: 0..old_lines.len() as u32,
            after: 0..new_lines.len() as u32,
        }]
    } else {
        edits_between(before, after)
    };
    let (mut text, mut heading, mut searched) = (String::new(), String::new(), 0);
    for hunk in edits.chunk_by(|a, b| b.before.start - a.before.end <= 2 * CONTEXT) {
        let (first, last) = (&hunk[0], &hunk[hunk.len() - 1]);
        let lead = first.before.start.min(CONTEXT);
        let trail = (old_lines.len() as u32 - last.before.end).min(CONTEXT);
        let (start, end) = (first.before.start - lead, last.before.end + trail);
        if let Some(line) = (searched..start)
            .rev()
            .map(old)
            .find(|line| line[0].is_ascii_alphabetic())
        {
            heading = format!(
                " {}",
                String::from_utf8_lossy(&line[..line.len().min(80)]).trim_end()
            );
        }
        searched = start;
        let (left, right) = (
            span(start, end),
            span(first.after.start - lead, last.after.end + trail),
        );
        let _ = writeln!(text, "@@ -{left} +{right} @@{heading}");
        let mut next = start;
        for edit in hunk {
            (next..edit.before.start).for_each(|index| push_row(&mut text, ' ', old(index)));
            edit.before
                .clone()
                .for_each(|index| push_row(&mut text, '-', old(index)));
            edit.after
                .clone()
                .for_each(|index| push_row(&mut text, '+', new(index)));
            next = edit.before.end;
        }
        (next..end).for_each(|index| push_row(&mut text, ' ', old(index)));
    }
    let additions = edits.iter().map(|edit| edit.after.len() as u32).sum();
    let deletions = edits.iter().map(|edit| edit.before.len() as u32).sum();
    Patch {
        text,
        additions,
        deletions,
    }
}

fn span(start: u32, end: u32) -> String {
    match end - start {
        0 => format!("{start},0"),
        1 => format!("{end}"),
        length => format!("{},{length}", start + 1),
    }
}

fn push_row(text: &mut String, sign: char, line: &[u8]) {
    text.push(sign);
    text.push_str(&String::from_utf8_lossy(line));
    if !line.ends_with(b"\n") {
        text.push_str("\n\\ No newline at end of file\n");
    }
}

/// One line of a patch, with its number on each side that has it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Row<'a> {
    pub hunk: u32,
    pub old: Option<u32>,
    pub new: Option<u32>,
    pub text: &'a str,
}

pub(crate) fn rows(patch: &str) -> impl Iterator<Item = Row<'_>> {
    let (mut hunk, mut old, mut new) = (0, 0u32, 0u32);
    patch.lines().map(move |text| {
        let take = |counter: &mut u32| Some(std::mem::replace(counter, counter.saturating_add(1)));
        let (old, new) = match text.as_bytes().first() {
            Some(b'@') => {
                let start = |sign| {
                    text.split(' ')
                        .find_map(|word| word.strip_prefix(sign)?.split(',').next()?.parse().ok())
                };
                (hunk, old, new) = (hunk + 1, start('-').unwrap_or(0), start('+').unwrap_or(0));
                (None, None)
            }
            Some(b'-') => (take(&mut old), None),
            Some(b'+') => (None, take(&mut new)),
            Some(b'\\') => (None, None),
            _ => (take(&mut old), take(&mut new)),
        };
        Row {
            hunk,
            old,
            new,
            text,
        }
    })
}

/// The patch with a number before each line: the base's for a removed line, else the head's.
pub(crate) fn numbered(patch: &str) -> String {
    let mut shown = String::with_capacity(patch.len() + patch.len() / 8);
    for row in rows(patch) {
        let _ = match row.new.or(row.old) {
            Some(number) => writeln!(shown, "{number} {}", row.text),
            None => writeln!(shown, "{}", row.text),
        };
    }
    shown
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn content_that_looks_like_diff_syntax_keeps_its_numbers() {
        let patch = unified(b"@@ -9 +9 @@\n-- a\nend", b"@@ -9 +9 @@\n++ b\n\\ x\nend\n");
        let expected = "@@ -1,3 +1,4 @@\n1  @@ -9 +9 @@\n2 --- a\n3 -end\n\\ No newline at end of file\n2 +++ b\n3 +\\ x\n4 +end\n";
        assert_eq!(numbered(&patch.text), expected);
    }

    #[test]
    fn every_row_names_its_line_and_the_rows_rebuild_the_file() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..300 {
            let before: Vec<_> = (0..random.usize(0..60))
                .map(|_| format!("l{}\n", random.u8(0..20)))
                .collect();
            let mut after = before.clone();
            for _ in 0..random.usize(0..5) {
                let at = random.usize(0..=after.len());
                after.splice(
                    at..(at + random.usize(0..3)).min(after.len()),
                    vec!["new\n".into(); random.usize(0..3)],
                );
            }
            let patch = unified(before.concat().as_bytes(), after.concat().as_bytes());
            let (mut kept_before, mut kept_after) = (before.clone(), after.clone());
            for row in rows(&patch.text) {
                for (number, lines) in [(row.old, &mut kept_before), (row.new, &mut kept_after)] {
                    if let Some(number) = number {
                        assert_eq!(
                            std::mem::take(&mut lines[number as usize - 1]).trim_end(),
                            &row.text[1..]
                        );
                    }
                }
            }
            assert_eq!(kept_before.concat(), kept_after.concat());
        }
    }
}
