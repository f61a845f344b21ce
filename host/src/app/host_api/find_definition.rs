//! `find-definition`, for a name or a text. The search itself is in `adapters/symbols`.

use super::Backends;
use crate::app::dependencies::Dependencies;
use crate::domain::change::search::{Hits, SearchRequest};
use crate::domain::change::symbol::{MatchKind, Symbol};
use crate::domain::run::functions::LookupRequest;
use anyhow::Result;

pub fn of_name(backends: &Backends, request: LookupRequest) -> Result<Result<Symbol, String>> {
    let mut answer = backends.symbols.find(&request.identifier, request.at)?;
    if let Ok(symbol) = &mut answer
        && symbol
            .definitions
            .iter()
            .all(|found| found.kind != MatchKind::Definition)
    {
        backends
            .dependencies
            .follow(&request.identifier, request.at, symbol, &backends.symbols)?;
    }
    Ok(answer)
}

pub fn of_text(
    backends: &Backends,
    SearchRequest { query, at }: SearchRequest,
) -> Result<Result<Hits, String>> {
    if query.paths.iter().any(|glob| Dependencies::holds(glob)) {
        return backends.dependencies.search(&query, at);
    }
    backends.symbols.search(&query, at)
}
