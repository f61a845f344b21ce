//! One pull request on any of the three fake forges, so that one test can run against each.

use crate::fake::drafts::{FakeDraftForge, ME, Note, Service, State};
use crate::fake::github::{FakeGitHub, Fault, Pull, write_kind};
use crate::fake::http::Request;
use crate::fake::model::FakeModel;
use crate::scene::{REPOSITORY, Scene, first_asked, script, sixty_lines};
use crate::support::{Repo, Run, TestEnv};
use std::process::Command;
use std::sync::{Arc, Mutex};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    GitHub,
    GitLab,
    Bitbucket,
}

pub const ALL: [Kind; 3] = [Kind::GitHub, Kind::GitLab, Kind::Bitbucket];

/// Side by side, since a delivery mostly waits.
pub fn on_each_forge(test: impl Fn(Kind) + Sync) {
    std::thread::scope(|scope| {
        for forge in ALL {
            let test = &test;
            scope.spawn(move || test(forge));
        }
    });
}

enum Fake {
    GitHub(FakeGitHub, Pull),
    Drafts(FakeDraftForge),
}

pub struct Site {
    fake: Fake,
    pub env: TestEnv,
    pub repo: Repo,
    pub url: String,
}

/// What people do on the forge's own pages. An interceptor can hold one.
#[derive(Clone)]
pub enum Browser {
    GitHub(Pull),
    Drafts(Arc<Mutex<State>>),
}

impl Browser {
    /// Adds to the draft of the token's owner, or starts one.
    pub fn save_comment(&self, text: &str) {
        match self {
            Self::GitHub(pull) => _ = pull.add_comment("gps.c", 30, text),
            Self::Drafts(state) => {
                let note = Note {
                    author: ME.into(),
                    body: text.into(),
                    is_private: true,
                    ..Note::default()
                };
                state.lock().unwrap().add(note);
            }
        }
    }

    /// Replaces `old` in the private comment or summary that holds it, and returns its id. None if there is none.
    pub fn edit(&self, old: &str, new: &str) -> Option<u64> {
        match self {
            Self::GitHub(pull) => {
                let review = pull
                    .reviews()
                    .into_iter()
                    .find(|review| review.is_pending())?;
                if review.body.contains(old) {
                    pull.edit_summary(&review.body.replace(old, new));
                    return Some(review.id);
                }
                let comment = review
                    .comments
                    .iter()
                    .find(|comment| comment.body.contains(old))?;
                pull.edit_comment(comment.id, &comment.body.replace(old, new));
                Some(comment.id)
            }
            Self::Drafts(state) => {
                let notes = &mut state.lock().unwrap().notes;
                let note = notes
                    .iter_mut()
                    .find(|note| note.is_private && note.body.contains(old))?;
                note.body = note.body.replace(old, new);
                Some(note.id)
            }
        }
    }

    pub fn discard(&self) {
        match self {
            Self::GitHub(pull) if pull.reviews().iter().any(|review| review.is_pending()) => {
                pull.discard()
            }
            Self::GitHub(_) => {}
            Self::Drafts(state) => state.lock().unwrap().notes.retain(|note| !note.is_private),
        }
    }

    pub fn submit(&self) {
        match self {
            Self::GitHub(pull) => pull.submit(""),
            Self::Drafts(state) => state
                .lock()
                .unwrap()
                .notes
                .iter_mut()
                .for_each(|note| note.is_private = false),
        }
    }

    pub fn push(&self, head: &str) {
        match self {
            Self::GitHub(pull) => pull.push(head),
            Self::Drafts(state) => state.lock().unwrap().push(head),
        }
    }
}

/// A comment or the summary.
#[derive(Debug, Default)]
pub struct Private {
    pub body: String,
    /// Empty where it is on no file.
    pub path: String,
    pub is_left: bool,
    /// None where the forge has only the last line.
    pub first: Option<u64>,
    pub last: Option<u64>,
}

impl Site {
    pub fn new(
        kind: Kind,
        base: impl FnOnce(&Repo) -> &Repo,
        head: impl FnOnce(&Repo) -> &Repo,
    ) -> Self {
        let service = match kind {
            Kind::GitLab => Service::GitLab,
            Kind::Bitbucket => Service::Bitbucket,
            Kind::GitHub => {
                let Scene {
                    github,
                    env,
                    repo,
                    pull,
                } = Scene::new(base, head);
                return Self {
                    url: pull.url(),
                    fake: Fake::GitHub(github, pull),
                    env,
                    repo,
                };
            }
        };
        let mut env = TestEnv::new();
        let repo = Repo::init(&env.path("../served"));
        base(&repo).commit("Start");
        repo.git(&["checkout", "-q", "--detach"]);
        let forge = FakeDraftForge::start(service, &repo, &mut env);
        forge.push(&head(&repo).commit("Change"));
        Self {
            url: forge.pull_url(),
            fake: Fake::Drafts(forge),
            env,
            repo,
        }
    }

    /// As [`Scene::two_hunks`].
    pub fn two_hunks(kind: Kind) -> Self {
        Self::new(
            kind,
            |base| base.write("gps.c", sixty_lines(&[])),
            |head| head.write("gps.c", sixty_lines(&[4, 43])),
        )
    }

    pub fn github_pull(&self) -> &Pull {
        let Fake::GitHub(_, pull) = &self.fake else {
            panic!("this is not GitHub")
        };
        pull
    }

    pub fn github(&self) -> &FakeGitHub {
        let Fake::GitHub(github, _) = &self.fake else {
            panic!("this is not GitHub")
        };
        github
    }

    /// Has the pull request target `branch`, which pull request 16 asks to merge into `main`. The forge names no stack.
    pub fn stack_on(&self, branch: &str) {
        match &self.fake {
            Fake::GitHub(github, pull) => {
                let lower = github.open(REPOSITORY, 16, &self.repo.git(&["rev-parse", branch]));
                lower.edit(|json| json["head"]["ref"] = branch.into());
                pull.edit(|json| json["base"]["ref"] = branch.into());
            }
            Fake::Drafts(forge) => {
                let mut state = forge.state();
                state.target = branch.into();
                state.branch_under_review = Some(branch.into());
            }
        }
    }

    pub fn browser(&self) -> Browser {
        match &self.fake {
            Fake::GitHub(_, pull) => Browser::GitHub(pull.clone()),
            Fake::Drafts(forge) => Browser::Drafts(forge.shared_state()),
        }
    }

    pub fn drafts(&self) -> &FakeDraftForge {
        let Fake::Drafts(forge) = &self.fake else {
            panic!("this is GitHub")
        };
        forge
    }

    pub fn review(&self, out: &str, statements: &str) -> Command {
        self.env.write("p.rs", TestEnv::program(statements));
        self.env.host(&[
            "review",
            &self.url,
            "--preset",
            "quick",
            "--program",
            "p.rs",
            "--out",
            out,
        ])
    }

    /// What a model is first told in a dry run of `change`, which is the pull request's URL or a recording of it.
    pub fn first_message(&self, change: &str) -> String {
        let model = FakeModel::start(script(&[]));
        let arguments = [
            "review",
            change,
            "--preset",
            "quick",
            "--model",
            "local/fake",
            "--dry-run",
            "--force",
        ];
        self.env
            .host(&arguments)
            .env("LOCAL_MODEL_URL", model.base_url("local"))
            .exits(0);
        first_asked(&model, "primary").first
    }

    /// All that only the token's owner sees.
    pub fn private(&self) -> Vec<Private> {
        let Fake::GitHub(_, pull) = &self.fake else {
            return self
                .drafts()
                .state()
                .notes
                .iter()
                .filter(|note| note.is_private)
                .map(private_from)
                .collect();
        };
        let review = pull.pending();
        let comments = review.comments.into_iter().map(|comment| Private {
            first: comment.start_line.or(comment.line).map(Into::into),
            last: comment.line.map(Into::into),
            is_left: comment.side == "LEFT",
            body: comment.body,
            path: comment.path,
        });
        comments
            .chain([Private {
                body: review.body,
                ..Private::default()
            }])
            .collect()
    }

    #[track_caller]
    pub fn the_one_with(&self, text: &str) -> Private {
        let mut all = self.private();
        all.retain(|private| private.body.contains(text));
        assert_eq!(all.len(), 1, "{text} in {:#?}", self.private());
        all.remove(0)
    }

    pub fn has_nothing_public(&self) -> bool {
        match &self.fake {
            Fake::GitHub(_, pull) => {
                pull.reviews().len() == 1 && pull.reviews()[0].id == pull.pending().id
            }
            Fake::Drafts(forge) => forge.state().notes.iter().all(|note| note.is_private),
        }
    }

    pub fn writes(&self) -> usize {
        match &self.fake {
            Fake::GitHub(github, _) => github.writes().len(),
            Fake::Drafts(forge) => forge.state().writes.len(),
        }
    }

    pub fn intercept_writes(
        &self,
        interceptor: impl Fn() -> Option<Fault> + Send + Sync + 'static,
    ) {
        match &self.fake {
            Fake::GitHub(github, _) => {
                github.intercept(move |request| write_kind(request).and_then(|_| interceptor()))
            }
            Fake::Drafts(forge) => forge.intercept(move |request| {
                if request.method == "GET" {
                    None
                } else {
                    interceptor()
                }
            }),
        }
    }

    /// Shows each request to `interceptor` first, in place of an earlier one.
    pub fn intercept(
        &self,
        interceptor: impl Fn(&Request) -> Option<Fault> + Send + Sync + 'static,
    ) {
        match &self.fake {
            Fake::GitHub(github, _) => github.intercept(interceptor),
            Fake::Drafts(forge) => forge.intercept(interceptor),
        }
    }

    /// Waits until every request so far has had its effect.
    pub fn settle(&self) {
        match &self.fake {
            Fake::GitHub(github, _) => github.settle(),
            Fake::Drafts(forge) => forge.settle(),
        }
    }
}

fn private_from(Note { body, place, .. }: &Note) -> Private {
    let number = |keys: &[&str]| keys.iter().find_map(|key| place[key].as_u64());
    let last = number(&["new_line", "old_line", "to", "from"]);
    let lines_above = body
        .split_once("suggestion:-")
        .map(|(_, rest)| rest.split('+').next().unwrap().parse::<u64>().unwrap());
    let is_on_gitlab = place["new_path"].is_string();
    Private {
        body: body.clone(),
        path: place["new_path"]
            .as_str()
            .or(place["path"].as_str())
            .unwrap_or_default()
            .into(),
        is_left: number(&["new_line", "to"]).is_none(),
        first: if is_on_gitlab {
            last.zip(lines_above).map(|(last, above)| last - above)
        } else {
            number(&["start_to", "start_from"]).or(last)
        },
        last,
    }
}
