//! Bitbucket Cloud: reading a pull request. `drafts.rs` has the writes.

mod client;
mod drafts;
mod markdown;

pub(crate) use client::Bitbucket;

use super::drafts::{DraftApi, PrivateComment, own_patches};
use super::rest::{Rest, if_found, status_of, text_of, under, with_query};
use super::trunk::Branches;
use super::{Issue, Pull};
use crate::adapters::git::GitRemote;
use crate::domain::change::anchor::ListedFile;
use crate::domain::change::pull_request::{Check, Comment, Commit, PullRequest};
use crate::domain::findings::marker::Marker;
use crate::domain::findings::outgoing::{OutgoingComment, OutgoingReview};
use crate::util::error::describe;
use anyhow::{Context, Result, bail};
use client::{UnreadableFork, name_of};
use serde_json::Value;
use url::Url;

impl Branches for Bitbucket {
    fn default_branch(&self, repository: &str) -> Result<String> {
        let answer = self.rest.get(&self.in_repository(repository, &[]))?;
        Ok(answer["mainbranch"]["name"]
            .as_str()
            .context("Bitbucket names no main branch")?
            .into())
    }

    fn is_under_review(&self, repository: &str, branch: &str) -> Result<bool> {
        // A filter's strings are quoted as JSON's are.
        let filter = format!(
            r#"state="OPEN" AND source.branch.name={}"#,
            Value::from(branch)
        );
        let listed = self.list(with_query(
            self.in_repository(repository, &["pullrequests"]),
            &[("q", &filter)],
        ))?;
        Ok(listed.iter().map(|answer| &answer["source"]).any(|source| {
            source["branch"]["name"] == branch && source["repository"]["full_name"] == repository
        }))
    }
}

impl DraftApi for Bitbucket {
    const NAME: &'static str = "Bitbucket";
    const TOKEN_HINT: &'static str = "set BITBUCKET_EMAIL, and BITBUCKET_API_TOKEN to a token that can read the user, repositories and pull requests";
    const SERVER_VARIABLE: &'static str = "BITBUCKET_SERVER_URL";
    type Places = ();

    fn rest(&self) -> &Rest {
        &self.rest
    }

    fn web_url(&self) -> &Url {
        &self.web
    }

    fn git_remote(&self, repository: &str) -> GitRemote {
        GitRemote::new(
            under(&self.web, format!("{repository}.git").split('/')),
            self.git_user,
            self.rest.token().cloned(),
        )
    }

    fn person(&self) -> Result<Option<String>> {
        match self.rest.get(&self.rest.url(["user"])) {
            Ok(user) => {
                Ok((user["type"] == "user" && user["uuid"].is_string()).then(|| name_of(&user)))
            }
            Err(error) if status_of(&error) == Some(403) => Ok(None),
            Err(error) => Err(error),
        }
    }

    fn pull(&self, repository: &str, number: u64) -> Result<Pull> {
        self.pull_from(
            &self
                .rest
                .get(&self.in_repository(repository, &["pullrequests", &number.to_string()]))?,
        )
    }

    fn open_pulls(&self, repository: &str) -> Result<Vec<Pull>> {
        let mut pulls = Vec::new();
        for answer in self.list(with_query(
            self.in_repository(repository, &["pullrequests"]),
            &[("state", "OPEN")],
        ))? {
            match self.pull_from(&answer) {
                Ok(pull) => pulls.push(pull),
                // One fork that is gone or private must not stop a sweep.
                Err(error)
                    if ["repository", "commit"]
                        .iter()
                        .any(|key| answer["source"][key].is_null())
                        || error.is::<UnreadableFork>()
                        || matches!(status_of(&error), Some(403 | 404)) =>
                {
                    tracing::warn!(
                        "{repository}#{} is left out: {}",
                        answer["id"],
                        describe(&error)
                    )
                }
                Err(error) => return Err(error),
            }
        }
        Ok(pulls)
    }

    fn gitmodules(&self, repository: &str) -> Result<Vec<u8>> {
        Ok(if_found(
            self.rest
                .bytes(&self.in_repository(repository, &["src", "HEAD", ".gitmodules"])),
        )?
        .unwrap_or_default())
    }

    fn issue(&self, _repository: &str, _number: u64) -> Result<Issue> {
        bail!("a Bitbucket tracker can be more private than its repository")
    }

    fn last_commits(
        &self,
        repository: &str,
        commit: &str,
        path: &str,
        most: usize,
    ) -> Result<Vec<Commit>> {
        let url = with_query(
            self.in_repository(repository, &["commits", commit]),
            &[("path", path), ("pagelen", "10")],
        );
        let commit = |listed: &Value| Commit {
            sha: text_of(&listed["hash"]),
            author: text_of(&listed["author"]["raw"]),
            message: text_of(&listed["message"]),
        };
        Ok(self.rest.get(&url)?["values"]
            .as_array()
            .into_iter()
            .flatten()
            .take(most)
            .map(commit)
            .collect())
    }

    /// Bitbucket keeps no ref for a pull request.
    fn head_ref(&self, pull: &Pull) -> Result<(String, String)> {
        let source = Self::repository_of(&self.rest.get(&self.route(pull, &[]))?["source"])?;
        Ok((source, format!("refs/heads/{}", pull.pr.head_branch)))
    }

    /// A comment names a line of a file, and no row of Bitbucket's own patch.
    fn listed_files(&self, _pull: &Pull, ours: &PullRequest) -> Result<Vec<ListedFile>> {
        Ok(own_patches(ours))
    }

    fn has_commit(&self, pull: &Pull, commit: &str) -> Result<bool> {
        Ok(self
            .list(self.route(pull, &["commits"]))?
            .iter()
            .any(|listed| listed["hash"] == commit))
    }

    fn discussion(&self, pull: &Pull) -> Result<Vec<Comment>> {
        let comment = |comment: &Value| Comment {
            id: text_of(&comment["id"]),
            reply_to: comment["parent"]["id"].as_u64().map(|id| id.to_string()),
            author: name_of(&comment["user"]),
            created_at: text_of(&comment["created_on"]),
            body: drafts::draft_from(comment).body,
            path: comment["inline"]["path"].as_str().map(Into::into),
            line: comment["inline"]["to"]
                .as_u64()
                .or(comment["inline"]["from"].as_u64())
                .map(|line| line as u32),
        };
        Ok(self
            .comments(pull)?
            .iter()
            .filter(|comment| comment["pending"] != true)
            .map(comment)
            .collect())
    }

    fn checks(&self, pull: &Pull) -> Result<Vec<Check>> {
        let check = |status: &Value| Check {
            name: text_of(if status["name"].is_string() {
                &status["name"]
            } else {
                &status["key"]
            }),
            state: text_of(&status["state"])
                .to_lowercase()
                .replace("successful", "success"),
        };
        // The list may hold those of earlier commits.
        let is_of_the_head = |status: &&Value| {
            status["commit"]["hash"]
                .as_str()
                .is_none_or(|hash| pull.pr.head_sha.starts_with(hash))
        };
        Ok(self
            .list(self.route(pull, &["statuses"]))?
            .iter()
            .filter(is_of_the_head)
            .map(check)
            .collect())
    }

    fn drafts(&self, pull: &Pull, login: &str) -> Result<Vec<PrivateComment>> {
        let comments = self.comments(pull)?;
        let own = comments
            .iter()
            .filter(|comment| comment["pending"] == true && name_of(&comment["user"]) == login);
        Ok(own
            .map(drafts::draft_from)
            .filter(|draft| draft.body != drafts::PROBE)
            .collect())
    }

    /// Nobody is shown that a person has pending comments.
    fn reviewer_state_at_stake(&self, _pull: &Pull, _login: &str) -> Result<Option<String>> {
        Ok(None)
    }

    fn prepare(&self, pull: &Pull, login: &str, head: &str) -> Result<Option<()>> {
        self.probe(pull, login)?;
        Ok((pull.pr.head_sha == head).then_some(()))
    }

    fn add(
        &self,
        pull: &Pull,
        review: &OutgoingReview,
        comment: &OutgoingComment,
        places: Option<&()>,
    ) -> Result<()> {
        self.add_at_best_place(pull, review, comment, places.is_some())
    }

    fn add_general(&self, pull: &Pull, text: &str, marker: &Marker) -> Result<()> {
        self.create(pull, &markdown::sealed(text, marker, ""), None)
            .map(drop)
    }

    fn delete_if_unchanged(&self, pull: &Pull, draft: &PrivateComment) -> Result<()> {
        self.delete_pending(pull, draft)
    }
}
