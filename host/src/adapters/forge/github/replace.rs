//! Takes an earlier run's draft off GitHub, and nothing that a person wrote.
//!
//! Deleting a whole review would take along a comment that was saved since our last read. So each comment is deleted
//! by itself. GitHub drops the review with its last comment, and keeps it while it holds any other.

use super::GitHub;
use super::failure::Failure;
use super::placement::Placed;
use super::reviews::{Pending, Review, ReviewComment, unedited};
use super::writes::WritePermit;
use crate::adapters::forge::Pull;
use crate::domain::change::anchor::Anchor;
use crate::domain::findings::marker::{self, Marker, PLACEHOLDER_ID};
use crate::util::error::refusal;
use crate::util::files;
use anyhow::anyhow;
use serde_json::json;
use std::collections::HashSet;
use std::path::Path;

const COPY_FORMAT: u32 = 1;
const PLACEHOLDER: &str =
    "Draftbox added this comment in order to replace its draft. You can delete it.";

/// The deletes of one delivery.
pub(crate) struct Remover<'a> {
    github: &'a GitHub,
    pull: &'a Pull,
    login: &'a str,
    /// The new run's folder, which gets a copy of what is deleted.
    folder: &'a Path,
    /// The comments for which a delete was sent.
    tried: HashSet<u64>,
    /// Those of them that GitHub says it deleted.
    deleted: HashSet<u64>,
    has_tried_placeholder: bool,
    has_removed_a_draft: bool,
}

impl<'a> Remover<'a> {
    pub(crate) fn new(
        github: &'a GitHub,
        pull: &'a Pull,
        login: &'a str,
        folder: &'a Path,
    ) -> Self {
        Self {
            github,
            pull,
            login,
            folder,
            tried: HashSet::new(),
            deleted: HashSet::new(),
            has_tried_placeholder: false,
            has_removed_a_draft: false,
        }
    }

    /// How many comments it has come to, as a measure of progress.
    pub(crate) fn comments_tried(&self) -> usize {
        self.tried.len()
    }

    /// Deletes `run`'s draft. It stops with a conflict as soon as a person has touched that draft.
    pub(crate) fn remove_draft(&mut self, pending: &Pending, run: &str) -> Result<(), Failure> {
        if self.has_removed_a_draft {
            return Err(Failure::Unsure(
                "GitHub shows an earlier draft after deleting one".into(),
            ));
        }
        let github = self.github;
        let id = pending.review.id;
        let copy = self.folder.join(format!("replaced-{id}.json"));
        // After a failure or a kill, the copy that is there already is the fuller one.
        if !copy.exists() {
            files::write_json(&copy, &json!({"format": COPY_FORMAT, "draft": pending}))?;
        }
        loop {
            let permit = github.wait_for_permit()?;
            let reviews = github.reviews_by(self.pull, self.login)?;
            let Some(review) = reviews.iter().find(|review| review.id == id) else {
                break;
            };
            if !review.is_pending() {
                // The note of what was withdrawn stays, so that those comments do not count as dismissed.
                return Ok(());
            }
            let now = github.with_comments(self.pull, review)?;
            if let Some(placeholder) = now.needless_placeholder() {
                self.delete_comment(permit, &now, placeholder)?;
                continue;
            }
            github.check_replaceable(self.pull, &now, self.login)?;
            match now.comments.first() {
                Some(comment) => {
                    if let Some(id) = comment.id_in(run).filter(|id| id != PLACEHOLDER_ID) {
                        github.journal.note_withdrawn(run, self.login, &id)?;
                    }
                    self.delete_comment(permit, &now, comment)?;
                }
                None if self.tried.is_empty() && !self.has_tried_placeholder => {
                    self.add_placeholder(permit, review, run)?;
                }
                None => {
                    github
                        .delete_pending(permit, self.pull, review)
                        .map_err(unsure_if_gone)?;
                    break;
                }
            }
        }
        self.has_removed_a_draft = true;
        github.journal.forget_withdrawn(run, self.login)?;
        Ok(github.forget_unfinished(run, self.login)?)
    }

    /// Gives a draft without comments a last one to delete.
    fn add_placeholder(
        &mut self,
        permit: WritePermit,
        review: &Review,
        run: &str,
    ) -> Result<(), Failure> {
        let anchor = Anchor {
            path: self
                .github
                .first_listed_file(self.pull)?
                .unwrap_or_default(),
            lines: None,
        };
        let marker = Marker::of_comment(run, &self.pull.pr.head_sha, PLACEHOLDER_ID, &anchor);
        let placed = Placed {
            body: marker.seal(PLACEHOLDER, &anchor.path),
            anchor,
        };
        self.github
            .add_thread(permit, review, &placed)
            .map_err(unsure_if_gone)?;
        self.has_tried_placeholder = true;
        Ok(())
    }

    /// Deletes a comment that Draftbox wrote. GitHub answers with what it deleted, so a last-moment edit is put back.
    pub(crate) fn delete_comment(
        &mut self,
        permit: WritePermit,
        pending: &Pending,
        comment: &ReviewComment,
    ) -> Result<(), Failure> {
        if self.deleted.contains(&comment.id) {
            return Err(Failure::Unsure(
                "GitHub still shows a comment that it has deleted".into(),
            ));
        }
        self.tried.insert(comment.id);
        let deleted = self
            .github
            .delete_comment(permit, comment)
            .map_err(unsure_if_gone)?;
        self.deleted.insert(comment.id);

        if deleted.was_submitted {
            tracing::warn!(
                "you submitted the earlier draft just as it was being replaced, and its comment on {} was deleted",
                self.github.quoted(&comment.path)
            );
        }
        let edited_text = deleted
            .text
            .filter(|text| unedited(text, &comment.path).is_none());
        let took_the_review = pending.comments.len() == 1 && !deleted.was_submitted;
        let edited_summary = deleted
            .summary
            .filter(|text| took_the_review && unedited(text, "").is_none());
        if edited_text.is_none() && edited_summary.is_none() {
            return Ok(());
        }
        let copy = self.folder.join(format!("rescued-{}.json", comment.id));
        let rescued = json!({"format": COPY_FORMAT, "path": comment.path, "comment": edited_text, "summary": edited_summary});
        files::write_json(&copy, &rescued)?;
        let summary = edited_summary
            .as_deref()
            .unwrap_or(pending.review.summary());
        let problem = format!(
            "you edited your pending review on {} as it was being replaced",
            self.pull.url
        );
        let error = match self.put_back(summary, comment, edited_text) {
            Ok(()) => refusal(
                format!("{problem}, so your text was put back"),
                "submit or discard the review there, or pass --append to add comments to it",
            ),
            Err(failure) => refusal(
                format!(
                    "{problem}, and your text cannot be put back: {:#}",
                    failure.into_error()
                ),
                format!("copy it from {}", copy.display()),
            ),
        };
        Err(error.into())
    }

    /// Restores the review if it went with its last comment, and then the comment, if it has an edited `text`.
    fn put_back(
        &self,
        summary: &str,
        comment: &ReviewComment,
        text: Option<String>,
    ) -> Result<(), Failure> {
        let github = self.github;
        let head = github
            .read_pull(&self.pull.pr.repository, self.pull.pr.number)?
            .pr
            .head_sha;
        let review = match github
            .reviews_by(self.pull, self.login)?
            .into_iter()
            .find(Review::is_pending)
        {
            Some(review) => review,
            None => {
                github.create_pending(github.wait_for_permit()?, self.pull, &head, summary, &[])?
            }
        };
        let Some(body) = text else { return Ok(()) };
        let marker = marker::find(&comment.body).map(|marked| marked.marker);
        let lines = marker
            .filter(|marker| marker.head == head)
            .and_then(|marker| marker.lines());
        let placed = Placed {
            anchor: Anchor {
                path: comment.path.clone(),
                lines,
            },
            body,
        };
        if github.add_thread(github.wait_for_permit()?, &review, &placed)? {
            Ok(())
        } else {
            Err(anyhow!("GitHub does not take it").into())
        }
    }
}

/// GitHub refuses a write to a review or comment that was discarded or submitted in that moment. A new read tells.
fn unsure_if_gone(failure: Failure) -> Failure {
    match failure {
        Failure::Refused {
            status: status @ (404 | 422),
            message,
        } => Failure::Unsure(format!("GitHub answered {status}: {message}")),
        other => other,
    }
}
