//! Gathers a pull request's code, discussion and patches, all of one head.

use super::GitHub;
use crate::adapters::forge::{FetchedPull, Forge, Pull};
use crate::adapters::git::repository::Repository;
use crate::adapters::git::{Git, GitRemote, ObjectId, parse_id};
use crate::domain::pull_request::PullRequest;
use crate::util::error::refusal;
use crate::util::text;
use anyhow::{Result, anyhow};
use std::sync::atomic::{AtomicBool, Ordering};

const MAX_TRIES: usize = 3;

impl GitHub {
    pub(super) fn fetch_one_head(&self, pull: &Pull, git: &Git) -> Result<FetchedPull> {
        let mut pull = pull.clone();
        for _ in 0..MAX_TRIES {
            let fetched = self.fetch_once(&pull, git)?;
            // The list of files is always the present head's, and does not say which that is.
            let now = self.pull(&pull.pr.repository, pull.pr.number)?;
            if (&now.pr.head_sha, &now.pr.base_branch) == (&pull.pr.head_sha, &pull.pr.base_branch) {
                return Ok(fetched);
            }
            pull = now;
        }
        Err(refusal(
            format!("the pull request changed {MAX_TRIES} times while it was being read"),
            "try again once the pushes have stopped",
        ))
    }

    fn fetch_once(&self, pull: &Pull, git: &Git) -> Result<FetchedPull> {
        let remote = self.git_remote(&pull.pr.repository);
        let repository = git.cached(&remote)?;
        let head = parse_id(&pull.pr.head_sha)?;
        let is_pointless = AtomicBool::new(false);
        let should_stop = || is_pointless.load(Ordering::Relaxed) || self.interrupt.is_set();
        let (pr, target_tip) = std::thread::scope(|scope| {
            let commits = scope.spawn(|| fetch_commits(&repository, &remote, pull, head, &should_stop));
            let pr = self.with_remarks(pull);
            is_pointless.store(pr.is_err(), Ordering::Relaxed);
            (pr, commits.join().unwrap_or_else(|_| Err(anyhow!("the fetch broke off"))))
        });
        let (pr, target_tip) = (pr?, target_tip?);
        let subject = repository.subject(pr, target_tip, head)?;
        let listed = self.listed_files(pull, &subject.pr)?;
        Ok(FetchedPull { subject, listed, repository, target_tip })
    }

    fn with_remarks(&self, pull: &Pull) -> Result<PullRequest> {
        Ok(PullRequest { discussion: self.discussion(pull)?, checks: self.checks(pull)?, ..pull.pr.clone() })
    }
}

/// Brings `head` into the cache, and returns the commit to compare it with.
fn fetch_commits(
    repository: &Repository,
    remote: &GitRemote,
    pull: &Pull,
    head: ObjectId,
    should_stop: &dyn Fn() -> bool,
) -> Result<ObjectId> {
    let PullRequest { number, base_branch, state, .. } = &pull.pr;
    let tip = format!("refs/tips/branch-{}", &text::digest([base_branch])[..16]);
    // Later the branch may be gone, or hold the head and so leave nothing to compare.
    let is_open = state == "open";
    let has_head = repository.resolve(&head.to_string()).is_ok();
    if has_head && is_open && repository.resolve(&tip).ok() == Some(pull.recorded_base) {
        return Ok(pull.recorded_base);
    }
    let mut refspecs = Vec::new();
    if !has_head {
        refspecs.push(format!("+refs/pull/{number}/head:refs/tips/pull-{number}"));
    }
    if is_open {
        refspecs.push(format!("+refs/heads/{base_branch}:{tip}"));
    }
    if !refspecs.is_empty() {
        repository.fetch(remote, &refspecs, should_stop)?;
    }
    // Around a push, the ref and the API can name different heads.
    repository.fetch_commit(remote, head, should_stop)?;
    if is_open {
        return repository.resolve(&tip);
    }
    repository.fetch_commit(remote, pull.recorded_base, should_stop)?;
    Ok(pull.recorded_base)
}
