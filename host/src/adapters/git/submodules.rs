//! Puts submodules' files into a snapshot, at their pinned commits.
//!
//! The pull request chooses the commit and never the address: each URL comes from the target branch,
//! and a nested one from the commit that the target branch pins.

use super::objects::{Blobs, parse_id};
use super::remote::GitRemote;
use super::repository::Repository;
use super::snapshot::Snapshot;
use super::snapshot::Trunk;
use super::tree::Tree;
use super::{Git, ObjectId};
use crate::adapters::jail::Tools;
use crate::adapters::jail::child::Job;
use crate::domain::change::path::FileMode;
use crate::domain::policy::locator;
use crate::util::error::describe;
use crate::util::secret::server_url;
use anyhow::{Context, Result, ensure};
use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;
use url::Url;

const MAX_DEPTH: usize = 4;

/// A repository at a commit that the operator's side wrote: the target branch's tip, or in a stack the trunk's.
#[derive(Clone)]
pub(crate) struct TargetBranch {
    pub repository: Repository,
    pub commit: ObjectId,
    /// None for the operator's own clone, whose submodules are read from disk and never fetched.
    pub remote: Option<GitRemote>,
}

pub(crate) struct Declared {
    pub name: String,
    pub path: String,
    pub url: String,
}

/// The submodules in the text of a .gitmodules file.
pub(crate) fn declared(tools: &Tools, gitmodules: &[u8]) -> Result<Vec<Declared>> {
    let mut git = super::repository::without_repository(tools);
    git.args(["config", "--file=-", "--no-includes", "--null", "--list"]);
    let job = Job {
        input: gitmodules,
        ..Job::new(&mut git, Duration::from_secs(30))
    };
    let listed = job.run()?.into_text().context("cannot read .gitmodules")?;
    let values: HashMap<_, _> = listed
        .split('\0')
        .filter_map(|setting| setting.split_once('\n'))
        .collect();
    let module = |(key, path): (&&str, &&str)| {
        let name = key.strip_prefix("submodule.")?.strip_suffix(".path")?;
        Some(Declared {
            name: name.into(),
            path: path.trim_end_matches('/').into(),
            url: (*values.get(&*format!("submodule.{name}.url"))?).into(),
        })
    };
    Ok(values.iter().filter_map(module).collect())
}

/// The https form of a submodule's address, which may be relative to `parent`.
pub(crate) fn address(url: &str, parent: &Url) -> Result<Url> {
    let absolute = match url.split_once("://") {
        _ if url.starts_with("../") || url.starts_with("./") => {
            Url::parse(&format!("{parent}/"))?.join(url)?.into()
        }
        Some(("http" | "https", _)) => url.to_owned(),
        _ => locator::remote_repository(url).map_or(url.into(), |(host, name)| {
            format!("https://{host}/{name}.git")
        }),
    };
    server_url(&absolute, "its URL")
}

struct Chain(Vec<Arc<dyn Blobs>>, HashMap<ObjectId, usize>);

impl Blobs for Chain {
    fn read_up_to(&self, id: ObjectId, limit: u64) -> Result<Option<Vec<u8>>> {
        self.0[self.1.get(&id).copied().unwrap_or(0)].read_up_to(id, limit)
    }
}

struct Grafter<'a> {
    git: &'a Git,
    blobs: Chain,
    /// By path and commit, so that the base and the head share the work.
    done: HashMap<(String, ObjectId), Option<Tree>>,
    warn: &'a dyn Fn(&str),
}

/// A submodule that cannot be had stays as it was, with a warning.
pub(crate) fn graft(
    snapshot: &Snapshot,
    target: &TargetBranch,
    git: &Git,
    warn: &dyn Fn(&str),
) -> Result<Snapshot> {
    let mut grafter = Grafter {
        git,
        blobs: Chain(vec![snapshot.blobs.clone()], HashMap::new()),
        done: HashMap::new(),
        warn,
    };
    let (base, head) = (
        grafter.fill(&snapshot.base, "", target, 0)?,
        grafter.fill(&snapshot.head, "", target, 0)?,
    );
    let previous = snapshot
        .previous
        .as_ref()
        .map(|tree| grafter.fill(tree, "", target, 0))
        .transpose()?;
    let trunk = match &snapshot.trunk {
        Some(Trunk { commit, tree }) => Some(Trunk {
            commit: *commit,
            tree: grafter.fill(tree, "", target, 0)?,
        }),
        None => None,
    };
    Ok(Snapshot {
        blobs: Arc::new(grafter.blobs),
        base,
        head,
        previous,
        trunk,
    })
}

impl Grafter<'_> {
    fn fill(
        &mut self,
        tree: &Tree,
        prefix: &str,
        target: &TargetBranch,
        depth: usize,
    ) -> Result<Tree> {
        let mut filled = Tree::default();
        for (path, entry) in tree.iter() {
            if entry.mode != FileMode::Submodule {
                filled.insert(path.into(), entry)?;
                continue;
            }
            let key = (format!("{prefix}{path}"), entry.id);
            if !self.done.contains_key(&key) {
                let inner = self.open(path, &key, target, depth);
                let inner = inner.inspect_err(|error| {
                    (self.warn)(&format!(
                        "submodule {} is left out: {}",
                        key.0,
                        describe(error)
                    ))
                });
                self.done.insert(key.clone(), inner.ok());
            }
            match &self.done[&key] {
                Some(inner) => inner
                    .iter()
                    .try_for_each(|(name, entry)| filled.insert(format!("{path}/{name}"), entry))?,
                None => filled.insert(path.into(), entry)?,
            }
        }
        Ok(filled)
    }

    fn open(
        &mut self,
        path: &str,
        (whole_path, commit): &(String, ObjectId),
        parent: &TargetBranch,
        depth: usize,
    ) -> Result<Tree> {
        ensure!(depth < MAX_DEPTH, "submodules nest deeper than {MAX_DEPTH}");
        let unknown = "the target branch does not declare it";
        let pinned = parse_id(
            &parent
                .repository
                .query(&["rev-parse", &format!("{}:{path}", parent.commit)])
                .ok()
                .context(unknown)?,
        )?;
        let gitmodules = parent
            .repository
            .query(&[
                "cat-file",
                "blob",
                &format!("{}:.gitmodules", parent.commit),
            ])
            .ok()
            .context(unknown)?;
        let module = declared(&self.git.tools, gitmodules.as_bytes())?
            .into_iter()
            .find(|module| module.path == path)
            .context(unknown)?;
        let target = match &parent.remote {
            Some(remote) => self.fetch(
                remote.sibling(address(&module.url, &remote.url)?),
                [pinned, *commit],
            )?,
            None => {
                ensure!(
                    !module.name.split('/').any(|part| part == ".."),
                    "its name leads out of .git"
                );
                let name = format!("modules/{}", module.name);
                let folder = PathBuf::from(parent.repository.query(&[
                    "rev-parse",
                    "--path-format=absolute",
                    "--git-path",
                    &name,
                ])?);
                ensure!(
                    folder.is_dir(),
                    "this clone lacks it; run `git submodule update --init --recursive`"
                );
                TargetBranch {
                    repository: Repository::at(&self.git.tools, &folder),
                    commit: pinned,
                    remote: None,
                }
            }
        };
        let objects = target.repository.objects()?;
        let tree = objects.tree_of(*commit)?;
        let index = self.blobs.0.len();
        self.blobs.0.push(objects);
        self.blobs
            .1
            .extend(tree.iter().map(|(_, entry)| (entry.id, index)));
        self.fill(&tree, &format!("{whole_path}/"), &target, depth + 1)
    }

    fn fetch(&self, remote: GitRemote, commits: [ObjectId; 2]) -> Result<TargetBranch> {
        let should_stop = || self.git.interrupt.is_set();
        let repository = self
            .git
            .with_cached(remote.url.as_str(), &should_stop, |repository| {
                for commit in commits {
                    repository.fetch_commit(&remote, commit, &should_stop)?;
                }
                Ok(repository.clone())
            })?;
        Ok(TargetBranch {
            repository,
            commit: commits[0],
            remote: Some(remote),
        })
    }
}
