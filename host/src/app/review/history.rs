//! Gathers the earlier reviews of a pull request, from the store and from the forge.

use super::keys;
use super::request::ReviewRequest;
use crate::adapters::store::database::Database;
use crate::adapters::store::dismissals;
use crate::adapters::store::run_folder::RunFolder;
use crate::app::findings;
use crate::app::source::{Fetched, LocalBranch, Remote, Source};
use crate::domain::findings::dismissal::Dismissal;
use crate::domain::findings::history::{History, StoredReview};
use crate::domain::findings::ledger::LedgerEntry;
use crate::domain::policy::reuse::ReviewKeys;
use crate::domain::run::run_row::{Delivery, RunRow};
use anyhow::Result;
use std::collections::BTreeSet;
use std::path::Path;

/// The stored runs of a pull request, oldest first.
pub(crate) fn runs_of(database: &Database, keys: &ReviewKeys) -> Result<Vec<RunRow>> {
    let mut runs = Vec::new();
    if let Some(former) = &keys.former_pull {
        runs = database.runs_of(former)?;
        // `main..HEAD` was one key for every branch.
        runs.retain(|row| {
            row.scope
                .as_ref()
                .is_none_or(|scope| *scope == keys.scope || scope == former)
        });
        // One that was resumed would keep that key, where its generation may be taken.
        runs.retain(RunRow::is_finished);
    }
    runs.extend(database.runs_of(&keys.pull)?);
    Ok(runs)
}

/// What the newest finished review of this change, or of its branch, left open.
pub(crate) fn open_findings(
    source: &Source,
    fetched: &Fetched,
    state: &Path,
) -> Result<Vec<LedgerEntry>> {
    let pull = keys::pull(source, fetched);
    let scope = fetched
        .branch
        .as_ref()
        .map_or(pull.clone(), LocalBranch::key);
    let is_of_it = |row: &RunRow| row.pull == pull || row.scope.as_ref() == Some(&scope);
    let mut open = Vec::new();
    for found in findings::of_newest_review(state, is_of_it)?.unwrap_or_default() {
        if found.outcome_now(state)?.is_live() {
            open.push(found.entry);
        }
    }
    Ok(open)
}

pub(crate) fn dismissals_of(state: &Path, keys: &ReviewKeys) -> Result<Vec<Dismissal>> {
    let mut all = dismissals::of(state, &keys.scope)?;
    if let Some(former) = &keys.former_pull {
        all.extend(dismissals::of(state, former)?);
    }
    Ok(all)
}

/// `runs` are the pull request's, oldest first. `forge` is there when the token's user is known.
pub(crate) fn load(
    request: &ReviewRequest,
    fetched: &Fetched,
    runs: &[RunRow],
    forge: Option<(&Remote, &str)>,
    dismissals: Vec<Dismissal>,
) -> Result<History> {
    let (mut stored, mut folders) = (Vec::new(), Vec::new());
    let subject = &fetched.subject;
    let is_local = matches!(request.source, Source::Work { .. } | Source::Range { .. });
    let has_a_past = subject.pr.number > 0 || is_local;
    // The index, or a range such as `HEAD~1..HEAD`, is another change once its base has moved.
    let has_moving_base = is_local && subject.pr.base_lineage() != subject.pr.base_branch;
    for row in runs.iter().filter(|row| row.is_finished() && has_a_past) {
        let Some(folder) = RunFolder::of_row(row) else {
            continue;
        };
        let Ok(summary) = folder.summary() else {
            continue;
        };
        if has_moving_base && summary.base != subject.pr.base_sha {
            continue;
        }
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
            for (review, submitted) in stored
                .iter_mut()
                .zip(forge.submitted_comment_ids(pull, login, &folders)?)
            {
                review.submitted = submitted;
            }
        }
        comments = forge.posted_comments(&subject.pr, login);
    }
    let of_this_head = stored
        .last()
        .filter(|review| review.summary.head == subject.pr.head_sha);
    let of_this_head = of_this_head
        .map(|review| review.summary.findings.clone())
        .unwrap_or_default();
    let mut history = History::new(subject, stored, &comments);
    history.add_dismissals(dismissals, subject);
    let is_outside =
        |path: &str| !request.narrowing.filter.takes(path) || fetched.left_out().contains_key(path);
    history.set_aside(is_outside, of_this_head, subject);
    if subject.pr.number == 0 && subject.pr.files.is_empty() {
        history.close_with_the_work();
    }
    Ok(history)
}
