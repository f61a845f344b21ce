//! The code at a finding: shown in the report, and the way to find the place again after a push.

use super::pull_request::LineRange;
use crate::util::text;
use serde::{Deserialize, Serialize};

const CONTEXT: u32 = 3;
const MAX_LINES: usize = 40;
const MAX_LINE_CHARACTERS: usize = 240;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Excerpt {
    pub first: u32,
    pub lines: Vec<String>,
}

fn kept(line: &str) -> &str {
    text::start_of(line, MAX_LINE_CHARACTERS)
}

impl Excerpt {
    pub fn around(lines: LineRange, file: &str) -> Self {
        let first = lines.first.saturating_sub(CONTEXT).max(1);
        let wanted = file
            .lines()
            .take(lines.last.saturating_add(CONTEXT) as usize)
            .skip(first as usize - 1);
        Self {
            first,
            lines: wanted
                .take(MAX_LINES)
                .map(|line| kept(line).into())
                .collect(),
        }
    }

    /// Where `lines` are in `file` now: of the places with the same text, the one whose surroundings fit best.
    pub fn follow(&self, lines: LineRange, file: &str) -> Option<LineRange> {
        let file: Vec<_> = file.lines().map(kept).collect();
        let (lead, length) = (
            lines.first.checked_sub(self.first)? as usize,
            lines.last.checked_sub(lines.first)? as usize + 1,
        );
        let fits = |start: usize, index: usize| {
            (start + index)
                .checked_sub(lead)
                .and_then(|at| file.get(at))
                .is_some_and(|line| *line == self.lines[index])
        };
        let own = lead..(lead + length).min(self.lines.len());
        let places = (0..(file.len() + 1).saturating_sub(length))
            .filter(|&start| own.clone().all(|index| fits(start, index)));
        let misfits = |start: usize| {
            (0..self.lines.len())
                .filter(|&index| !fits(start, index))
                .count()
        };
        let start = places
            .min_by_key(|&start| (misfits(start), start.abs_diff(lines.first as usize - 1)))?;
        Some(LineRange {
            first: start as u32 + 1,
            last: (start + length) as u32,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_common_line_is_followed_by_its_surroundings() {
        let (line, old) = (|first| LineRange { first, last: first }, "a\n}\nb\n}\n");
        let excerpt = Excerpt::around(line(2), old);
        assert_eq!(
            excerpt.follow(line(2), &format!("x\n}}\ny\n{old}")),
            Some(line(5))
        );
        assert_eq!(excerpt.follow(line(2), "a\nb\n"), None);
    }
}
