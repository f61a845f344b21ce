//! Stacks of pull requests. There the target branch is itself under review, so the trunk is trusted in its place.

use super::Pull;
use crate::adapters::git::repository::Repository;
use crate::adapters::git::{GitRemote, ObjectId};
use crate::util::text;
use anyhow::{Context, Result};

/// What a forge knows of a repository's branches.
pub trait Branches {
    fn default_branch(&self, repository: &str) -> Result<String>;

    /// Whether an open pull request asks to merge this branch. A fork's branch of the same name does not count.
    fn is_under_review(&self, repository: &str, branch: &str) -> Result<bool>;
}

/// The trunk of the stack that `pull` is in. None where its own target branch is to be trusted.
///
/// A stack that the forge does not name is not followed down to its lowest target. Anyone can open a pull request
/// between two branches, and could then choose which one is trusted. The default branch stands for its trunk.
pub fn find(forge: &impl Branches, pull: &Pull) -> Result<Option<String>> {
    let repository = &pull.pr.repository;
    let target = &pull.pr.base_branch;
    let lowest = pull.stack_base.as_ref().unwrap_or(target);
    let unknown = || format!("cannot tell whether the branch {lowest} is itself under review");
    let trunk = if forge.is_under_review(repository, lowest).with_context(unknown)? {
        forge.default_branch(repository)?
    } else {
        lowest.clone()
    };
    Ok(Some(trunk).filter(|trunk| trunk != target))
}

/// The ref under which the cache keeps a branch's tip.
pub fn tip_ref(branch: &str) -> String {
    format!("refs/tips/branch-{}", &text::digest([branch])[..16])
}

pub fn fetch_tip(
    cache: &Repository,
    remote: &GitRemote,
    branch: &str,
    should_stop: &dyn Fn() -> bool,
) -> Result<ObjectId> {
    let tip = tip_ref(branch);
    cache.fetch(remote, &[format!("+refs/heads/{branch}:{tip}")], should_stop)?;
    cache.resolve(&tip)
}
