//! What people and CI have said about a pull request.

use super::GitHub;
use super::failure::Failure;
use super::pull::{User, login_of};
use crate::adapters::forge::Pull;
use crate::domain::change::pull_request::{Check, Comment};
use anyhow::Result;
use serde::Deserialize;
use std::collections::HashSet;

/// A comment on the conversation, a comment on the code, or a review's summary.
#[derive(Deserialize)]
struct Remark {
    id: u64,
    in_reply_to_id: Option<u64>,
    pull_request_review_id: Option<u64>,
    user: Option<User>,
    body: Option<String>,
    created_at: Option<String>,
    submitted_at: Option<String>,
    state: Option<String>,
    path: Option<String>,
    line: Option<u32>,
}

/// A page of either of the two APIs that CI reports to.
#[derive(Deserialize)]
struct ChecksPage {
    #[serde(default)]
    check_runs: Vec<CheckRun>,
    #[serde(default)]
    statuses: Vec<Status>,
}

#[derive(Deserialize)]
struct CheckRun {
    name: String,
    status: String,
    conclusion: Option<String>,
}

#[derive(Deserialize)]
struct Status {
    context: String,
    state: String,
}

impl GitHub {
    /// Oldest first. A pending review is private, so it is left out.
    pub(super) fn discussion(&self, pull: &Pull) -> Result<Vec<Comment>> {
        let conversation = pull.in_repository(&format!("issues/{}/comments", pull.pr.number));
        let mut remarks: Vec<Remark> = self.list(&conversation)?;
        remarks.extend(self.list(&pull.route("comments"))?);
        let mut reviews: Vec<Remark> = self.list(&pull.route("reviews"))?;
        reviews.retain(|review| review.state.as_deref() != Some("PENDING"));
        // The list of comments may hold the caller's pending ones, which only their review tells apart.
        let submitted: HashSet<_> = reviews.iter().map(|review| review.id).collect();
        remarks.retain(|remark| {
            remark
                .pull_request_review_id
                .is_none_or(|id| submitted.contains(&id))
        });
        let public = remarks.into_iter().chain(reviews);
        let mut comments: Vec<_> = public
            .filter_map(|remark| {
                Some(Comment {
                    id: remark.id.to_string(),
                    reply_to: remark.in_reply_to_id.map(|id| id.to_string()),
                    author: login_of(remark.user),
                    created_at: remark
                        .created_at
                        .or(remark.submitted_at)
                        .unwrap_or_default(),
                    body: remark.body.filter(|body| !body.trim().is_empty())?,
                    path: remark.path,
                    line: remark.line,
                })
            })
            .collect();
        comments.sort_by(|a, b| a.created_at.cmp(&b.created_at));
        Ok(comments)
    }

    pub(super) fn checks(&self, pull: &Pull) -> Result<Vec<Check>> {
        let mut checks = Vec::new();
        for (route, name) in [("check-runs", "check runs"), ("status", "commit statuses")] {
            let path = pull.in_repository(&format!("commits/{}/{route}", pull.pr.head_sha));
            let pages: Vec<ChecksPage> = match self.pages(&path) {
                Ok(pages) => pages,
                // Each API needs a right of its own, and a review can do without.
                Err(Failure::Refused {
                    status: 403 | 404, ..
                }) => {
                    checks.push(Check {
                        name: name.into(),
                        state: "unreadable".into(),
                    });
                    continue;
                }
                Err(failure) => {
                    return Err(failure
                        .into_error()
                        .context(format!("cannot read the {name}")));
                }
            };
            for ChecksPage {
                check_runs,
                statuses,
            } in pages
            {
                let of_run = |run: CheckRun| Check {
                    name: run.name,
                    state: run.conclusion.unwrap_or(run.status),
                };
                checks.extend(check_runs.into_iter().map(of_run));
                checks.extend(statuses.into_iter().map(|Status { context, state }| Check {
                    name: context,
                    state,
                }));
            }
        }
        Ok(checks)
    }
}
