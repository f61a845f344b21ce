//! GitLab and Bitbucket Cloud on loopback, each with one private repository and its pull request 17.
//!
//! They follow each service's docs and reported behaviour. A test fails if the host tries any write but making or deleting a draft.

mod bitbucket;
mod gitlab;

use super::github::{Fault, git};
use super::http::{Request, Response, Server};
use crate::support::{Repo, TestEnv};
use base64::prelude::*;
use serde_json::{Value, json};
use std::sync::{Arc, Mutex, MutexGuard, RwLock};

pub use gitlab::GitLabState;

pub const TOKEN: &str = "a-persons-token-0123456789";
pub const BOT_TOKEN: &str = "a-bots-token-0123456789";
pub const ME: &str = "maintainer";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Service {
    GitLab,
    Bitbucket,
}

#[derive(Clone, Debug, Default)]
pub struct Note {
    pub id: u64,
    pub author: String,
    pub body: String,
    /// GitLab's `position` or Bitbucket's `inline`.
    pub place: Value,
    pub is_private: bool,
    pub reply_to: Option<u64>,
}

pub struct State {
    service: Service,
    url: String,
    repo: Repo,
    pub fork: Option<Repo>,
    pub head: String,
    pub target: String,
    /// The branch that another open pull request, number 16, asks to merge into `main`.
    pub branch_under_review: Option<String>,
    pub gitlab: GitLabState,
    pub notes: Vec<Note>,
    last_id: u64,
    /// Bitbucket makes every comment public after this many.
    pub keeps_pending_for: usize,
    /// Bitbucket then answers 403 for it.
    pub is_fork_private: bool,
    pub writes: Vec<Request>,
    forbidden: Vec<String>,
}

type Interceptor = Arc<dyn Fn(&Request) -> Option<Fault> + Send + Sync>;

pub struct FakeDraftForge {
    pub service: Service,
    server: Server,
    state: Arc<Mutex<State>>,
    interceptor: Arc<Mutex<Interceptor>>,
    busy: Arc<RwLock<()>>,
}

impl Service {
    pub fn repository(self) -> &'static str {
        if self == Self::GitLab {
            "acme/space/rover"
        } else {
            "acme/rover"
        }
    }
}

impl FakeDraftForge {
    pub fn start(service: Service, repo: &Repo, env: &mut TestEnv) -> Self {
        let state = Arc::new(Mutex::new(State {
            service,
            url: String::new(),
            repo: repo.clone(),
            fork: None,
            head: String::new(),
            target: "main".into(),
            branch_under_review: None,
            gitlab: GitLabState::default(),
            notes: vec![],
            last_id: 100,
            keeps_pending_for: usize::MAX,
            is_fork_private: false,
            writes: vec![],
            forbidden: vec![],
        }));
        let (interceptor, busy) = (
            Arc::new(Mutex::<Interceptor>::new(Arc::new(|_| None))),
            Arc::new(RwLock::new(())),
        );
        let shared = (state.clone(), interceptor.clone(), busy.clone());
        let server = Server::start(move |request| {
            let (state, interceptor, busy) = &shared;
            let _busy = busy.read();
            let answer = || state.lock().unwrap().answer(request);
            if request.path.contains(".git/") {
                return answer();
            }
            if request.method != "GET" {
                state.lock().unwrap().writes.push(request.clone());
            }
            let intercept = interceptor.lock().unwrap().clone();
            match intercept(request) {
                None => answer(),
                Some(Fault::Before(response)) => response,
                Some(Fault::After(response)) => (answer(), response).1,
            }
        });
        state.lock().unwrap().url = server.url.clone();
        let variables = match service {
            Service::GitLab => vec![("GITLAB_HOST", &*server.url), ("GITLAB_TOKEN", TOKEN)],
            Service::Bitbucket => vec![
                ("BITBUCKET_SERVER_URL", &*server.url),
                ("BITBUCKET_API_TOKEN", TOKEN),
                ("BITBUCKET_EMAIL", bitbucket::EMAIL),
            ],
        };
        variables
            .into_iter()
            .for_each(|(name, value)| env.set(name, value));
        Self {
            service,
            server,
            state,
            interceptor,
            busy,
        }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    pub fn shared_state(&self) -> Arc<Mutex<State>> {
        self.state.clone()
    }

    pub fn url(&self) -> &str {
        &self.server.url
    }

    pub fn pull_url(&self) -> String {
        let kind = if self.service == Service::GitLab {
            "-/merge_requests"
        } else {
            "pull-requests"
        };
        format!(
            "{}/{}/{kind}/17",
            self.server.url,
            self.service.repository()
        )
    }

    pub fn push(&self, head: &str) {
        self.state().push(head);
    }

    /// Is asked before each request to the API. No lock is held meanwhile.
    pub fn intercept(
        &self,
        interceptor: impl Fn(&Request) -> Option<Fault> + Send + Sync + 'static,
    ) {
        *self.interceptor.lock().unwrap() = Arc::new(interceptor);
    }

    pub fn settle(&self) {
        drop(self.busy.write());
    }

    /// As the person does in the browser.
    pub fn publish(&self) {
        self.state()
            .notes
            .iter_mut()
            .for_each(|note| note.is_private = false);
    }
}

impl Drop for FakeDraftForge {
    fn drop(&mut self) {
        assert!(
            std::thread::panicking() || self.state().forbidden.is_empty(),
            "{:?}",
            self.state().forbidden
        );
    }
}

impl State {
    pub fn add(&mut self, note: Note) -> Note {
        self.last_id += 1;
        self.notes.push(Note {
            id: self.last_id,
            ..note
        });
        self.notes.last().unwrap().clone()
    }

    pub fn push(&mut self, head: &str) {
        self.head = head.into();
        match (self.service, &self.fork) {
            (Service::GitLab, Some(fork)) => fork.git(&[
                "push",
                "-qf",
                self.repo.path.to_str().unwrap(),
                &format!("{head}:refs/merge-requests/17/head"),
            ]),
            (Service::GitLab, None) => {
                self.repo
                    .git(&["update-ref", "refs/merge-requests/17/head", head])
            }
            (Service::Bitbucket, _) => {
                self.head_repo()
                    .git(&["update-ref", "refs/heads/topic", head])
            }
        };
    }

    fn answer(&mut self, request: &Request) -> Response {
        let service = self.service;
        if let Some((name, _)) = request.path[1..].split_once(".git/") {
            let user = if service == Service::GitLab {
                "oauth2"
            } else {
                "x-bitbucket-api-token-auth"
            };
            let repo = if name == service.repository() {
                Some(&self.repo)
            } else {
                self.fork.as_ref().filter(|_| name == "stranger/rover")
            };
            return match repo {
                Some(repo) if basic_login(request) == Some(format!("{user}:{TOKEN}")) => {
                    git::upload_pack(repo, request)
                }
                _ => Response::bytes(401, "text/plain", "denied"),
            };
        }
        let parts: Vec<_> = request.path.split('/').skip(1).collect();
        let answer = match service {
            Service::GitLab => gitlab::answer(self, request, &parts),
            Service::Bitbucket => bitbucket::answer(self, request, &parts),
        };
        answer.unwrap_or_else(|| {
            if request.method != "GET" {
                self.forbidden
                    .push(format!("{} {}", request.method, request.path));
            }
            Response::json(404, &json!({"message": "404 Not Found"}))
        })
    }

    fn head_repo(&self) -> &Repo {
        self.fork.as_ref().unwrap_or(&self.repo)
    }

    /// Newest first.
    fn commits(&self) -> Vec<git::Commit> {
        let range = format!(
            "{}..{}",
            git::resolve(&self.repo, &self.target).unwrap(),
            self.head
        );
        git::log(self.head_repo(), &[&range])
            .into_iter()
            .rev()
            .collect()
    }

    fn note(&self, id: &str) -> Option<&Note> {
        self.notes.iter().find(|note| note.id.to_string() == id)
    }
}

fn basic_login(request: &Request) -> Option<String> {
    String::from_utf8(
        BASE64_STANDARD
            .decode(request.header("authorization")?.strip_prefix("Basic ")?)
            .ok()?,
    )
    .ok()
}

fn parameter(request: &Request, name: &str) -> Option<String> {
    url::form_urlencoded::parse(request.query.as_bytes())
        .find(|(key, _)| key == name)
        .map(|(_, value)| value.into())
}

/// Pages are smaller than was asked for, so that a client must follow them. Returns the next page's number too.
fn page(request: &Request, all: Vec<Value>) -> (Vec<Value>, Option<usize>) {
    const SIZE: usize = 5;
    let number: usize = parameter(request, "page").map_or(1, |number| number.parse().unwrap());
    let next = (all.len() > number * SIZE).then_some(number + 1);
    (
        all.into_iter()
            .skip((number - 1) * SIZE)
            .take(SIZE)
            .collect(),
        next,
    )
}

fn has_only(object: &Value, keys: &[&str]) -> bool {
    object
        .as_object()
        .is_none_or(|object| object.keys().all(|key| keys.contains(&key.as_str())))
}
