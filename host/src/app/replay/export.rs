//! A run together with the code that it reviewed, for someone else to audit.

use crate::adapters::git::repository::Repository;
use crate::adapters::git::{Git, Snapshot, parse_id};
use crate::adapters::recording;
use crate::adapters::store::database::ROW_FILE;
use crate::adapters::store::origin::{CodeLocation, ORIGIN_FILE, RunOrigin};
use crate::adapters::store::run_folder::RunFolder;
use crate::util::error::Hint;
use crate::util::files;
use anyhow::Context;
use anyhow::{Result, ensure};
use std::path::Path;

/// The folder of an export that holds the code.
pub const RECORDING: &str = "recording";

pub fn export(run: &RunFolder, to: &Path, git: &Git) -> Result<()> {
    let origin = RunOrigin::read(run).hint("an export can be copied as it is")?;
    let snapshot = snapshot_of(&origin, git)
        .context("the code that this run reviewed is gone")
        .hint("`host record` brings it back, while the pull request still has that head")?;
    files::make_whole(to, |fresh| {
        // These two name paths of this machine.
        run.copy_to(fresh, &[ORIGIN_FILE, ROW_FILE])?;
        recording::save(&origin.pr, &snapshot, &fresh.join(RECORDING))
    })
}

fn snapshot_of(RunOrigin { pr, code, .. }: &RunOrigin, git: &Git) -> Result<Snapshot> {
    match code {
        CodeLocation::Git(folder) => {
            let is_in_cache = folder.starts_with(git.cache.join("git"));
            let repository = if is_in_cache {
                Repository::at(&git.tools, folder)
            } else {
                Repository::discover(&git.tools, folder)?.completed_for(&pr.base_sha, &pr.head_sha, git)?
            };
            repository.snapshot(parse_id(&pr.base_sha)?, parse_id(&pr.head_sha)?)
        }
        CodeLocation::Recording(folder) => {
            let now = recording::load(folder)?;
            let is_same = now.pr.base_sha == pr.base_sha && now.pr.head_sha == pr.head_sha;
            ensure!(is_same, "{} has changed", folder.display());
            Ok(now.snapshot)
        }
    }
}
