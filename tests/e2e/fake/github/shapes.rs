//! The JSON of the REST API: a subset of each object's fields, under GitHub's names and types.

use super::diff::{self, File, Line};
use super::git::Commit;
use super::state::{Comment, PullRequest, Repository, Review, Tick};
use serde_json::{Value, json};

/// GitHub stops computing patches once a page holds about this many changed lines.
const CHANGED_LINES_A_PAGE: usize = 20_000;

pub fn user(login: &str) -> Value {
    let id = login.bytes().fold(0u32, |id, byte| {
        id.wrapping_mul(31).wrapping_add(byte.into())
    });
    let kind = if login.ends_with("[bot]") {
        "Bot"
    } else {
        "User"
    };
    json!({"login": login, "id": id, "node_id": format!("U_{id}"), "type": kind, "site_admin": false})
}

pub fn repository(repo: &Repository) -> Value {
    let (owner, name) = repo.name.split_once('/').unwrap();
    json!({
        "id": repo.id,
        "node_id": format!("R_{}", repo.id),
        "name": name,
        "full_name": repo.name,
        "owner": user(owner),
        "fork": false,
        "default_branch": "main",
        "url": format!("{}/api/v3/repos/{}", repo.server, repo.name),
        "html_url": format!("{}/{}", repo.server, repo.name),
        "clone_url": format!("{}/{}.git", repo.server, repo.name),
    })
}

pub fn pull_url(repo: &Repository, number: u64) -> String {
    format!("{}/{}/pull/{number}", repo.server, repo.name)
}

pub fn new_pull(repo: &Repository, number: u64, head: &str, Tick { id, time }: Tick) -> Value {
    let repository = repository(repo);
    json!({
        "id": id,
        "node_id": format!("PR_{id}"),
        "number": number,
        "state": "open",
        "locked": false,
        "draft": false,
        "title": format!("Change {number}"),
        "body": null,
        "user": user("contributor"),
        "author_association": "CONTRIBUTOR",
        "labels": [],
        "assignees": [],
        "requested_reviewers": [],
        "created_at": time,
        "updated_at": time,
        "closed_at": null,
        "merged_at": null,
        "head": {"ref": format!("change-{number}"), "sha": head, "repo": repository},
        "base": {"ref": "main", "repo": repository},
    })
}

/// As a list shows it: without counts, and without `merged`.
pub fn listed_pull(repo: &Repository, pull: &PullRequest, base_tip: &str) -> Value {
    let mut json = pull.json.clone();
    json["url"] = format!(
        "{}/api/v3/repos/{}/pulls/{}",
        repo.server, repo.name, pull.number
    )
    .into();
    json["html_url"] = pull_url(repo, pull.number).into();
    json["base"]["sha"] = base_tip.into();
    json.as_object_mut().unwrap().remove("merged");
    json
}

pub fn pull(repo: &Repository, pull: &PullRequest) -> Value {
    let base_tip = repo.base_tip(pull);
    let diff = repo.diff(&base_tip, pull.head());
    let submitted = pull.reviews.iter().filter(|review| !review.is_pending());
    let mut json = listed_pull(repo, pull, &base_tip);
    json["merged"] = (pull.json["merged"] == true || !pull.json["merged_at"].is_null()).into();
    json["comments"] = pull.comments.len().into();
    json["review_comments"] = submitted
        .map(|review| review.comments.len())
        .sum::<usize>()
        .into();
    json["commits"] = diff.commits.len().into();
    json["changed_files"] = diff.files.len().into();
    json["additions"] = diff.files.iter().map(File::additions).sum::<usize>().into();
    json["deletions"] = diff.files.iter().map(File::deletions).sum::<usize>().into();
    json
}

pub fn page_of_files(files: &[File]) -> Value {
    let mut changed_lines = 0;
    let entries = files.iter().map(|file| {
        changed_lines += file.additions() + file.deletions();
        let is_shown = changed_lines <= CHANGED_LINES_A_PAGE;
        let (additions, deletions) = if is_shown {
            (file.additions(), file.deletions())
        } else {
            (0, 0)
        };
        let mut json = json!({
            "sha": file.blob,
            "filename": file.path,
            "status": file.status,
            "additions": additions,
            "deletions": deletions,
            "changes": additions + deletions,
        });
        if let Some(patch) = file.patch().filter(|_| is_shown) {
            json["patch"] = patch.into();
        }
        if let Some(previous) = &file.previous_path {
            json["previous_filename"] = previous.as_str().into();
        }
        json
    });
    entries.collect()
}

/// Its `author` is null, as for any address that belongs to no account.
pub fn commit(commit: &Commit) -> Value {
    let person = json!({"name": commit.author, "email": commit.email, "date": commit.date});
    json!({
        "sha": commit.sha,
        "commit": {"author": person, "committer": person, "message": commit.message},
        "author": null,
        "committer": null,
        "parents": commit.parents.iter().map(|sha| json!({"sha": sha})).collect::<Value>(),
    })
}

pub fn issue_comment(
    pull_url: &str,
    author: Option<&str>,
    body: &str,
    Tick { id, time }: Tick,
) -> Value {
    json!({
        "id": id,
        "node_id": format!("IC_{id}"),
        "user": author.map(user),
        "author_association": "NONE",
        "body": body,
        "created_at": time,
        "updated_at": time,
        "html_url": format!("{pull_url}#issuecomment-{id}"),
    })
}

pub fn review_node_id(review: &Review) -> String {
    format!("PRR_{}", review.id)
}

pub fn review(repo: &Repository, number: u64, review: &Review) -> Value {
    let mut json = json!({
        "id": review.id,
        "node_id": review_node_id(review),
        "user": user(&review.author),
        "author_association": "MEMBER",
        "body": review.body,
        "state": review.state,
        "commit_id": review.commit_id,
        "html_url": format!("{}#pullrequestreview-{}", pull_url(repo, number), review.id),
    });
    if let Some(time) = &review.submitted_at {
        json["submitted_at"] = time.as_str().into();
    }
    json
}

pub fn review_comments(repo: &Repository, pull: &PullRequest, review: &Review) -> Vec<Value> {
    let base_tip = repo.base_tip(pull);
    review
        .comments
        .iter()
        .map(|comment| review_comment(repo, pull, &base_tip, review, comment))
        .collect()
}

fn review_comment(
    repo: &Repository,
    pull: &PullRequest,
    base_tip: &str,
    review: &Review,
    comment: &Comment,
) -> Value {
    let follow = |line: Option<u32>| match comment.side {
        "LEFT" => line,
        _ => diff::follow(
            &repo.git,
            &comment.path,
            line?,
            &comment.commit_id,
            pull.head(),
        ),
    };
    let locate = |commit: &str, line: Option<u32>| {
        let Some(number) = line else {
            return comment.line.is_none().then(|| (1, String::new()));
        };
        let diff = repo.diff(base_tip, commit);
        let file = diff.file(&comment.path)?;
        let position = file.position(Line {
            side: comment.side,
            number,
        })?;
        Some((position, file.hunk_down_to(position)))
    };
    let line = follow(comment.line);
    let position = locate(pull.head(), line).map(|(position, _)| position);
    let (original_position, hunk) =
        locate(&comment.commit_id, comment.line).unwrap_or((1, String::new()));
    let mut json = json!({
        "id": comment.id,
        "node_id": format!("PRRC_{}", comment.id),
        "pull_request_review_id": review.id,
        "user": user(&review.author),
        "author_association": "MEMBER",
        "body": comment.body,
        "path": comment.path,
        "diff_hunk": hunk,
        "position": position,
        "original_position": original_position,
        "commit_id": if position.is_some() { pull.head() } else { &comment.commit_id },
        "original_commit_id": comment.commit_id,
        "created_at": comment.created_at,
        "updated_at": comment.updated_at,
        "html_url": format!("{}#discussion_r{}", pull_url(repo, pull.number), comment.id),
    });
    let anchor = [
        ("line", json!(line)),
        ("original_line", json!(comment.line)),
        ("start_line", json!(follow(comment.start_line))),
        ("original_start_line", json!(comment.start_line)),
        ("side", json!(comment.side)),
        ("start_side", json!(comment.start_side)),
    ];
    for (key, value) in anchor {
        json[key] = if review.is_pending() {
            Value::Null
        } else {
            value
        };
    }
    if !review.is_pending() {
        json["subject_type"] = if comment.line.is_some() {
            "line"
        } else {
            "file"
        }
        .into();
    }
    if let Some(id) = comment.in_reply_to_id {
        json["in_reply_to_id"] = id.into();
    }
    json
}
