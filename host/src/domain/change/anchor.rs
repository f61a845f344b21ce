//! Where a forge will take a comment. Its own patches decide, since they can differ from ours.

use super::diff::{self, Row};
use super::pull_request::{ChangedFile, LineRange, Revision};
use crate::domain::findings::draft::Finding;
use serde::{Deserialize, Serialize};

/// A changed file as a forge lists it.
#[derive(Clone, Debug, Deserialize)]
pub struct ListedFile {
    pub filename: String,
    pub previous_filename: Option<String>,
    pub patch: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Side {
    Left,
    Right,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Anchor {
    pub path: String,
    /// None: on the whole file.
    pub lines: Option<(Side, LineRange)>,
}

impl Anchor {
    /// The row of `patch` that shows the anchor's last line.
    pub fn last_row<'a>(&self, patch: &'a str) -> Option<Row<'a>> {
        let (side, lines) = self.lines?;
        let number = |row: &Row| if side == Side::Left { row.old } else { row.new };
        diff::rows(patch).find(|row| number(row) == Some(lines.last))
    }

    /// The number that its last line has at the merge base. None for a line that the change adds or deletes.
    pub fn base_line(&self, listed: &[ListedFile]) -> Option<u32> {
        let file = listed.iter().find(|file| file.filename == self.path)?;
        let row = self.last_row(file.patch.as_ref()?)?;
        row.new.and(row.old)
    }
}

pub(crate) fn anchor(finding: &Finding, ours: &ChangedFile, listed: &[ListedFile]) -> Anchor {
    let by_name = listed.iter().find(|file| file.filename == ours.path);
    let by_old_name = || {
        listed
            .iter()
            .find(|file| file.previous_filename.as_ref() == Some(&ours.path))
    };
    let Some(theirs) = by_name.or_else(by_old_name) else {
        return Anchor {
            path: ours.path.clone(),
            lines: None,
        };
    };
    // The two sides may have paired renamed files differently, and then the numbers mean another file.
    let their_path = match &theirs.previous_filename {
        Some(previous) if finding.at == Revision::Base => previous,
        _ => &theirs.filename,
    };
    let is_same_file = their_path == ours.path_at(finding.at);
    let lines = match (finding.lines, &theirs.patch) {
        (Some(lines), Some(patch))
            if is_same_file && has_same_rows(lines, finding.at, patch, &ours.patch) =>
        {
            in_hunk(lines, finding.at, patch)
        }
        _ => None,
    };
    Anchor {
        path: theirs.filename.clone(),
        lines,
    }
}

/// Whether a comment can sit on its lines, going by the host's own patch.
pub(crate) fn is_in_a_hunk(finding: &Finding, file: &ChangedFile) -> bool {
    finding
        .lines
        .is_some_and(|lines| in_hunk(lines, finding.at, &file.patch).is_some())
}

/// In a stack of pull requests a forge may compare with an older base, whose numbers mean other lines.
fn has_same_rows(lines: LineRange, at: Revision, theirs: &str, ours: &str) -> bool {
    if at != Revision::Base {
        return true;
    }
    let first_row = |patch| diff::rows(patch).find(|row| row.old == Some(lines.first));
    match (first_row(theirs), first_row(ours)) {
        (Some(theirs), Some(ours)) => theirs.text.get(1..) == ours.text.get(1..),
        _ => true,
    }
}

fn in_hunk(lines: LineRange, at: Revision, patch: &str) -> Option<(Side, LineRange)> {
    let number = |row: &Row| {
        if at == Revision::Base {
            row.old
        } else {
            row.new
        }
    };
    let covered: Vec<Row> = diff::rows(patch)
        .filter(|row| number(row).is_some_and(|n| (lines.first..=lines.last).contains(&n)))
        .collect();
    let (first, last) = (covered.first()?, covered.last()?);
    if first.hunk != last.hunk
        || number(first) != Some(lines.first)
        || number(last) != Some(lines.last)
    {
        return None;
    }
    // Only deleted lines are on the left; unchanged ones go by their number at the head.
    let deleted: Vec<u32> = covered
        .iter()
        .filter(|row| row.new.is_none())
        .filter_map(|row| row.old)
        .collect();
    match deleted.first().zip(deleted.last()) {
        Some((&first, &last)) => Some((Side::Left, LineRange { first, last })),
        None => Some((
            Side::Right,
            LineRange {
                first: first.new?,
                last: last.new?,
            },
        )),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::findings::draft::Severity;
    use crate::domain::samples::{SampleCode, finding};

    #[test]
    fn a_deleted_line_is_anchored_only_where_the_forge_shows_the_same_line() {
        let ours = SampleCode::at("head").pr.files.remove(0);
        let deleted = Finding {
            at: Revision::Base,
            lines: Some(LineRange { first: 1, last: 1 }),
            ..finding(Severity::P2, "Gone")
        };
        let lines = |patch: &str| {
            let listed = ListedFile {
                filename: "a.c".into(),
                previous_filename: None,
                patch: Some(patch.into()),
            };
            anchor(&deleted, &ours, &[listed]).lines
        };
        assert!(lines(&ours.patch).is_some() && lines("@@ -1 +1 @@\n-older\n+new\n").is_none());
    }
}
