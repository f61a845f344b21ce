//! A run together with the code that it reviewed, for someone else to audit.

use crate::adapters::recording;
use crate::adapters::store::database::ROW_FILE;
use crate::adapters::store::gate_journal::GateJournal;
use crate::adapters::store::origin::ORIGIN_FILE;
use crate::adapters::store::record::RecordEntry;
use crate::adapters::store::run_folder::RunFolder;
use crate::app::dependencies::Dependencies;
use crate::app::host_api::BackendFactory;
use crate::app::host_api::Gating;
use crate::app::meter::Meter;
use crate::app::past_run;
use crate::domain::change::pull_request::Revision;
use crate::domain::run::events::Unobserved;
use crate::domain::run::functions::READ_FILE;
use crate::util::files;
use anyhow::Context;
use anyhow::Result;
use serde::Deserialize;
use std::path::Path;

/// The folder of an export that holds the code.
pub(crate) const RECORDING: &str = "recording";

pub(crate) fn export(run: &RunFolder, to: &Path, backends: BackendFactory) -> Result<()> {
    let git = backends.git;
    let fetched = past_run::fetch_again(run, git)?;
    let (meter, read) = (
        Meter::new(backends.settings.budget, &git.interrupt),
        dependencies_read(run)?,
    );
    let policy =
        backends
            .settings
            .policy(&past_run::identity(run, &git.tools, backends.sitl.state)?)?;
    let backends = backends.open(
        &fetched,
        &policy,
        Gating {
            run: &run.id,
            journal: GateJournal::default(),
            dry_run: true,
        },
        &meter,
        &Unobserved,
    );
    let read = backends
        .dependencies_for_recording(&read)
        .context("a dependency that this run read is gone")?;
    files::make_whole(to, |fresh| {
        // These two name paths of this machine.
        run.copy_to(fresh, &[ORIGIN_FILE, ROW_FILE])?;
        recording::save(
            &fetched.subject.pr,
            &fetched.subject.snapshot,
            &read,
            &fresh.join(RECORDING),
        )
    })
}

/// The files under `/deps` whose text a program got.
fn dependencies_read(run: &RunFolder) -> Result<Vec<(String, Revision)>> {
    let mut read = Vec::new();
    for (_, record) in run.passes()? {
        for entry in &record.entries {
            if let RecordEntry::Call {
                function,
                arguments,
                answer,
            } = entry
                && function == READ_FILE
                && let Some(path) = arguments["path"]
                    .as_str()
                    .filter(|path| Dependencies::holds(path))
                && let Ok(at @ (Revision::Head | Revision::Base)) =
                    Revision::deserialize(&arguments["at"])
                && record.answer(answer)?.get("ok").is_some()
            {
                read.push((path.into(), at));
            }
        }
    }
    Ok(read)
}
