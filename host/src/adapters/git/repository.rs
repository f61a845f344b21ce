//! Runs git: to fetch into the cache, and to walk history.

use super::ObjectId;
use super::objects::{GitObjects, parse_id};
use super::remote::GitRemote;
use super::snapshot::{Snapshot, Subject};
use crate::adapters::sandbox::Tools;
use crate::adapters::sandbox::child::Job;
use crate::domain::locator;
use crate::domain::pull_request::PullRequest;
use crate::util::error::{Hint, describe};
use crate::util::{files, text};
use anyhow::{Context, Result, anyhow};
use base64::prelude::*;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

const QUERY_TIMEOUT: Duration = Duration::from_secs(120);
const FETCH_TIMEOUT: Duration = Duration::from_secs(3600);
const MAX_COMMITS: usize = 5000;
const REMOTE_ALIAS: &str = "draftbox-remote:";
/// These override the person's own. Their proxies and certificates still count.
const FETCH_SETTINGS: [&str; 6] = [
    "fetch.unpackLimit=1",
    // Old commits of real projects fail the check. Nothing is checked out, and our reader checks each path.
    "fetch.fsckObjects=false",
    "fetch.bundleURI=",
    "core.askPass=",
    "http.lowSpeedLimit=1",
    "http.lowSpeedTime=300",
];

/// A repository on disk: the host's bare cache, or the operator's clone.
#[derive(Clone)]
pub struct Repository {
    tools: Tools,
    /// Every command is told this folder, so that git never settles on another repository.
    git_dir: PathBuf,
}

impl Repository {
    pub fn at(tools: &Tools, git_dir: &Path) -> Self {
        Self { tools: tools.clone(), git_dir: git_dir.into() }
    }

    /// The operator's clone around `folder`. Nowhere else does git search for a repository.
    pub fn discover(tools: &Tools, folder: &Path) -> Result<Self> {
        let git_dir = ask_in_work_tree(tools, folder, &["rev-parse", "--absolute-git-dir"])?;
        Ok(Self::at(tools, Path::new(git_dir.trim_end_matches('\n'))))
    }

    /// The cache of the repository at `url`, made if it is new.
    pub(super) fn cached(tools: &Tools, cache: &Path, url: &str) -> Result<Self> {
        let name: String =
            url.rsplit('/').next().unwrap_or_default().chars().filter(char::is_ascii_alphanumeric).collect();
        let folder = cache.join("git").join(format!("{name}-{}", &text::digest([url.to_lowercase()])[..16]));
        files::build_once(&folder, |fresh| {
            let mut init = git(tools);
            // Stale locks are looked for among ref files, which another format lacks.
            init.env("GIT_DEFAULT_REF_FORMAT", "files");
            init.args(["init", "--quiet", "--bare", "--template=", "--object-format=sha1"]).arg(fresh);
            Job::new(&mut init, QUERY_TIMEOUT).run().hint("install git")?.into_text().map(drop)
        })?;
        Ok(Self::at(tools, &folder))
    }

    fn command(&self) -> Command {
        let mut git = git(&self.tools);
        git.arg("--git-dir").arg(&self.git_dir);
        git
    }

    pub fn query(&self, arguments: &[&str]) -> Result<String> {
        let exit = Job::new(self.command().args(arguments), QUERY_TIMEOUT).run().hint("install git")?;
        Ok(exit.into_text().with_context(|| format!("git {} failed", arguments[0]))?.trim_end().to_owned())
    }

    pub fn resolve(&self, name: &str) -> Result<ObjectId> {
        let found = self.query(&["rev-parse", "--verify", "--end-of-options", &format!("{name}^{{commit}}")]);
        parse_id(&found.with_context(|| format!("{name} is not a commit here"))?)
    }

    pub fn fetch(
        &self,
        remote: &GitRemote,
        refspecs: &[String],
        should_stop: &dyn Fn() -> bool,
    ) -> Result<()> {
        let _only_fetcher = files::lock(&self.git_dir.join("fetch.lock"))?;
        self.drop_stale_locks();
        tracing::debug!(url = %remote.url, ?refspecs, "git fetch");
        let mut git = self.command();
        git.env("GIT_ALLOW_PROTOCOL", "https:http");
        // Git rewrites an address once. Ours comes first, so a person's `insteadOf` cannot turn it into ssh.
        let mut settings = vec![(format!("url.{}.insteadOf", remote.url), REMOTE_ALIAS.to_owned())];
        if let Some((user, token)) = remote.login() {
            let login = BASE64_STANDARD.encode(format!("{user}:{}", token.expose()));
            settings
                .push((format!("http.{}.extraHeader", remote.url), format!("Authorization: Basic {login}")));
            // Git would carry the header along a redirect to another host.
            settings.push((format!("http.{}.followRedirects", remote.url), "false".into()));
        }
        // In the environment, since any user can read a process's arguments.
        git.env("GIT_CONFIG_COUNT", settings.len().to_string());
        for (index, (key, value)) in settings.iter().enumerate() {
            git.env(format!("GIT_CONFIG_KEY_{index}"), key).env(format!("GIT_CONFIG_VALUE_{index}"), value);
        }
        for setting in FETCH_SETTINGS {
            git.args(["-c", setting]);
        }
        git.args(["fetch", "--quiet", "--no-tags", "--no-recurse-submodules", "--no-write-fetch-head"]);
        git.args(["--", REMOTE_ALIAS]);
        let exit = Job::new(git.args(refspecs), FETCH_TIMEOUT)
            .run_watched(&mut |_, _| if should_stop() { Some("stopped".into()) } else { None })?;
        exit.into_text().map(drop).map_err(|error| {
            let mut cause = describe(&error);
            if let Some((_, token)) = remote.login() {
                cause = token.redact(&cause);
            }
            anyhow!("cannot fetch {}: {cause}", remote.url)
        })
    }

    /// Fetches a commit by its id, unless it is here. The ref keeps it from being fetched again.
    pub fn fetch_commit(
        &self,
        remote: &GitRemote,
        id: ObjectId,
        should_stop: &dyn Fn() -> bool,
    ) -> Result<()> {
        match self.resolve(&id.to_string()) {
            Ok(_) => Ok(()),
            Err(_) => self.fetch(remote, &[format!("+{id}:refs/kept/{id}")], should_stop),
        }
    }

    /// A killed git leaves these, and would then refuse every later fetch. Ours are all in two folders.
    fn drop_stale_locks(&self) {
        for refs in ["refs/kept", "refs/tips"] {
            for entry in files::entries(&self.git_dir.join(refs)) {
                if entry.extension().is_some_and(|end| end == "lock") {
                    let _ = std::fs::remove_file(entry);
                }
            }
        }
    }

    pub fn objects(&self) -> Result<Arc<GitObjects>> {
        let objects = self.query(&["rev-parse", "--path-format=absolute", "--git-path", "objects"])?;
        Ok(Arc::new(GitObjects::open(Path::new(&objects))?))
    }

    /// What `head` changes since it left `target`. Fills in the commits and their ids.
    pub fn subject(&self, mut pr: PullRequest, target: ObjectId, head: ObjectId) -> Result<Subject> {
        let base = self.query(&["merge-base", &target.to_string(), &head.to_string()]);
        let base = base.with_context(|| format!("{target} and {head} have no history in common"));
        let base = parse_id(&base.hint("in a shallow clone, run `git fetch --unshallow` first")?)?;
        let objects = self.objects()?;
        let limit = format!("--max-count={MAX_COMMITS}");
        let commits =
            self.query(&["rev-list", "--reverse", "--topo-order", &limit, &format!("{target}..{head}")])?;
        pr.commits = commits.lines().map(|id| objects.commit(parse_id(id)?)).collect::<Result<_>>()?;
        (pr.base_sha, pr.head_sha) = (base.to_string(), head.to_string());
        Subject::new(pr, objects.snapshot(base, head)?)
    }

    pub fn snapshot(&self, base: ObjectId, head: ObjectId) -> Result<Snapshot> {
        self.objects()?.snapshot(base, head)
    }

    pub fn git_dir(&self) -> &Path {
        &self.git_dir
    }

    /// A local range, described by its newest commit.
    pub fn range(&self, base: &str, head: &str) -> Result<Subject> {
        let resolve = |name| {
            self.resolve(name).hint("a range is read from the git repository around the working folder")
        };
        let (target, tip) = (resolve(base)?, resolve(head)?);
        let newest = self.objects()?.commit(tip)?;
        let (title, body) = newest.message.split_once('\n').unwrap_or((&newest.message, ""));
        let pr = PullRequest {
            repository: self.origin().map(|(_, repository)| repository).unwrap_or_default(),
            title: title.into(),
            body: body.trim().into(),
            author: newest.author.clone(),
            state: "open".into(),
            base_branch: base.into(),
            head_branch: head.into(),
            ..Default::default()
        };
        self.subject(pr, target, tip)
    }

    /// The host and `owner/repo` that this clone's pull requests go to.
    pub fn origin(&self) -> Option<(String, String)> {
        ["upstream", "origin"].into_iter().find_map(|remote| {
            locator::remote_repository(&self.query(&["config", &format!("remote.{remote}.url")]).ok()?)
        })
    }
}

/// Git, with nothing that a repository's own settings could make it run.
fn git(tools: &Tools) -> Command {
    let mut git = tools.command("git");
    git.arg("--no-replace-objects");
    for setting in [
        "core.fsmonitor=false",
        "core.hooksPath=/dev/null",
        "credential.helper=",
        "gc.auto=0",
        "maintenance.auto=false",
    ] {
        git.args(["-c", setting]);
    }
    git.envs([
        ("GIT_TERMINAL_PROMPT", "0"),
        ("GIT_ALLOW_PROTOCOL", "none"),
        ("GIT_LITERAL_PATHSPECS", "1"),
        ("LC_ALL", "C"),
    ]);
    git
}

/// For a command that needs no repository, and so must find none.
pub(super) fn without_repository(tools: &Tools) -> Command {
    let mut git = git(tools);
    git.arg("--git-dir=/dev/null");
    git
}

fn ask_in_work_tree(tools: &Tools, folder: &Path, arguments: &[&str]) -> Result<String> {
    Job::new(git(tools).arg("-C").arg(folder).args(arguments), QUERY_TIMEOUT)
        .run()
        .hint("install git")?
        .into_text()
}

pub fn version(tools: &Tools) -> Result<String> {
    let exit = Job::new(without_repository(tools).arg("--version"), QUERY_TIMEOUT).run()?;
    Ok(exit.into_text()?.trim_end().into())
}

/// Whether the clone around `folder`, if there is one, tracks the file `name` in it.
pub fn is_tracked(tools: &Tools, folder: &Path, name: &str) -> Result<bool> {
    match ask_in_work_tree(tools, folder, &["ls-files", "--", name]) {
        Ok(listed) => Ok(!listed.is_empty()),
        Err(error) if error.to_string().contains("fatal: not a git repository") => Ok(false),
        Err(error) => Err(error),
    }
}
