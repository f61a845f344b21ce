//! Bitbucket Cloud's REST API, version 2.0.

use super::{BOT_TOKEN, ME, Note, State, TOKEN, basic_login, has_only, page, parameter};
use crate::fake::github::git;
use crate::fake::http::{Request, Response};
use serde_json::{Value, json};

pub const EMAIL: &str = "me@example.invalid";
const MOST_COMMENTS: usize = 200;

fn error(status: u16, message: &str) -> Option<Response> {
    Some(Response::json(
        status,
        &json!({"type": "error", "error": {"message": message}}),
    ))
}

pub fn answer(state: &mut State, request: &Request, parts: &[&str]) -> Option<Response> {
    match basic_login(request) {
        Some(login) if login == format!("{EMAIL}:{BOT_TOKEN}") => {
            return error(
                403,
                "This API is not accessible by this authentication mechanism",
            );
        }
        Some(login) if login == format!("{EMAIL}:{TOKEN}") => {}
        _ => return error(401, "Token is invalid"),
    }
    if parameter(request, "pagelen").is_some_and(|length| length.parse::<u32>().unwrap() > 50) {
        return error(400, "Invalid pagelen");
    }
    let ok = |body: Value| Some(Response::json(200, &body));
    let list = |all: Vec<Value>| {
        let (values, next) = page(request, all);
        ok(
            json!({"values": values, "next": next.map(|next| format!("{}{}?page={next}", state.url, request.path))}),
        )
    };
    let rest = match parts {
        ["2.0", "user"] => return ok(user(ME)),
        ["2.0", "repositories", "stranger", ..] if state.is_fork_private => {
            return error(403, "Access denied. You must have read access.");
        }
        ["2.0", "repositories", "stranger", "rover", "commit", short] => {
            return ok(json!({"hash": git::resolve(state.fork.as_ref()?, short)?}));
        }
        ["2.0", "repositories", "acme", "rover", rest @ ..] => rest,
        _ => return None,
    };
    match (request.method.as_str(), rest) {
        ("GET", []) => ok(json!({"full_name": "acme/rover", "mainbranch": {"name": "main"}})),
        ("GET", ["commit", short]) => ok(json!({"hash": git::resolve(&state.repo, short)?})),
        ("GET", ["pullrequests", "17", "statuses"]) => {
            list(vec![json!({"key": "unit-tests", "state": "FAILED"})])
        }
        ("GET", ["pullrequests"]) => match open_pull_requests(state, parameter(request, "q")) {
            Some(open) => list(open),
            None => error(400, "Invalid filter query expression"),
        },
        ("GET", ["pullrequests", "17"]) => ok(pull_request(state)),
        ("GET", ["pullrequests", "17", "commits"]) => list(
            state
                .commits()
                .iter()
                .map(|commit| json!({"hash": commit.sha}))
                .collect(),
        ),
        ("GET", ["pullrequests", "17", "comments"]) => list(
            state
                .notes
                .iter()
                .filter(|note| !note.is_private || note.author == ME)
                .map(comment)
                .collect(),
        ),
        ("GET", ["pullrequests", "17", "comments", id]) => ok(comment(state.note(id)?)),
        ("DELETE", ["pullrequests", "17", "comments", id]) => {
            // The real one also deletes what a person has published.
            let id = state
                .note(id)
                .filter(|note| note.is_private || state.keeps_pending_for == 0)?
                .id;
            state.notes.retain(|note| note.id != id);
            Some(Response::bytes(204, "text/plain", ""))
        }
        ("POST", ["pullrequests", "17", "comments"]) if state.notes.len() >= MOST_COMMENTS => {
            error(400, "Bad request")
        }
        ("POST", ["pullrequests", "17", "comments"]) => {
            create(state, &serde_json::from_slice(&request.body).ok()?)
        }
        _ => None,
    }
}

/// Everyone has the same nickname, as anyone could.
fn user(name: &str) -> Value {
    json!({"type": "user", "nickname": ME, "uuid": format!("{{{name}}}")})
}

fn pull_request(state: &State) -> Value {
    let side = |name: &str, branch: &str, hash: &str| json!({"repository": {"full_name": name}, "branch": {"name": branch}, "commit": {"hash": &hash[..12]}});
    json!({
        "id": 17, "title": "Change 17", "description": "", "state": "OPEN", "author": user("author"),
        "source": side(if state.fork.is_some() { "stranger/rover" } else { "acme/rover" }, "topic", &state.head),
        "destination": side("acme/rover", &state.target, &git::resolve(&state.repo, &state.target).unwrap()),
    })
}

/// None for a filter that the fake does not know.
fn open_pull_requests(state: &State, filter: Option<String>) -> Option<Vec<Value>> {
    let mut open = vec![pull_request(state)];
    if let Some(branch) = &state.branch_under_review {
        let mut lower = pull_request(state);
        lower["id"] = 16.into();
        lower["source"]["branch"]["name"] = branch.as_str().into();
        lower["destination"]["branch"]["name"] = "main".into();
        open.push(lower);
    }
    if let Some(filter) = filter {
        let quoted = filter.strip_prefix(r#"state="OPEN" AND source.branch.name="#)?;
        let branch: String = serde_json::from_str(quoted).ok()?;
        open.retain(|pull| pull["source"]["branch"]["name"] == branch);
    }
    Some(open)
}

fn comment(note: &Note) -> Value {
    json!({
        "id": note.id, "content": {"raw": note.body}, "user": user(&note.author), "deleted": false, "pending": note.is_private,
        "inline": note.place, "parent": note.reply_to.map(|id| json!({"id": id})), "created_on": format!("2026-01-01T00:00:00.{}Z", note.id),
    })
}

fn create(state: &mut State, body: &Value) -> Option<Response> {
    let (inline, text) = (&body["inline"], body["content"]["raw"].as_str()?);
    let is_known = has_only(body, &["content", "pending", "inline"])
        && has_only(inline, &["path", "from", "to", "start_from", "start_to"]);
    let is_in_order = ["from", "to"]
        .iter()
        .all(|end| inline[format!("start_{end}")].as_u64() <= inline[end].as_u64());
    (body["pending"] == true && is_known && is_in_order && text.chars().count() <= 32_768)
        .then_some(())?;
    let is_private = state.keeps_pending_for > 0;
    state.keeps_pending_for = state.keeps_pending_for.saturating_sub(1);
    let note = state.add(Note {
        author: ME.into(),
        body: text.into(),
        place: inline.clone(),
        is_private,
        ..Note::default()
    });
    Some(Response::json(201, &comment(&note)))
}
