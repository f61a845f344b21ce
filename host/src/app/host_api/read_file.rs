//! `read-file`.

use crate::adapters::git::{Snapshot, lines_of};
use crate::adapters::store::gate_journal::GateJournal;
use crate::app::dependencies::Dependencies;
use crate::domain::change::pull_request::LineRange;
use crate::domain::run::functions::{ReadError, ReadRequest};
use anyhow::Result;

pub(crate) fn answer(
    snapshot: &Snapshot,
    dependencies: &Dependencies,
    request: ReadRequest,
) -> Result<Result<String, ReadError>> {
    let read = if Dependencies::holds(&request.path) {
        dependencies.read(&request.path, request.at)?
    } else {
        snapshot.read(&request.path, request.at)?
    };
    Ok(read.and_then(|text| some_lines(text, request.lines)))
}

/// The whole log of a program's run in this review.
pub(crate) fn of_log(
    journal: &GateJournal,
    receipt: &str,
    lines: Option<LineRange>,
) -> Result<String, ReadError> {
    let log = journal.log_of(receipt).ok_or(ReadError::NotFound(vec![]))?;
    some_lines(log, lines)
}

fn some_lines(text: String, lines: Option<LineRange>) -> Result<String, ReadError> {
    let Some(lines) = lines else {
        return Ok(text);
    };
    let wanted = lines_of(&text, lines);
    if wanted.is_empty() && !text.is_empty() {
        return Err(ReadError::Refused(format!(
            "it has lines 1-{}, so {lines} holds none",
            text.lines().count()
        )));
    }
    Ok(wanted)
}
