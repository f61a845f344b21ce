//! `read-file`.

use crate::adapters::git::{Snapshot, lines_of};
use crate::app::dependencies::Dependencies;
use crate::domain::run::functions::{ReadError, ReadRequest};
use anyhow::Result;

pub fn answer(
    snapshot: &Snapshot,
    dependencies: &Dependencies,
    request: ReadRequest,
) -> Result<Result<String, ReadError>> {
    let read = if Dependencies::holds(&request.path) {
        dependencies.read(&request.path, request.at)?
    } else {
        snapshot.read(&request.path, request.at)?
    };
    let (Ok(text), Some(lines)) = (&read, request.lines) else {
        return Ok(read);
    };
    let wanted = lines_of(text, lines);
    if wanted.is_empty() && !text.is_empty() {
        let reason = format!(
            "it has lines 1-{}, so {lines} holds none",
            text.lines().count()
        );
        return Ok(Err(ReadError::Refused(reason)));
    }
    Ok(Ok(wanted))
}
