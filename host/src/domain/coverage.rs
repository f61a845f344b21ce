//! An account of each changed file.

use super::held_back::HeldBack;
use super::ledger::LedgerEntry;
use super::pull_request::PullRequest;
use serde::{Deserialize, Serialize};
use std::collections::{HashMap, HashSet};
use std::ops::Range;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FileCoverage {
    pub path: String,
    pub state: Coverage,
    /// Why it was not read whole. A file with findings may have one too.
    pub reason: Option<String>,
    /// Whether some of its diff was read, but not all.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub partly_read: bool,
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
pub struct ReadParts(HashMap<String, (Vec<Range<usize>>, usize)>);

impl ReadParts {
    pub fn add(&mut self, path: &str, part: Range<usize>, whole_length: usize) {
        self.0.entry(path.into()).or_insert((vec![], whole_length)).0.push(part);
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn is_whole(&self, path: &str) -> bool {
        let Some((parts, whole_length)) = self.0.get(path) else { return false };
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

/// `otherwise` is the reason for each file that was neither read nor held back.
pub fn account(
    pr: &PullRequest,
    findings: &[LedgerEntry],
    read: &ReadParts,
    held_back: &HashMap<&str, HeldBack>,
    otherwise: &str,
) -> Vec<FileCoverage> {
    // A finding that is only carried over says nothing of what the file holds now.
    let is_of_this_head = |entry: &&LedgerEntry| !entry.earlier || read.is_whole(&entry.finding.path);
    let flagged: HashSet<_> =
        findings.iter().filter(is_of_this_head).map(|entry| &entry.finding.path).collect();
    let mut coverage = Vec::new();
    for file in &pr.files {
        let partly_read = read.0.contains_key(&file.path) && !read.is_whole(&file.path);
        let reason = if read.is_whole(&file.path) {
            None
        } else if partly_read {
            Some("only a part of its diff was read")
        } else {
            Some(held_back.get(file.path.as_str()).map_or(otherwise, |why| why.reason()))
        };
        let state = if flagged.contains(&file.path) {
            Coverage::HasFindings
        } else if reason.is_none() {
            Coverage::ReviewedClean
        } else {
            Coverage::NotReviewed
        };
        coverage.push(FileCoverage {
            path: file.path.clone(),
            state,
            reason: reason.map(Into::into),
            partly_read,
        });
    }
    coverage
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::draft::Severity;
    use crate::domain::samples::{SampleCode, finding};

    fn states(findings: &[LedgerEntry], reviewed: &[&str]) -> Vec<(Coverage, Option<String>)> {
        let mut read = ReadParts::default();
        for path in reviewed {
            read.add(path, 0..9, 9);
        }
        let held_back = HashMap::from([("b.c", HeldBack::Generated)]);
        let files = account(&SampleCode::at("head").pr, findings, &read, &held_back, "unnamed");
        files.into_iter().map(|file| (file.state, file.reason)).collect()
    }

    #[test]
    fn a_file_is_clean_only_where_a_pass_named_it() {
        let unread = |reason: &str| (Coverage::NotReviewed, Some(reason.to_owned()));
        assert_eq!(states(&[], &[]), [unread("unnamed"), unread("generated")]);
        assert_eq!(states(&[], &["a.c"]), [(Coverage::ReviewedClean, None), unread("generated")]);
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
        let carried = [LedgerEntry { earlier: true, ..new.clone() }];
        assert_eq!(states(&[new], &[])[0].0, Coverage::HasFindings);
        assert_eq!(states(&carried, &[])[0].0, Coverage::NotReviewed);
        assert_eq!(states(&carried, &["a.c"])[0].0, Coverage::HasFindings);
    }
}
