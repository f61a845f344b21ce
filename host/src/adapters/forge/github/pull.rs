//! Who holds the token, and what a pull request is at this moment.

use super::GitHub;
use super::failure::Failure;
use super::server::under;
use crate::adapters::forge::trunk::Branches;
use crate::adapters::forge::{Pull, TokenRejected};
use crate::adapters::git::parse_id;
use crate::domain::change::pull_request::PullRequest;
use crate::util::error::refusal;
use anyhow::{Context, Result};
use base64::prelude::*;
use serde::Deserialize;

const MAX_LIST_BYTES: usize = 1 << 30;

impl Pull {
    pub(super) fn in_repository(&self, rest: &str) -> String {
        format!("repos/{}/{rest}", self.pr.repository)
    }

    pub(super) fn route(&self, rest: &str) -> String {
        self.in_repository(&format!("pulls/{}/{rest}", self.pr.number))
    }
}

#[derive(Deserialize)]
pub(crate) struct User {
    pub login: String,
    #[serde(rename = "type")]
    kind: Option<String>,
}

/// GitHub shows a deleted account as `ghost`.
pub(crate) fn login_of(user: Option<User>) -> String {
    user.map_or_else(|| "ghost".into(), |user| user.login)
}

#[derive(Deserialize)]
struct PullAnswer {
    id: u64,
    number: u64,
    title: String,
    body: Option<String>,
    user: Option<User>,
    state: String,
    merged_at: Option<String>,
    #[serde(default)]
    merged: bool,
    #[serde(default)]
    labels: Vec<Label>,
    base: Branch,
    head: Branch,
    stack: Option<Stack>,
}

#[derive(Deserialize)]
struct Stack {
    base: StackBase,
}

#[derive(Deserialize)]
struct StackBase {
    #[serde(rename = "ref")]
    name: String,
}

#[derive(Deserialize)]
struct RepositorySettings {
    default_branch: String,
}

#[derive(Deserialize)]
struct Label {
    name: String,
}

#[derive(Deserialize)]
struct Branch {
    #[serde(rename = "ref")]
    name: String,
    sha: String,
    /// None once a fork is deleted.
    repo: Option<Repository>,
}

#[derive(Deserialize)]
struct Repository {
    full_name: String,
}

impl GitHub {
    pub(super) fn read_user(&self) -> Result<String> {
        let unfit = |problem: &str| {
            refusal(
                problem,
                "set GH_TOKEN to a person's token or run `gh auth login`; or pass --dry-run",
            )
        };
        if self.token.is_none() {
            return Err(unfit(
                "a pending review needs a GitHub token, and there is none",
            ));
        }
        let bot = "the token is not a person's, and nobody can see a bot's pending review";
        match self.get::<User>("user") {
            Ok(user) if user.kind.as_deref() == Some("Bot") => Err(unfit(bot)),
            Ok(user) => Ok(user.login),
            Err(Failure::Refused {
                status: 403,
                message,
            }) => Err(unfit(&format!("{bot} (GitHub answered 403: {message})"))),
            Err(failure @ Failure::Refused { status: 401, .. }) => {
                Err(failure.into_error().context(TokenRejected))
            }
            Err(failure) => Err(failure
                .into_error()
                .context("cannot tell whose token this is")),
        }
    }

    pub(super) fn read_pull(&self, repository: &str, number: u64) -> Result<Pull> {
        let read = || {
            let answer = self.get(&format!("repos/{repository}/pulls/{number}"));
            self.pull_from(answer.map_err(Failure::into_error)?)
        };
        read().with_context(|| format!("cannot read {repository}#{number}"))
    }

    /// Oldest first, so that a new one leaves the earlier pages, and their ETags, as they were.
    pub(super) fn list_open_pulls(&self, repository: &str) -> Result<Vec<Pull>> {
        self.open_pulls_by(repository, &[("sort", "created"), ("direction", "asc")])
    }

    fn open_pulls_by(&self, repository: &str, query: &[(&str, &str)]) -> Result<Vec<Pull>> {
        let mut list = self.route(&format!("repos/{repository}/pulls"));
        list.query_pairs_mut()
            .append_pair("state", "open")
            .extend_pairs(query);
        let pages = self
            .pages_of::<Vec<PullAnswer>>(list, MAX_LIST_BYTES)
            .map_err(Failure::into_error);
        pages
            .with_context(|| format!("cannot list {repository}"))?
            .into_iter()
            .flatten()
            .map(|answer| self.pull_from(answer))
            .collect()
    }

    pub(super) fn read_gitmodules(&self, repository: &str) -> Result<Vec<u8>> {
        match self.get::<serde_json::Value>(&format!("repos/{repository}/contents/.gitmodules")) {
            Ok(file) => Ok(BASE64_STANDARD.decode(
                file["content"]
                    .as_str()
                    .unwrap_or_default()
                    .replace('\n', ""),
            )?),
            Err(Failure::Refused { status: 404, .. }) => Ok(vec![]),
            Err(failure) => Err(failure
                .into_error()
                .context(format!("cannot read the submodules of {repository}"))),
        }
    }

    fn pull_from(&self, answer: PullAnswer) -> Result<Pull> {
        let PullAnswer {
            base, head, number, ..
        } = answer;
        let repository = base
            .repo
            .context("GitHub names no repository for it")?
            .full_name;
        let url = under(&self.server.web, &format!("{repository}/pull/{number}")).into();
        let pr = PullRequest {
            number,
            title: answer.title,
            body: answer.body.unwrap_or_default(),
            author: login_of(answer.user),
            state: if answer.merged || answer.merged_at.is_some() {
                "merged".into()
            } else {
                answer.state
            },
            labels: answer.labels.into_iter().map(|label| label.name).collect(),
            base_branch: base.name,
            head_branch: head.name,
            head_sha: parse_id(&head.sha)?.to_string(),
            from_fork: head.repo.is_none_or(|repo| repo.full_name != repository),
            repository,
            ..Default::default()
        };
        let stack_base = answer.stack.map(|stack| stack.base.name);
        Ok(Pull {
            pr,
            url,
            id: answer.id,
            recorded_base: parse_id(&base.sha)?,
            stack_base,
        })
    }
}

impl Branches for GitHub {
    fn default_branch(&self, repository: &str) -> Result<String> {
        let settings: RepositorySettings = self
            .get(&format!("repos/{repository}"))
            .map_err(Failure::into_error)?;
        Ok(settings.default_branch)
    }

    fn is_under_review(&self, repository: &str, branch: &str) -> Result<bool> {
        let owner = repository.split('/').next().unwrap_or_default();
        let pulls = self.open_pulls_by(repository, &[("head", &format!("{owner}:{branch}"))])?;
        Ok(pulls
            .iter()
            .any(|pull| !pull.pr.from_fork && pull.pr.head_branch == branch))
    }
}
