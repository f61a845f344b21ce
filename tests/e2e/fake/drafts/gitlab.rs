//! GitLab's REST API, version 4.

use super::{BOT_TOKEN, ME, Note, State, TOKEN, has_only, page, parameter};
use crate::fake::github::diff::Diff;
use crate::fake::github::git;
use crate::fake::http::{Request, Response};
use serde_json::{Value, json};

/// What a test can set that only GitLab has.
pub struct GitLabState {
    pub project: Value,
    /// The state of the token's owner, if they are an assigned reviewer.
    pub reviewer_state: Option<&'static str>,
    /// What stands in the list of diffs for each file, in place of its patch.
    pub in_place_of_patches: Option<Value>,
    /// For so many more reads, the merge request has null under this key.
    pub unprepared: (&'static str, usize),
    /// The commit of the last pipeline, if that is not the head.
    pub pipeline_commit: Option<String>,
    pub statuses: Vec<Value>,
    pub is_issue_confidential: bool,
    /// Threads beside those of the shared notes, as the API lists them.
    pub more_discussions: Vec<Value>,
}

impl Default for GitLabState {
    fn default() -> Self {
        Self {
            project: json!({
                "id": 1, "default_branch": "main", "visibility": "private", "issues_access_level": "enabled",
                "merge_requests_access_level": "enabled", "builds_access_level": "enabled",
            }),
            reviewer_state: None,
            in_place_of_patches: None,
            unprepared: ("diff_refs", 0),
            pipeline_commit: None,
            is_issue_confidential: false,
            more_discussions: vec![],
            statuses: vec![
                json!({"name": "unit-tests", "status": "failed", "allow_failure": false}),
            ],
        }
    }
}

impl GitLabState {
    /// GitLab does this with a person's first draft, and again when their last one is deleted.
    fn move_reviewer_to(&mut self, state: &'static str) {
        if self.reviewer_state.is_some_and(|state| state != "approved") {
            self.reviewer_state = Some(state);
        }
    }
}

fn count_drafts(state: &State) -> usize {
    state
        .notes
        .iter()
        .filter(|note| note.is_private && note.author == ME)
        .count()
}

pub fn answer(state: &mut State, request: &Request, parts: &[&str]) -> Option<Response> {
    let token = request
        .header("authorization")
        .and_then(|value| value.strip_prefix("Bearer "));
    if ![Some(TOKEN), Some(BOT_TOKEN)].contains(&token) {
        return Some(Response::json(401, &json!({"message": "401 Unauthorized"})));
    }
    let ok = |body: Value| Some(Response::json(200, &body));
    let list = |all: Vec<Value>| {
        let (items, next) = page(request, all);
        Some(Response::json(200, &items.into()).with_header(
            "x-next-page",
            next.map(|next| next.to_string()).unwrap_or_default(),
        ))
    };
    let rest = match parts {
        ["api", "v4", "user"] => {
            return ok(json!({"id": 1, "username": ME, "bot": token == Some(BOT_TOKEN)}));
        }
        [
            "api",
            "v4",
            "projects",
            "acme%2Fspace%2Frover" | "1" | "2",
            rest @ ..,
        ] => rest,
        _ => return None,
    };
    let draft = |id| {
        state
            .note(id)
            .filter(|note| note.is_private && note.author == ME)
    };
    match (request.method.as_str(), rest) {
        ("GET", []) => ok(state.gitlab.project.clone()),
        ("GET", ["issues", "12"]) => ok(
            json!({"iid": 12, "title": "A bug", "description": "From the tracker.", "confidential": state.gitlab.is_issue_confidential}),
        ),
        ("GET", ["merge_requests"]) => list(open_merge_requests(
            state,
            parameter(request, "source_branch"),
        )),
        ("GET", ["merge_requests", "17"]) => {
            let mut answer = merge_request(state);
            if let (key, reads @ 1..) = &mut state.gitlab.unprepared {
                answer[*key] = Value::Null;
                *reads -= 1;
            }
            ok(answer)
        }
        ("GET", ["merge_requests", "17", "reviewers"]) => {
            let own = state
                .gitlab
                .reviewer_state
                .map(|state| json!({"user": {"username": ME}, "state": state}));
            let colleague =
                json!({"user": {"username": "colleague"}, "state": "requested_changes"});
            list([colleague].into_iter().chain(own).collect())
        }
        ("GET", ["merge_requests", "17", "diffs"])
            if parameter(request, "per_page")?.parse::<u32>().ok()? > 30 =>
        {
            Some(Response::json(
                500,
                &json!({"message": "500 Internal Server Error"}),
            ))
        }
        ("GET", ["merge_requests", "17", "diffs"]) => list(listed_diffs(state)),
        ("GET", ["merge_requests", "17", "commits"]) => list(
            state
                .commits()
                .iter()
                .map(|commit| json!({"id": commit.sha}))
                .collect(),
        ),
        ("GET", ["merge_requests", "17", "discussions"]) => list(discussions(state)),
        ("GET", ["repository", "commits", _, "statuses"]) => list(state.gitlab.statuses.clone()),
        ("GET", ["repository", "commits", id]) => {
            let commit = git::log(&state.repo, &["-1", &git::resolve(&state.repo, id)?]).pop()?;
            ok(json!({"id": commit.sha, "parent_ids": commit.parents}))
        }
        // This list has no pages.
        ("GET", ["merge_requests", "17", "draft_notes"]) => ok(state
            .notes
            .iter()
            .filter(|note| note.is_private && note.author == ME)
            .map(draft_note)
            .collect()),
        ("GET", ["merge_requests", "17", "draft_notes", id]) => ok(draft_note(draft(id)?)),
        ("DELETE", ["merge_requests", "17", "draft_notes", id]) => {
            let id = draft(id)?.id;
            state.notes.retain(|note| note.id != id);
            if count_drafts(state) == 0 {
                state.gitlab.move_reviewer_to("unreviewed");
            }
            Some(Response::bytes(204, "text/plain", ""))
        }
        ("POST", ["merge_requests", "17", "draft_notes"]) => {
            create(state, &serde_json::from_slice(&request.body).ok()?)
        }
        _ => None,
    }
}

fn diff_refs(state: &State) -> Value {
    let base = git::output(&state.repo, &["merge-base", &state.target, &state.head]).unwrap();
    json!({"base_sha": base.trim(), "start_sha": git::resolve(&state.repo, &state.target), "head_sha": state.head})
}

fn merge_request(state: &State) -> Value {
    let source = if state.fork.is_some() { 2 } else { 1 };
    json!({
        "id": 9017, "iid": 17, "title": "Change 17", "description": "Closes #12", "state": "opened", "author": {"username": "author"},
        "labels": ["ready"], "source_branch": "topic", "target_branch": state.target, "sha": state.head, "source_project_id": source,
        "target_project_id": 1, "references": {"full": "acme/space/rover!17"}, "diff_refs": diff_refs(state),
        "head_pipeline": {"id": 5, "project_id": source, "sha": state.gitlab.pipeline_commit.as_ref().unwrap_or(&state.head)},
    })
}

fn open_merge_requests(state: &State, source_branch: Option<String>) -> Vec<Value> {
    let mut listed = merge_request(state);
    listed
        .as_object_mut()
        .unwrap()
        .retain(|key, _| key != "diff_refs" && key != "head_pipeline");
    let mut open = vec![listed.clone()];
    if let Some(branch) = &state.branch_under_review {
        listed["iid"] = 16.into();
        listed["source_branch"] = branch.as_str().into();
        listed["target_branch"] = "main".into();
        open.push(listed);
    }
    open.retain(|request| {
        source_branch
            .as_ref()
            .is_none_or(|branch| request["source_branch"] == *branch)
    });
    open
}

fn listed_diffs(state: &State) -> Vec<Value> {
    let mut files = diffs(state);
    if let Some(Value::Object(fields)) = &state.gitlab.in_place_of_patches {
        files
            .iter_mut()
            .for_each(|file| file.as_object_mut().unwrap().extend(fields.clone()));
    }
    files
}

fn diffs(state: &State) -> Vec<Value> {
    let diff = Diff::between(
        &state.repo,
        diff_refs(state)["base_sha"].as_str().unwrap(),
        &state.head,
    );
    let files = diff.files.iter();
    files.map(|file| json!({"old_path": file.previous_path.as_ref().unwrap_or(&file.path), "new_path": file.path, "diff": file.patch().unwrap_or_default()})).collect()
}

fn discussions(state: &State) -> Vec<Value> {
    let public = || state.notes.iter().filter(|note| !note.is_private);
    let note = |note: &Note| json!({"id": note.id, "body": note.body, "author": {"username": note.author}, "system": false, "position": note.place, "created_at": format!("2026-01-01T00:00:00.{}Z", note.id)});
    let thread = |first: &Note| json!({"notes": public().filter(|other| other.id == first.id || other.reply_to == Some(first.id)).map(note).collect::<Vec<_>>()});
    public()
        .filter(|note| note.reply_to.is_none())
        .map(thread)
        .chain(state.gitlab.more_discussions.clone())
        .collect()
}

fn draft_note(note: &Note) -> Value {
    let has_a_line = note.place["position_type"] == "text";
    let nowhere = json!({"position_type": "text", "new_path": null, "old_path": null});
    json!({"id": note.id, "note": note.body, "line_code": has_a_line.then_some("abc_1_1"), "position": if note.place.is_null() { &nowhere } else { &note.place }})
}

/// Each row's number at the base and at the head.
fn rows(patch: &str) -> Vec<[Option<u64>; 2]> {
    let (mut rows, mut next) = (Vec::new(), [0, 0]);
    for line in patch.split('\n') {
        let is_on = match line.as_bytes().first() {
            Some(b'@') => {
                next = [1, 2].map(|field| {
                    line.split(' ').nth(field).unwrap()[1..]
                        .split(',')
                        .next()
                        .unwrap()
                        .parse()
                        .unwrap()
                });
                continue;
            }
            Some(b' ') => [true, true],
            Some(b'-') => [true, false],
            Some(b'+') => [false, true],
            _ => continue,
        };
        rows.push([0, 1].map(|side| is_on[side].then_some(next[side])));
        next = [0, 1].map(|side| next[side] + u64::from(is_on[side]));
    }
    rows
}

/// GitLab takes a position that is on no line, and loses the note as it is published. Here that fails the test.
fn create(state: &mut State, body: &Value) -> Option<Response> {
    let (position, note) = (&body["position"], body["note"].as_str()?);
    let keys = [
        "base_sha",
        "start_sha",
        "head_sha",
        "position_type",
        "old_path",
        "new_path",
        "old_line",
        "new_line",
    ];
    (has_only(body, &["note", "position"]) && has_only(position, &keys)).then_some(())?;
    let numbers = ["old_line", "new_line"].map(|key| position[key].as_u64());
    if !position.is_null() {
        let (refs, diffs) = (diff_refs(state), diffs(state));
        let file = diffs.iter().find(|file| {
            ["old_path", "new_path"]
                .iter()
                .all(|key| file[key] == position[key])
        })?;
        let rows = rows(file["diff"].as_str()?);
        let is_placed = if position["position_type"] == "file" {
            numbers == [None; 2] && !rows.is_empty()
        } else {
            rows.contains(&numbers)
        };
        let is_too_large = state
            .gitlab
            .in_place_of_patches
            .as_ref()
            .is_some_and(|it| it["too_large"] == true);
        (is_placed && !is_too_large && keys[..3].iter().all(|key| refs[key] == position[key]))
            .then_some(())?;
    }
    // What the oldest extractor would run, once the note is published.
    if regex::Regex::new(r"(?m)^/[a-zA-Z]")
        .unwrap()
        .is_match(&note.replace('\r', ""))
    {
        state.forbidden.push(format!("a quick action in {note}"));
    }
    let note = state.add(Note {
        author: ME.into(),
        body: note.into(),
        place: position.clone(),
        is_private: true,
        ..Note::default()
    });
    if count_drafts(state) == 1 {
        state.gitlab.move_reviewer_to("review_started");
    }
    Some(Response::json(201, &draft_note(&note)))
}
