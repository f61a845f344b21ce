//! `find-definition`.

use super::Capabilities;
use crate::pr::Revision;
use crate::snapshot::symbols;
use anyhow::Result;
use serde::Deserialize;

#[derive(Deserialize)]
pub struct Request {
    identifier: String,
    at: Revision,
}

impl Capabilities<'_> {
    pub(super) fn find_definition(&self, request: Request) -> Result<Result<serde_json::Value, String>> {
        symbols::find(self.bench.subject, &request.identifier, request.at)
    }
}
