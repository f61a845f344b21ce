//! Stacks of pull requests. There the target branch is itself under review, so the trunk is trusted in its place.

use super::{FetchedPull, Pull};
use crate::adapters::git::repository::Repository;
use crate::adapters::git::{GitRemote, ObjectId};
use crate::util::text;
use anyhow::{Context, Result};

/// What a forge knows of a repository's branches.
pub(crate) trait Branches {
    fn default_branch(&self, repository: &str) -> Result<String>;

    /// Whether an open pull request asks to merge this branch. A fork's branch of the same name does not count.
    fn is_under_review(&self, repository: &str, branch: &str) -> Result<bool>;
}

/// Brings the trunk's tip into the cache. None where `pull` is in no stack, so that its own target branch is trusted.
pub(crate) fn fetch(
    forge: &impl Branches,
    pull: &Pull,
    cache: &Repository,
    remote: &GitRemote,
    should_stop: &dyn Fn() -> bool,
) -> Result<Option<ObjectId>> {
    find(forge, pull)?
        .map(|trunk| fetch_tip(cache, remote, &trunk, should_stop))
        .transpose()
}

impl FetchedPull {
    /// Puts the trunk in the target branch's place for all that is trusted. The diff stays as it is.
    pub(super) fn trust_trunk(&mut self, tip: ObjectId, merge_base: ObjectId) -> Result<()> {
        self.target_tip = tip;
        self.subject
            .snapshot
            .set_trunk(merge_base, self.repository.objects()?.tree_of(merge_base)?);
        Ok(())
    }
}

/// The trunk of the stack that `pull` is in.
///
/// A stack that the forge does not name is not followed down to its lowest target. Anyone can open a pull request
/// between two branches, and could then choose which one is trusted. The default branch stands for its trunk.
fn find(forge: &impl Branches, pull: &Pull) -> Result<Option<String>> {
    let repository = &pull.pr.repository;
    let target = &pull.pr.base_branch;
    let lowest = pull.stack_base.as_ref().unwrap_or(target);
    let unknown = || format!("cannot tell whether the branch {lowest} is itself under review");
    let trunk = if forge
        .is_under_review(repository, lowest)
        .with_context(unknown)?
    {
        forge.default_branch(repository)?
    } else {
        lowest.clone()
    };
    Ok(Some(trunk).filter(|trunk| trunk != target))
}

/// The ref under which the cache keeps a branch's tip.
pub(crate) fn tip_ref(branch: &str) -> String {
    format!("refs/tips/branch-{}", &text::digest([branch])[..16])
}

pub(crate) fn fetch_tip(
    cache: &Repository,
    remote: &GitRemote,
    branch: &str,
    should_stop: &dyn Fn() -> bool,
) -> Result<ObjectId> {
    let tip = tip_ref(branch);
    cache.fetch(
        remote,
        &[format!("+refs/heads/{branch}:{tip}")],
        should_stop,
    )?;
    cache.resolve(&tip)
}
