//! What GitHub knows of two commits' history, which a shallow cache does not hold.

use super::GitHub;
use super::failure::Failure;
use crate::adapters::forge::Pull;
use crate::adapters::git::repository::MAX_COMMITS;
use crate::adapters::git::{ObjectId, parse_id};
use crate::domain::change::pull_request::Commit;
use anyhow::{Result, ensure};
use serde::Deserialize;

const PAGE_SIZE: usize = 100;

#[derive(Deserialize)]
struct Standing {
    status: String,
}

#[derive(Deserialize)]
struct Comparison {
    merge_base_commit: Listed,
    total_commits: usize,
    commits: Vec<Listed>,
}

#[derive(Deserialize)]
struct Listed {
    sha: String,
    commit: Details,
}

#[derive(Deserialize)]
struct Details {
    author: Option<Author>,
    message: String,
}

#[derive(Deserialize)]
struct Author {
    name: String,
}

impl GitHub {
    /// The commits are those that `head` has and `target` lacks, oldest first.
    pub(super) fn merge_base_and_commits(
        &self,
        pull: &Pull,
        target: ObjectId,
        head: ObjectId,
    ) -> Result<(ObjectId, Vec<Commit>)> {
        let path = pull.in_repository(&format!("compare/{target}...{head}"));
        let page = |number| {
            self.page::<Comparison>(&path, PAGE_SIZE, number)
                .map_err(Failure::into_error)
        };
        let Comparison {
            merge_base_commit,
            total_commits,
            mut commits,
        } = page(1)?;
        ensure!(
            total_commits <= MAX_COMMITS,
            "it has too many commits to list"
        );
        for number in 2..=total_commits.div_ceil(PAGE_SIZE) {
            commits.extend(page(number)?.commits);
        }
        ensure!(
            commits.len() == total_commits,
            "GitHub lists only some of its commits"
        );
        let commits = commits.into_iter().map(|Listed { sha, commit }| Commit {
            sha,
            author: commit.author.map(|author| author.name).unwrap_or_default(),
            // Git keeps the last line's end, and GitHub drops it.
            message: commit.message + "\n",
        });
        Ok((parse_id(&merge_base_commit.sha)?, commits.collect()))
    }

    /// Whether the commit is one of the pull request's. Its list of commits stops at 250, so this compares.
    pub(super) fn is_part_of(&self, pull: &Pull, commit: &str) -> Result<bool> {
        let head = &pull.pr.head_sha;
        if commit == head {
            return Ok(true);
        }
        Ok(self.leads_to(pull, commit, head)?
            && !self.leads_to(pull, commit, &pull.recorded_base.to_string())?)
    }

    fn leads_to(&self, pull: &Pull, commit: &str, tip: &str) -> Result<bool> {
        let path = pull.in_repository(&format!("compare/{commit}...{tip}"));
        let standing = match self.page::<Standing>(&path, 1, 1) {
            // Only the first page holds the diff, which GitHub may fail to make.
            Err(Failure::Unsure(_) | Failure::Refused { status: 422, .. }) => {
                self.page(&path, 1, 2)
            }
            other => other,
        };
        match standing {
            Ok(Standing { status }) => Ok(status == "ahead" || status == "identical"),
            Err(Failure::Refused { status: 404, .. }) => Ok(false),
            Err(failure) => Err(failure.into_error()),
        }
    }
}
