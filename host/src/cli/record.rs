//! `host record`.

use super::Session;
use anyhow::Result;
use host::adapters::recording;
use host::util::text;
use serde_json::json;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Arguments {
    /// A URL, owner/repo#N, N inside a clone, or base..head
    pr: String,
    /// A new folder
    dir: PathBuf,
}

pub fn run(session: &Session, Arguments { pr, dir }: Arguments) -> Result<u8> {
    let subject = session.source(&pr)?.fetch(&session.git)?.subject;
    recording::save(&subject.pr, &subject.snapshot, &dir)?;
    let (files, changed) = (subject.snapshot.head.iter().count(), subject.pr.files.len());
    let data = json!({"folder": dir.display().to_string(), "head": subject.pr.head_sha, "files": files, "changed_files": changed});
    session.show(&data, || {
        format!("Recorded {}, {changed} changed, in {}", text::count(files, "file"), dir.display())
    })?;
    Ok(0)
}
