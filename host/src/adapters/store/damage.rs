//! Finds runs that a later review could neither reuse nor resume, and moves them out of its way.

use super::gate_journal::GateJournal;
use super::run_folder::{RECORD, RunFolder};
use crate::domain::run::run_row::{Delivery, RunRow};
use crate::util::files;
use anyhow::Result;

/// The error names the file. None where the run is whole, gone, or of a later release.
pub(crate) fn damage_of(row: &RunRow) -> Option<anyhow::Error> {
    if !RunFolder::is_at(&row.folder) {
        return None;
    }
    read_what_a_review_needs(row).err().filter(files::is_damage)
}

fn read_what_a_review_needs(row: &RunRow) -> Result<()> {
    let folder = RunFolder::open(&row.folder)?;
    if folder.id != row.id {
        return Ok(());
    }
    if !row.is_finished() {
        folder.passes()?;
        return GateJournal::open(&folder.path.join(RECORD)).map(drop);
    }
    let summary = folder.summary()?;
    let has_draft = summary.verdict.is_some() && summary.url.is_some() && !summary.published;
    if has_draft && row.delivery != Delivery::Done {
        folder.outgoing()?;
    }
    Ok(())
}

/// Nothing is deleted. Returns where the files went.
pub(crate) fn set_aside(row: &RunRow) -> Result<RunFolder> {
    RunFolder {
        id: row.id.clone(),
        path: row.folder.clone(),
    }
    .move_aside()
}
