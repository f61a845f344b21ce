//! The GraphQL endpoint, which knows two mutations. Its errors come with status 200.

use super::account::Account;
use super::diff::{Anchor, BadAnchor, Line};
use super::routes::not_found;
use super::shapes;
use super::state::{Comment, PullRequest, State};
use super::syntax::{self, Field, Operation};
use super::writes::{READ_ONLY, check_comment_body, parse_side};
use crate::fake::http::{Request, Response};
use serde_json::{Value, json};

pub const ADD_THREAD: &str = "addPullRequestReviewThread";
pub const DELETE_COMMENT: &str = "deletePullRequestReviewComment";

fn operation(request: &Request) -> Option<Operation> {
    let body: Value = serde_json::from_slice(&request.body).ok()?;
    syntax::parse(body["query"].as_str()?, &body["variables"])
}

/// The mutations that a request names. What cannot be read might be one, so it counts.
pub fn mutations(request: &Request) -> Vec<String> {
    match operation(request) {
        Some(Operation {
            is_mutation: true,
            fields,
        }) => fields.into_iter().map(|field| field.name).collect(),
        Some(_) => vec![],
        None => vec!["unreadable".into()],
    }
}

pub fn answer(state: &mut State, account: Account, request: &Request) -> Response {
    let rejected = |message: &str| Response::json(200, &json!({"errors": [{"message": message}]}));
    let Some(operation) = operation(request) else {
        return rejected("Parse error");
    };
    if !operation.is_mutation {
        return rejected("The fake answers no queries");
    }
    if let [field] = &operation.fields[..]
        && field.name == DELETE_COMMENT
    {
        return delete_comment(state, account, field).unwrap_or_else(|message| rejected(&message));
    }
    if operation
        .fields
        .iter()
        .any(|field| field.name != ADD_THREAD)
    {
        return not_found();
    }
    let threads: Result<Vec<_>, _> = operation.fields.iter().map(NewThread::parse).collect();
    let threads = match threads {
        Ok(threads) => threads,
        Err(message) => return rejected(&message),
    };
    let (mut answer, mut errors) = (json!({"data": {}}), Vec::new());
    for (field, thread) in operation.fields.iter().zip(threads) {
        answer["data"][&field.key] = match thread.add(state, account) {
            Ok(comment) => select(&payload(comment.as_ref()), &field.fields).unwrap(),
            Err((kind, message)) => {
                errors.push(json!({"type": kind, "path": [field.key], "message": message}));
                Value::Null
            }
        };
    }
    if !errors.is_empty() {
        answer["errors"] = errors.into();
    }
    Response::json(200, &answer)
}

/// As on GitHub, it deletes a submitted comment too, and answers with what it deleted.
fn delete_comment(state: &mut State, account: Account, field: &Field) -> Result<Response, String> {
    let input = field
        .arguments
        .get("input")
        .and_then(Value::as_object)
        .ok_or("'input' is required")?;
    if let Some(key) = input
        .keys()
        .find(|key| !["id", "clientMutationId"].contains(&key.as_str()))
    {
        return Err(format!(
            "{key} (Field is not defined on DeletePullRequestReviewCommentInput)"
        ));
    }
    let node_id = input
        .get("id")
        .and_then(Value::as_str)
        .ok_or("Argument 'id' is required")?;
    let refused = |kind: &str, message: &str| {
        let error = json!({"type": kind, "path": [field.key], "message": message});
        Ok(Response::json(
            200,
            &json!({"data": {&field.key: null}, "errors": [error]}),
        ))
    };
    if !account.can_write {
        return refused("FORBIDDEN", READ_ONLY);
    }
    let id = node_id.strip_prefix("PRRC_").and_then(|id| id.parse().ok());
    let mut pulls = state
        .repositories
        .iter_mut()
        .flat_map(|repo| repo.pulls.values_mut());
    let Some((comment, review)) =
        pulls.find_map(|pull| pull.delete_comment(id?, state.keeps_emptied_reviews))
    else {
        return refused(
            "NOT_FOUND",
            "Could not resolve to a node with the global id",
        );
    };
    let payload = json!({
        "clientMutationId": null,
        "pullRequestReviewComment": {"id": node_id, "body": comment.body, "path": comment.path},
        "pullRequestReview": {"id": shapes::review_node_id(&review), "state": review.state, "body": review.body},
    });
    Ok(Response::json(
        200,
        &json!({"data": {&field.key: select(&payload, &field.fields)?}}),
    ))
}

struct NewThread<'a> {
    review_id: Option<&'a str>,
    pull_id: Option<&'a str>,
    is_on_file: bool,
    anchor: Anchor,
    body: &'a str,
}

impl<'a> NewThread<'a> {
    fn parse(field: &'a Field) -> Result<Self, String> {
        let input = field
            .arguments
            .get("input")
            .and_then(Value::as_object)
            .ok_or("'input' is required")?;
        for (key, value) in input {
            let fits = match key.as_str() {
                "body" | "path" | "pullRequestId" | "pullRequestReviewId" | "clientMutationId" => {
                    value.is_string()
                }
                "line" | "startLine" => value
                    .as_i64()
                    .is_some_and(|number| i32::try_from(number).is_ok()),
                "side" | "startSide" => parse_side(value).is_some(),
                "subjectType" => value == "LINE" || value == "FILE",
                _ => {
                    return Err(format!(
                        "{key} (Field is not defined on AddPullRequestReviewThreadInput)"
                    ));
                }
            };
            if !fits && !value.is_null() {
                return Err(format!("Argument '{key}' has an invalid value ({value})"));
            }
        }
        select(&shape_of_payload(), &field.fields)?;
        let text = |key: &str| input.get(key).and_then(Value::as_str);
        let line = |number_key: &str, side_key: &str| {
            let number = input.get(number_key)?.as_i64()?.try_into().unwrap_or(0);
            Some(Line {
                side: input.get(side_key).and_then(parse_side).unwrap_or("RIGHT"),
                number,
            })
        };
        Ok(Self {
            review_id: text("pullRequestReviewId"),
            pull_id: text("pullRequestId"),
            is_on_file: text("subjectType") == Some("FILE"),
            anchor: Anchor {
                path: text("path").unwrap_or_default().into(),
                start: line("startLine", "startSide"),
                end: line("line", "side"),
            },
            body: text("body").ok_or("Argument 'body' is required")?,
        })
    }

    /// `Ok(None)` for a bad anchor: GitHub reports no error.
    fn add(&self, state: &mut State, account: Account) -> Result<Option<Comment>, (&str, &str)> {
        if !account.can_write {
            return Err(("FORBIDDEN", READ_ONLY));
        }
        let found = state.repositories.iter_mut().find_map(|repo| {
            let number = repo
                .pulls
                .values()
                .find(|pull| self.belongs_to(pull, account))?
                .number;
            Some((repo, number))
        });
        let (repo, number) = found.ok_or((
            "NOT_FOUND",
            "Could not resolve to a node with the global id",
        ))?;
        let draft_id = repo
            .pull_mut(number)
            .draft_of(account.login)
            .map(|draft| shapes::review_node_id(draft));
        if self.review_id.is_some() && self.review_id != draft_id.as_deref() {
            return Err(("UNPROCESSABLE", "Review has already been submitted"));
        }
        check_comment_body(self.body).map_err(|text| ("UNPROCESSABLE", text))?;

        // The lines are the current head's, whichever commit the review was made on.
        let pull = &repo.pulls[&number];
        let placed = repo.pull_diff(pull).check(&self.anchor);
        let is_placed = matches!(
            placed,
            Ok(()) | Err(BadAnchor::StartIsEnd | BadAnchor::TwoHunks)
        );
        if !is_placed || self.is_on_file != self.anchor.end.is_none() {
            return Ok(None);
        }
        let comment = Comment::new(&state.clock, pull.head(), &self.anchor, self.body);
        repo.pull_mut(number)
            .draft_or_new(account.login, &state.clock)
            .comments
            .push(comment.clone());
        Ok(Some(comment))
    }

    fn belongs_to(&self, pull: &PullRequest, account: Account) -> bool {
        let mut visible = pull
            .reviews
            .iter()
            .filter(|review| review.is_visible_to(Some(account.login)));
        match self.review_id {
            Some(id) => visible.any(|review| shapes::review_node_id(review) == id),
            None => pull.json["node_id"].as_str() == self.pull_id,
        }
    }
}

fn payload(comment: Option<&Comment>) -> Value {
    let thread =
        comment.map(|comment| thread(comment.id, &comment.path, comment.line, &comment.body));
    json!({"clientMutationId": null, "thread": thread})
}

/// Lets a selection be checked before the mutation takes effect.
fn shape_of_payload() -> Value {
    json!({"clientMutationId": null, "thread": thread(0, "", None, "")})
}

fn thread(id: u64, path: &str, line: Option<u32>, body: &str) -> Value {
    json!({
        "id": format!("PRRT_{id}"),
        "path": path,
        "line": line,
        "subjectType": if line.is_some() { "LINE" } else { "FILE" },
        "comments": {"nodes": [{"id": format!("PRRC_{id}"), "fullDatabaseId": id.to_string(), "body": body}]},
    })
}

fn select(value: &Value, fields: &[Field]) -> Result<Value, String> {
    match value {
        Value::Array(items) => items.iter().map(|item| select(item, fields)).collect(),
        Value::Object(_) if fields.is_empty() => Err("Field must have selections".into()),
        Value::Object(object) => {
            let selected = fields.iter().map(|field| {
                let value = object
                    .get(&field.name)
                    .ok_or(format!("Field '{}' doesn't exist", field.name))?;
                Ok((field.key.clone(), select(value, &field.fields)?))
            });
            selected.collect()
        }
        scalar => Ok(scalar.clone()),
    }
}
