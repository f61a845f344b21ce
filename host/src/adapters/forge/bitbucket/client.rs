//! The client for Bitbucket's API: its routes, and how its answers are read.

use crate::adapters::forge::Pull;
use crate::adapters::forge::drafts::DraftApi;
use crate::adapters::forge::rest::{Login, Rest, status_of, text_of, under, with_query};
use crate::adapters::git::{ObjectId, parse_id};
use crate::domain::change::pull_request::PullRequest;
use crate::domain::policy::locator;
use crate::util::error::Hint;
use crate::util::secret::Secret;
use crate::util::wait::Interrupt;
use anyhow::{Context, Result, ensure};
use base64::prelude::*;
use serde_json::Value;
use url::Url;

pub(crate) struct Bitbucket {
    pub(super) web: Url,
    pub(super) rest: Rest,
    pub(super) git_user: &'static str,
}

/// The fork that holds a pull request's branch is private, or was deleted.
#[derive(Debug)]
pub(super) struct UnreadableFork {
    pub(super) name: String,
    pub(super) status: u16,
}

impl std::error::Error for UnreadableFork {}

impl std::fmt::Display for UnreadableFork {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            out,
            "its branch is in the fork {}, for which Bitbucket answered {}",
            self.name, self.status
        )
    }
}

/// Anyone can take any nickname, so the account's id is part of the name.
pub(super) fn name_of(user: &Value) -> String {
    format!("{}{}", text_of(&user["nickname"]), text_of(&user["uuid"]))
}

impl Bitbucket {
    /// An API token needs its owner's `email`. An OAuth or access token has none.
    pub(crate) fn new(
        web: Url,
        email: Option<String>,
        token: Option<Secret>,
        interrupt: Interrupt,
    ) -> Result<Self> {
        let api = if web.domain() == Some("bitbucket.org") {
            Url::parse("https://api.bitbucket.org")?
        } else {
            web.clone()
        };
        let login = token.map(|token| Login {
            authorization: match &email {
                Some(email) => {
                    format!(
                        "Basic {}",
                        BASE64_STANDARD.encode(format!("{email}:{}", token.expose()))
                    )
                }
                None => format!("Bearer {}", token.expose()),
            },
            token,
        });
        let git_user = if email.is_some() {
            "x-bitbucket-api-token-auth"
        } else {
            "x-token-auth"
        };
        Ok(Self {
            rest: Rest::new(
                Self::NAME,
                under(&api, ["2.0"]),
                login,
                Self::TOKEN_HINT,
                interrupt,
            )?,
            web,
            git_user,
        })
    }

    pub(super) fn in_repository(&self, repository: &str, rest: &[&str]) -> Url {
        self.rest.url(
            ["repositories"]
                .into_iter()
                .chain(repository.split('/'))
                .chain(rest.iter().copied()),
        )
    }

    pub(super) fn route(&self, pull: &Pull, rest: &[&str]) -> Url {
        under(
            &self.in_repository(
                &pull.pr.repository,
                &["pullrequests", &pull.pr.number.to_string()],
            ),
            rest.iter().copied(),
        )
    }

    /// The list of pull requests refuses larger pages.
    pub(super) fn list(&self, url: Url) -> Result<Vec<Value>> {
        self.rest.list(with_query(url, &[("pagelen", "50")]))
    }

    pub(super) fn repository_of(side: &Value) -> Result<String> {
        Some(text_of(&side["repository"]["full_name"]))
            .filter(|name| locator::is_repository(name))
            .context("its fork is gone")
    }

    /// A pull request has only the first twelve digits.
    fn whole_hash(&self, side: &Value) -> Result<ObjectId> {
        let short = side["commit"]["hash"]
            .as_str()
            .context("its commit is gone")?;
        let whole = text_of(
            &self
                .rest
                .get(&self.in_repository(&Self::repository_of(side)?, &["commit", short]))?["hash"],
        );
        ensure!(
            whole.starts_with(short),
            "Bitbucket names another commit for {short}"
        );
        parse_id(&whole)
    }

    /// Only the repository that holds the branch has the head. Rights to `repository` give none to a fork of it.
    fn head_of(&self, source: &Value, repository: &str) -> Result<ObjectId> {
        let name = Self::repository_of(source)?;
        self.whole_hash(source)
            .or_else(|error| match status_of(&error) {
                Some(status @ (403 | 404)) if name != repository => {
                    let advice = format!(
                        "ask the author for read access to {name}, or for a branch in {repository}"
                    );
                    Err(UnreadableFork { name, status }).hint(advice)
                }
                _ => Err(error),
            })
    }

    pub(super) fn pull_from(&self, answer: &Value) -> Result<Pull> {
        let source = &answer["source"];
        let target = &answer["destination"];
        let repository = Self::repository_of(target)?;
        let head = self.head_of(source, &repository)?;
        let number = answer["id"]
            .as_u64()
            .context("Bitbucket gives it no number")?;
        let url = under(
            &self.web,
            repository
                .split('/')
                .chain(["pull-requests", &number.to_string()]),
        )
        .into();
        let pr = PullRequest {
            number,
            title: text_of(&answer["title"]),
            body: text_of(&answer["description"]),
            author: name_of(&answer["author"]),
            state: match answer["state"].as_str() {
                Some("OPEN") => "open",
                Some("MERGED") => "merged",
                _ => "closed",
            }
            .into(),
            base_branch: text_of(&target["branch"]["name"]),
            head_branch: text_of(&source["branch"]["name"]),
            head_sha: head.to_string(),
            from_fork: Self::repository_of(source)? != repository,
            repository,
            ..Default::default()
        };
        // Only a closed one needs it.
        let recorded_base = if pr.state == "open" {
            head
        } else {
            self.whole_hash(target)?
        };
        Ok(Pull {
            pr,
            url,
            id: number,
            recorded_base,
            stack_base: None,
        })
    }

    /// With the token's owner's pending ones.
    pub(super) fn comments(&self, pull: &Pull) -> Result<Vec<Value>> {
        let mut comments = self.list(self.route(pull, &["comments"]))?;
        comments.retain(|comment| comment["deleted"] != true);
        Ok(comments)
    }
}
