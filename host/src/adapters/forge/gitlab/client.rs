//! The client for GitLab's API: its routes, and how its answers are read.

use crate::adapters::forge::Pull;
use crate::adapters::forge::drafts::DraftApi;
use crate::adapters::forge::rest::{Login, Rest, text_of, under, with_query};
use crate::adapters::git::parse_id;
use crate::domain::change::pull_request::PullRequest;
use crate::util::backoff::Backoff;
use crate::util::secret::Secret;
use crate::util::wait::Interrupt;
use anyhow::{Context, Result};
use serde_json::Value;
use std::time::Duration;
use url::Url;

/// The pauses between reads of a merge request that GitLab is still preparing. They add up to half a minute.
const PAUSES: Backoff = Backoff {
    first: Duration::from_millis(250),
    factor: 2,
    longest: Duration::from_millis(14_250),
};
const MAX_PAUSES: u32 = 7;

pub(crate) struct GitLab {
    pub(super) web: Url,
    pub(super) rest: Rest,
}

impl GitLab {
    pub(crate) fn new(web: Url, token: Option<Secret>, interrupt: Interrupt) -> Result<Self> {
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

    pub(super) fn in_project(&self, repository: &str, rest: &[&str]) -> Url {
        self.rest
            .url(["projects", repository].iter().chain(rest).copied())
    }

    pub(super) fn route(&self, pull: &Pull, rest: &[&str]) -> Url {
        under(
            &self.in_project(
                &pull.pr.repository,
                &["merge_requests", &pull.pr.number.to_string()],
            ),
            rest.iter().copied(),
        )
    }

    pub(super) fn list(&self, url: Url) -> Result<Vec<Value>> {
        self.rest.list(with_query(url, &[("per_page", "100")]))
    }

    /// Reads a merge request until it `is_ready`, or the pauses are used up. GitLab prepares one in the background,
    /// after it is opened and after each push.
    pub(super) fn read_when(&self, url: &Url, is_ready: impl Fn(&Value) -> bool) -> Result<Value> {
        let mut answer = self.rest.get(url)?;
        for earlier in 0..MAX_PAUSES {
            if is_ready(&answer) {
                break;
            }
            self.rest.wait(PAUSES.wait(earlier))?;
            answer = self.rest.get(url)?;
        }
        Ok(answer)
    }

    pub(super) fn pull_from(&self, answer: &Value) -> Result<Pull> {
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
