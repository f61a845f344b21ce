//! GitHub's view of a change: its files, their patches, and where a comment may go.

use super::git::{self, Commit};
use crate::support::Repo;

/// GitHub has been seen to keep a patch of 52 KB, and to drop one of 321 KB.
const LARGEST_PATCH: usize = 60_000;

pub struct Diff {
    pub merge_base: String,
    pub commits: Vec<Commit>,
    pub files: Vec<File>,
}

pub struct File {
    pub path: String,
    pub previous_path: Option<String>,
    pub status: &'static str,
    pub blob: String,
    rows: Vec<Row>,
}

/// One line of a patch.
struct Row {
    text: String,
    /// The index of its hunk's `@@` row.
    hunk: usize,
    /// How a comment names this row. Context counts as the right side only.
    line: Option<Line>,
}

#[derive(Clone, Copy, PartialEq)]
pub struct Line {
    pub side: &'static str,
    pub number: u32,
}

pub struct Anchor {
    pub path: String,
    pub start: Option<Line>,
    /// `None` for the whole file.
    pub end: Option<Line>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum BadAnchor {
    OtherFile,
    LineZero,
    TooLarge,
    OffHunk,
    Backwards,
    StartIsEnd,
    TwoHunks,
}

impl BadAnchor {
    pub fn text(self) -> &'static str {
        match self {
            Self::OtherFile => "Path could not be resolved",
            Self::LineZero => {
                "Pull request review thread line required and an integer greater than zero"
            }
            Self::TooLarge => "Pull request review thread path diff too large",
            Self::OffHunk => "Line could not be resolved",
            Self::Backwards | Self::StartIsEnd => {
                "Pull request review thread start line must precede the end line."
            }
            Self::TwoHunks => {
                "Pull request review thread start line must be part of the same hunk as the line."
            }
        }
    }
}

impl Diff {
    pub fn between(repo: &Repo, base: &str, head: &str) -> Self {
        let merge_base = git::output(repo, &["merge-base", base, head]).expect("no common history");
        let merge_base = merge_base.trim();
        let diff = |format| {
            git::output(
                repo,
                &["diff-tree", "-r", "-M", "-z", format, merge_base, head],
            )
            .unwrap()
        };
        let (raw, patches) = (diff("--raw"), format!("\n{}", diff("--patch")));
        // Lines of content carry a prefix, so none can pass for this header.
        let mut sections = patches
            .trim_end_matches('\n')
            .split("\ndiff --git ")
            .skip(1);
        let mut fields = raw.split_terminator('\0');
        let mut files = Vec::new();
        while let Some(entry) = fields.next() {
            let entry: Vec<_> = entry.split(' ').collect();
            let status = match &entry[4][..1] {
                "A" => "added",
                "D" => "removed",
                "R" => "renamed",
                "T" => "changed",
                _ => "modified",
            };
            let previous_path = (status == "renamed").then(|| fields.next().unwrap().into());
            // Git shows a change of type as a removal and an addition.
            let own_sections = sections
                .by_ref()
                .take(if status == "changed" { 2 } else { 1 });
            let hunks = own_sections
                .flat_map(|text| text.split('\n').skip_while(|row| !row.starts_with("@@")));
            files.push(File {
                path: fields.next().unwrap().into(),
                previous_path,
                status,
                blob: entry[if status == "removed" { 2 } else { 3 }].into(),
                rows: number_rows(hunks),
            });
        }
        Self {
            merge_base: merge_base.into(),
            commits: git::log(repo, &[&format!("{base}..{head}")]),
            files,
        }
    }

    pub fn file(&self, path: &str) -> Option<&File> {
        self.files.iter().find(|file| file.path == path)
    }

    pub fn check(&self, anchor: &Anchor) -> Result<(), BadAnchor> {
        let file = self.file(&anchor.path).ok_or(BadAnchor::OtherFile)?;
        let Some(end) = anchor.end else { return Ok(()) };
        let locate = |line: Line| match line.number {
            0 => Err(BadAnchor::LineZero),
            _ if file.is_too_large() => Err(BadAnchor::TooLarge),
            _ => file.position(line).ok_or(BadAnchor::OffHunk),
        };
        let last = locate(end)?;
        match anchor.start.map(locate).transpose()? {
            Some(first) if first > last => Err(BadAnchor::Backwards),
            Some(first) if first == last => Err(BadAnchor::StartIsEnd),
            Some(first) if file.rows[first].hunk != file.rows[last].hunk => {
                Err(BadAnchor::TwoHunks)
            }
            _ => Ok(()),
        }
    }
}

impl File {
    pub fn additions(&self) -> usize {
        self.rows
            .iter()
            .filter(|row| row.text.starts_with('+'))
            .count()
    }

    pub fn deletions(&self) -> usize {
        self.rows
            .iter()
            .filter(|row| row.text.starts_with('-'))
            .count()
    }

    pub fn patch(&self) -> Option<String> {
        (!self.rows.is_empty() && !self.is_too_large()).then(|| join(&self.rows))
    }

    /// Counts rows down from the first `@@`.
    pub fn position(&self, line: Line) -> Option<usize> {
        self.rows.iter().position(|row| row.line == Some(line))
    }

    pub fn hunk_down_to(&self, position: usize) -> String {
        join(&self.rows[self.rows[position].hunk..=position])
    }

    fn is_too_large(&self) -> bool {
        self.rows
            .iter()
            .map(|row| row.text.len() + 1)
            .sum::<usize>()
            > LARGEST_PATCH
    }
}

fn join(rows: &[Row]) -> String {
    rows.iter()
        .map(|row| row.text.as_str())
        .collect::<Vec<_>>()
        .join("\n")
}

fn number_rows<'a>(texts: impl Iterator<Item = &'a str>) -> Vec<Row> {
    let (mut left, mut right, mut hunk) = (0, 0, 0);
    let rows = texts.enumerate().map(|(index, text)| {
        let line = match text.as_bytes()[0] {
            b'@' => {
                [(left, _), (right, _)] = hunk_ranges(text);
                hunk = index;
                None
            }
            b'-' => Some(Line {
                side: "LEFT",
                number: left,
            }),
            b'+' | b' ' => Some(Line {
                side: "RIGHT",
                number: right,
            }),
            _ => None,
        };
        left += u32::from(text.starts_with(['-', ' ']));
        right += u32::from(text.starts_with(['+', ' ']));
        Row {
            text: text.into(),
            hunk,
            line,
        }
    });
    rows.collect()
}

/// The first line and the length of each side, from `@@ -1,7 +1 @@`.
fn hunk_ranges(header: &str) -> [(u32, u32); 2] {
    [1, 2].map(|word| {
        let range = &header.split(' ').nth(word).unwrap()[1..];
        let (first, length) = range.split_once(',').unwrap_or((range, "1"));
        (first.parse().unwrap(), length.parse().unwrap())
    })
}

/// Where a line of commit `from` stands in commit `to`. `None` once it has changed.
pub fn follow(repo: &Repo, path: &str, line: u32, from: &str, to: &str) -> Option<u32> {
    if from == to {
        return Some(line);
    }
    let patch = git::output(repo, &["diff-tree", "-r", "-U0", from, to, "--", path])?;
    let mut moved = line;
    for [(first, removed), (_, added)] in patch
        .lines()
        .filter(|row| row.starts_with("@@"))
        .map(hunk_ranges)
    {
        if (first..first + removed).contains(&line) {
            return None;
        }
        if first < line {
            moved = moved + added - removed;
        }
    }
    Some(moved)
}
