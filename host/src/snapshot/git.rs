//! Runs git: to fetch into the cache, and to walk history.

use super::{GitObjects, ObjectId, Snapshot, Subject, parse_id};
use crate::error::{Hint, describe};
use crate::jail::Tools;
use crate::jail::child::Job;
use crate::pr::PullRequest;
use crate::secret::Secret;
use crate::store::files;
use anyhow::{Context, Result, anyhow};
use base64::prelude::*;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

const QUERY_TIMEOUT: Duration = Duration::from_secs(120);
const FETCH_TIMEOUT: Duration = Duration::from_secs(3600);
const MAX_COMMITS: usize = 5000;

/// A repository on disk: the host's bare cache, or the operator's clone.
#[derive(Clone)]
pub struct Repository {
    tools: Tools,
    folder: PathBuf,
}

/// Where to fetch from. `token` must belong to the URL's server.
pub struct Source<'a> {
    pub url: &'a str,
    pub token: Option<&'a Secret>,
}

impl Repository {
    pub fn around(tools: &Tools, folder: &Path) -> Self {
        Self { tools: tools.clone(), folder: folder.into() }
    }

    /// The cache of the repository at `url`, made if it is new.
    pub fn cached(tools: &Tools, cache: &Path, url: &str) -> Result<Self> {
        let name: String =
            url.rsplit('/').next().unwrap_or_default().chars().filter(char::is_ascii_alphanumeric).collect();
        let folder =
            cache.join("git").join(format!("{name}-{}", &crate::text::digest([url.to_lowercase()])[..16]));
        files::build_once(&folder, |fresh| {
            let mut init = tools.command("git");
            init.args(["init", "--quiet", "--bare", "--template=", "--object-format=sha1"]).arg(fresh);
            Job::new(&mut init, QUERY_TIMEOUT).run().hint("install git")?.into_text().map(drop)
        })?;
        Ok(Self::around(tools, &folder))
    }

    fn command(&self) -> Command {
        let mut git = self.tools.command("git");
        git.arg("-C").arg(&self.folder).arg("--no-replace-objects");
        // A repository's own settings can name programs to run.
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

    pub fn query(&self, arguments: &[&str]) -> Result<String> {
        let exit = Job::new(self.command().args(arguments), QUERY_TIMEOUT).run().hint("install git")?;
        Ok(exit.into_text().with_context(|| format!("git {} failed", arguments[0]))?.trim_end().to_owned())
    }

    pub fn resolve(&self, name: &str) -> Result<ObjectId> {
        let found = self.query(&["rev-parse", "--verify", "--end-of-options", &format!("{name}^{{commit}}")]);
        parse_id(&found.with_context(|| format!("{name} is not a commit here"))?)
    }

    pub fn fetch(&self, source: &Source, refspecs: &[String], should_stop: &dyn Fn() -> bool) -> Result<()> {
        let _only_fetcher = files::lock(&self.folder.join("fetch.lock"))?;
        self.drop_stale_locks();
        let mut git = self.command();
        git.env("GIT_ALLOW_PROTOCOL", "https:http");
        if let Some(token) = source.token {
            // In the environment, since any user can read a process's arguments. Git would carry
            // the header along a redirect to another host.
            let login = BASE64_STANDARD.encode(format!("x-access-token:{}", token.expose()));
            git.env("GIT_CONFIG_COUNT", "1")
                .env("GIT_CONFIG_KEY_0", format!("http.{}.extraHeader", source.url));
            git.env("GIT_CONFIG_VALUE_0", format!("Authorization: Basic {login}"));
            git.args(["-c", "http.followRedirects=false"]);
        }
        git.args(["-c", "fetch.unpackLimit=1", "-c", "http.lowSpeedLimit=1", "-c", "http.lowSpeedTime=300"]);
        git.args([
            "fetch",
            "--quiet",
            "--no-tags",
            "--no-recurse-submodules",
            "--no-write-fetch-head",
            "--",
            source.url,
        ]);
        let exit = Job::new(git.args(refspecs), FETCH_TIMEOUT)
            .run_watched(&mut |_, _| should_stop().then(|| "stopped".into()))?;
        exit.into_text().map(drop).map_err(|error| {
            let cause = describe(&error);
            anyhow!(
                "cannot fetch {}: {}",
                source.url,
                source.token.map_or(cause.clone(), |token| token.redact(&cause))
            )
        })
    }

    /// Fetches a commit by its id, unless it is here. The ref keeps it from being fetched again.
    pub fn fetch_commit(&self, source: &Source, id: ObjectId, should_stop: &dyn Fn() -> bool) -> Result<()> {
        match self.resolve(&id.to_string()) {
            Ok(_) => Ok(()),
            Err(_) => self.fetch(source, &[format!("+{id}:refs/kept/{id}")], should_stop),
        }
    }

    /// A killed git leaves these, and would then refuse every later fetch. Ours are all in two folders.
    fn drop_stale_locks(&self) {
        let entries =
            ["refs/kept", "refs/tips"].into_iter().flat_map(|refs| std::fs::read_dir(self.folder.join(refs)));
        for entry in entries
            .flatten()
            .flatten()
            .filter(|entry| entry.path().extension().is_some_and(|end| end == "lock"))
        {
            let _ = std::fs::remove_file(entry.path());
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

    /// The same repository, with paths counted from its root.
    pub fn top(&self) -> Self {
        let top = self.query(&["rev-parse", "--show-toplevel"]);
        top.map_or_else(|_| self.clone(), |top| Self::around(&self.tools, Path::new(&top)))
    }

    pub fn folder(&self) -> &Path {
        &self.folder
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
            crate::pr::locator::remote_repository(
                &self.query(&["config", &format!("remote.{remote}.url")]).ok()?,
            )
        })
    }
}
