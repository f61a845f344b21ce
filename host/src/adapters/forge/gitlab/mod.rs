//! GitLab, hosted or self-managed: reading a merge request. `drafts.rs` has the writes.

mod diff;
mod drafts;
mod markdown;
mod project;

use super::drafts::{DraftApi, PrivateComment};
use super::rest::{Login, Rest, if_found, text_of, under, with_query};
use super::{Issue, Pull};
use crate::adapters::git::{GitRemote, parse_id};
use crate::domain::change::anchor::ListedFile;
use crate::domain::change::pull_request::{Check, Comment, Commit, PullRequest};
use crate::domain::findings::marker::Marker;
use crate::domain::findings::outgoing::{OutgoingComment, OutgoingReview};
use crate::util::error::refusal;
use crate::util::secret::Secret;
use crate::util::text;
use crate::util::wait::Interrupt;
use anyhow::{Context, Result};
use diff::Diff;
use serde_json::Value;
use std::time::Duration;
use url::Url;

/// The pauses between reads of a merge request that GitLab is still preparing. They add up to half a minute.
const PAUSES_MS: [u64; 7] = [250, 500, 1000, 2000, 4000, 8000, 14_250];

pub struct GitLab {
    web: Url,
    rest: Rest,
}

impl GitLab {
    pub fn new(web: Url, token: Option<Secret>, interrupt: Interrupt) -> Result<Self> {
        let login = token.map(|token| Login {
            authorization: format!("Bearer {}", token.expose()),
            token,
        });
        Ok(Self {
            rest: Rest::new(
                Self::NAME,
                under(&web, ["api", "v4"]),
                login,
                Self::TOKEN_HINT,
                interrupt,
            )?,
            web,
        })
    }

    fn in_project(&self, repository: &str, rest: &[&str]) -> Url {
        self.rest
            .url(["projects", repository].iter().chain(rest).copied())
    }

    fn route(&self, pull: &Pull, rest: &[&str]) -> Url {
        under(
            &self.in_project(
                &pull.pr.repository,
                &["merge_requests", &pull.pr.number.to_string()],
            ),
            rest.iter().copied(),
        )
    }

    fn list(&self, url: Url) -> Result<Vec<Value>> {
        self.rest.list(with_query(url, &[("per_page", "100")]))
    }

    /// Reads a merge request until it `is_ready`, or the pauses are used up. GitLab prepares one in the background,
    /// after it is opened and after each push.
    fn read_when(&self, url: &Url, is_ready: impl Fn(&Value) -> bool) -> Result<Value> {
        let mut answer = self.rest.get(url)?;
        for pause in PAUSES_MS {
            if is_ready(&answer) {
                break;
            }
            self.rest.wait(Duration::from_millis(pause))?;
            answer = self.rest.get(url)?;
        }
        Ok(answer)
    }

    fn pull_from(&self, answer: &Value) -> Result<Pull> {
        let reference = text_of(&answer["references"]["full"]);
        let repository = reference
            .split_once('!')
            .context("GitLab names no project for it")?
            .0
            .to_owned();
        let number = answer["iid"]
            .as_u64()
            .context("GitLab gives it no number")?;
        let head = parse_id(&text_of(&answer["sha"])).context("GitLab has no commit for it yet")?;
        let url = under(
            &self.web,
            repository
                .split('/')
                .chain(["-", "merge_requests", &number.to_string()]),
        )
        .into();
        let pr = PullRequest {
            repository,
            number,
            title: text_of(&answer["title"]),
            body: text_of(&answer["description"]),
            author: text_of(&answer["author"]["username"]),
            state: match answer["state"].as_str() {
                Some("opened" | "locked") => "open".into(),
                _ => text_of(&answer["state"]),
            },
            labels: answer["labels"]
                .as_array()
                .into_iter()
                .flatten()
                .map(text_of)
                .collect(),
            base_branch: text_of(&answer["target_branch"]),
            head_branch: text_of(&answer["source_branch"]),
            head_sha: head.to_string(),
            from_fork: answer["source_project_id"].is_null()
                || answer["source_project_id"] != answer["target_project_id"],
            ..Default::default()
        };
        // A list has no `diff_refs`. Only a closed one needs them.
        let base = if pr.state == "open" {
            head
        } else {
            parse_id(&text_of(&answer["diff_refs"]["start_sha"]))?
        };
        Ok(Pull {
            pr,
            url,
            id: answer["id"].as_u64().unwrap_or_default(),
            recorded_base: base,
            stack_base: None,
        })
    }
}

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
