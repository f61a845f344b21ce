//! A GitHub on loopback that serves real git, pages its lists and refuses what GitHub refuses.
//!
//! It follows GitHub's schemas and reported behaviour, not the host's client. Where the reports
//! leave room, it takes the stricter reading.

mod account;
pub(super) mod diff;
pub(super) mod git;
mod graphql;
mod pull;
mod reads;
mod routes;
mod shapes;
mod state;
mod syntax;
mod writes;

pub use account::{BOT_TOKEN, COLLEAGUE_TOKEN, READ_ONLY_TOKEN, TOKEN};
pub use pull::Pull;
pub use routes::{refusal, write_kind};
pub use state::Comment;

use super::http::{Request, Response, Server};
use crate::support::{Repo, TestEnv};
use state::State;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, RwLock};

/// What the client gets in place of the true answer: a [`refusal`], say, or [`Response::Drop`].
pub enum Fault {
    /// The request has no effect.
    Before(Response),
    /// The request takes effect, and its answer is lost.
    After(Response),
}

type Interceptor = Arc<dyn Fn(&Request) -> Option<Fault> + Send + Sync>;

pub struct FakeGitHub {
    server: Server,
    shared: Arc<Shared>,
    /// Set by a test in which one of the operator's extensions writes.
    pub allows_any_write: bool,
}

/// So every test that has a GitHub checks that the host never submits, approves, merges or comments.
impl Drop for FakeGitHub {
    fn drop(&mut self) {
        if self.allows_any_write || std::thread::panicking() {
            return;
        }
        for write in self.writes() {
            assert!(
                [
                    "create-pending",
                    "add-thread",
                    "delete-comment",
                    "delete-pending"
                ]
                .contains(&write.as_str()),
                "the host sent {write}"
            );
        }
    }
}

struct Shared {
    state: Mutex<State>,
    requests: Mutex<Vec<Request>>,
    interceptor: Mutex<Interceptor>,
    /// Shared by the requests that are being answered.
    busy: RwLock<()>,
}

impl Shared {
    /// Survives a failed assertion on another thread, so that the first failure is the one shown.
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn serve(&self, request: &Request) -> Response {
        let _busy = self.busy.read();
        self.requests.lock().unwrap().push(request.clone());
        let interceptor = self.interceptor.lock().unwrap().clone();
        match interceptor(request) {
            None => routes::answer(self, request),
            Some(Fault::Before(response)) => response,
            Some(Fault::After(response)) => {
                routes::answer(self, request);
                response
            }
        }
    }
}

impl FakeGitHub {
    pub fn start() -> Self {
        let shared = Arc::new(Shared {
            state: Mutex::new(State::new()),
            requests: Mutex::default(),
            interceptor: Mutex::new(Arc::new(|_| None)),
            busy: RwLock::default(),
        });
        let serving = shared.clone();
        let server = Server::start(move |request| serving.serve(request));
        shared.state().url = server.url.clone();
        Self {
            server,
            shared,
            allows_any_write: false,
        }
    }

    pub fn url(&self) -> &str {
        &self.server.url
    }

    pub fn connect(&self, env: &mut TestEnv) {
        env.set("GITHUB_SERVER_URL", self.url());
        env.set("GITHUB_API_URL", format!("{}/api/v3", self.url()));
        env.set("GITHUB_GRAPHQL_URL", format!("{}/api/graphql", self.url()));
        env.set("GH_TOKEN", TOKEN);
    }

    /// The repository served as `owner/name`, made on first use. It is private.
    pub fn repo(&self, name: &str) -> Repo {
        self.shared.state().repository_or_new(name).git.clone()
    }

    /// Lets anyone read the repository without a token.
    pub fn make_public(&self, name: &str) {
        self.shared.state().repository_or_new(name).public = true;
    }

    /// `now_in` is the repository to which it belongs, after a transfer another one.
    pub fn open_issue(&self, name: &str, number: u64, body: &str, now_in: &str) {
        let url = format!("{}/api/v3/repos/{now_in}", self.url());
        let issue = serde_json::json!({"number": number, "title": "A bug", "body": body, "repository_url": url});
        self.shared
            .state()
            .repository_or_new(name)
            .issues
            .insert(number, issue);
    }

    /// Has a pending review outlive its last comment. By the reports GitHub does not, but its manual is silent.
    pub fn keep_emptied_reviews(&self) {
        self.shared.state().keeps_emptied_reviews = true;
    }

    /// Leaves a redirect at the old name.
    pub fn rename(&self, old: &str, new: &str) {
        self.shared.state().repository_or_new(old).rename(new);
    }

    /// Opens a pull request against `main`. No branch need point at `head`.
    pub fn open(&self, name: &str, number: u64, head: &str) -> Pull {
        Pull::open(self.shared.clone(), name, number, head)
    }

    /// Waits until every request so far has had its effect, even one whose client is dead.
    pub fn settle(&self) {
        drop(self.shared.busy.write());
    }

    pub fn requests(&self) -> Vec<Request> {
        self.shared.requests.lock().unwrap().clone()
    }

    /// The [`write_kind`] of every write that a client tried, refused ones included.
    pub fn writes(&self) -> Vec<String> {
        self.shared
            .requests
            .lock()
            .unwrap()
            .iter()
            .filter_map(write_kind)
            .collect()
    }

    /// Shows each request to `interceptor` first, in place of an earlier one. No lock is held
    /// meanwhile, so it may block, or act on a [`Pull`].
    pub fn intercept(
        &self,
        interceptor: impl Fn(&Request) -> Option<Fault> + Send + Sync + 'static,
    ) {
        *self.shared.interceptor.lock().unwrap() = Arc::new(interceptor);
    }

    /// Intercepts only the first write of this kind.
    pub fn intercept_first(
        &self,
        kind: &'static str,
        fault: impl Fn() -> Option<Fault> + Send + Sync + 'static,
    ) {
        let seen = AtomicBool::new(false);
        self.intercept(move |request| {
            let matches = write_kind(request).is_some_and(|found| found == kind);
            (matches && !seen.swap(true, Ordering::SeqCst))
                .then(&fault)
                .flatten()
        });
    }
}
