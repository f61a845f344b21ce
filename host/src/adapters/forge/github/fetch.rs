//! Gathers a pull request's code, discussion and patches, all of one head.

use super::GitHub;
use crate::adapters::forge::{FetchedPull, Forge, Pull, trunk};
use crate::adapters::git::repository::Repository;
use crate::adapters::git::{Git, GitRemote, ObjectId, parse_id};
use crate::domain::change::pull_request::{Check, Comment, Commit, PullRequest};
use crate::util::error::refusal;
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
            if (&now.pr.head_sha, &now.pr.base_branch) == (&pull.pr.head_sha, &pull.pr.base_branch)
            {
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
        let is_pointless = AtomicBool::new(false);
        let should_stop = || is_pointless.load(Ordering::Relaxed) || self.interrupt.is_set();
        let read_code =
            |repository: &Repository| self.read_code(repository, &remote, pull, &should_stop);
        let (remarks, code) = std::thread::scope(|scope| {
            let code =
                scope.spawn(|| git.with_cached(remote.url.as_str(), &should_stop, read_code));
            let remarks = self.remarks(pull);
            is_pointless.store(remarks.is_err(), Ordering::Relaxed);
            (
                remarks,
                code.join()
                    .unwrap_or_else(|_| Err(anyhow!("the fetch broke off"))),
            )
        });
        let ((discussion, checks), mut fetched) = (remarks?, code?);
        (fetched.subject.pr.discussion, fetched.subject.pr.checks) = (discussion, checks);
        fetched.listed = self.listed_files(pull, &fetched.subject.pr)?;
        Ok(fetched)
    }

    /// Three commits are enough: the head, the merge base, and the target branch's tip. A stack adds two of the trunk.
    fn read_code(
        &self,
        repository: &Repository,
        remote: &GitRemote,
        pull: &Pull,
        should_stop: &dyn Fn() -> bool,
    ) -> Result<FetchedPull> {
        let head = parse_id(&pull.pr.head_sha)?;
        let target_tip = fetch_commits(repository, remote, pull, head, should_stop)?;
        let trunk = match trunk::fetch(self, pull, repository, remote, should_stop)? {
            Some(tip) => Some((
                tip,
                self.fetch_merge_base(repository, remote, pull, tip, should_stop)?
                    .0,
            )),
            None => None,
        };
        let subject =
            match self.fetch_merge_base(repository, remote, pull, target_tip, should_stop)? {
                (base, Some(commits)) => repository.subject_from(
                    PullRequest {
                        commits,
                        ..pull.pr.clone()
                    },
                    base,
                    head,
                )?,
                (_, None) => repository.subject(pull.pr.clone(), target_tip, head)?,
            };
        let mut fetched = FetchedPull {
            subject,
            listed: vec![],
            repository: repository.clone(),
            target_tip,
        };
        if let Some((tip, merge_base)) = trunk {
            fetched.trust_trunk(tip, merge_base)?;
        }
        Ok(fetched)
    }

    /// Brings the merge base of the head and `tip` into the cache. It comes with the commits since, or else their history is here.
    fn fetch_merge_base(
        &self,
        repository: &Repository,
        remote: &GitRemote,
        pull: &Pull,
        tip: ObjectId,
        should_stop: &dyn Fn() -> bool,
    ) -> Result<(ObjectId, Option<Vec<Commit>>)> {
        let head = parse_id(&pull.pr.head_sha)?;
        if repository.is_shallow()
            && let Ok((base, commits)) = self.merge_base_and_commits(pull, tip, head)
        {
            repository.fetch_commit(remote, base, should_stop)?;
            return Ok((base, Some(commits)));
        }
        // Where GitHub cannot compare the two, git can, with their history.
        repository.fetch_history(remote, head, should_stop)?;
        Ok((repository.merge_base(tip, head)?, None))
    }

    fn remarks(&self, pull: &Pull) -> Result<(Vec<Comment>, Vec<Check>)> {
        Ok((self.discussion(pull)?, self.checks(pull)?))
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
    let PullRequest {
        number,
        base_branch,
        state,
        ..
    } = &pull.pr;
    let tip = trunk::tip_ref(base_branch);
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
