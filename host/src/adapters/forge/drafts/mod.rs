//! A forge on which each private comment is a write of its own. GitLab and Bitbucket share all that is here.

mod api;
mod delivery;
mod forge;

pub(crate) use api::{DraftApi, PrivateComment, own_patches, unreadable_checks};
pub(crate) use forge::DraftForge;

use super::journal::Journal;
use super::rest::status_of;
use super::trunk;
use super::{Delivered, DeliveryOptions, FetchedPull, Forge, Issue, Pull, TokenRejected, posted};
use crate::adapters::git::{Git, GitRemote, parse_id};
use crate::adapters::store::run_folder::RunFolder;
use crate::domain::change::pull_request::{Commit, PullRequest};
use crate::domain::findings::history::PostedComment;
use crate::domain::findings::marker::{self, Marker, SUMMARY_ID};
use crate::domain::findings::outgoing::OutgoingReview;
use crate::util::error::refusal;
use anyhow::{Context, Result};
use serde_json::{Value, json};
use std::collections::BTreeSet;
use url::Url;

impl<Api: DraftApi> DraftForge<Api> {
    fn journal(&self) -> Journal {
        Journal::new(
            &self.state,
            self.address(),
            self.api.rest().interrupt.clone(),
        )
    }

    /// The markers of this person's comments that everyone sees.
    fn published(&self, pull: &Pull, login: &str) -> Result<Vec<Marker>> {
        let own = self
            .api
            .discussion(pull)?
            .into_iter()
            .filter(|comment| comment.author == login && comment.reply_to.is_none());
        Ok(own
            .filter_map(|comment| Some(marker::find(&comment.body)?.marker))
            .collect())
    }

    /// These APIs do not give a merge base for every pull request, so git finds it in the whole history.
    fn fetch_code(&self, pull: &Pull, git: &Git) -> Result<FetchedPull> {
        let PullRequest {
            repository,
            number,
            base_branch,
            state,
            head_sha,
            ..
        } = &pull.pr;
        let remote = self.git_remote(repository);
        let head = parse_id(head_sha)?;
        let should_stop = &|| git.interrupt.is_set();
        git.with_cached(remote.url.as_str(), should_stop, |cache| {
            let target_tip = if state == "open" {
                trunk::fetch_tip(cache, &remote, base_branch, should_stop)?
            } else {
                cache.fetch_commit(&remote, pull.recorded_base, should_stop)?;
                pull.recorded_base
            };
            cache.fetch_history(&remote, target_tip, should_stop)?;
            if cache.resolve(head_sha).is_err() {
                let (home, name) = self.api.head_ref(pull)?;
                let source = self.git_remote(&home);
                // The ref may be gone or behind, and then the commit is asked for by its id.
                let _ = cache.fetch(
                    &source,
                    &[format!("+{name}:refs/tips/pull-{number}")],
                    should_stop,
                );
                cache
                    .fetch_commit(&source, head, should_stop)
                    .with_context(|| format!("cannot fetch the head from {home}"))?;
            }
            let trunk_tip = trunk::fetch(&self.api, pull, cache, &remote, should_stop)?;
            let subject = cache.subject(pull.pr.clone(), target_tip, head)?;
            let mut fetched = FetchedPull {
                subject,
                listed: vec![],
                repository: cache.clone(),
                target_tip,
            };
            if let Some(tip) = trunk_tip {
                fetched.trust_trunk(tip, cache.merge_base(tip, head)?)?;
            }
            Ok(fetched)
        })
    }
}

impl<Api: DraftApi> Forge for DraftForge<Api> {
    fn name(&self) -> &'static str {
        Api::NAME
    }

    fn web_url(&self) -> &Url {
        self.api.web_url()
    }

    fn git_remote(&self, repository: &str) -> GitRemote {
        self.api.git_remote(repository)
    }

    fn has_token(&self) -> bool {
        self.api.rest().token().is_some()
    }

    fn current_user(&self) -> Result<String> {
        let unfit =
            |problem: String| refusal(problem, format!("{}; or pass --dry-run", Api::TOKEN_HINT));
        if !self.has_token() {
            return Err(unfit(format!(
                "a draft needs a {} token, and there is none",
                Api::NAME
            )));
        }
        match self.api.person() {
            Err(error) if status_of(&error) == Some(401) => Err(error.context(TokenRejected)),
            person => person?.ok_or_else(|| {
                unfit("the token is not a person's, and nobody can see a bot's drafts".into())
            }),
        }
    }

    fn pull(&self, repository: &str, number: u64) -> Result<Pull> {
        self.api
            .pull(repository, number)
            .with_context(|| format!("cannot read {repository}#{number}"))
    }

    fn open_pulls(&self, repository: &str) -> Result<Vec<Pull>> {
        self.api
            .open_pulls(repository)
            .with_context(|| format!("cannot list {repository}"))
    }

    fn gitmodules(&self, repository: &str) -> Result<Vec<u8>> {
        self.api.gitmodules(repository)
    }

    fn issue(&self, repository: &str, number: u64) -> Result<Issue> {
        self.api.issue(repository, number)
    }

    fn last_commits(
        &self,
        repository: &str,
        commit: &str,
        path: &str,
        most: usize,
    ) -> Result<Vec<Commit>> {
        self.api.last_commits(repository, commit, path, most)
    }

    fn fetch(&self, pull: &Pull, git: &Git) -> Result<FetchedPull> {
        let mut fetched = self.fetch_code(pull, git)?;
        let pr = &mut fetched.subject.pr;
        pr.discussion = match self.api.discussion(pull) {
            Err(error) if status_of(&error) == Some(401) && !self.has_token() => {
                tracing::warn!(
                    "{} shows the discussion only to a token, so the review does without",
                    Api::NAME
                );
                vec![]
            }
            discussion => discussion?,
        };
        pr.discussion
            .sort_by(|one, other| one.created_at.cmp(&other.created_at));
        pr.checks = match self.api.checks(pull) {
            // A review can do without.
            Err(error) if matches!(status_of(&error), Some(401 | 403 | 404)) => unreadable_checks(),
            checks => checks?,
        };
        fetched.listed = self.api.listed_files(pull, pr)?;
        Ok(fetched)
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
        let published = self.published(pull, login)?;
        let drafts = self.api.drafts(pull, login)?;
        let of_run = |run: &RunFolder| {
            // One comment can be published by itself, while the rest still waits.
            let is_submitted = published.iter().any(|marker| marker.run == run.id)
                && delivery::ids_in(&drafts, &run.id).is_empty();
            let progress = delivery::Progress::load(run, login)
                .ok()
                .flatten()
                .filter(|progress| is_submitted && progress.whole);
            let arrived = progress
                .map(|progress| progress.arrived)
                .unwrap_or_default();
            Ok(&arrived - &self.journal().withdrawn(&run.id, login)?)
        };
        runs.iter().map(of_run).collect()
    }

    fn runs_marked_at(&self, pull: &Pull, login: &str, head: &str) -> Result<Vec<String>> {
        let drafts = self.api.drafts(pull, login)?;
        let whole = drafts
            .iter()
            .filter_map(delivery::marker_of)
            .filter(|marker| marker.id == SUMMARY_ID);
        let markers = self.published(pull, login)?.into_iter().chain(whole);
        Ok(Vec::from_iter(
            markers
                .filter(|marker| marker.head == head)
                .map(|marker| marker.run)
                .collect::<BTreeSet<_>>(),
        ))
    }

    fn check_can_deliver(&self, pull: &Pull, login: &str, append: bool) -> Result<()> {
        if append {
            return Ok(());
        }
        // Another process's delivery may change the drafts between two pages of their list.
        let _only_sender = self.journal().lock(pull, login)?;
        delivery::check_replaceable(self, pull, login, &self.api.drafts(pull, login)?)
    }

    fn deliver(&self, run: &RunFolder, options: DeliveryOptions) -> Result<Delivered> {
        delivery::deliver(self, run, options)
    }

    /// These forges take no review in one request, so it is the stored draft.
    fn as_one_request(&self, review: &OutgoingReview) -> Value {
        json!(review)
    }
}
