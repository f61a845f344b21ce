//! `find-definition`.

use super::Capabilities;
use crate::pr::Revision;
use crate::snapshot::symbols::Symbol;
use anyhow::Result;
use serde::Deserialize;

#[derive(Deserialize)]
pub struct Request {
    identifier: String,
    at: Revision,
}

impl Capabilities<'_> {
    pub(super) fn find_definition(&self, request: Request) -> Result<Result<Symbol, String>> {
        self.bench.symbols.find(&request.identifier, request.at)
    }
}
