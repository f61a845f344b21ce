//! The two REST writes that the fake carries out: creating a review, and deleting a pending one.

use super::account::Account;
use super::diff::{Anchor, BadAnchor, Line};
use super::routes::refusal;
use super::shapes;
use super::state::{Clock, Comment, Repository, Review};
use crate::fake::http::{Request, Response};
use serde_json::{Value, json};

pub const READ_ONLY: &str = "Resource not accessible by personal access token";

/// `None` is a 404.
pub fn answer(
    repo: &mut Repository,
    clock: &Clock,
    account: Account,
    request: &Request,
    path: &[&str],
) -> Option<Response> {
    let ["pulls", number, "reviews", rest @ ..] = path else {
        return None;
    };
    let number = number
        .parse()
        .ok()
        .filter(|number| repo.pulls.contains_key(number))?;
    match (request.method.as_str(), rest) {
        ("POST", []) | ("DELETE", [_]) if !account.can_write => Some(refusal(403, READ_ONLY)),
        ("POST", []) => {
            Some(create(repo, clock, account, number, request).unwrap_or_else(|refused| refused))
        }
        ("DELETE", [id]) => delete(repo, account, number, id.parse().ok()?),
        _ => None,
    }
}

pub fn check_length(body: &str) -> Result<(), &'static str> {
    if body.chars().count() > 65_536 {
        Err("Body is too long (maximum is 65536 characters)")
    } else {
        Ok(())
    }
}

pub fn check_comment_body(body: &str) -> Result<(), &'static str> {
    if body.trim().is_empty() {
        Err("Body can't be blank")
    } else {
        check_length(body)
    }
}

/// Never says which comment was at fault.
fn unprocessable(text: &str) -> Response {
    Response::json(
        422,
        &json!({"message": "Unprocessable Entity", "errors": [text]}),
    )
}

fn create(
    repo: &mut Repository,
    clock: &Clock,
    account: Account,
    number: u64,
    request: &Request,
) -> Result<Response, Response> {
    let input: Value =
        serde_json::from_slice(&request.body).map_err(|_| refusal(400, "Problems parsing JSON"))?;
    let submitted_as = match optional(&input, "event", Value::as_str)? {
        None => None,
        Some("COMMENT") => Some("COMMENTED"),
        Some("APPROVE") => Some("APPROVED"),
        Some("REQUEST_CHANGES") => Some("CHANGES_REQUESTED"),
        Some(_) => return Err(invalid("event")),
    };
    let body = optional(&input, "body", Value::as_str)?.unwrap_or_default();
    let comments = optional(&input, "comments", Value::as_array)?
        .into_iter()
        .flatten();
    let comments = comments.map(parse_comment).collect::<Result<Vec<_>, _>>()?;
    if repo.pull_mut(number).draft_of(account.login).is_some() {
        return Err(unprocessable(
            "User can only have one pending review per pull request",
        ));
    }

    let pull = &repo.pulls[&number];
    let commit = optional(&input, "commit_id", Value::as_str)?.unwrap_or(pull.head());
    if commit != pull.head()
        && !repo
            .pull_diff(pull)
            .commits
            .iter()
            .any(|known| known.sha == commit)
    {
        return Err(unprocessable(
            "The commitOID is not part of the pull request",
        ));
    }
    check_length(body).map_err(unprocessable)?;
    let diff = repo.diff(&repo.base_tip(pull), commit);
    let mut review = Review::pending(clock, account.login, commit, body);
    for (anchor, body) in comments {
        diff.check(&anchor)
            .map_err(BadAnchor::text)
            .and(check_comment_body(body))
            .map_err(unprocessable)?;
        review
            .comments
            .push(Comment::new(clock, commit, &anchor, body));
    }
    if let Some(state) = submitted_as {
        review.submit(clock, state);
        repo.pull_mut(number).json["updated_at"] = clock.tick().time.into();
    }
    let response = Response::json(200, &shapes::review(repo, number, &review));
    repo.pull_mut(number).reviews.push(review);
    Ok(response)
}

fn parse_comment(input: &Value) -> Result<(Anchor, &str), Response> {
    const FIELDS: [&str; 6] = ["path", "body", "line", "side", "start_line", "start_side"];
    let mut keys = input.as_object().ok_or_else(|| invalid("comments"))?.keys();
    if let Some(key) = keys.find(|key| !FIELDS.contains(&key.as_str())) {
        return Err(unprocessable(&format!(
            "{key} (Field is not defined on DraftPullRequestReviewComment)"
        )));
    }
    let text = |key| optional(input, key, Value::as_str)?.ok_or_else(|| invalid(key));
    let line = |number_key, side_key| -> Result<_, Response> {
        let side = optional(input, side_key, parse_side)?.unwrap_or("RIGHT");
        let number = optional(input, number_key, Value::as_i64)?;
        Ok(number.map(|number| Line {
            side,
            number: number.try_into().unwrap_or(0),
        }))
    };
    let end = line("line", "side")?.ok_or_else(|| unprocessable(BadAnchor::LineZero.text()))?;
    let anchor = Anchor {
        path: text("path")?.into(),
        start: line("start_line", "start_side")?,
        end: Some(end),
    };
    Ok((anchor, text("body")?))
}

pub fn parse_side(value: &Value) -> Option<&'static str> {
    ["LEFT", "RIGHT"].into_iter().find(|side| value == side)
}

/// A key may be left out, but the schema allows no null.
fn optional<'a, T>(
    input: &'a Value,
    key: &str,
    read: impl Fn(&'a Value) -> Option<T>,
) -> Result<Option<T>, Response> {
    input
        .get(key)
        .map(|value| read(value).ok_or_else(|| invalid(key)))
        .transpose()
}

fn invalid(key: &str) -> Response {
    refusal(
        422,
        &format!(
            "Invalid request.\n\nFor 'properties/{key}', the value does not match the schema."
        ),
    )
}

fn delete(repo: &mut Repository, account: Account, number: u64, id: u64) -> Option<Response> {
    let reviews = &mut repo.pull_mut(number).reviews;
    let index = reviews
        .iter()
        .position(|review| review.id == id && review.is_visible_to(Some(account.login)))?;
    if !reviews[index].is_pending() {
        return Some(unprocessable(
            "Can not delete a non-pending pull request review",
        ));
    }
    let deleted = reviews.remove(index);
    Some(Response::json(200, &shapes::review(repo, number, &deleted)))
}
