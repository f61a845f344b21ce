//! Fetches into the host's cache. A new cache takes commits without their history, until something asks for it.

use super::ObjectId;
use super::remote::GitRemote;
use super::repository::{Repository, git_with_logins};
use crate::adapters::jail::child::Job;
use crate::util::error::describe;
use crate::util::files;
use anyhow::{Result, anyhow};
use base64::prelude::*;
use std::process::Command;
use std::time::Duration;

const FETCH_TIMEOUT: Duration = Duration::from_secs(3600);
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

type ShouldStop<'a> = &'a dyn Fn() -> bool;

impl Repository {
    /// Whether some of its commits lack their parents.
    pub fn is_shallow(&self) -> bool {
        self.git_dir().join("shallow").exists()
    }

    pub fn fetch(
        &self,
        remote: &GitRemote,
        refspecs: &[String],
        should_stop: ShouldStop,
    ) -> Result<()> {
        let _only_fetcher = self.lock_fetch()?;
        // A cache that has all history keeps it: more then costs only the new commits.
        let is_new = files::entries(&self.git_dir().join("objects/pack")).is_empty();
        let depth = if is_new || self.is_shallow() {
            Some("--depth=1")
        } else {
            None
        };
        self.fetch_from(remote, depth, refspecs, should_stop)
    }

    /// Fetches a commit by its id, unless it is here. The ref keeps it from being fetched again.
    pub fn fetch_commit(
        &self,
        remote: &GitRemote,
        id: ObjectId,
        should_stop: ShouldStop,
    ) -> Result<()> {
        match self.resolve(&id.to_string()) {
            Ok(_) => Ok(()),
            Err(_) => self.fetch(remote, &[kept(id)], should_stop),
        }
    }

    /// Fetches the history behind every commit that is here. `head` is one of them.
    pub fn fetch_history(
        &self,
        remote: &GitRemote,
        head: ObjectId,
        should_stop: ShouldStop,
    ) -> Result<()> {
        let _only_fetcher = self.lock_fetch()?;
        if !self.is_shallow() {
            return Ok(());
        }
        self.fetch_from(remote, Some("--unshallow"), &[kept(head)], should_stop)
    }

    /// Fetches files and folders by their ids, unless they are here. It logs in as the person's own git would.
    pub(super) fn fetch_objects(
        &self,
        url: &str,
        settings: &[(String, String)],
        ids: &[ObjectId],
        should_stop: ShouldStop,
    ) -> Result<()> {
        let _only_fetcher = self.lock_fetch()?;
        let objects = self.objects()?;
        let wanted: String = ids
            .iter()
            .filter(|id| !objects.has(**id))
            .map(|id| format!("{id}\n"))
            .collect();
        if wanted.is_empty() {
            return Ok(());
        }
        let mut git = git_with_logins(&self.tools);
        git.arg("--git-dir")
            .arg(self.git_dir())
            .env("GIT_ALLOW_PROTOCOL", "https:http:ssh:git:file");
        set_in_environment(&mut git, settings);
        self.run_fetch(git, &["--stdin", "--", url], wanted.as_bytes(), should_stop)
    }

    fn fetch_from(
        &self,
        remote: &GitRemote,
        depth: Option<&str>,
        refspecs: &[String],
        should_stop: ShouldStop,
    ) -> Result<()> {
        tracing::debug!(url = %remote.url, ?refspecs, depth, "git fetch");
        let mut git = self.command();
        git.env("GIT_ALLOW_PROTOCOL", "https:http");
        // Git rewrites an address once. Ours comes first, so a person's `insteadOf` cannot turn it into ssh.
        let mut settings = vec![(
            format!("url.{}.insteadOf", remote.url),
            REMOTE_ALIAS.to_owned(),
        )];
        if let Some((user, token)) = remote.login() {
            let login = BASE64_STANDARD.encode(format!("{user}:{}", token.expose()));
            settings.push((
                format!("http.{}.extraHeader", remote.url),
                format!("Authorization: Basic {login}"),
            ));
            // Git would carry the header along a redirect to another host.
            settings.push((
                format!("http.{}.followRedirects", remote.url),
                "false".into(),
            ));
        }
        // In the environment, since any user can read a process's arguments.
        set_in_environment(&mut git, &settings);
        let mut arguments = Vec::from_iter(depth);
        arguments.extend(["--", REMOTE_ALIAS]);
        arguments.extend(refspecs.iter().map(String::as_str));
        self.run_fetch(git, &arguments, &[], should_stop)
            .map_err(|error| {
                let mut cause = describe(&error);
                if let Some((_, token)) = remote.login() {
                    cause = token.redact(&cause);
                }
                anyhow!("cannot fetch {}: {cause}", remote.url)
            })
    }

    fn run_fetch(
        &self,
        mut git: Command,
        arguments: &[&str],
        input: &[u8],
        should_stop: ShouldStop,
    ) -> Result<()> {
        for setting in FETCH_SETTINGS {
            git.args(["-c", setting]);
        }
        git.args([
            "fetch",
            "--quiet",
            "--no-tags",
            "--no-recurse-submodules",
            "--no-write-fetch-head",
        ]);
        let job = Job {
            input,
            ..Job::new(git.args(arguments), FETCH_TIMEOUT)
        };
        let exit = job.run_watched(&mut |_, _| {
            if should_stop() {
                Some("stopped".into())
            } else {
                None
            }
        })?;
        if !exit.succeeded() {
            self.drop_litter();
        }
        exit.into_text().map(drop)
    }

    fn lock_fetch(&self) -> Result<std::fs::File> {
        let lock = files::lock(&self.git_dir().join(super::cache::FETCH_LOCK))?;
        self.drop_litter();
        Ok(lock)
    }

    fn drop_litter(&self) {
        for file in super::cache::litter_in(self.git_dir()) {
            let _ = std::fs::remove_file(file);
        }
    }
}

fn kept(id: ObjectId) -> String {
    format!("+{id}:refs/kept/{id}")
}

pub(super) fn set_in_environment(git: &mut Command, settings: &[(String, String)]) {
    git.env("GIT_CONFIG_COUNT", settings.len().to_string());
    for (index, (key, value)) in settings.iter().enumerate() {
        git.env(format!("GIT_CONFIG_KEY_{index}"), key)
            .env(format!("GIT_CONFIG_VALUE_{index}"), value);
    }
}
