//! GitLab, hosted or self-managed: reading a merge request. `drafts.rs` has the writes.

mod client;
mod diff;
mod drafts;
mod markdown;
mod project;

pub(crate) use client::GitLab;

use super::drafts::{DraftApi, PrivateComment};
use super::rest::{Rest, if_found, text_of, under, with_query};
use super::{Issue, Pull};
use crate::adapters::git::GitRemote;
use crate::domain::change::anchor::ListedFile;
use crate::domain::change::pull_request::{Check, Comment, Commit, PullRequest};
use crate::domain::findings::marker::Marker;
use crate::domain::findings::outgoing::{OutgoingComment, OutgoingReview};
use crate::util::error::refusal;
use crate::util::text;
use anyhow::Result;
use diff::Diff;
use serde_json::Value;
use url::Url;

impl DraftApi for GitLab {
    const NAME: &'static str = "GitLab";
    const TOKEN_HINT: &'static str =
        "set GITLAB_TOKEN to a personal access token with the scope `api`";
    const SERVER_VARIABLE: &'static str = "GITLAB_HOST";
    type Places = Diff;

    fn rest(&self) -> &Rest {
        &self.rest
    }

    fn web_url(&self) -> &Url {
        &self.web
    }

    fn git_remote(&self, repository: &str) -> GitRemote {
        GitRemote::new(
            under(&self.web, format!("{repository}.git").split('/')),
            "oauth2",
            self.rest.token().cloned(),
        )
    }

    fn person(&self) -> Result<Option<String>> {
        let user = self.rest.get(&self.rest.url(["user"]))?;
        Ok(user["username"]
            .as_str()
            .filter(|_| user["bot"] != true)
            .map(Into::into))
    }

    fn pull(&self, repository: &str, number: u64) -> Result<Pull> {
        // A pasted URL starts with the folder that the server is installed under.
        let root = format!("{}/", self.web.path().trim_matches('/'));
        let repository = repository
            .strip_prefix(&root)
            .filter(|rest| rest.contains('/'))
            .unwrap_or(repository);
        let url = self.in_project(repository, &["merge_requests", &number.to_string()]);
        self.pull_from(&self.read_when(&url, |answer| {
            answer["sha"].is_string() || answer["state"] != "opened"
        })?)
    }

    fn open_pulls(&self, repository: &str) -> Result<Vec<Pull>> {
        let listed = self.list(with_query(
            self.in_project(repository, &["merge_requests"]),
            &[("state", "opened"), ("sort", "asc")],
        ))?;
        listed
            .iter()
            .filter(|answer| !answer["sha"].is_null())
            .map(|answer| self.pull_from(answer))
            .collect()
    }

    fn gitmodules(&self, repository: &str) -> Result<Vec<u8>> {
        let url = with_query(
            self.in_project(repository, &["repository", "files", ".gitmodules", "raw"]),
            &[("ref", "HEAD")],
        );
        Ok(if_found(self.rest.bytes(&url))?.unwrap_or_default())
    }

    fn issue(&self, repository: &str, number: u64) -> Result<Issue> {
        self.read_issue(repository, number)
    }

    fn head_ref(&self, pull: &Pull) -> Result<(String, String)> {
        Ok((
            pull.pr.repository.clone(),
            format!("refs/merge-requests/{}/head", pull.pr.number),
        ))
    }

    fn last_commits(
        &self,
        repository: &str,
        commit: &str,
        path: &str,
        most: usize,
    ) -> Result<Vec<Commit>> {
        let query = [
            ("ref_name", commit),
            ("path", path),
            ("per_page", &most.to_string()),
        ];
        let listed = self.rest.get(&with_query(
            self.in_project(repository, &["repository", "commits"]),
            &query,
        ))?;
        let commit = |listed: &Value| Commit {
            sha: text_of(&listed["id"]),
            author: text_of(&listed["author_name"]),
            message: text_of(&listed["message"]),
        };
        Ok(listed
            .as_array()
            .into_iter()
            .flatten()
            .take(most)
            .map(commit)
            .collect())
    }

    fn listed_files(&self, pull: &Pull, ours: &PullRequest) -> Result<Vec<ListedFile>> {
        self.patches(pull, ours)
    }

    fn has_commit(&self, pull: &Pull, commit: &str) -> Result<bool> {
        Ok(self
            .list(self.route(pull, &["commits"]))?
            .iter()
            .any(|listed| listed["id"] == commit))
    }

    fn discussion(&self, pull: &Pull) -> Result<Vec<Comment>> {
        let mut comments = Vec::new();
        for thread in self.list(self.route(pull, &["discussions"]))? {
            let first = &thread["notes"][0]["id"];
            // An internal note is hidden from the author, so it must not find its way into a review.
            let is_public = |note: &&Value| {
                ["system", "internal", "confidential"]
                    .iter()
                    .all(|key| note[key] != true)
            };
            comments.extend(
                thread["notes"]
                    .as_array()
                    .into_iter()
                    .flatten()
                    .filter(is_public)
                    .map(|note| Comment {
                        id: text_of(&note["id"]),
                        reply_to: (note["id"] != *first).then(|| text_of(first)),
                        author: text_of(&note["author"]["username"]),
                        created_at: text_of(&note["created_at"]),
                        body: text_of(&note["body"]),
                        path: note["position"]["new_path"].as_str().map(Into::into),
                        line: note["position"]["new_line"]
                            .as_u64()
                            .or(note["position"]["old_line"].as_u64())
                            .map(|line| line as u32),
                    }),
            );
        }
        Ok(comments)
    }

    fn checks(&self, pull: &Pull) -> Result<Vec<Check>> {
        self.read_checks(pull)
    }

    fn drafts(&self, pull: &Pull, _login: &str) -> Result<Vec<PrivateComment>> {
        Ok(self
            .rest
            .list(self.route(pull, &["draft_notes"]))?
            .iter()
            .map(drafts::draft_from)
            .collect())
    }

    fn reviewer_state_at_stake(&self, pull: &Pull, login: &str) -> Result<Option<String>> {
        let reviewers = if_found(self.list(self.route(pull, &["reviewers"])))?.unwrap_or_default();
        let own = reviewers
            .iter()
            .find(|reviewer| reviewer["user"]["username"] == login);
        let state =
            own.map(|reviewer| text::printable(&text_of(&reviewer["state"]).replace('_', " ")));
        // GitLab leaves an approval as it is.
        Ok(state.filter(|state| state != "review started" && state != "approved"))
    }

    fn prepare(&self, pull: &Pull, _login: &str, head: &str) -> Result<Option<Diff>> {
        let is_compared = |answer: &Value| answer["diff_refs"]["head_sha"] == head;
        let has_moved_on = |answer: &Value| answer["sha"] != head;
        let mut answer = self.read_when(&self.route(pull, &[]), |answer| {
            is_compared(answer) || has_moved_on(answer)
        })?;
        if has_moved_on(&answer) {
            return Ok(None);
        }
        if !is_compared(&answer) {
            return Err(refusal(
                "GitLab has not compared this head yet",
                "try again in a few minutes",
            ));
        }
        self.diff(pull, answer["diff_refs"].take())
    }

    fn add(
        &self,
        pull: &Pull,
        review: &OutgoingReview,
        comment: &OutgoingComment,
        diff: Option<&Diff>,
    ) -> Result<()> {
        self.add_at_best_place(pull, review, comment, diff)
    }

    fn add_general(&self, pull: &Pull, text: &str, marker: &Marker) -> Result<()> {
        self.create(pull, &marker.seal(&markdown::inert(text, None), ""), None)
            .map(drop)
    }

    fn delete_if_unchanged(&self, pull: &Pull, draft: &PrivateComment) -> Result<()> {
        self.delete(pull, draft)
    }
}
