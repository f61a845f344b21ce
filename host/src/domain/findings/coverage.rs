//! An account of each changed file.

use super::ledger::LedgerEntry;
use crate::domain::change::held_back::{HeldBack, LeftOut, Unread};
use crate::domain::change::pull_request::PullRequest;
use serde::{Deserialize, Serialize};
use std::collections::{HashMap, HashSet};
use std::ops::Range;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FileCoverage {
    pub path: String,
    pub state: Coverage,
    /// Why it was not read whole, in words. A file with findings may have one too.
    pub reason: Option<String>,
    /// The same as a name. A run from before this key has only the words.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cause: Option<Unread>,
    /// Whether some of its diff was read, but not all.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub partly_read: bool,
}

impl FileCoverage {
    fn new(path: &str, cause: Option<Unread>, has_findings: bool) -> Self {
        let state = match cause {
            _ if has_findings => Coverage::HasFindings,
            None => Coverage::ReviewedClean,
            Some(_) => Coverage::NotReviewed,
        };
        Self {
            path: path.into(),
            state,
            reason: cause.map(|cause| cause.reason().into()),
            cause,
            partly_read: cause == Some(Unread::PartlyRead),
        }
    }

    fn because_of(&self, cause: Unread) -> Self {
        Self::new(&self.path, Some(cause), self.state == Coverage::HasFindings)
    }

    /// Whether a person would expect it to be reviewed, and it was not.
    pub fn is_gap(&self) -> bool {
        self.cause.is_some_and(Unread::is_gap)
    }

    /// Whether any of its diff was read or faulted.
    pub fn was_looked_at(&self) -> bool {
        self.state != Coverage::NotReviewed || self.partly_read
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Coverage {
    HasFindings,
    ReviewedClean,
    NotReviewed,
}

/// The parts of each file's diff that a finding pass was given and named.
#[derive(Clone, Default)]
pub(crate) struct ReadParts(HashMap<String, (Vec<Range<usize>>, usize)>);

impl ReadParts {
    pub(crate) fn add(&mut self, path: &str, part: Range<usize>, whole_length: usize) {
        self.0
            .entry(path.into())
            .or_insert((vec![], whole_length))
            .0
            .push(part);
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn is_whole(&self, path: &str) -> bool {
        let Some((parts, whole_length)) = self.0.get(path) else {
            return false;
        };
        let mut parts = parts.clone();
        parts.sort_by_key(|part| part.start);
        let mut read_to = 0;
        for part in parts {
            if part.start <= read_to {
                read_to = read_to.max(part.end);
            }
        }
        read_to == *whole_length
    }
}

/// `otherwise` is the cause for each file that was neither read nor held back.
pub(crate) fn account(
    pr: &PullRequest,
    findings: &[LedgerEntry],
    read: &ReadParts,
    held_back: &HeldBack,
    otherwise: Unread,
) -> Vec<FileCoverage> {
    // A finding that is only carried over, or that a test raised, does not say that anyone read the file.
    let is_of_this_head = |entry: &&LedgerEntry| {
        !(entry.earlier || entry.by_host) || read.is_whole(&entry.finding.path)
    };
    let flagged: HashSet<_> = findings
        .iter()
        .filter(is_of_this_head)
        .map(|entry| &entry.finding.path)
        .collect();
    let mut coverage = Vec::new();
    for file in &pr.files {
        let cause = if read.is_whole(&file.path) {
            None
        } else if read.0.contains_key(&file.path) {
            Some(Unread::PartlyRead)
        } else {
            Some(
                held_back
                    .get(file.path.as_str())
                    .copied()
                    .unwrap_or(otherwise),
            )
        };
        coverage.push(FileCoverage::new(
            &file.path,
            cause,
            flagged.contains(&file.path),
        ));
    }
    coverage
}

/// Adds the local files that are no part of the reviewed code. Where an older state of one is, a gap in that still counts.
pub(crate) fn with_left_out(
    mut coverage: Vec<FileCoverage>,
    left_out: &LeftOut,
) -> Vec<FileCoverage> {
    let mut rest = left_out.clone();
    for file in &mut coverage {
        if let Some(cause) = rest.remove(&file.path)
            && !file.is_gap()
        {
            *file = file.because_of(cause);
        }
    }
    coverage.extend(
        rest.iter()
            .map(|(path, cause)| FileCoverage::new(path, Some(*cause), false)),
    );
    coverage
}

/// A stored review's coverage of the same patch, with what is held back and left out now.
/// None where that review cannot stand for a new one, because a file that it was not shown would be shown now.
pub(crate) fn restate(
    stored: &[FileCoverage],
    pr: &PullRequest,
    held_back: &HeldBack,
    left_out: &LeftOut,
) -> Option<Vec<FileCoverage>> {
    let stored: HashMap<_, _> = stored.iter().map(|file| (&file.path, file)).collect();
    let mut coverage = Vec::new();
    for file in &pr.files {
        let before = *stored.get(&file.path)?;
        let still_holds =
            |cause: Unread| cause.is_of_the_run() || left_out.get(&file.path) == Some(&cause);
        if before.reason.is_none() || before.cause.is_some_and(still_holds) {
            coverage.push(before.clone());
        } else {
            coverage.push(before.because_of(*held_back.get(file.path.as_str())?));
        }
    }
    Some(with_left_out(coverage, left_out))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::findings::draft::Severity;
    use crate::domain::samples::{SampleCode, finding};

    fn states(findings: &[LedgerEntry], reviewed: &[&str]) -> Vec<(Coverage, Option<String>)> {
        let mut read = ReadParts::default();
        for path in reviewed {
            read.add(path, 0..9, 9);
        }
        let held_back = HashMap::from([("b.c", Unread::Generated)]);
        let files = account(
            &SampleCode::at("head").pr,
            findings,
            &read,
            &held_back,
            Unread::Unnamed,
        );
        files
            .into_iter()
            .map(|file| (file.state, file.reason))
            .collect()
    }

    #[test]
    fn a_file_is_clean_only_where_a_pass_named_it() {
        let unread = |reason: &str| (Coverage::NotReviewed, Some(reason.to_owned()));
        assert_eq!(
            states(&[], &[]),
            [unread("no pass named it"), unread("generated")]
        );
        assert_eq!(
            states(&[], &["a.c"]),
            [(Coverage::ReviewedClean, None), unread("generated")]
        );
    }

    #[test]
    fn a_split_file_is_read_only_when_its_parts_leave_no_gap() {
        let mut read = ReadParts::default();
        read.add("a.c", 6..9, 9);
        read.add("a.c", 0..4, 9);
        assert!(!read.is_whole("a.c"));
        read.add("a.c", 2..6, 9);
        assert!(read.is_whole("a.c"));
    }

    #[test]
    fn a_finding_that_is_carried_over_does_not_make_its_file_reviewed() {
        let new = LedgerEntry::new("f-1".into(), finding(Severity::P2, "Wraps"), "head");
        let carried = [LedgerEntry {
            earlier: true,
            ..new.clone()
        }];
        assert_eq!(states(&[new], &[])[0].0, Coverage::HasFindings);
        assert_eq!(states(&carried, &[])[0].0, Coverage::NotReviewed);
        assert_eq!(states(&carried, &["a.c"])[0].0, Coverage::HasFindings);
    }

    fn causes(coverage: &[FileCoverage]) -> Vec<Option<Unread>> {
        coverage.iter().map(|file| file.cause).collect()
    }

    #[test]
    fn a_file_that_is_left_out_hides_no_gap_in_its_older_state() {
        let coverage = vec![
            FileCoverage::new("a.c", Some(Unread::Unnamed), false),
            FileCoverage::new("b.c", None, true),
        ];
        let left_out = ["a.c", "b.c", "c.c"]
            .map(|path| (path.to_owned(), Unread::NotSource))
            .into();
        let coverage = with_left_out(coverage, &left_out);
        assert_eq!(
            causes(&coverage),
            [Unread::Unnamed, Unread::NotSource, Unread::NotSource].map(Some)
        );
        assert_eq!(coverage[1].state, Coverage::HasFindings);
    }

    #[test]
    fn a_stored_review_stands_only_while_what_it_was_not_shown_is_still_held_back() {
        let pr = SampleCode::at("head").pr;
        let typed = FileCoverage::new("b.c", Some(Unread::Generated), false);
        let in_words_only = FileCoverage {
            cause: None,
            ..typed.clone()
        };
        for held in [typed, in_words_only] {
            let stored = [
                FileCoverage::new("a.c", Some(Unread::Unnamed), false),
                held,
                FileCoverage::new("gone.log", Some(Unread::NotSource), false),
            ];
            let held_back = HeldBack::from([("b.c", Unread::Generated)]);
            let left_out = LeftOut::from([("new.c".into(), Unread::NoAccess)]);
            let now = restate(&stored, &pr, &held_back, &left_out).unwrap();
            assert_eq!(
                causes(&now),
                [Unread::Unnamed, Unread::Generated, Unread::NoAccess].map(Some)
            );
            assert!(restate(&stored, &pr, &HeldBack::new(), &left_out).is_none());
        }
    }
}
