//! Work that is no commit yet, as a subject to review.

use super::checkout::Checkout;
use super::default_branch::Target;
use super::overlay::Overlay;
use super::repository::{MAX_COMMITS, Repository};
use super::work_tree::WorkNotes;
use super::{Git, ObjectId, Snapshot, Subject, Tree, name_as_text, parse_id};
use crate::domain::change::pull_request::PullRequest;
use crate::util::error::refusal;
use anyhow::Result;
use std::collections::HashMap;
use std::sync::Arc;

/// Stands for the base before the first commit.
pub(crate) const NO_COMMIT: &str = "0000000000000000000000000000000000000000";

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum WorkKind {
    /// The branch and all its uncommitted work, against the merge base with the default branch.
    Branch,
    /// The index against the last commit.
    Staged,
}

pub(crate) struct Work {
    pub subject: Subject,
    pub notes: WorkNotes,
    /// The clone, with what a partial one lacks.
    pub repository: Repository,
    /// The tip of the default branch, or the last commit.
    pub target: Option<ObjectId>,
}

impl Checkout {
    pub(crate) fn work(&self, kind: WorkKind, git: &Git) -> Result<Work> {
        let last = self.repository.resolve("HEAD").ok();
        let target = match kind {
            WorkKind::Staged => last.map(|tip| Target {
                name: "HEAD".into(),
                tip,
            }),
            // Before the first commit every file is new, whatever the default branch is.
            WorkKind::Branch if last.is_none() && self.base.is_none() => self.target().ok(),
            WorkKind::Branch => Some(self.target()?),
        };
        let base = match (&target, last) {
            (Some(target), Some(last)) if kind == WorkKind::Branch => {
                self.fork_point(target, last)?
            }
            _ => last,
        };
        let tip = target.as_ref().map(|target| target.tip);
        let merged = self.repository.resolve("MERGE_HEAD").ok();
        let needed: Vec<_> = [tip, base, last, merged].into_iter().flatten().collect();
        let repository = self.repository.clone().completed_with(&needed, git)?;
        let objects = repository.objects()?;

        let index = self.read_index()?;
        let mut blobs = Overlay {
            new: HashMap::new(),
            stored: objects.clone(),
        };
        let mut notes = WorkNotes::default();
        let entries = if kind == WorkKind::Branch {
            self.read_work_tree(&index, &mut blobs, &mut notes)?
        } else if let Some(path) = index.conflicts.first() {
            return Err(refusal(
                format!("{} has a conflict", name_as_text(path)),
                "resolve it and `git add` it, or review without --staged",
            ));
        } else {
            index.entries
        };
        let mut head = Tree::default();
        entries
            .iter()
            .try_for_each(|(path, entry)| head.insert(name_as_text(path), *entry))?;

        let mut commits = Vec::new();
        if let (Some(tip), Some(last)) = (tip, last) {
            let listed = repository.query(&[
                "rev-list",
                "--reverse",
                &format!("--max-count={MAX_COMMITS}"),
                &format!("{tip}..{last}"),
            ])?;
            commits = listed
                .lines()
                .map(|id| objects.commit(parse_id(id)?))
                .collect::<Result<_>>()?;
        }
        let branch = self.branch();
        let what = if kind == WorkKind::Staged {
            "Staged changes"
        } else {
            "The work"
        };
        let pr = PullRequest {
            repository: repository
                .origin()
                .map(|(_, name)| name)
                .unwrap_or_default(),
            title: format!(
                "{what} on {}",
                branch.as_deref().unwrap_or("a detached head")
            ),
            author: repository
                .query(&["config", "user.name"])
                .unwrap_or_default(),
            state: "open".into(),
            base_branch: target.map(|target| target.name).unwrap_or_default(),
            base_sha: base.map_or(NO_COMMIT.into(), |base| base.to_string()),
            head_branch: branch.unwrap_or_default(),
            head_sha: head.stand_in_sha(),
            commits,
            ..Default::default()
        };
        let base = base
            .map(|base| objects.tree_of(base))
            .transpose()?
            .unwrap_or_default();
        let subject = Subject::new(pr, Snapshot::new(Arc::new(blobs), base, head))?;
        Ok(Work {
            subject,
            notes,
            repository,
            target: tip,
        })
    }
}
