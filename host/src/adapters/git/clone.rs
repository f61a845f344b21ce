//! The operator's own clone. Nothing here writes to it, or runs a program that its settings name.

use super::objects::{Blobs, parse_id};
use super::repository::{Repository, ask_in_work_tree};
use super::snapshot::{Snapshot, Subject};
use super::{Git, NO_COMMIT, ObjectId, Tree};
use crate::adapters::jail::Tools;
use crate::domain::change::pull_request::PullRequest;
use crate::domain::policy::identity::{Identity, RepositoryId};
use crate::domain::policy::locator;
use crate::util::error::{Hint, refusal};
use anyhow::{Context, Result};
use std::path::Path;

impl Repository {
    /// A partial clone lacks files. Those that a range needs are fetched into the host's cache, from the same remote.
    pub fn completed_for(self, base: &str, head: &str, git: &Git) -> Result<Self> {
        let (Ok(target), Ok(head), Some(_)) =
            (self.resolve(base), self.resolve(head), self.promisor_url())
        else {
            return Ok(self);
        };
        let commits = [target, head, self.merge_base(target, head)?];
        self.completed_with(&commits, git)
    }

    /// The same for all files of these commits.
    pub fn completed_with(self, commits: &[ObjectId], git: &Git) -> Result<Self> {
        let Some(url) = self.promisor_url().filter(|_| !commits.is_empty()) else {
            return Ok(self);
        };
        let commits: Vec<_> = commits.iter().map(ObjectId::to_string).collect();
        let mut arguments = vec![
            "rev-list",
            "--objects",
            "--no-object-names",
            "--no-walk",
            "--missing=print",
        ];
        arguments.extend(commits.iter().map(String::as_str));
        let listed = self.query(&arguments)?;
        let lacking: Vec<ObjectId> = listed
            .lines()
            .filter_map(|line| line.strip_prefix('?'))
            .map(parse_id)
            .collect::<Result<_>>()?;
        let (should_stop, headers) = (|| git.interrupt.is_set(), self.login_headers());
        let cache = git
            .with_cached(&format!("objects of {url}"), &should_stop, |cache| {
                cache.fetch_objects(&url, &headers, &lacking, &should_stop)?;
                Ok(cache.git_dir().to_owned())
            })
            .context("this clone is partial, and the files that it lacks cannot be fetched")
            .hint("check that `git fetch` works here without asking for a password")?;
        let mut completed = self;
        completed.supplement = Some(cache);
        Ok(completed)
    }

    fn promisor_url(&self) -> Option<String> {
        let listed = self
            .query(&[
                "config",
                "--type=bool",
                "--get-regexp",
                r"^remote\..*\.promisor$",
            ])
            .ok()?;
        let remote = listed
            .lines()
            .find_map(|line| line.strip_suffix(".promisor true"))?;
        let url = self
            .query(&[
                "ls-remote",
                "--get-url",
                "--",
                remote.strip_prefix("remote.")?,
            ])
            .ok()?;
        if url.starts_with('.') {
            return Some(self.git_dir().parent()?.join(url).display().to_string());
        }
        Some(url)
    }

    /// CI systems log in with a header in the clone's own settings. Each names the server that it is for.
    fn login_headers(&self) -> Vec<(String, String)> {
        let listed = self
            .query(&[
                "config",
                "--local",
                "--includes",
                "--get-regexp",
                r"^http\..+\.extraheader$",
            ])
            .unwrap_or_default();
        listed
            .lines()
            .filter_map(|line| line.split_once(' '))
            .map(|(key, value)| (key.into(), value.into()))
            .collect()
    }

    /// Whether a remote-tracking ref has this commit. Where git cannot tell, it counts as not pushed.
    pub fn is_pushed(&self, commit: &str) -> bool {
        let contains = format!("--contains={commit}");
        self.query(&["for-each-ref", "--count=1", &contains, "refs/remotes"])
            .is_ok_and(|listed| !listed.is_empty())
    }

    /// A local range, described by its newest commit.
    pub fn range(&self, base: &str, head: &str) -> Result<Subject> {
        let resolve = |name| {
            self.resolve(name)
                .hint("a range is read from the git repository around the working folder")
        };
        let (target, tip) = (resolve(base)?, resolve(head)?);
        let newest = self.objects()?.commit(tip)?;
        let (title, body) = newest
            .message
            .split_once('\n')
            .unwrap_or((&newest.message, ""));
        let pr = PullRequest {
            repository: self
                .origin()
                .map(|(_, repository)| repository)
                .unwrap_or_default(),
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

    /// A commit that has no parent, against nothing.
    pub fn first_commit(&self, name: &str) -> Result<Subject> {
        let mut pr = self.range(name, name)?.pr;
        let (objects, commit) = (self.objects()?, self.resolve(name)?);
        let header = objects.read(commit)?;
        if header
            .split(|byte| *byte == b'\n')
            .nth(1)
            .is_some_and(|line| line.starts_with(b"parent "))
        {
            let problem = format!("this clone is shallow, and lacks the parent of {name}");
            return Err(refusal(problem, "run `git fetch --deepen=1`"));
        }
        (pr.base_sha, pr.base_branch, pr.commits) = (
            NO_COMMIT.into(),
            String::new(),
            vec![objects.commit(commit)?],
        );
        let head = objects.tree_of(commit)?;
        Subject::new(pr, Snapshot::new(objects, Tree::default(), head))
    }

    /// The host and `owner/repo` that this clone's pull requests go to.
    pub fn origin(&self) -> Option<(String, String)> {
        let RepositoryId { server, name } = self.identity().repository?;
        Some((server, name))
    }

    /// The repository is that of the remote `upstream`, else of `origin`, else of the only remote on a forge.
    pub fn identity(&self) -> Identity {
        let remotes = self.remotes();
        let on_forges: Vec<_> = remotes
            .iter()
            .filter(|(_, url)| locator::remote_repository(url).is_some())
            .collect();
        let named = |wanted| on_forges.iter().find(|(name, _)| name == wanted);
        let only = on_forges.first().filter(|_| on_forges.len() == 1);

        let main = named("upstream").or(named("origin")).or(only);
        let mut identity = main
            .and_then(|(_, url)| Identity::of_remote(url))
            .unwrap_or_default();
        for (_, url) in remotes.iter().filter(|remote| Some(remote) != main) {
            identity.other_names.extend(self.names_behind(url));
        }
        identity
    }

    /// Each remote's name and URL.
    pub fn remotes(&self) -> Vec<(String, String)> {
        let listed = self
            .query(&["config", "--get-regexp", r"^remote\..*\.url$"])
            .unwrap_or_default();
        let remote_in = |line: &str| {
            let (name, url) = line.strip_prefix("remote.")?.split_once(".url ")?;
            Some((name.to_owned(), url.to_owned()))
        };
        listed.lines().filter_map(remote_in).collect()
    }

    /// The `owner/repo` in a remote's URL. For a clone of a local clone, those of that one's remotes.
    fn names_behind(&self, url: &str) -> Vec<String> {
        let name_in = |url: &str| Some(locator::remote_repository(url)?.1);
        let folder = Path::new(url.trim_start_matches("file://"));
        if !folder.is_absolute() {
            return Vec::from_iter(name_in(url));
        }
        let remotes = Self::discover(&self.tools, folder).map(|source| source.remotes());
        remotes
            .unwrap_or_default()
            .iter()
            .filter_map(|(_, url)| name_in(url))
            .collect()
    }
}

/// Whether the clone around `folder`, if there is one, tracks the file `name` in it.
pub(crate) fn is_tracked(tools: &Tools, folder: &Path, name: &str) -> Result<bool> {
    match ask_in_work_tree(tools, folder, &["ls-files", "--", name]) {
        Ok(listed) => Ok(!listed.is_empty()),
        Err(error) if error.to_string().contains("fatal: not a git repository") => Ok(false),
        Err(error) => Err(error),
    }
}
