//! Everything that the fake remembers.

use super::diff::{Anchor, Diff};
use super::{git, shapes};
use crate::support::Repo;
use serde_json::Value;
use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use tempfile::TempDir;

pub struct State {
    pub url: String,
    pub repositories: Vec<Repository>,
    pub clock: Clock,
    pub keeps_emptied_reviews: bool,
    folder: TempDir,
}

impl State {
    pub fn new() -> Self {
        let yesterday = jiff::Timestamp::now().as_second() - 86_400;
        let clock = Clock {
            start: yesterday,
            ticks: Cell::new(0),
        };
        Self {
            url: String::new(),
            repositories: vec![],
            clock,
            keeps_emptied_reviews: false,
            folder: TempDir::new().unwrap(),
        }
    }

    /// Finds a repository by its present name, or else by a former one.
    pub fn find(&self, name: &str) -> Option<usize> {
        let had_name = |repo: &Repository| {
            repo.former_names
                .iter()
                .any(|old| old.eq_ignore_ascii_case(name))
        };
        let present = self
            .repositories
            .iter()
            .position(|repo| repo.name.eq_ignore_ascii_case(name));
        present.or_else(|| self.repositories.iter().position(had_name))
    }

    pub fn repository_or_new(&mut self, name: &str) -> &mut Repository {
        let index = self.find(name).unwrap_or_else(|| {
            let id = self.clock.tick().id;
            self.repositories.push(Repository {
                id,
                name: name.into(),
                former_names: vec![],
                server: self.url.clone(),
                public: false,
                git: Repo::init(&self.folder.path().join(id.to_string())),
                pulls: BTreeMap::new(),
                issues: BTreeMap::new(),
                check_runs: HashMap::new(),
                statuses: HashMap::new(),
                diffs: RefCell::default(),
            });
            self.repositories.len() - 1
        });
        &mut self.repositories[index]
    }
}

/// Gives every event its own second and its own id.
pub struct Clock {
    start: i64,
    ticks: Cell<u32>,
}

pub struct Tick {
    pub id: u64,
    pub time: String,
}

impl Clock {
    pub fn tick(&self) -> Tick {
        let count = self.ticks.replace(self.ticks.get() + 1);
        let time = jiff::Timestamp::from_second(self.start + i64::from(count)).unwrap();
        // Real ids have outgrown 32 bits.
        Tick {
            id: 5_000_000_000 + u64::from(count),
            time: time.to_string(),
        }
    }
}

pub struct Repository {
    pub id: u64,
    pub name: String,
    former_names: Vec<String>,
    pub server: String,
    pub public: bool,
    pub git: Repo,
    pub pulls: BTreeMap<u64, PullRequest>,
    pub issues: BTreeMap<u64, Value>,
    /// By commit.
    pub check_runs: HashMap<String, Vec<Value>>,
    pub statuses: HashMap<String, Vec<Value>>,
    diffs: RefCell<HashMap<(String, String), Arc<Diff>>>,
}

impl Repository {
    pub fn rename(&mut self, name: &str) {
        self.former_names
            .push(std::mem::replace(&mut self.name, name.into()));
        let renamed = shapes::repository(self);
        for pull in self.pulls.values_mut() {
            if pull.json["head"]["repo"] == pull.json["base"]["repo"] {
                pull.json["head"]["repo"] = renamed.clone();
            }
            pull.json["base"]["repo"] = renamed.clone();
        }
    }

    pub fn pull_mut(&mut self, number: u64) -> &mut PullRequest {
        self.pulls.get_mut(&number).unwrap()
    }

    /// The tip of the target branch, which is not the merge base. A test can pin it, as a merge does.
    pub fn base_tip(&self, pull: &PullRequest) -> String {
        git::resolve(
            &self.git,
            pull.json["base"]["sha"]
                .as_str()
                .unwrap_or(pull.base_branch()),
        )
        .expect("the target branch has no commit")
    }

    /// From the merge base of two commits to `head`.
    pub fn diff(&self, base: &str, head: &str) -> Arc<Diff> {
        let mut diffs = self.diffs.borrow_mut();
        let known = diffs.entry((base.into(), head.into()));
        known
            .or_insert_with(|| Arc::new(Diff::between(&self.git, base, head)))
            .clone()
    }

    pub fn pull_diff(&self, pull: &PullRequest) -> Arc<Diff> {
        self.diff(&self.base_tip(pull), pull.head())
    }
}

pub struct PullRequest {
    pub number: u64,
    /// The fields that a test may edit. Those that follow from git are added on the way out.
    pub json: Value,
    pub comments: Vec<Value>,
    pub reviews: Vec<Review>,
}

impl PullRequest {
    pub fn head(&self) -> &str {
        self.json["head"]["sha"].as_str().unwrap()
    }

    pub fn base_branch(&self) -> &str {
        self.json["base"]["ref"].as_str().unwrap()
    }

    pub fn draft_of(&mut self, login: &str) -> Option<&mut Review> {
        self.reviews
            .iter_mut()
            .find(|review| review.is_pending() && review.author == login)
    }

    /// Deletes a comment, pending or not, and returns it with its review. A draft goes with its last comment.
    pub fn delete_comment(
        &mut self,
        id: u64,
        keeps_emptied_review: bool,
    ) -> Option<(Comment, Review)> {
        let holds_it = |review: &Review| review.comments.iter().any(|comment| comment.id == id);
        let index = self.reviews.iter().position(holds_it)?;
        let review = &mut self.reviews[index];
        let comment = review
            .comments
            .extract_if(.., |comment| comment.id == id)
            .next()?;
        let review = review.clone();
        if review.is_pending() && review.comments.is_empty() && !keeps_emptied_review {
            self.reviews.remove(index);
        }
        Some((comment, review))
    }

    /// A comment made outside a draft starts one.
    pub fn draft_or_new(&mut self, login: &str, clock: &Clock) -> &mut Review {
        if self.draft_of(login).is_none() {
            self.reviews
                .push(Review::pending(clock, login, self.head(), ""));
        }
        self.draft_of(login).unwrap()
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Review {
    pub id: u64,
    pub author: String,
    /// `PENDING`, `COMMENTED`, `APPROVED` or `CHANGES_REQUESTED`.
    pub state: &'static str,
    pub body: String,
    pub commit_id: String,
    pub submitted_at: Option<String>,
    pub comments: Vec<Comment>,
}

impl Review {
    pub(super) fn pending(clock: &Clock, author: &str, commit_id: &str, body: &str) -> Self {
        Self {
            id: clock.tick().id,
            author: author.into(),
            state: "PENDING",
            body: body.into(),
            commit_id: commit_id.into(),
            submitted_at: None,
            comments: vec![],
        }
    }

    pub(super) fn submit(&mut self, clock: &Clock, state: &'static str) {
        self.state = state;
        self.submitted_at = Some(clock.tick().time);
    }

    pub(super) fn is_visible_to(&self, login: Option<&str>) -> bool {
        !self.is_pending() || login == Some(&self.author)
    }

    pub fn is_pending(&self) -> bool {
        self.state == "PENDING"
    }

    /// The one comment that holds `text`.
    #[track_caller]
    pub fn comment(&self, text: &str) -> &Comment {
        let found: Vec<_> = self
            .comments
            .iter()
            .filter(|comment| comment.body.contains(text))
            .collect();
        assert_eq!(
            found.len(),
            1,
            "expected one comment with {text:?} in {self:#?}"
        );
        found[0]
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Comment {
    pub id: u64,
    pub path: String,
    pub body: String,
    /// The commit whose lines `line` and `start_line` count. Later pushes change none of the three.
    pub commit_id: String,
    /// `None` for a comment on the whole file.
    pub line: Option<u32>,
    pub start_line: Option<u32>,
    /// `LEFT` or `RIGHT`.
    pub side: &'static str,
    pub start_side: Option<&'static str>,
    pub in_reply_to_id: Option<u64>,
    pub created_at: String,
    pub updated_at: String,
}

impl Comment {
    pub(super) fn new(clock: &Clock, commit_id: &str, anchor: &Anchor, body: &str) -> Self {
        let Tick { id, time } = clock.tick();
        let start = anchor.start.filter(|&start| Some(start) != anchor.end);
        Self {
            id,
            path: anchor.path.clone(),
            body: body.into(),
            commit_id: commit_id.into(),
            line: anchor.end.map(|end| end.number),
            start_line: start.map(|start| start.number),
            side: anchor.end.map_or("RIGHT", |end| end.side),
            start_side: start.map(|start| start.side),
            in_reply_to_id: None,
            created_at: time.clone(),
            updated_at: time,
        }
    }
}
