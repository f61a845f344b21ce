//! `host record`.

use super::Session;
use super::progress::Progress;
use crate::adapters::recording;
use crate::adapters::store::gate_journal::GateJournal;
use crate::adapters::store::recordings;
use crate::app::host_api::Gating;
use crate::app::meter::Meter;
use crate::domain::change::dependency::ROOT;
use crate::domain::change::pull_request::Revision;
use crate::util::text;
use anyhow::Result;
use serde_json::json;
use std::path::PathBuf;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// A URL, owner/repo#N, N inside a clone, or base..head
    pr: String,
    /// A new folder
    dir: PathBuf,
    /// Also save this dependency, as NAME or NAME@VERSION, for programs that read it
    #[arg(long, value_name = "NAME")]
    dependency: Vec<String>,
}

pub(crate) fn run(
    session: &Session,
    Arguments {
        pr,
        dir,
        dependency,
    }: Arguments,
) -> Result<u8> {
    let source = session.source(&pr)?;
    let identity = source.identity(&session.tools, &session.state);
    let fetched = source.fetch(&session.git)?;
    let (subject, meter, progress) = (
        &fetched.subject,
        Meter::new(session.settings.budget, &session.interrupt),
        Progress::as_log(session),
    );
    let policy = session.settings.policy(&identity)?;
    let backends = session.backends().open(
        &fetched,
        &policy,
        Gating {
            run: "",
            journal: GateJournal::default(),
            dry_run: true,
        },
        &meter,
        &progress,
    );
    let wanted: Vec<_> = dependency
        .iter()
        .map(|name| (format!("{ROOT}/{name}"), Revision::Head))
        .collect();
    recording::save(
        &subject.pr,
        &subject.snapshot,
        &backends.dependencies_for_recording(&wanted)?,
        &dir,
    )?;
    if let Some(digest) = recording::digest(&dir) {
        recordings::remember(&session.state, &digest, identity)?;
    }
    let (files, changed) = (subject.snapshot.head.iter().count(), subject.pr.files.len());
    let data = json!({"folder": dir.display().to_string(), "head": subject.pr.head_sha, "files": files, "changed_files": changed});
    session.show(&data, || {
        format!(
            "Recorded {}, {changed} changed, in {}",
            text::count(files, "file"),
            dir.display()
        )
    })?;
    Ok(0)
}
