//! What every request goes through: credentials, redirects, routing and ETags.

use super::account::{Account, authenticate};
use super::state::State;
use super::{Shared, git, graphql, reads, shapes, writes};
use crate::fake::http::{Request, Response};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

/// An error as the REST API words it.
pub fn refusal(status: u16, message: &str) -> Response {
    Response::json(status, &json!({"message": message}))
}

pub fn not_found() -> Response {
    refusal(404, "Not Found")
}

/// `create-pending`, `add-thread`, `delete-comment` or `delete-pending`; the method and path of any other write;
/// `None` for a read.
pub fn write_kind(request: &Request) -> Option<String> {
    let segments: Vec<_> = request.path.split('/').collect();
    let submits = || {
        serde_json::from_slice::<Value>(&request.body).is_ok_and(|body| body["event"].is_string())
    };
    let kind = match (request.method.as_str(), &segments[1..]) {
        ("GET" | "HEAD", _) | ("POST", [_, _, "git-upload-pack"]) => return None,
        ("POST", ["api", "graphql"]) => match graphql::mutations(request).as_slice() {
            [] => return None,
            names if names.iter().all(|name| name == graphql::ADD_THREAD) => Some("add-thread"),
            [name] if name == graphql::DELETE_COMMENT => Some("delete-comment"),
            _ => None,
        },
        ("POST", ["api", "v3", .., "pulls", _, "reviews"]) if !submits() => Some("create-pending"),
        ("DELETE", ["api", "v3", .., "pulls", _, "reviews", _]) => Some("delete-pending"),
        _ => None,
    };
    Some(kind.map_or_else(
        || format!("{} {}", request.method, request.path),
        Into::into,
    ))
}

pub fn answer(shared: &Shared, request: &Request) -> Response {
    let Some(path) = request.path.strip_prefix("/api/") else {
        return git::serve(shared, request);
    };
    if request.header("user-agent").is_none_or(str::is_empty) {
        return refusal(403, "Please make sure your request has a User-Agent header");
    }
    let Ok(account) = authenticate(request) else {
        return refusal(401, "Bad credentials");
    };
    let segments: Vec<_> = path.split('/').collect();
    let response = match (request.method.as_str(), &segments[..], account) {
        ("POST", ["graphql"], Some(account)) => {
            graphql::answer(&mut shared.state(), account, request)
        }
        ("GET", ["v3", "user"], Some(account)) if account.is_bot() => {
            refusal(403, "Resource not accessible by integration")
        }
        ("GET", ["v3", "user"], Some(account)) => Response::json(200, &shapes::user(account.login)),
        (_, ["graphql"] | ["v3", "user"], None) => refusal(401, "Requires authentication"),
        (_, ["v3", rest @ ..], _) => in_repository(&mut shared.state(), account, request, rest),
        _ => not_found(),
    };
    with_etag(request, response)
        .with_header("x-ratelimit-limit", 5000)
        .with_header("x-ratelimit-remaining", 4999)
        .with_header(
            "x-ratelimit-reset",
            jiff::Timestamp::now().as_second() + 3600,
        )
}

fn in_repository(
    state: &mut State,
    account: Option<Account>,
    request: &Request,
    path: &[&str],
) -> Response {
    let (index, name, rest) = match path {
        ["repos", owner, name, rest @ ..] => {
            let name = format!("{owner}/{name}");
            (state.find(&name), Some(name), rest)
        }
        ["repositories", id, rest @ ..] => (
            state
                .repositories
                .iter()
                .position(|repo| repo.id.to_string() == *id),
            None,
            rest,
        ),
        _ => return not_found(),
    };
    let Some(repo) = index.map(|index| &mut state.repositories[index]) else {
        return not_found();
    };
    if account.is_none() && !repo.public {
        return not_found();
    }
    // Redirects and the links between pages both name the repository by its id.
    let url = [
        &[format!("{}/api/v3/repositories/{}", repo.server, repo.id).as_str()],
        rest,
    ]
    .concat()
    .join("/");
    if name.is_some_and(|name| !name.eq_ignore_ascii_case(&repo.name)) {
        let location = if request.query.is_empty() {
            url
        } else {
            format!("{url}?{}", request.query)
        };
        let status = if request.method == "GET" { 301 } else { 307 };
        return refusal(status, "Moved Permanently").with_header("location", location);
    }
    let response = match (request.method.as_str(), account) {
        ("GET", _) => reads::answer(repo, account, &reads::Query::new(url, request), rest),
        (_, Some(account)) => writes::answer(repo, &state.clock, account, request, rest),
        (_, None) => Some(refusal(401, "Requires authentication")),
    };
    response.unwrap_or_else(not_found)
}

fn with_etag(request: &Request, response: Response) -> Response {
    let (
        "GET",
        Response::Whole {
            status: 200, body, ..
        },
    ) = (request.method.as_str(), &response)
    else {
        return response;
    };
    let etag = format!("W/\"{}\"", hex::encode(Sha256::digest(body)));
    if request.header("if-none-match") == Some(&etag) {
        return Response::Whole {
            status: 304,
            headers: vec![("etag".into(), etag)],
            body: vec![],
        };
    }
    response.with_header("etag", etag)
}
