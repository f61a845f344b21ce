//! Gathers the earlier reviews of a pull request, from the store and from the forge.

use crate::adapters::git::Subject;
use crate::adapters::store::run_folder::RunFolder;
use crate::app::source::Remote;
use crate::domain::history::{History, StoredReview};
use crate::domain::run_row::{Delivery, RunRow};
use anyhow::Result;
use std::collections::BTreeSet;

/// `runs` are the pull request's, oldest first. `forge` is there when the token's user is known.
pub fn load(subject: &Subject, runs: &[RunRow], forge: Option<(&Remote, &str)>) -> Result<History> {
    let (mut stored, mut folders) = (Vec::new(), Vec::new());
    // A range of commits has no number, and each review of it stands alone.
    for row in runs.iter().filter(|row| row.is_finished() && subject.pr.number > 0) {
        let Some(folder) = RunFolder::of_row(row) else { continue };
        let Ok(summary) = folder.summary() else { continue };
        stored.push(StoredReview {
            summary,
            was_delivered: row.delivery == Delivery::Done,
            submitted: BTreeSet::new(),
        });
        folders.push(folder);
    }
    let Some((Remote { forge, pull }, login)) = forge else { return Ok(History::new(subject, stored, &[])) };
    if !stored.is_empty() {
        let submitted = forge.submitted_comment_ids(pull, login, &folders)?;
        for (review, submitted) in stored.iter_mut().zip(submitted) {
            review.submitted = submitted;
        }
    }
    Ok(History::new(subject, stored, &forge.posted_comments(&subject.pr, login)))
}
