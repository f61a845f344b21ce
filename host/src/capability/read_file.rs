//! `read-file`.

use super::Capabilities;
use crate::pr::{LineRange, Revision};
use crate::snapshot::{ReadError, lines_of};
use anyhow::Result;
use serde::Deserialize;

#[derive(Deserialize)]
pub struct Request {
    path: String,
    at: Revision,
    lines: Option<LineRange>,
}

impl Capabilities<'_> {
    pub(super) fn read_file(
        &self,
        Request { path, at, lines }: Request,
    ) -> Result<Result<String, ReadError>> {
        let read = self.bench.subject.snapshot.read(&path, at)?;
        let Some(lines) = lines else { return Ok(read) };
        Ok(read.and_then(|text| match lines_of(&text, lines) {
            none if none.is_empty() && !text.is_empty() => Err(ReadError::Refused(format!(
                "it has lines 1-{}, so {lines} holds none",
                text.lines().count()
            ))),
            some => Ok(some),
        }))
    }
}
