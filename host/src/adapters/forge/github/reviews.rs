//! The token user's reviews as GitHub holds them, and whether a pending one is ours to replace.

use super::GitHub;
use crate::adapters::forge::{PendingReviewConflict, Pull, posted};
use crate::domain::findings::marker::{self, Marker, PLACEHOLDER_ID};
use crate::domain::findings::outgoing::OutgoingComment;
use crate::util::error::Hint;
use anyhow::Result;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeSet, HashSet};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Author {
    login: String,
}

fn is_by(author: &Option<Author>, login: &str) -> bool {
    author
        .as_ref()
        .is_some_and(|author| author.login.eq_ignore_ascii_case(login))
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Review {
    pub id: u64,
    pub node_id: String,
    user: Option<Author>,
    state: String,
    body: Option<String>,
    commit_id: Option<String>,
}

impl Review {
    pub(crate) fn is_pending(&self) -> bool {
        self.state == "PENDING"
    }

    pub(crate) fn summary(&self) -> &str {
        self.body.as_deref().unwrap_or_default()
    }

    /// The run that the body's marker names, edited or not.
    pub(crate) fn run(&self) -> Option<String> {
        Some(marker::parse(self.body.as_deref()?)?.marker.run)
    }
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct ReviewComment {
    pub id: u64,
    pub node_id: String,
    pull_request_review_id: Option<u64>,
    user: Option<Author>,
    pub path: String,
    pub body: String,
    /// The commit in which GitHub counted its lines.
    original_commit_id: Option<String>,
}

impl ReviewComment {
    /// The finding's id, whichever run wrote the comment.
    pub(crate) fn finding_id(&self) -> Option<String> {
        marker::find(&self.body)
            .map(|marked| marked.marker.id)
            .filter(|id| marker::is_a_findings(id))
    }

    /// The finding's id, if this run wrote the comment. A person may have edited it since.
    pub(crate) fn id_in(&self, run: &str) -> Option<String> {
        marker::find(&self.body)
            .filter(|marked| marked.marker.run == run)
            .map(|marked| marked.marker.id)
    }

    fn is_placeholder(&self) -> bool {
        unedited(&self.body, &self.path).is_some_and(|marker| marker.id == PLACEHOLDER_ID)
    }

    /// Whether a push came just before it was added, so that its lines were counted in code that was not reviewed.
    pub(crate) fn is_misplaced(&self) -> bool {
        let Some(marker) = unedited(&self.body, &self.path) else {
            return false;
        };
        marker.lines().is_some()
            && self
                .original_commit_id
                .as_ref()
                .is_some_and(|commit| *commit != marker.head)
    }
}

#[derive(Debug, PartialEq, Serialize)]
pub(crate) struct Pending {
    pub review: Review,
    pub comments: Vec<ReviewComment>,
}

impl Pending {
    pub(crate) fn ids_in(&self, run: &str) -> BTreeSet<String> {
        self.comments
            .iter()
            .filter_map(|comment| comment.id_in(run))
            .collect()
    }

    /// Whether a comment of another run than `run` says the same as this one.
    pub(crate) fn says_already(&self, comment: &OutgoingComment, run: &str) -> bool {
        self.comments
            .iter()
            .any(|theirs| posted::is_said_already(comment, run, &theirs.path, &theirs.body))
    }

    /// A placeholder that has other comments beside it, so that deleting it leaves the review.
    pub(crate) fn needless_placeholder(&self) -> Option<&ReviewComment> {
        self.comments
            .iter()
            .find(|comment| comment.is_placeholder() && self.comments.len() > 1)
    }

    /// An unedited comment of `run` whose finding is there once more, in a better place or an equal one.
    pub(crate) fn spare_copy(&self, run: &str) -> Option<&ReviewComment> {
        let mut own: Vec<_> = self
            .comments
            .iter()
            .filter(|comment| comment.id_in(run).is_some())
            .collect();
        own.sort_by_key(|comment| comment.is_misplaced());
        let mut seen = HashSet::new();
        own.into_iter().find(|comment| {
            let is_repeated = !seen.insert(comment.id_in(run));
            is_repeated && unedited(&comment.body, &comment.path).is_some()
        })
    }
}

/// The marker of a text that is just as Draftbox wrote it.
pub(crate) fn unedited(body: &str, path: &str) -> Option<Marker> {
    marker::parse(body)
        .filter(|marked| marked.is_unedited(path))
        .map(|marked| marked.marker)
}

impl GitHub {
    pub(super) fn check_no_conflict(&self, pull: &Pull, login: &str) -> Result<()> {
        // Another process's delivery, caught between two writes, would look like a trimmed draft.
        let _only_sender = self.journal.lock(pull, login)?;
        if let Some(pending) = self.pending(pull, &self.reviews_by(pull, login)?)? {
            self.check_replaceable(pull, &pending, login)?;
        }
        Ok(())
    }

    pub(super) fn submitted_review_ids(&self, pull: &Pull, login: &str) -> Result<HashSet<u64>> {
        Ok(self
            .reviews_by(pull, login)?
            .iter()
            .filter(|review| !review.is_pending())
            .map(|review| review.id)
            .collect())
    }

    /// The runs whose markers say that they reviewed `head`. A draft that lacks comments does not count.
    pub(super) fn runs_in_markers(
        &self,
        pull: &Pull,
        login: &str,
        head: &str,
    ) -> Result<Vec<String>> {
        let reviews = self.reviews_by(pull, login)?;
        let mut bodies: Vec<_> = reviews
            .iter()
            .filter(|review| !review.is_pending())
            .filter_map(|review| review.body.clone())
            .collect();
        if reviews.iter().any(|review| !review.is_pending()) {
            bodies.extend(
                self.submitted_comments(pull, login, &reviews)?
                    .into_iter()
                    .map(|comment| comment.body),
            );
        }
        if let Some(Pending { review, comments }) = self.pending(pull, &reviews)? {
            let is_whole = |body: &String| {
                marker::parse(body)
                    .is_some_and(|marked| marked.marker.comments <= Some(comments.len()))
            };
            bodies.extend(review.body.filter(is_whole));
        }
        Ok(bodies
            .iter()
            .filter_map(|body| marker::find(body))
            .filter(|marked| marked.marker.head == head)
            .map(|marked| marked.marker.run)
            .collect())
    }

    pub(super) fn reviews_by(&self, pull: &Pull, login: &str) -> Result<Vec<Review>> {
        let mut reviews: Vec<Review> = self.list(&pull.route("reviews"))?;
        reviews.retain(|review| is_by(&review.user, login));
        Ok(reviews)
    }

    /// Reports differ on whether this list holds the caller's pending comments, so each must name a submitted review.
    pub(super) fn submitted_comments(
        &self,
        pull: &Pull,
        login: &str,
        reviews: &[Review],
    ) -> Result<Vec<ReviewComment>> {
        let mut comments: Vec<ReviewComment> = self.list(&pull.route("comments"))?;
        let is_submitted = |id| {
            reviews
                .iter()
                .any(|review| review.id == id && !review.is_pending())
        };
        comments.retain(|comment| {
            is_by(&comment.user, login) && comment.pull_request_review_id.is_none_or(is_submitted)
        });
        Ok(comments)
    }

    pub(super) fn pending(&self, pull: &Pull, reviews: &[Review]) -> Result<Option<Pending>> {
        let Some(review) = reviews.iter().find(|review| review.is_pending()) else {
            return Ok(None);
        };
        self.with_comments(pull, review).map(Some)
    }

    pub(super) fn with_comments(&self, pull: &Pull, review: &Review) -> Result<Pending> {
        let comments = self.list(&pull.route(&format!("reviews/{}/comments", review.id)))?;
        Ok(Pending {
            review: review.clone(),
            comments,
        })
    }

    /// Passes only a draft that is just as Draftbox left it, and returns that run.
    pub(super) fn check_replaceable(
        &self,
        pull: &Pull,
        pending: &Pending,
        login: &str,
    ) -> Result<String> {
        let conflict = |reason: &str| {
            let problem = PendingReviewConflict(format!(
                "you have a pending review on {}, and {reason}",
                pull.url
            ));
            Err::<(), _>(problem)
                .hint("submit or discard it there, or pass --append to add comments to it")
                .unwrap_err()
        };
        let body = unedited(pending.review.summary(), "");
        let Some(Marker {
            run,
            comments: Some(expected),
            ..
        }) = body
        else {
            return Err(conflict(
                "Draftbox did not start it, or its summary was edited",
            ));
        };
        let mut ids = BTreeSet::new();
        for comment in pending
            .comments
            .iter()
            .filter(|comment| !comment.is_placeholder())
        {
            let marker = unedited(&comment.body, &comment.path).filter(|marker| marker.run == run);
            if !marker.is_some_and(|marker| ids.insert(marker.id)) {
                return Err(conflict("a comment in it was added or edited"));
            }
        }
        ids.extend(self.journal.withdrawn(&run, login)?);
        let was_cut_short = || -> Result<bool> {
            Ok(self.unfinished(&run, login)?.is_some_and(|progress| {
                progress.review.is_none_or(|id| id == pending.review.id)
                    && progress.arrived.is_subset(&ids)
            }))
        };
        if ids.len() != expected && !was_cut_short()? {
            return Err(conflict("a comment is missing from it"));
        }
        Ok(run)
    }
}
