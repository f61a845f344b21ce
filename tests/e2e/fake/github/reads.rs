//! The GET routes under a repository, with their paging and caps.

use super::account::Account;
use super::state::{PullRequest, Repository};
use super::{git, shapes};
use crate::fake::http::{Request, Response};
use base64::prelude::*;
use serde_json::{Value, json};
use std::collections::{BTreeMap, HashMap};
use url::form_urlencoded;

const MOST_FILES: usize = 3000;
const MOST_COMPARED_FILES: usize = 300;
const MOST_COMMITS: usize = 250;

pub struct Query {
    url: String,
    parameters: BTreeMap<String, String>,
}

impl Query {
    pub fn new(url: String, request: &Request) -> Self {
        Self {
            url,
            parameters: form_urlencoded::parse(request.query.as_bytes())
                .into_owned()
                .collect(),
        }
    }

    fn get(&self, name: &str) -> Option<&str> {
        self.parameters.get(name).map(String::as_str)
    }

    fn page<T>(&self, items: &[T], render: impl FnOnce(&[T]) -> Value) -> Response {
        let number = |name| {
            self.get(name)?
                .parse::<usize>()
                .ok()
                .filter(|&number| number > 0)
        };
        let (size, page) = (
            number("per_page").unwrap_or(30).min(100),
            number("page").unwrap_or(1),
        );
        let last = items.len().div_ceil(size);
        let response = Response::json(
            200,
            &render(items.chunks(size).nth(page - 1).unwrap_or_default()),
        );
        let relations = [
            ("prev", page - 1, page > 1),
            ("next", page + 1, page < last),
            ("last", last, page < last),
        ];
        let links = relations
            .iter()
            .filter(|(.., exists)| *exists)
            .map(|(relation, page, _)| {
                let mut query = form_urlencoded::Serializer::new(String::new());
                query.extend_pairs(self.parameters.iter().filter(|(name, _)| *name != "page"));
                format!(
                    "<{}?{}>; rel=\"{relation}\"",
                    self.url,
                    query.append_pair("page", &page.to_string()).finish()
                )
            });
        match links.collect::<Vec<_>>().join(", ") {
            links if links.is_empty() => response,
            links => response.with_header("link", links),
        }
    }

    fn list(&self, items: &[Value]) -> Response {
        self.page(items, |page| page.into())
    }
}

/// `None` is a 404.
pub fn answer(
    repo: &Repository,
    account: Option<Account>,
    query: &Query,
    path: &[&str],
) -> Option<Response> {
    let pull = |number: &str| repo.pulls.get(&number.parse().ok()?);
    Some(match path {
        [] => Response::json(200, &shapes::repository(repo)),
        ["pulls"] => list_pulls(repo, query),
        ["contents", name] => {
            let encoded =
                BASE64_STANDARD.encode(git::output(&repo.git, &["show", &format!("main:{name}")])?);
            let content: String = encoded
                .as_bytes()
                .chunks(60)
                .map(|line| String::from_utf8_lossy(line) + "\n")
                .collect();
            Response::json(
                200,
                &json!({"type": "file", "encoding": "base64", "name": name, "content": content}),
            )
        }
        ["pulls", number, rest @ ..] => in_pull(repo, pull(number)?, account, query, rest)?,
        ["issues", number] => Response::json(200, repo.issues.get(&number.parse().ok()?)?),
        ["commits"] => {
            let mut commits = git::log(
                &repo.git,
                &[
                    &git::resolve(&repo.git, query.get("sha")?)?,
                    "--",
                    query.get("path")?,
                ],
            );
            commits.reverse();
            query.page(&commits, |page| page.iter().map(shapes::commit).collect())
        }
        ["issues", number, "comments"] => query.list(&pull(number)?.comments),
        ["commits", revision, "check-runs"] => {
            let sha = git::resolve(&repo.git, revision)?;
            let runs = repo.check_runs.get(&sha).map_or(&[][..], Vec::as_slice);
            query.page(
                runs,
                |page| json!({"total_count": runs.len(), "check_runs": page}),
            )
        }
        ["commits", revision, "status"] => {
            combined_status(repo, query, &git::resolve(&repo.git, revision)?)
        }
        ["compare", range @ ..] => compare(repo, query, &percent_decoded(&range.join("/")))?,
        _ => return None,
    })
}

fn percent_decoded(text: &str) -> String {
    let escaped = text
        .replace('+', "%2B")
        .replace('&', "%26")
        .replace('=', "%3D");
    form_urlencoded::parse(escaped.as_bytes())
        .map(|(text, _)| text)
        .collect()
}

fn in_pull(
    repo: &Repository,
    pull: &PullRequest,
    account: Option<Account>,
    query: &Query,
    path: &[&str],
) -> Option<Response> {
    let login = account.map(|account| account.login);
    let visible = || {
        pull.reviews
            .iter()
            .filter(|review| review.is_visible_to(login))
    };
    let review = |id: &str| visible().find(|review| review.id.to_string() == id);
    Some(match path {
        [] => Response::json(200, &shapes::pull(repo, pull)),
        ["files"] => query.page(
            capped(&repo.pull_diff(pull).files, MOST_FILES),
            shapes::page_of_files,
        ),
        ["commits"] => query.page(
            capped(&repo.pull_diff(pull).commits, MOST_COMMITS),
            |page| page.iter().map(shapes::commit).collect(),
        ),
        ["comments"] => {
            // Reports differ on whether the caller's pending comments are listed. The harder case is that they are.
            let mut all: Vec<_> = visible()
                .flat_map(|review| shapes::review_comments(repo, pull, review))
                .collect();
            all.sort_by_key(|comment| comment["id"].as_u64());
            query.list(&all)
        }
        ["reviews"] => query.list(
            &visible()
                .map(|review| shapes::review(repo, pull.number, review))
                .collect::<Vec<_>>(),
        ),
        ["reviews", id] => Response::json(200, &shapes::review(repo, pull.number, review(id)?)),
        ["reviews", id, "comments"] => {
            query.list(&shapes::review_comments(repo, pull, review(id)?))
        }
        _ => return None,
    })
}

fn capped<T>(items: &[T], most: usize) -> &[T] {
    &items[..items.len().min(most)]
}

fn list_pulls(repo: &Repository, query: &Query) -> Response {
    let state = query.get("state").unwrap_or("open");
    let sort = query.get("sort").unwrap_or("created");
    let mut pulls: Vec<_> = repo.pulls.values().collect();
    pulls.retain(|pull| state == "all" || pull.json["state"] == state);
    pulls.retain(|pull| {
        query
            .get("base")
            .is_none_or(|base| base == pull.base_branch())
    });
    pulls.retain(|pull| {
        let head = &pull.json["head"];
        let label = format!("{}:{}", head["repo"]["owner"]["login"], head["ref"]).replace('"', "");
        query.get("head").is_none_or(|wanted| wanted == label)
    });
    pulls.sort_by_cached_key(|pull| {
        pull.json[if sort == "updated" {
            "updated_at"
        } else {
            "created_at"
        }]
        .as_str()
    });
    if query
        .get("direction")
        .map_or(sort == "created", |direction| direction == "desc")
    {
        pulls.reverse();
    }
    query.page(&pulls, |page| {
        let mut tips = HashMap::new();
        let listed = page.iter().map(|pull| {
            shapes::listed_pull(
                repo,
                pull,
                tips.entry(pull.base_branch())
                    .or_insert_with(|| repo.base_tip(pull)),
            )
        });
        listed.collect()
    })
}

fn combined_status(repo: &Repository, query: &Query, sha: &str) -> Response {
    let statuses = repo.statuses.get(sha).map_or(&[][..], Vec::as_slice);
    let any = |state: &str| statuses.iter().any(|status| status["state"] == state);
    let state = if any("failure") || any("error") {
        "failure"
    } else if statuses.is_empty() || any("pending") {
        "pending"
    } else {
        "success"
    };
    query.page(
        statuses,
        |page| json!({"state": state, "sha": sha, "total_count": statuses.len(), "statuses": page}),
    )
}

fn compare(repo: &Repository, query: &Query, range: &str) -> Option<Response> {
    let (base, head) = range.split_once("...")?;
    let (base, head) = (
        git::resolve(&repo.git, base)?,
        git::resolve(&repo.git, head)?,
    );
    git::output(&repo.git, &["merge-base", &base, &head])?;
    let diff = repo.diff(&base, &head);
    let (ahead, behind) = (
        diff.commits.len(),
        git::log(&repo.git, &[&format!("{head}..{base}")]).len(),
    );
    let commit = |sha: &str| shapes::commit(&git::log(&repo.git, &["-1", sha])[0]);
    let is_first_page = query.get("page").is_none_or(|page| page == "1");
    let render = |commits: &[git::Commit]| {
        json!({
            "status": match (ahead, behind) {
                (0, 0) => "identical",
                (_, 0) => "ahead",
                (0, _) => "behind",
                _ => "diverged",
            },
            "ahead_by": ahead,
            "behind_by": behind,
            "total_commits": ahead,
            "base_commit": commit(&base),
            "merge_base_commit": commit(&diff.merge_base),
            "commits": commits.iter().map(shapes::commit).collect::<Value>(),
            "files": shapes::page_of_files(capped(&diff.files, if is_first_page { MOST_COMPARED_FILES } else { 0 })),
        })
    };
    Some(match query.get("per_page").or(query.get("page")) {
        Some(_) => query.page(&diff.commits, render),
        None => Response::json(200, &render(capped(&diff.commits, MOST_COMMITS))),
    })
}
