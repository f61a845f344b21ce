//! Carries a fix from the file that was reviewed over to that file as it is now.
//!
//! An edit is found by its own lines and three on each side. Those neighbours may differ from the reviewed ones only by
//! another fix of the same review. So the fix follows lines that have moved, and never lands in code that nobody checked.

use crate::domain::change::diff;
use std::collections::HashSet;
use std::ops::Range;

/// How many lines on each side must fit. The wider ones tell a place from its twin.
const CONTEXT_LINES: [usize; 3] = [3, 12, 48];

/// What one fix does to one file.
pub(crate) struct FileFix {
    /// None where the fix adds the file.
    pub reviewed: Option<String>,
    /// None where the fix deletes the file.
    pub fixed: Option<String>,
    /// The hunks of the change that are a test.
    pub test_hunks: String,
}

/// Why a fix does not fit a file.
#[derive(Debug, PartialEq)]
pub(crate) enum Conflict {
    LinesChanged,
    FileIsGone,
    FileExists,
}

/// The file with `fixes[own]` in it, or None where that deletes it. It equals `current` if the fix is there already.
/// `fixes` are all that the review has for this file, in the order of their findings' lines.
pub(crate) fn merge(
    fixes: &[&FileFix],
    own: usize,
    current: Option<&str>,
) -> Result<Option<String>, Conflict> {
    let fix = fixes[own];
    let line_ends = LineEnds::for_fix(fix, current);
    let reviewed = fix.reviewed.as_deref().map(|text| line_ends.convert(text));
    let fixed = fix.fixed.as_deref().map(|text| line_ends.convert(text));
    if current == fix.fixed.as_deref() {
        return Ok(fix.fixed.clone());
    }
    if current == reviewed.as_deref() || current == fixed.as_deref() {
        return Ok(fixed);
    }
    let current = current.ok_or(Conflict::FileIsGone)?;
    let reviewed = reviewed.ok_or(Conflict::FileExists)?;
    let fixed = fixed.ok_or(Conflict::LinesChanged)?;

    let reviewed_lines = line_ends.split(&reviewed);
    let mut edits = Vec::new();
    for (rank, other) in fixes.iter().enumerate() {
        if let Some(text) = &other.fixed {
            let lines = line_ends.split(&line_ends.convert(text));
            edits.extend(edits_between(
                &reviewed_lines,
                &lines,
                &other.test_hunks,
                rank,
            ));
        }
    }
    let mut lines = line_ends.split(current);
    for edit in edits.iter().filter(|edit| edit.rank == own) {
        let search = Search {
            reviewed: &reviewed_lines,
            edits: &edits,
            edit,
        };
        if let Place::Open(at) = search.place_in(&lines).ok_or(Conflict::LinesChanged)? {
            lines.splice(at..at + edit.old.len(), edit.new.iter().cloned());
        }
    }
    let lacks_last_newline = |text: &str| !text.is_empty() && !text.ends_with('\n');
    let decides_the_end = if lacks_last_newline(&reviewed) == lacks_last_newline(&fixed) {
        current
    } else {
        &fixed
    };
    let mut merged = lines.concat();
    if lacks_last_newline(decides_the_end) {
        merged.truncate(
            merged
                .strip_suffix(line_ends.newline())
                .unwrap_or(&merged)
                .len(),
        );
    }
    Ok(Some(merged))
}

/// The line ends that the stored texts get, since git or an editor may have converted those of the file on the disk.
#[derive(Clone, Copy, PartialEq)]
enum LineEnds {
    Lf,
    Crlf,
    AsStored,
}

impl LineEnds {
    fn of(text: &str) -> Self {
        match text.matches("\r\n").count() {
            0 => Self::Lf,
            count if count == text.matches('\n').count() => Self::Crlf,
            _ => Self::AsStored,
        }
    }

    fn for_fix(fix: &FileFix, current: Option<&str>) -> Self {
        let (Some(reviewed), Some(current)) = (&fix.reviewed, current) else {
            return Self::AsStored;
        };
        let reviewed = Self::of(reviewed);
        let fixed = fix.fixed.as_deref().map_or(reviewed, Self::of);
        let is_about_line_ends = fixed != reviewed && fixed != Self::AsStored;
        if is_about_line_ends || reviewed == Self::AsStored {
            Self::AsStored
        } else {
            Self::of(current)
        }
    }

    fn newline(self) -> &'static str {
        if self == Self::Crlf { "\r\n" } else { "\n" }
    }

    fn convert(self, text: &str) -> String {
        if self == Self::AsStored {
            text.into()
        } else {
            text.replace("\r\n", "\n").replace('\n', self.newline())
        }
    }

    /// The text's lines. The last one gets a line end too, so that it still fits once another line follows it.
    fn split(self, text: &str) -> Vec<String> {
        let ended = |line: &str| {
            if line.ends_with('\n') {
                line.into()
            } else {
                format!("{line}{}", self.newline())
            }
        };
        text.split_inclusive('\n').map(ended).collect()
    }
}

/// One run of reviewed lines, which may be empty, and what takes its place.
struct Edit {
    old: Range<usize>,
    new: Vec<String>,
    is_test: bool,
    /// Its fix's place among the file's fixes. That orders the lines which two fixes add at one spot.
    rank: usize,
}

fn edits_between(
    reviewed: &[String],
    fixed: &[String],
    test_hunks: &str,
    rank: usize,
) -> Vec<Edit> {
    let test_lines: HashSet<_> = test_hunks
        .lines()
        .filter_map(|row| row.strip_prefix('+'))
        .map(str::trim_end)
        .collect();
    let indexes = |range: Range<u32>| range.start as usize..range.end as usize;
    let found = diff::edits_between(reviewed.concat().as_bytes(), fixed.concat().as_bytes());
    let mut edits = Vec::new();
    for diff::Edit { before, after } in found {
        let mut old = indexes(before);
        let mut new = indexes(after);
        // Where appended lines end as the file does, a diff may show them as added further up.
        let rest = &reviewed[old.start..];
        if old.is_empty()
            && new.end + rest.len() == fixed.len()
            && fixed[new.start..].starts_with(rest)
        {
            old = reviewed.len()..reviewed.len();
            new = new.start + rest.len()..fixed.len();
        }
        let new = fixed[new].to_vec();
        let is_test = !test_lines.is_empty()
            && new
                .iter()
                .all(|line| is_blank(line) || test_lines.contains(line.trim_end()));
        edits.push(Edit {
            old,
            new,
            is_test,
            rank,
        });
    }
    edits
}

/// Where an edit belongs: the index of its first line.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    Open(usize),
    Applied(usize),
}

impl Place {
    fn index(self) -> usize {
        let (Self::Open(index) | Self::Applied(index)) = self;
        index
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Side {
    Above,
    Below,
}

impl Side {
    /// The `count` lines on this side of a spot, and the spot beyond them. Spot `n` lies above line `n`.
    fn take(self, lines: &[String], spot: usize, count: usize) -> Option<(&[String], usize)> {
        let beyond = if self == Self::Above {
            spot.checked_sub(count)?
        } else {
            spot + count
        };
        Some((lines.get(spot.min(beyond)..spot.max(beyond))?, beyond))
    }

    /// The spot where a run of lines ends on this side.
    fn end_of(self, lines: &Range<usize>) -> usize {
        if self == Self::Above {
            lines.start
        } else {
            lines.end
        }
    }
}

/// The neighbours that must fit on one side of an edit.
#[derive(Clone, Copy)]
struct Context {
    side: Side,
    lines: usize,
    edge: Edge,
}

/// Whether the searched file may go on where the reviewed one ends within the context.
#[derive(Clone, Copy)]
enum Edge {
    Open,
    /// Only if at least one line has fitted.
    OpenAfterALine,
    Closed,
}

/// Looks for the place of one edit.
struct Search<'a> {
    reviewed: &'a [String],
    /// Those of all the file's fixes.
    edits: &'a [Edit],
    edit: &'a Edit,
}

impl Search<'_> {
    fn place_in(&self, lines: &[String]) -> Option<Place> {
        let Edit {
            old, new, is_test, ..
        } = self.edit;
        let by_both_sides = CONTEXT_LINES
            .into_iter()
            .find_map(|width| self.by_both_sides(lines, width));
        let is_at_the_end = old.start == self.reviewed.len();
        let has_two_sides = old.start > 0 && !is_at_the_end;
        let Some(first_line) = new
            .iter()
            .find(|line| !is_blank(line))
            .filter(|_| old.is_empty())
        else {
            return by_both_sides;
        };

        // What follows places new lines by one side alone. That cannot show whether they were added before.
        let surroundings = match by_both_sides {
            Some(Place::Applied(_)) => return by_both_sides,
            Some(Place::Open(_)) if has_two_sides => return by_both_sides,
            _ if *is_test => lines,
            Some(Place::Open(at)) if is_at_the_end => &lines[at..],
            Some(Place::Open(at)) => &lines[..at],
            None => return None,
        };
        let times_reviewed = if *is_test {
            times_in(self.reviewed, new)
        } else {
            0
        };
        if times_in(surroundings, new) > times_reviewed {
            return Some(Place::Applied(0));
        }
        if self.has_an_edited_copy_in(surroundings) {
            return None;
        }
        let splits_a_block = |place: &Place| {
            let next = lines[place.index()..].iter().find(|line| !is_blank(line));
            is_at_the_end && next.is_some_and(|next| indent(next) > indent(first_line))
        };
        let by_neighbours = by_both_sides.filter(|place| !splits_a_block(place));
        if *is_test && is_at_the_end {
            self.by_what_follows(lines, first_line).or(by_neighbours)
        } else {
            by_neighbours.or_else(|| self.by_what_follows(lines, first_line))
        }
    }

    /// Where the same lines stand several times, the second stays the second. None if their number has changed.
    fn by_both_sides(&self, lines: &[String], width: usize) -> Option<Place> {
        let then = self.places(self.reviewed, width);
        let now = self.places(lines, width);
        let nth = then
            .iter()
            .position(|place| *place == Place::Open(self.edit.old.start))?;
        if then.len() == now.len() {
            Some(now[nth])
        } else {
            None
        }
    }

    /// Each place whose neighbours fit, and that holds the edit's old lines or its new ones.
    fn places(&self, lines: &[String], width: usize) -> Vec<Place> {
        let Edit { old, new, .. } = self.edit;
        let holding = |own: &[String], edge: Edge| -> Vec<Range<usize>> {
            let fits_around = |found: &Range<usize>| {
                [Side::Above, Side::Below].into_iter().all(|side| {
                    let context = Context {
                        side,
                        lines: width,
                        edge,
                    };
                    self.fits(lines, side.end_of(found), context)
                })
            };
            let starts = (0..=lines.len()).filter(|start| lines[*start..].starts_with(own));
            starts
                .map(|start| start..start + own.len())
                .filter(fits_around)
                .collect()
        };
        let open = holding(&self.reviewed[old.clone()], Edge::Open);
        // That a first or last line is gone shows only by what now starts or ends the file.
        let applied = holding(
            new,
            if new.is_empty() {
                Edge::OpenAfterALine
            } else {
                Edge::Open
            },
        );
        // At the edge of a file both can fit one place. The one with more lines of its own is the true one.
        let lies_in = |inner: &Range<usize>, others: &[Range<usize>]| {
            others
                .iter()
                .any(|outer| outer.start <= inner.start && inner.end <= outer.end)
        };
        let only_open = open
            .iter()
            .filter(|own| !lies_in(own, &applied))
            .map(|own| Place::Open(own.start));
        let only_applied = applied
            .iter()
            .filter(|own| !lies_in(own, &open))
            .map(|own| Place::Applied(own.start));
        let mut places: Vec<_> = only_open.chain(only_applied).collect();
        places.sort_by_key(|place| place.index());
        places
    }

    /// Whether the lines beside `start` are the edit's reviewed neighbours, with or without each other edit.
    fn fits(&self, lines: &[String], start: usize, context: Context) -> bool {
        let side = context.side;
        let own_end = side.end_of(&self.edit.old);
        let spot_beyond = |other: &Edit, spot: usize| {
            let (found, beyond) = side.take(lines, spot, other.new.len())?;
            (found == other.new).then_some(beyond)
        };
        let belongs_opposite = |other: &Edit| {
            let is_above = other.rank < self.edit.rank;
            other.old.is_empty() && other.old == self.edit.old && is_above != (side == Side::Above)
        };
        let others = || {
            self.edits
                .iter()
                .filter(|other| !std::ptr::eq(*other, self.edit))
        };
        let is_at_an_edge = side.take(self.reviewed, own_end, 1).is_none();
        if is_at_an_edge
            && others().any(|other| belongs_opposite(other) && spot_beyond(other, start).is_some())
        {
            return false;
        }

        // Each is a spot in the reviewed file, and the spot in `lines` up to which all has fitted.
        let mut to_try = vec![(own_end, start)];
        let mut tried = HashSet::new();
        while let Some((reviewed_spot, spot)) = to_try.pop() {
            if spot.abs_diff(start) >= context.lines {
                return true;
            }
            if !tried.insert((reviewed_spot, spot)) {
                continue;
            }
            let may_go_on = match context.edge {
                Edge::Open => true,
                Edge::OpenAfterALine => spot != start,
                Edge::Closed => false,
            };
            match (
                side.take(self.reviewed, reviewed_spot, 1),
                side.take(lines, spot, 1),
            ) {
                (None, next) if next.is_none() || may_go_on => return true,
                (Some(([then], reviewed_beyond)), Some(([now], beyond)))
                    if then.trim_end() == now.trim_end() =>
                {
                    to_try.push((reviewed_beyond, beyond));
                }
                _ => {}
            }
            for other in others().filter(|other| !belongs_opposite(other)) {
                let near_end = if side == Side::Above {
                    other.old.end
                } else {
                    other.old.start
                };
                if near_end == reviewed_spot
                    && let Some(beyond) = spot_beyond(other, spot)
                {
                    to_try.push((side.end_of(&other.old), beyond));
                }
            }
        }
        false
    }

    /// The spot above what followed the new lines, be that the file's end. It must lie in the same class or module.
    fn by_what_follows(&self, lines: &[String], first_line: &str) -> Option<Place> {
        let alone = Search {
            edits: &[],
            ..*self
        };
        let context = Context {
            side: Side::Below,
            lines: CONTEXT_LINES[0],
            edge: Edge::Closed,
        };
        let only_spot = |lines: &[String]| {
            let spots: Vec<_> = (0..=lines.len())
                .filter(|spot| alone.fits(lines, *spot, context))
                .collect();
            if let [spot] = spots[..] {
                Some(spot)
            } else {
                None
            }
        };
        let enclosing = |above: &[String]| {
            let opens_a_block =
                |line: &&String| !is_blank(line) && indent(line) < indent(first_line);
            above.iter().rfind(opens_a_block).cloned()
        };
        let then = only_spot(self.reviewed)?;
        let now = only_spot(lines)?;
        (enclosing(&self.reviewed[..then]) == enclosing(&lines[..now])).then_some(Place::Open(now))
    }

    /// Whether half of the lines that only this edit brings are among these.
    fn has_an_edited_copy_in(&self, lines: &[String]) -> bool {
        let of_others = self
            .edits
            .iter()
            .filter(|other| other.new != self.edit.new)
            .flat_map(|other| &other.new);
        let common: HashSet<_> = self
            .reviewed
            .iter()
            .chain(of_others)
            .map(|line| line.trim())
            .collect();
        let present: HashSet<_> = lines.iter().map(|line| line.trim()).collect();
        let is_its_own =
            |line: &&str| line.contains(char::is_alphanumeric) && !common.contains(line);
        let own: Vec<_> = self
            .edit
            .new
            .iter()
            .map(|line| line.trim())
            .filter(is_its_own)
            .collect();
        !own.is_empty()
            && 2 * own.iter().filter(|line| present.contains(*line)).count() >= own.len()
    }
}

/// How often these lines hold `block`, which has a line that is not blank. Blank lines do not count.
fn times_in(lines: &[String], block: &[String]) -> usize {
    let [lines, block] =
        [lines, block].map(|all| Vec::from_iter(all.iter().filter(|line| !is_blank(line))));
    lines
        .windows(block.len())
        .filter(|window| *window == block)
        .count()
}

fn is_blank(line: &str) -> bool {
    line.trim().is_empty()
}

fn indent(line: &str) -> usize {
    line.len() - line.trim_start().len()
}

#[cfg(test)]
mod tests;
