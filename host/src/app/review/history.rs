//! Gathers the earlier reviews of a pull request, from the store and from the forge.

use super::request::ReviewRequest;
use crate::adapters::git::{Subject, WorkKind};
use crate::adapters::store::run_folder::RunFolder;
use crate::app::source::{Remote, Source};
use crate::domain::dismissal::Dismissal;
use crate::domain::history::{History, StoredReview};
use crate::domain::run_row::{Delivery, RunRow};
use anyhow::Result;
use std::collections::BTreeSet;

/// `runs` are the pull request's, oldest first. `forge` is there when the token's user is known.
pub fn load(
    request: &ReviewRequest,
    subject: &Subject,
    runs: &[RunRow],
    forge: Option<(&Remote, &str)>,
    dismissals: Vec<Dismissal>,
) -> Result<History> {
    let (mut stored, mut folders) = (Vec::new(), Vec::new());
    // Each review of a range, a commit or the index stands alone.
    let has_a_past =
        subject.pr.number > 0 || matches!(request.source, Source::Work { kind: WorkKind::Branch, .. });
    for row in runs.iter().filter(|row| row.is_finished() && has_a_past) {
        let Some(folder) = RunFolder::of_row(row) else { continue };
        let Ok(summary) = folder.summary() else { continue };
        stored.push(StoredReview {
            summary: summary.without_dismissals(),
            was_delivered: row.delivery == Delivery::Done,
            submitted: BTreeSet::new(),
        });
        folders.push(folder);
    }
    let mut comments = Vec::new();
    if let Some((Remote { forge, pull, .. }, login)) = forge {
        if !stored.is_empty() {
            for (review, submitted) in
                stored.iter_mut().zip(forge.submitted_comment_ids(pull, login, &folders)?)
            {
                review.submitted = submitted;
            }
        }
        comments = forge.posted_comments(&subject.pr, login);
    }
    let of_this_head = stored.last().filter(|review| review.summary.head == subject.pr.head_sha);
    let of_this_head = of_this_head.map(|review| review.summary.findings.clone()).unwrap_or_default();
    let mut history = History::new(subject, stored, &comments);
    history.add_dismissals(dismissals, subject);
    history.set_aside(|path| !request.narrowing.filter.takes(path), of_this_head, subject);
    if subject.pr.number == 0 && subject.pr.files.is_empty() {
        history.close_with_the_work();
    }
    Ok(history)
}
