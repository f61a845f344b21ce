//! The only four things that the host changes on GitHub. None of them publishes anything.
//!
//! Each is sent once. After a failure the caller reads GitHub again before it decides anything.

use super::GitHub;
use super::failure::{Failure, messages};
use super::placement::{Placed, fields};
use super::reviews::{Review, ReviewComment};
use super::transport::{Answer, ApiRequest, ApiWrite, PendingReviewBody};
use crate::adapters::forge::Pull;
use anyhow::Result;
use serde_json::Value;
use std::sync::PoisonError;
use std::time::Instant;

/// Permission to write at once. Waiting comes before the last look at GitHub, not between it and the write.
pub(crate) struct WritePermit(());

/// A comment and its review, as they were in the moment of the comment's deletion.
pub(crate) struct DeletedComment {
    pub text: Option<String>,
    pub summary: Option<String>,
    pub was_submitted: bool,
}

impl GitHub {
    pub(super) fn create_pending(
        &self,
        permit: WritePermit,
        pull: &Pull,
        commit: &str,
        body: &str,
        comments: &[Placed],
    ) -> Result<Review, Failure> {
        let comments: Vec<_> = comments
            .iter()
            .map(|comment| fields(comment, "start_line", "start_side"))
            .collect();
        let review = PendingReviewBody {
            commit_id: commit,
            body,
            comments,
        };
        self.write(permit, ApiWrite::CreatePendingReview { pull, review })?
            .json(self)
    }

    /// False where GitHub does not take the anchor, which it reports as no error.
    pub(super) fn add_thread(
        &self,
        permit: WritePermit,
        review: &Review,
        comment: &Placed,
    ) -> Result<bool, Failure> {
        let mut input = fields(comment, "startLine", "startSide");
        input["pullRequestReviewId"] = review.node_id.as_str().into();
        input["subjectType"] = if comment.anchor.lines.is_some() {
            "LINE"
        } else {
            "FILE"
        }
        .into();
        let payload = self.mutate(
            permit,
            ApiWrite::AddThread { input },
            "addPullRequestReviewThread",
        )?;
        Ok(payload["thread"].is_object())
    }

    pub(super) fn delete_comment(
        &self,
        permit: WritePermit,
        comment: &ReviewComment,
    ) -> Result<DeletedComment, Failure> {
        let write = ApiWrite::DeleteComment {
            node_id: &comment.node_id,
        };
        let payload = self.mutate(permit, write, "deletePullRequestReviewComment")?;
        let review = &payload["pullRequestReview"];
        Ok(DeletedComment {
            text: payload["pullRequestReviewComment"]["body"]
                .as_str()
                .map(Into::into),
            summary: review["body"].as_str().map(Into::into),
            was_submitted: review["state"]
                .as_str()
                .is_some_and(|state| state != "PENDING"),
        })
    }

    /// Sends a GraphQL mutation, and returns its payload. Its errors come with status 200, and are sorted as REST's are.
    fn mutate(&self, permit: WritePermit, write: ApiWrite, name: &str) -> Result<Value, Failure> {
        let answer = self.write(permit, write)?;
        let body: Value = answer.json(self)?;
        let payload = &body["data"][name];
        let error = &body["errors"][0];
        let has_result = payload
            .as_object()
            .is_some_and(|fields| fields.values().any(Value::is_object));
        if has_result || error.is_null() {
            return Ok(payload.clone());
        }
        let message = self.quoted(&messages(&body));
        let status = match error["type"].as_str() {
            Some("RATE_LIMITED" | "RATE_LIMIT") => 429,
            Some("FORBIDDEN" | "INSUFFICIENT_SCOPES") => 403,
            Some("UNPROCESSABLE" | "NOT_FOUND") => 422,
            _ if message.to_lowercase().contains("rate limit")
                || answer.headers.contains_key("retry-after") =>
            {
                429
            }
            _ => return Err(Failure::Unsure(format!("GitHub answered: {message}"))),
        };
        Err(Failure::of(status, &answer.headers, message))
    }

    /// Takes all of its comments along, so it is only for a review that was just seen to have none.
    pub(super) fn delete_pending(
        &self,
        permit: WritePermit,
        pull: &Pull,
        review: &Review,
    ) -> Result<(), Failure> {
        self.write(
            permit,
            ApiWrite::DeletePendingReview {
                pull,
                id: review.id,
            },
        )
        .map(drop)
    }

    fn write(&self, _: WritePermit, write: ApiWrite) -> Result<Answer, Failure> {
        self.accepted(self.exchange(&ApiRequest::Write(write))?)
    }

    pub(super) fn wait_for_permit(&self) -> Result<WritePermit> {
        let mut pace = self.pace.lock().unwrap_or_else(PoisonError::into_inner);
        self.wait(pace.delay(Instant::now()))?;
        Ok(WritePermit(()))
    }
}
