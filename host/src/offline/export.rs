//! A run together with the code that it reviewed, for someone else to audit.

use crate::error::Hint;
use crate::pr::PullRequest;
use crate::setup::Setup;
use crate::snapshot::git::Repository;
use crate::snapshot::{Snapshot, parse_id, recording};
use crate::store::files;
use crate::store::run_folder::{RECORD, RunFolder};
use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use std::fs;
use std::path::{Path, PathBuf};

pub const RECORDING: &str = "recording";

/// What a run reviewed, and where on this machine its code was. An export leaves this file out.
#[derive(Serialize, Deserialize)]
pub struct Origin {
    format: u32,
    pr: PullRequest,
    code: Code,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Code {
    Git(PathBuf),
    Recording(PathBuf),
}

impl Origin {
    const FORMAT: u32 = 1;
    const FILE: &str = "origin.json";

    pub fn store(run: &RunFolder, pr: &PullRequest, code: Code) -> Result<()> {
        let origin = Self { format: Self::FORMAT, pr: PullRequest { files: vec![], ..pr.clone() }, code };
        files::write_json(&run.path.join(Self::FILE), &origin)
    }

    fn snapshot(&self, setup: &Setup) -> Result<Snapshot> {
        match &self.code {
            Code::Git(folder) => {
                let repository = if folder.starts_with(setup.cache.join("git")) {
                    Repository::at(&setup.tools, folder)
                } else {
                    Repository::discover(&setup.tools, folder)?
                };
                repository.snapshot(parse_id(&self.pr.base_sha)?, parse_id(&self.pr.head_sha)?)
            }
            Code::Recording(folder) => {
                let now = recording::load(folder)?;
                ensure!(
                    (&now.pr.base_sha, &now.pr.head_sha) == (&self.pr.base_sha, &self.pr.head_sha),
                    "{} has changed",
                    folder.display()
                );
                Ok(now.snapshot)
            }
        }
    }
}

pub fn export(setup: &Setup, run: &RunFolder, to: &Path) -> Result<()> {
    let origin: Origin = files::read_json(&run.path.join(Origin::FILE), Origin::FORMAT)
        .hint("an export can be copied as it is")?;
    let snapshot = origin.snapshot(setup).context("the code that this run reviewed is gone");
    let snapshot =
        snapshot.hint("`host record` brings it back, while the pull request still has that head")?;
    files::make_whole(to, |fresh| {
        copy_run(run, fresh, &|path| {
            !path.ends_with(Origin::FILE) && !path.ends_with(crate::store::database::ROW_FILE)
        })?;
        recording::save(&origin.pr, &snapshot, &fresh.join(RECORDING))
    })
}

/// A run's record, and those of its own files that are `wanted`.
pub fn copy_run(run: &RunFolder, to: &Path, wanted: &dyn Fn(&Path) -> bool) -> Result<()> {
    copy(&run.path, to, &|path| path.is_file() && wanted(path))?;
    copy(&run.path.join(RECORD), &to.join(RECORD), &|_| true)
}

/// Plain files and folders only, so that no link brings in anything else.
fn copy(from: &Path, to: &Path, wanted: &dyn Fn(&Path) -> bool) -> Result<()> {
    files::make_folder(to)?;
    for entry in fs::read_dir(from)?.flatten().filter(|entry| wanted(&entry.path())) {
        let (kind, copied) = (entry.file_type()?, to.join(entry.file_name()));
        if kind.is_dir() {
            copy(&entry.path(), &copied, wanted)?;
        } else if kind.is_file() {
            fs::copy(entry.path(), copied)?;
        }
    }
    Ok(())
}
