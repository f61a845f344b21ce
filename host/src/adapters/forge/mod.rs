//! A forge is a service that hosts pull requests. The rest of the host reaches one only through [`Forge`].
//!
//! The trait has no method that submits, approves, merges or comments.

pub(crate) mod bitbucket;
pub(crate) mod drafts;
pub(crate) mod github;
pub(crate) mod gitlab;
mod journal;
mod posted;
mod rest;
mod trunk;
mod turn;

use super::git::{Git, GitRemote, ObjectId, Subject};
use crate::adapters::git::repository::Repository;
use crate::adapters::store::run_folder::RunFolder;
use crate::domain::change::anchor::ListedFile;
use crate::domain::change::pull_request::{Commit, PullRequest};
use crate::domain::findings::history::PostedComment;
use crate::domain::findings::outgoing::OutgoingReview;
use crate::domain::run::run_row::Delivery;
use anyhow::Result;
use serde_json::Value;
use std::collections::BTreeSet;
use url::Url;

/// The folder of the cache in which a forge keeps its API's answers.
pub(crate) const ANSWERS_CACHE: &str = "github";

/// A client for one server, with the operator's token. `login` is always what `current_user` returned.
pub(crate) trait Forge: Send + Sync {
    /// For messages, such as `GitHub`.
    fn name(&self) -> &'static str;

    fn web_url(&self) -> &Url;

    /// The web address as stored drafts and the database hold it.
    fn address(&self) -> String {
        self.web_url().as_str().trim_end_matches('/').to_owned()
    }

    fn git_remote(&self, repository: &str) -> GitRemote;

    fn has_token(&self) -> bool;

    /// The login of the person who holds the token.
    fn current_user(&self) -> Result<String>;

    fn pull(&self, repository: &str, number: u64) -> Result<Pull>;

    fn open_pulls(&self, repository: &str) -> Result<Vec<Pull>>;

    /// The .gitmodules of the default branch. Empty where there is none.
    fn gitmodules(&self, repository: &str) -> Result<Vec<u8>>;

    /// An error for one that those who can see the repository may not see.
    fn issue(&self, repository: &str, number: u64) -> Result<Issue>;

    /// Those up to `commit` that changed a file, newest first.
    fn last_commits(
        &self,
        repository: &str,
        commit: &str,
        path: &str,
        most: usize,
    ) -> Result<Vec<Commit>>;

    /// The code, the discussion and the patches, all of one head.
    fn fetch(&self, pull: &Pull, git: &Git) -> Result<FetchedPull>;

    /// Draftbox's comments in the discussion, which this person has submitted. Oldest first.
    fn posted_comments(&self, pr: &PullRequest, login: &str) -> Vec<PostedComment>;

    /// For each run, the ids of the comments that it sent in a review which this person then submitted.
    fn submitted_comment_ids(
        &self,
        pull: &Pull,
        login: &str,
        runs: &[RunFolder],
    ) -> Result<Vec<BTreeSet<String>>>;

    /// The runs whose markers say that they reviewed `head`.
    fn runs_marked_at(&self, pull: &Pull, login: &str, head: &str) -> Result<Vec<String>>;

    /// Refuses now what delivery would refuse later, before a model's time is spent.
    /// A person's own pending review gives a [`PendingReviewConflict`].
    fn check_can_deliver(&self, pull: &Pull, login: &str, append: bool) -> Result<()>;

    /// Leaves the run's stored draft as one pending review. It is safe to call again after any failure.
    fn deliver(&self, run: &RunFolder, options: DeliveryOptions) -> Result<Delivered>;

    /// The review in the JSON form that the forge takes, for an extension that publishes it. Nothing is sent.
    fn as_one_request(&self, review: &OutgoingReview) -> Value;
}

/// A pull request as a forge lists it.
#[derive(Clone, Debug)]
pub(crate) struct Pull {
    /// Without files, commits, discussion or checks. Its `state` is `open`, `closed` or `merged`.
    pub pr: PullRequest,
    pub url: String,
    /// The forge's own, which survives a rename of the repository.
    id: u64,
    /// The target branch when the forge last compared it: neither its tip nor the merge base.
    recorded_base: ObjectId,
    /// The branch at the bottom of its stack, where the forge names one.
    stack_base: Option<String>,
}

pub(crate) struct FetchedPull {
    /// A check that passed has the state `success`. Its head is newer than the one asked for if a push came meanwhile.
    pub subject: Subject,
    /// The forge's own patches, which decide where a comment may go.
    pub listed: Vec<ListedFile>,
    pub repository: Repository,
    /// For a closed or merged pull request, the target branch as it was then. In a stack, the trunk.
    pub target_tip: ObjectId,
}

pub(crate) struct Issue {
    pub title: String,
    pub body: String,
}

/// What the person allows a delivery to do.
#[derive(Clone, Copy)]
pub(crate) struct DeliveryOptions {
    /// To add to a draft that is there, and not to replace it.
    pub append: bool,
    /// To let the forge show others that the person has started a review.
    pub start_review: bool,
}

impl From<Delivery> for DeliveryOptions {
    fn from(delivery: Delivery) -> Self {
        Self {
            append: delivery == Delivery::DueAppending,
            start_review: false,
        }
    }
}

pub(crate) struct Delivered {
    pub url: String,
    /// False where it was there already.
    pub sent: bool,
}

/// A pending review that is not ours to replace.
#[derive(Debug)]
pub(crate) struct PendingReviewConflict(String);

impl std::error::Error for PendingReviewConflict {}

impl std::fmt::Display for PendingReviewConflict {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str(&self.0)
    }
}

/// The context of an error from `current_user`, where the forge does not know the token.
#[derive(Debug)]
pub(crate) struct TokenRejected;

impl std::fmt::Display for TokenRejected {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str("the token is rejected")
    }
}
