//! An account of each changed file.

use super::Booked;
use crate::pr::PullRequest;
use serde::{Deserialize, Serialize};
use std::collections::{HashMap, HashSet};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Covered {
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

/// `reviewed` holds the files that a pass was given and named. `otherwise` is the reason for those with no excuse.
pub fn account(
    pr: &PullRequest,
    findings: &[Booked],
    reviewed: &HashSet<String>,
    excuses: &HashMap<&str, &str>,
    otherwise: &str,
) -> Vec<Covered> {
    // A finding that is only carried over says nothing of what the file holds now.
    let is_of_this_head = |booked: &&Booked| !booked.earlier || reviewed.contains(&booked.finding.path);
    let flagged: HashSet<_> =
        findings.iter().filter(is_of_this_head).map(|booked| &booked.finding.path).collect();
    let covered = pr.files.iter().map(|file| {
        let (state, reason) = match excuses.get(file.path.as_str()) {
            _ if flagged.contains(&file.path) => (Coverage::HasFindings, None),
            _ if reviewed.contains(&file.path) => (Coverage::ReviewedClean, None),
            excuse => (Coverage::NotReviewed, Some(excuse.unwrap_or(&otherwise).to_string())),
        };
        Covered { path: file.path.clone(), state, reason }
    });
    covered.collect()
}
