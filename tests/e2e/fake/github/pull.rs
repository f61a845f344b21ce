//! A test's handle on a pull request: what its author, its CI and a person in the browser can do.

use super::account::USER;
use super::diff::{Anchor, Line};
use super::state::{Clock, Comment, PullRequest, Repository, Review, Tick};
use super::{Shared, git, shapes};
use serde_json::{Value, json};
use std::sync::Arc;

#[derive(Clone)]
pub struct Pull {
    shared: Arc<Shared>,
    repository: usize,
    pub number: u64,
}

impl Pull {
    pub(super) fn open(shared: Arc<Shared>, name: &str, number: u64, head: &str) -> Self {
        let mut state = shared.state();
        let tick = state.clock.tick();
        let repo = state.repository_or_new(name);
        git::set_pull_ref(&repo.git, number, head);
        let json = shapes::new_pull(repo, number, head, tick);
        repo.pulls.insert(
            number,
            PullRequest {
                number,
                json,
                comments: vec![],
                reviews: vec![],
            },
        );
        Self {
            repository: state.find(name).unwrap(),
            number,
            shared: shared.clone(),
        }
    }

    fn in_repository<T>(&self, act: impl FnOnce(&mut Repository, &Clock) -> T) -> T {
        let state = &mut *self.shared.state();
        act(&mut state.repositories[self.repository], &state.clock)
    }

    fn privately<T>(&self, act: impl FnOnce(&mut PullRequest, &Clock) -> T) -> T {
        self.in_repository(|repo, clock| act(repo.pull_mut(self.number), clock))
    }

    /// What others can see moves `updated_at`.
    fn publicly<T>(&self, act: impl FnOnce(&mut PullRequest, &Clock) -> T) -> T {
        self.privately(|pull, clock| {
            pull.json["updated_at"] = clock.tick().time.into();
            act(pull, clock)
        })
    }

    pub fn url(&self) -> String {
        self.in_repository(|repo, _| shapes::pull_url(repo, self.number))
    }

    pub fn head(&self) -> String {
        self.privately(|pull, _| pull.head().into())
    }

    /// Every review, oldest first, whoever may see it.
    pub fn reviews(&self) -> Vec<Review> {
        self.privately(|pull, _| pull.reviews.clone())
    }

    #[track_caller]
    pub fn pending(&self) -> Review {
        let mut pending: Vec<_> = self
            .reviews()
            .into_iter()
            .filter(Review::is_pending)
            .collect();
        assert_eq!(
            pending.len(),
            1,
            "expected one pending review: {pending:#?}"
        );
        pending.remove(0)
    }

    /// A force push, unless `head` descends from the present head.
    pub fn push(&self, head: &str) {
        self.in_repository(|repo, _| git::set_pull_ref(&repo.git, self.number, head));
        self.edit(|json| json["head"]["sha"] = head.into());
    }

    /// Changes the pull request's JSON: `title`, `body`, `state`, `labels`, `head.repo`, `base.ref`.
    pub fn edit(&self, change: impl FnOnce(&mut Value)) {
        self.publicly(|pull, _| change(&mut pull.json));
    }

    /// Says that the branch lives in the fork `owner/name`, which the fake does not serve.
    pub fn move_to_fork(&self, fork: &str) {
        let (owner, name) = fork.split_once('/').unwrap();
        self.edit(|json| {
            json["head"]["repo"] =
                json!({"id": 1, "name": name, "full_name": fork, "owner": shapes::user(owner), "fork": true});
        });
    }

    /// Adds to the conversation. An `author` of `None` is a deleted account.
    pub fn comment<'a>(&self, author: impl Into<Option<&'a str>>, body: &str) {
        let url = self.url();
        self.publicly(|pull, clock| {
            pull.comments.push(shapes::issue_comment(
                &url,
                author.into(),
                body,
                clock.tick(),
            ));
        });
    }

    /// Adds a check run to the present head. With no conclusion it is still running.
    pub fn check_run<'a>(&self, name: &str, conclusion: impl Into<Option<&'a str>>) {
        let (head, conclusion) = (self.head(), conclusion.into());
        let status = if conclusion.is_some() {
            "completed"
        } else {
            "in_progress"
        };
        self.in_repository(|repo, clock| {
            let id = clock.tick().id;
            let run =
                json!({"id": id, "name": name, "head_sha": head, "status": status, "conclusion": conclusion});
            repo.check_runs.entry(head).or_default().push(run);
        });
    }

    /// Adds a commit status to the present head.
    pub fn status(&self, context: &str, state: &str) {
        let head = self.head();
        self.in_repository(|repo, clock| {
            let status =
                json!({"id": clock.tick().id, "context": context, "state": state, "description": null});
            repo.statuses.entry(head).or_default().push(status);
        });
    }

    /// Replies to a submitted comment. As on GitHub, the reply gets a review of its own.
    pub fn reply(&self, comment_id: u64, author: &str, body: &str) -> u64 {
        self.publicly(|pull, clock| {
            let submitted = pull.reviews.iter().filter(|review| !review.is_pending());
            let parent = submitted
                .flat_map(|review| &review.comments)
                .find(|comment| comment.id == comment_id);
            let parent = parent.expect("no such submitted comment").clone();
            let Tick { id, time } = clock.tick();
            let mut review = Review::pending(clock, author, pull.head(), "");
            review.comments.push(Comment {
                id,
                body: body.into(),
                in_reply_to_id: parent.in_reply_to_id.or(Some(parent.id)),
                created_at: time.clone(),
                updated_at: time,
                ..parent
            });
            review.submit(clock, "COMMENTED");
            pull.reviews.push(review);
            id
        })
    }
}

/// What [`USER`] does in the browser.
impl Pull {
    /// Starts a draft with this summary and no comments.
    pub fn start_draft(&self, body: &str) {
        self.privately(|pull, clock| {
            assert!(pull.draft_of(USER).is_none(), "there is a draft already");
            pull.draft_or_new(USER, clock).body = body.into();
        });
    }

    pub fn edit_summary(&self, body: &str) {
        self.privately(|pull, _| draft(pull).body = body.into());
    }

    /// Joins the draft, or starts one. Unlike the API, the browser takes any line.
    pub fn add_comment(&self, path: &str, line: u32, body: &str) -> u64 {
        let anchor = Anchor {
            path: path.into(),
            start: None,
            end: Some(Line {
                side: "RIGHT",
                number: line,
            }),
        };
        self.privately(|pull, clock| {
            let comment = Comment::new(clock, pull.head(), &anchor, body);
            let id = comment.id;
            pull.draft_or_new(USER, clock).comments.push(comment);
            id
        })
    }

    pub fn edit_comment(&self, id: u64, body: &str) {
        self.privately(|pull, clock| {
            let mut comments = pull
                .reviews
                .iter_mut()
                .flat_map(|review| &mut review.comments);
            let comment = comments
                .find(|comment| comment.id == id)
                .expect("no such comment");
            comment.body = body.into();
            comment.updated_at = clock.tick().time;
        });
    }

    /// Deleting a draft's last comment deletes the draft.
    pub fn delete_comment(&self, id: u64) {
        self.privately(|pull, _| pull.delete_comment(id, false).expect("no such comment"));
    }

    /// The submit box starts empty, and whatever it holds overwrites the draft's body.
    pub fn submit(&self, body: &str) {
        self.publicly(|pull, clock| {
            let draft = draft(pull);
            draft.body = body.into();
            draft.submit(clock, "COMMENTED");
        });
    }

    pub fn discard(&self) {
        self.privately(|pull, _| {
            let id = draft(pull).id;
            pull.reviews.retain(|review| review.id != id);
        });
    }
}

fn draft(pull: &mut PullRequest) -> &mut Review {
    pull.draft_of(USER).expect("there is no draft")
}
