//! Cuts a change to the head into pieces, so that the host can try the part of it that lies at a finding's place.

use crate::domain::change::diff;
use crate::domain::change::path::name_of;
use crate::domain::change::pull_request::LineRange;
use std::ops::Range;

/// A piece that is this many lines from a finding, with no empty line between, is still at its place.
const NEAR_LINES: u32 = 3;

/// One change to some lines of a file of the head.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Piece {
    pub path: String,
    /// The indexes of the lines that go.
    pub lines: Range<u32>,
    /// The indexes of the lines that take their place, in the wanted text.
    pub new_lines: Range<u32>,
    /// None where it deletes the file.
    pub text: Option<String>,
}

/// The pieces that turn `head` into `wanted`. None stands for no such file.
///
/// Lines that are replaced one for one get a piece each, since neighbours can hold different defects.
pub(crate) fn between(path: &str, head: Option<&str>, wanted: Option<&str>) -> Vec<Piece> {
    let old = head.unwrap_or_default();
    let old_length = old.lines().count() as u32;
    let (Some(new), Some(_)) = (wanted, head) else {
        let new_lines = 0..wanted.unwrap_or_default().lines().count() as u32;
        return vec![Piece {
            path: path.into(),
            lines: 0..old_length,
            new_lines,
            text: wanted.map(str::to_owned),
        }];
    };
    let rows: Vec<_> = new.split_inclusive('\n').collect();
    let piece = |lines: Range<u32>, new_lines: Range<u32>| Piece {
        path: path.into(),
        lines,
        text: Some(rows[new_lines.start as usize..new_lines.end as usize].concat()),
        new_lines,
    };
    let mut pieces = Vec::new();
    for edit in diff::edits_between(old.as_bytes(), new.as_bytes()) {
        if edit.before.len() == edit.after.len() {
            pieces.extend(
                edit.before
                    .zip(edit.after)
                    .map(|(old, new)| piece(old..old + 1, new..new + 1)),
            );
        } else {
            pieces.push(piece(edit.before, edit.after));
        }
    }
    pieces
}

/// A file of the head with these pieces of it applied. The outer None means that two of them overlap.
pub(crate) fn apply(head: &str, pieces: &[&Piece]) -> Option<Option<String>> {
    let rows: Vec<_> = head.split_inclusive('\n').collect();
    let mut pieces = pieces.to_vec();
    pieces.sort_by_key(|piece| (piece.lines.start, piece.lines.end));
    let mut result = String::new();
    let mut done = 0;
    for piece in &pieces {
        let Some(text) = &piece.text else {
            return (pieces.len() == 1).then_some(None);
        };
        result += &rows.get(done..piece.lines.start as usize)?.concat();
        result += text;
        done = piece.lines.end as usize;
    }
    Some(Some(result + &rows.get(done..)?.concat()))
}

/// Where a finding is, in a file of the head.
#[derive(Clone, Debug)]
pub(crate) struct Place {
    pub path: String,
    /// Indexes of lines. They are empty where the pull request removed the finding's lines.
    pub lines: Range<u32>,
}

impl Place {
    pub(crate) fn at_head(path: &str, lines: Option<LineRange>) -> Self {
        let lines = lines.map_or(0..u32::MAX, |lines| {
            lines.first.saturating_sub(1)..lines.last
        });
        Self {
            path: path.into(),
            lines,
        }
    }

    /// For lines of the base. `to_base` are the pieces that turn the head's file into the base's.
    pub(crate) fn at_base(path: &str, lines: Option<LineRange>, to_base: &[Piece]) -> Self {
        let Some(lines) = lines else {
            return Self::at_head(path, None);
        };
        let at_head = |index: u32, is_the_end: bool| {
            let before = to_base
                .iter()
                .rfind(|piece| piece.path == path && piece.new_lines.start <= index);
            match before {
                None => index + u32::from(is_the_end),
                Some(piece) if piece.new_lines.contains(&index) && is_the_end => piece.lines.end,
                Some(piece) if piece.new_lines.contains(&index) => piece.lines.start,
                Some(piece) => {
                    piece.lines.end + (index - piece.new_lines.end) + u32::from(is_the_end)
                }
            }
        };
        let first = at_head(lines.first.saturating_sub(1), false);
        Self {
            path: path.into(),
            lines: first..at_head(lines.last.saturating_sub(1), true),
        }
    }

    /// How many lines a piece is from here: 0 where it changes them, or adds right beside them. None where it is not near.
    fn distance_to(&self, piece: &Piece, head: &str) -> Option<u32> {
        if piece.path != self.path {
            return None;
        }
        let gap_start = piece.lines.end.min(self.lines.end);
        let gap_end = piece.lines.start.max(self.lines.start);
        let is_a_point = piece.lines.is_empty() || self.lines.is_empty();
        if gap_start > gap_end || (gap_start == gap_end && is_a_point) {
            return Some(0);
        }
        let distance = gap_end - gap_start + 1;
        let mut gap = head
            .lines()
            .skip(gap_start as usize)
            .take(distance as usize - 1);
        (distance <= NEAR_LINES && gap.all(|line| !line.trim().is_empty())).then_some(distance)
    }
}

/// Ever wider parts of a change, around a finding's place.
pub(crate) struct Widening {
    /// The pieces that are nearest to it. With none, the change is elsewhere.
    pub own: Vec<Piece>,
    pub distance: u32,
    /// All that are near it.
    pub near: Vec<Piece>,
    pub of_its_file: Vec<Piece>,
    pub all: Vec<Piece>,
}

impl Widening {
    /// `head` is the text of the place's file.
    pub(crate) fn around(place: &Place, head: &str, all: Vec<Piece>) -> Self {
        let distance_to = |piece: &Piece| place.distance_to(piece, head);
        let least = all.iter().filter_map(distance_to).min();
        let those = |is_wanted: &dyn Fn(&Piece) -> bool| {
            all.iter()
                .filter(|piece| is_wanted(piece))
                .cloned()
                .collect()
        };
        Self {
            own: those(&|piece| least.is_some() && distance_to(piece) == least),
            distance: least.unwrap_or_default(),
            near: those(&|piece| distance_to(piece).is_some()),
            of_its_file: those(&|piece| piece.path == place.path),
            all,
        }
    }
}

/// Of pieces that only mend a failure together, the one that its message points at, or else the first.
pub(crate) fn most_to_blame<'a>(pieces: &'a [Piece], message: &str) -> Option<&'a Piece> {
    let is_named = |piece: &&Piece| {
        let name = name_of(&piece.path);
        let mut lines = piece.lines.clone();
        lines.any(|index| message.contains(&format!("{name}:{}:", index + 1)))
    };
    pieces.iter().find(is_named).or(pieces.first())
}

/// The pieces of `all` that are not among `left_out`.
pub(crate) fn without(all: &[Piece], left_out: &[Piece]) -> Vec<Piece> {
    all.iter()
        .filter(|piece| !left_out.contains(piece))
        .cloned()
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    const HEAD: &str = "a\nb\nc\n\nd\ne\n";

    fn line(number: u32) -> Option<LineRange> {
        Some(LineRange {
            first: number,
            last: number,
        })
    }

    #[test]
    fn the_piece_that_a_compiler_points_at_is_blamed() {
        let pieces = between("src/f.rs", Some(HEAD), Some("A\nb\nc\n\nD\ne\n"));
        let blamed = |message| most_to_blame(&pieces, message).unwrap().lines.clone();
        assert_eq!(blamed("--> src/f.rs:2:9\n--> src/f.rs:5:1"), 4..5);
        assert_eq!(blamed("--> src/f.rs:51:1"), 0..1);
    }

    #[test]
    fn a_finding_owns_its_own_line_and_nothing_past_an_empty_one() {
        let own_texts = |number, wanted| -> Vec<_> {
            let pieces = between("f", Some(HEAD), Some(wanted));
            let own = Widening::around(&Place::at_head("f", line(number)), HEAD, pieces).own;
            own.into_iter().filter_map(|piece| piece.text).collect()
        };
        assert_eq!(own_texts(2, "a\nB\nC\n\nd\ne\n"), ["B\n"]);
        assert_eq!(own_texts(1, "a\nb\nC\n\nd\ne\n"), ["C\n"]);
        assert_eq!(own_texts(2, "a\nguard\nb\nc\n\nd\ne\n"), ["guard\n"]);
        assert!(own_texts(5, "a\nb\nC\n\nd\ne\n").is_empty());
    }

    #[test]
    fn removed_lines_of_the_base_are_where_they_would_return() {
        let to_base = between("f", Some(HEAD), Some("a\nb\nguard\nc\n\nd\ne\n"));
        assert_eq!(Place::at_base("f", line(3), &to_base).lines, 2..2);
        assert_eq!(Place::at_base("f", line(7), &to_base).lines, 5..6);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() })]
        #[test]
        fn all_pieces_together_make_the_wanted_text(head in "[ab\n]{0,24}", wanted in "[ab\n]{0,24}") {
            let pieces = between("f", Some(&head), Some(&wanted));
            prop_assert_eq!(apply(&head, &Vec::from_iter(&pieces)), Some(Some(wanted)));
        }
    }
}
