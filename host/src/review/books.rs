//! The host's books: an id for each finding, and an account of each changed file.

use super::{Booked, Coverage, Covered};
use crate::pr::{Draft, FileKind, PullRequest};
use crate::text;
use std::collections::HashSet;

pub fn findings(pass: &str, draft: &Draft, receipts: &[crate::sitl::Receipt]) -> Vec<Booked> {
    let mut booked: Vec<Booked> = Vec::new();
    for finding in &draft.findings {
        let id = format!("f-{}", &text::digest([&finding.place(), &finding.title, &finding.body])[..8]);
        if booked.iter().all(|other| other.id != id) {
            booked.push(Booked {
                id,
                finding: finding.clone(),
                sources: vec![pass.into()],
                verified: crate::report::Evidence::new(&finding.evidence, receipts).proof.is_some(),
            });
        }
    }
    booked.sort_by_key(|booked| booked.finding.severity);
    booked
}

pub fn coverage(pr: &PullRequest, draft: &Draft) -> Vec<Covered> {
    let flagged: HashSet<_> = draft.findings.iter().map(|finding| &finding.path).collect();
    let named: HashSet<_> = draft.reviewed.iter().collect();
    let covered = pr.files.iter().map(|file| {
        let (state, reason) = match file.kind {
            _ if flagged.contains(&file.path) => (Coverage::HasFindings, None),
            FileKind::Binary => (Coverage::NotReviewed, Some("binary")),
            _ if named.contains(&file.path) => (Coverage::ReviewedClean, None),
            _ => (Coverage::NotReviewed, Some("no pass named it")),
        };
        Covered { path: file.path.clone(), state, reason: reason.map(Into::into) }
    });
    covered.collect()
}
