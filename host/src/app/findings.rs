//! Finds a stored finding by its id, and dismisses it.

use super::source::LocalBranch;
use crate::adapters::git::Checkout;
use crate::adapters::store::database::Database;
use crate::adapters::store::dismissals;
use crate::adapters::store::run_folder::RunFolder;
use crate::domain::findings::dismissal::Dismissal;
use crate::domain::findings::ledger::{LedgerEntry, Outcome};
use crate::domain::run::run_row::RunRow;
use crate::domain::run::summary::Summary;
use crate::util::error::refusal;
use crate::util::text;
use anyhow::Result;
use std::collections::BTreeSet;
use std::path::Path;

const MAX_REASON_CHARACTERS: usize = 1000;

pub(crate) struct StoredFinding {
    pub entry: LedgerEntry,
    pub summary: Summary,
    pub run: RunFolder,
    /// Its pull request or branch.
    scope: String,
    /// As the newest run that holds it left it.
    newest: LedgerEntry,
}

impl StoredFinding {
    /// What has become of it, by later reviews and by `host dismiss`.
    pub(crate) fn outcome_now(&self, state: &Path) -> Result<Outcome> {
        let mut entry = self.newest.clone();
        entry.settle_dismissal(&dismissals::of(state, &self.scope)?);
        Ok(entry.outcome)
    }
}

/// Which of the runs that hold a finding is wanted.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Holder {
    Newest,
    /// A follow-up carries a finding over without its receipts.
    WithProof,
}

/// The one id among these that starts with what was typed.
fn complete<'a>(typed: &str, ids: impl Iterator<Item = &'a String>) -> Result<Option<String>> {
    let lower = typed
        .trim()
        .trim_matches(['`', ':', '.', '"'])
        .to_lowercase();
    let start = format!("f-{}", lower.trim_start_matches("f-"));
    let fitting: BTreeSet<_> = ids
        .filter(|id| id.starts_with(&start) && start != "f-")
        .map(String::as_str)
        .collect();
    if fitting.len() > 1 {
        let some = fitting
            .iter()
            .take(5)
            .copied()
            .collect::<Vec<_>>()
            .join(", ");
        return Err(refusal(
            format!(
                "{typed} fits {}: {some}",
                text::count(fitting.len(), "finding")
            ),
            "give more of the id",
        ));
    }
    Ok(fitting.first().map(|id| id.to_string()))
}

/// All runs, oldest first, each with the ids of its findings.
fn indexed_runs(state: &Path) -> Result<Vec<RunRow>> {
    let mut rows = Database::open(state)?.all()?;
    for row in rows
        .iter_mut()
        .filter(|row| row.finding_ids.is_none() && row.findings > 0)
    {
        let summary = RunFolder::of_row(row).and_then(|run| run.summary().ok());
        row.finding_ids = summary.map(|summary| {
            summary
                .all_findings()
                .map(|entry| entry.id.clone())
                .collect()
        });
    }
    Ok(rows)
}

/// The same change has the same ids in two clones or branches, so the runs of the branch `here` come first.
pub(crate) fn find(
    state: &Path,
    typed: &str,
    holder: Holder,
    here: Option<&LocalBranch>,
) -> Result<StoredFinding> {
    let mut rows = indexed_runs(state)?;
    let id = complete(
        typed,
        rows.iter().flat_map(|row| row.finding_ids.iter().flatten()),
    )?;
    let here = here.map(LocalBranch::key);
    rows.sort_by_key(|row| here.is_some() && row.scope == here);
    id.and_then(|id| find_among(&rows, &id, holder))
        .ok_or_else(|| {
            refusal(
                format!("no stored run has a finding {typed}"),
                "give the id that the review printed, such as f-1a2b3c4d",
            )
        })
}

/// The open findings of the newest finished review that `is_wanted` takes, each with its proof. None without such a review.
pub(crate) fn of_newest_review(
    state: &Path,
    is_wanted: impl Fn(&RunRow) -> bool,
) -> Result<Option<Vec<StoredFinding>>> {
    let mut rows = indexed_runs(state)?;
    let Some(newest) = rows
        .iter()
        .rposition(|row| row.is_finished() && is_wanted(row))
    else {
        return Ok(None);
    };
    let Some(run) = RunFolder::of_row(&rows[newest]) else {
        return Ok(None);
    };
    let pull = rows[newest].pull.clone();
    rows.truncate(newest + 1);
    rows.retain(|row| row.pull == pull);
    let open = run.summary()?.findings;
    Ok(Some(
        open.iter()
            .filter_map(|entry| find_among(&rows, &entry.id, Holder::WithProof))
            .collect(),
    ))
}

/// The last of these runs counts as the newest.
fn find_among(rows: &[RunRow], id: &str, holder: Holder) -> Option<StoredFinding> {
    let holding = rows
        .iter()
        .rev()
        .filter(|row| row.finding_ids.iter().flatten().any(|own| own == id));
    let mut holders = holding.filter_map(|row| {
        let run = RunFolder::of_row(row)?;
        let summary = run.summary().ok()?;
        let entry = summary.all_findings().find(|entry| entry.id == id)?.clone();
        let scope = row.scope.clone().unwrap_or(row.pull.clone());
        Some(StoredFinding {
            newest: entry.clone(),
            entry,
            summary,
            run,
            scope,
        })
    });
    let newest = holders.next()?;
    if holder == Holder::WithProof
        && !newest.entry.verified
        && let Some(proven) = holders.find(|older| older.entry.verified)
    {
        return Some(StoredFinding {
            newest: newest.entry,
            scope: newest.scope,
            ..proven
        });
    }
    Some(newest)
}

pub(crate) fn dismiss(state: &Path, found: StoredFinding, reason: &str) -> Result<LedgerEntry> {
    anyhow::ensure!(
        reason.chars().count() <= MAX_REASON_CHARACTERS,
        "the reason is over the limit of {MAX_REASON_CHARACTERS} characters"
    );
    let StoredFinding {
        mut entry, scope, ..
    } = found;
    entry.settle_dismissal(&[]);
    dismissals::change(state, &scope, |all| {
        all.retain(|other| other.entry.id != entry.id);
        all.push(Dismissal {
            entry: entry.clone(),
            reason: reason.trim().into(),
        });
    })?;
    Ok(entry)
}

/// It needs no run, since `host gc` may have dropped that. Returns the finding's id.
pub(crate) fn undo_dismissal(state: &Path, typed: &str) -> Result<String> {
    let files = dismissals::all(state)?;
    let id = complete(
        typed,
        files
            .iter()
            .flat_map(|file| &file.dismissals)
            .map(|dismissal| &dismissal.entry.id),
    )?;
    let id = id.ok_or_else(|| {
        refusal(
            format!("no finding {typed} is dismissed"),
            "give the id that `host dismiss` printed",
        )
    })?;
    for file in files.iter().filter(|file| {
        file.dismissals
            .iter()
            .any(|dismissal| dismissal.entry.id == id)
    }) {
        dismissals::change(state, &file.scope, |all| {
            all.retain(|dismissal| dismissal.entry.id != id)
        })?;
    }
    Ok(id)
}

/// Tells the runs that reviewed this branch, or a pull request whose head is checked out.
pub(crate) fn is_of_checkout(checkout: &Checkout) -> Result<impl Fn(&RunRow) -> bool> {
    let branch = LocalBranch::of(checkout)?;
    let clone = &checkout.repository;
    let tip = clone.resolve("HEAD").ok();
    let name = branch.name.clone();
    let is_checked_out = move |pull: &RunRow| {
        let Some(tip) = tip else { return false };
        let is_below_the_tip = |head| clone.merge_base(head, tip).is_ok_and(|base| base == head);
        pull.head == tip
            || (pull.branch == name && clone.resolve(&pull.head).is_ok_and(is_below_the_tip))
    };
    Ok(move |row: &RunRow| {
        row.scope == Some(branch.key()) || (row.number > 0 && is_checked_out(row))
    })
}
