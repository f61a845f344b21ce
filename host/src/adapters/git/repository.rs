//! Runs git in one repository, and walks its history.

use super::ObjectId;
use super::objects::{GitObjects, parse_id};

use super::snapshot::{Snapshot, Subject};
use crate::adapters::jail::Tools;
use crate::adapters::jail::child::Job;

use crate::domain::change::pull_request::{Commit, PullRequest};
use crate::util::error::Hint;

use anyhow::{Context, Result};

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

pub(super) const QUERY_TIMEOUT: Duration = Duration::from_secs(120);

const HISTORY_TIMEOUT: Duration = Duration::from_secs(3);
pub(crate) const MAX_COMMITS: usize = 5000;

/// A repository on disk: the host's bare cache, or the operator's clone.
#[derive(Clone)]
pub struct Repository {
    pub(super) tools: Tools,
    /// Every command is told this folder, so that git never settles on another repository.
    git_dir: PathBuf,
    /// Only a cache is the host's to fetch afresh when it is damaged.
    pub(super) is_cache: bool,
    /// For a partial clone: the cache that holds the objects which it lacks.
    pub(super) supplement: Option<PathBuf>,
}

impl Repository {
    pub fn at(tools: &Tools, git_dir: &Path) -> Self {
        Self {
            tools: tools.clone(),
            git_dir: git_dir.into(),
            is_cache: false,
            supplement: None,
        }
    }

    /// The operator's clone around `folder`. Nowhere else does git search for a repository.
    pub fn discover(tools: &Tools, folder: &Path) -> Result<Self> {
        let git_dir = ask_in_work_tree(tools, folder, &["rev-parse", "--absolute-git-dir"])?;
        Ok(Self::at(tools, Path::new(git_dir.trim_end_matches('\n'))))
    }

    pub(super) fn command(&self) -> Command {
        let mut git = git(&self.tools);
        git.arg("--git-dir").arg(&self.git_dir);
        git
    }

    pub fn query(&self, arguments: &[&str]) -> Result<String> {
        let exit = Job::new(self.command().args(arguments), QUERY_TIMEOUT)
            .run()
            .hint("install git")?;
        Ok(exit
            .into_text()
            .with_context(|| format!("git {} failed", arguments[0]))?
            .trim_end()
            .to_owned())
    }

    pub fn resolve(&self, name: &str) -> Result<ObjectId> {
        let found = self.query(&[
            "rev-parse",
            "--verify",
            "--end-of-options",
            &format!("{name}^{{commit}}"),
        ]);
        parse_id(&found.with_context(|| format!("{name} is not a commit here"))?)
    }

    pub fn objects(&self) -> Result<Arc<GitObjects>> {
        let objects = self.query(&[
            "rev-parse",
            "--path-format=absolute",
            "--git-path",
            "objects",
        ])?;
        let mut folders = vec![PathBuf::from(objects)];
        folders.extend(self.supplement.iter().map(|cache| cache.join("objects")));
        let cache = if self.is_cache {
            Some(self.git_dir.clone())
        } else {
            self.supplement.clone()
        };
        Ok(Arc::new(GitObjects::open(&folders, cache)?))
    }

    /// What `head` changes since it left `target`. Fills in the commits and their ids.
    pub fn subject(
        &self,
        mut pr: PullRequest,
        target: ObjectId,
        head: ObjectId,
    ) -> Result<Subject> {
        let base = self.merge_base(target, head)?;
        let objects = self.objects()?;
        let limit = format!("--max-count={MAX_COMMITS}");
        let commits = self.query(&[
            "rev-list",
            "--reverse",
            "--topo-order",
            &limit,
            &format!("{target}..{head}"),
        ])?;
        pr.commits = commits
            .lines()
            .map(|id| objects.commit(parse_id(id)?))
            .collect::<Result<_>>()?;
        self.subject_from(pr, base, head)
    }

    /// The same where the merge base and the commits are known, so that no history is needed.
    pub fn subject_from(
        &self,
        mut pr: PullRequest,
        base: ObjectId,
        head: ObjectId,
    ) -> Result<Subject> {
        (pr.base_sha, pr.head_sha) = (base.to_string(), head.to_string());
        Subject::new(pr, self.snapshot(base, head)?)
    }

    pub fn merge_base(&self, target: ObjectId, head: ObjectId) -> Result<ObjectId> {
        let base = self.query(&["merge-base", &target.to_string(), &head.to_string()]);
        let base = base.with_context(|| format!("{target} and {head} have no history in common"));
        parse_id(&base.hint("in a shallow clone, run `git fetch --unshallow` first")?)
    }

    pub fn snapshot(&self, base: ObjectId, head: ObjectId) -> Result<Snapshot> {
        let objects = self.objects()?;
        let (base, head) = rayon::join(|| objects.tree_of(base), || objects.tree_of(head));
        Ok(Snapshot::new(objects, base?, head?))
    }

    /// From the history that is at hand. A shallow clone's oldest commit seems to add every file, so no root counts.
    pub fn last_commits(&self, from: &str, path: &str, most: usize) -> Result<Vec<Commit>> {
        let mut git = self.command();
        git.args([
            "rev-list",
            "--min-parents=1",
            "--max-parents=1",
            &format!("--max-count={most}"),
            from,
            "--",
            path,
        ]);
        let listed = Job::new(&mut git, HISTORY_TIMEOUT).run()?.into_text()?;
        let objects = self.objects()?;
        listed
            .lines()
            .map(|id| objects.commit(parse_id(id)?))
            .collect()
    }

    pub fn git_dir(&self) -> &Path {
        &self.git_dir
    }
}

/// Git, with nothing that a repository's own settings could make it run.
pub(super) fn git(tools: &Tools) -> Command {
    let mut git = git_with_logins(tools);
    git.args(["-c", "credential.helper="]);
    git
}

/// For the host's own repositories, whose only settings are the person's.
pub(super) fn git_with_logins(tools: &Tools) -> Command {
    let mut git = tools.command("git");
    // Replace refs and grafts rewrite history in this clone alone, and so could hide commits that a push takes along.
    // Before git 2.42, the setting outranks the flag.
    git.args(["--no-replace-objects", "-c", "core.useReplaceRefs=false"]);
    git.env("GIT_GRAFT_FILE", "/dev/null/none");
    for setting in [
        "core.fsmonitor=false",
        "core.hooksPath=/dev/null",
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

pub(super) fn ask_in_work_tree(tools: &Tools, folder: &Path, arguments: &[&str]) -> Result<String> {
    Job::new(
        git(tools).arg("-C").arg(folder).args(arguments),
        QUERY_TIMEOUT,
    )
    .run()
    .hint("install git")?
    .into_text()
}

pub(crate) fn version(tools: &Tools) -> Result<String> {
    let exit = Job::new(without_repository(tools).arg("--version"), QUERY_TIMEOUT).run()?;
    Ok(exit.into_text()?.trim_end().into())
}
