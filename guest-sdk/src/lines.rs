//! Line numbers, however they are written, and the lines of a patch.

use crate::prelude::*;
use std::ops::{Range, RangeFrom, RangeFull, RangeInclusive, RangeTo, RangeToInclusive};

/// Any integer. What does not fit a line number is clamped.
pub trait LineNumber {
    fn into_line(self) -> u32;
}

/// One line, or a range of them.
pub trait Lines {
    fn into_range(self) -> LineRange;
}

macro_rules! line_numbers {
    ($($integer:ty)*) => {$(
        impl LineNumber for $integer {
            fn into_line(self) -> u32 {
                (self as i128).clamp(0, u32::MAX.into()) as u32
            }
        }
        impl LineNumber for &$integer {
            fn into_line(self) -> u32 {
                (*self).into_line()
            }
        }
    )*};
}
line_numbers!(u8 u16 i32 u32 i64 u64 isize usize);

impl<N: LineNumber> Lines for N {
    fn into_range(self) -> LineRange {
        let line = self.into_line();
        LineRange {
            first: line,
            last: line,
        }
    }
}

impl<A: LineNumber, B: LineNumber> Lines for (A, B) {
    fn into_range(self) -> LineRange {
        LineRange {
            first: self.0.into_line(),
            last: self.1.into_line(),
        }
    }
}

impl<N: LineNumber> Lines for RangeInclusive<N> {
    fn into_range(self) -> LineRange {
        self.into_inner().into_range()
    }
}

impl<N: LineNumber> Lines for Range<N> {
    fn into_range(self) -> LineRange {
        (self.start, self.end.into_line().saturating_sub(1)).into_range()
    }
}

impl<N: LineNumber> Lines for RangeFrom<N> {
    fn into_range(self) -> LineRange {
        (self.start, u32::MAX).into_range()
    }
}

impl<N: LineNumber> Lines for RangeTo<N> {
    fn into_range(self) -> LineRange {
        (1..self.end.into_line()).into_range()
    }
}

impl<N: LineNumber> Lines for RangeToInclusive<N> {
    fn into_range(self) -> LineRange {
        (1, self.end).into_range()
    }
}

impl Lines for RangeFull {
    fn into_range(self) -> LineRange {
        (1, u32::MAX).into_range()
    }
}

impl Lines for LineRange {
    fn into_range(self) -> LineRange {
        self
    }
}

/// A line that a patch adds or removes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DiffLine {
    /// At the head for an added line, at the base for a removed one.
    pub line: u32,
    pub text: String,
}

impl ChangedFile {
    pub fn added_lines(&self) -> Vec<DiffLine> {
        self.lines_marked('+')
    }

    pub fn removed_lines(&self) -> Vec<DiffLine> {
        self.lines_marked('-')
    }

    /// The patch with a number before each line: the base's for a removed line, else the head's.
    pub fn numbered_patch(&self) -> String {
        self.rows()
            .map(|(line, row)| line.map_or(format!("{row}\n"), |line| format!("{line} {row}\n")))
            .collect()
    }

    fn lines_marked(&self, sign: char) -> Vec<DiffLine> {
        self.rows()
            .filter_map(|(line, row)| {
                Some(DiffLine {
                    line: line?,
                    text: row.strip_prefix(sign)?.into(),
                })
            })
            .collect()
    }

    fn rows(&self) -> impl Iterator<Item = (Option<u32>, &str)> {
        let (mut base, mut head) = (0, 0);
        self.patch.lines().map(move |row| {
            let start = |sign| {
                row.split(' ')
                    .find_map(|word| word.strip_prefix(sign)?.split(',').next()?.parse().ok())
            };
            let line;
            (line, base, head) = match row.chars().next() {
                Some('@') => (None, start('-').unwrap_or(0), start('+').unwrap_or(0)),
                Some('-') => (Some(base), base + 1, head),
                Some('+') => (Some(head), base, head + 1),
                Some('\\') => (None, base, head),
                _ => (Some(head), base + 1, head + 1),
            };
            (line, row)
        })
    }
}
