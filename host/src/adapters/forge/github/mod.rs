//! GitHub and GitHub Enterprise: reading a pull request, and delivering a pending review.

mod background;
mod client;
mod compare;
mod delivery;
mod discussion;
mod etags;
mod failure;
mod fetch;
mod pace;
mod patches;
mod placement;
mod progress;
mod pull;
mod reads;
mod replace;
mod retry;
mod reviews;
mod server;
mod transport;
mod writes;

pub(crate) use client::GitHub;
pub(crate) use server::Server;

use super::{Delivered, DeliveryOptions, FetchedPull, Forge, Issue, Pull, posted};
use crate::adapters::git::{Git, GitRemote};
use crate::adapters::store::run_folder::RunFolder;
use crate::domain::change::pull_request::{Commit, PullRequest};
use crate::domain::findings::history::PostedComment;
use crate::domain::findings::outgoing::OutgoingReview;
use anyhow::Result;
use serde_json::Value;
use std::collections::BTreeSet;
use url::Url;

/// Each method's work is in the file of its subject.
impl Forge for GitHub {
    fn name(&self) -> &'static str {
        "GitHub"
    }

    fn web_url(&self) -> &Url {
        &self.server.web
    }

    fn git_remote(&self, repository: &str) -> GitRemote {
        GitRemote::new(
            self.server.git_url(repository),
            "x-access-token",
            self.token.clone(),
        )
    }

    fn has_token(&self) -> bool {
        self.token.is_some()
    }

    fn current_user(&self) -> Result<String> {
        self.read_user()
    }

    fn pull(&self, repository: &str, number: u64) -> Result<Pull> {
        self.read_pull(repository, number)
    }

    fn open_pulls(&self, repository: &str) -> Result<Vec<Pull>> {
        self.list_open_pulls(repository)
    }

    fn gitmodules(&self, repository: &str) -> Result<Vec<u8>> {
        self.read_gitmodules(repository)
    }

    fn issue(&self, repository: &str, number: u64) -> Result<Issue> {
        self.read_issue(repository, number)
    }

    fn last_commits(
        &self,
        repository: &str,
        commit: &str,
        path: &str,
        most: usize,
    ) -> Result<Vec<Commit>> {
        self.read_last_commits(repository, commit, path, most)
    }

    fn fetch(&self, pull: &Pull, git: &Git) -> Result<FetchedPull> {
        self.fetch_one_head(pull, git)
    }

    fn posted_comments(&self, pr: &PullRequest, login: &str) -> Vec<PostedComment> {
        posted::comments_by(pr, login)
    }

    fn submitted_comment_ids(
        &self,
        pull: &Pull,
        login: &str,
        runs: &[RunFolder],
    ) -> Result<Vec<BTreeSet<String>>> {
        let submitted = self.submitted_review_ids(pull, login)?;
        let of_run = |run: &RunFolder| {
            Ok(&progress::sent_in(&run.path, &submitted)
                - &self.journal.withdrawn(&run.id, login)?)
        };
        runs.iter().map(of_run).collect()
    }

    fn runs_marked_at(&self, pull: &Pull, login: &str, head: &str) -> Result<Vec<String>> {
        self.runs_in_markers(pull, login, head)
    }

    fn check_can_deliver(&self, pull: &Pull, login: &str, append: bool) -> Result<()> {
        if append {
            Ok(())
        } else {
            self.check_no_conflict(pull, login)
        }
    }

    fn deliver(&self, run: &RunFolder, options: DeliveryOptions) -> Result<Delivered> {
        self.deliver_stored(run, options.append)
    }

    fn as_one_request(&self, review: &OutgoingReview) -> Value {
        placement::as_one_request(review)
    }
}
