//! An account of each changed file.

use super::ledger::LedgerEntry;
use super::pull_request::PullRequest;
use serde::{Deserialize, Serialize};
use std::collections::{HashMap, HashSet};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FileCoverage {
    pub path: String,
    pub state: Coverage,
    /// Why it was not reviewed.
    pub reason: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Coverage {
    HasFindings,
    ReviewedClean,
    NotReviewed,
}

/// `reviewed` holds the files that a pass was given and named. `skip_reasons` holds what was known beforehand
/// to keep a file from the passes, and `otherwise` is the reason for every other file that was not reviewed.
pub fn account(
    pr: &PullRequest,
    findings: &[LedgerEntry],
    reviewed: &HashSet<String>,
    skip_reasons: &HashMap<&str, &str>,
    otherwise: &str,
) -> Vec<FileCoverage> {
    // A finding that is only carried over says nothing of what the file holds now.
    let is_of_this_head = |entry: &&LedgerEntry| !entry.earlier || reviewed.contains(&entry.finding.path);
    let flagged: HashSet<_> =
        findings.iter().filter(is_of_this_head).map(|entry| &entry.finding.path).collect();

    let mut coverage = Vec::new();
    for file in &pr.files {
        let (state, reason) = if flagged.contains(&file.path) {
            (Coverage::HasFindings, None)
        } else if reviewed.contains(&file.path) {
            (Coverage::ReviewedClean, None)
        } else {
            let reason = skip_reasons.get(file.path.as_str()).unwrap_or(&otherwise);
            (Coverage::NotReviewed, Some(reason.to_string()))
        };
        coverage.push(FileCoverage { path: file.path.clone(), state, reason });
    }
    coverage
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::draft::Severity;
    use crate::domain::samples::{SampleCode, finding};

    fn states(findings: &[LedgerEntry], reviewed: &[&str]) -> Vec<(Coverage, Option<String>)> {
        let reviewed = reviewed.iter().map(|path| path.to_string()).collect();
        let skipped = HashMap::from([("b.c", "generated")]);
        let files = account(&SampleCode::at("head").pr, findings, &reviewed, &skipped, "unnamed");
        files.into_iter().map(|file| (file.state, file.reason)).collect()
    }

    #[test]
    fn a_file_is_clean_only_where_a_pass_named_it() {
        let unread = |reason: &str| (Coverage::NotReviewed, Some(reason.to_owned()));
        assert_eq!(states(&[], &[]), [unread("unnamed"), unread("generated")]);
        assert_eq!(states(&[], &["a.c"]), [(Coverage::ReviewedClean, None), unread("generated")]);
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
