//! `find-definition`, for a name or a text. The search itself is in `adapters/symbols`.

use crate::adapters::symbols::Symbols;
use crate::app::dependencies::Dependencies;
use crate::domain::change::search::{Hits, SearchRequest};
use crate::domain::change::symbol::{MatchKind, Symbol};
use crate::domain::run::functions::LookupRequest;
use anyhow::Result;

pub(crate) fn of_name(
    symbols: &Symbols,
    dependencies: &Dependencies,
    request: LookupRequest,
) -> Result<Result<Symbol, String>> {
    let mut answer = symbols.find(&request.identifier, request.at)?;
    if let Ok(symbol) = &mut answer
        && symbol
            .definitions
            .iter()
            .all(|found| found.kind != MatchKind::Definition)
    {
        dependencies.follow(&request.identifier, request.at, symbol, symbols)?;
    }
    Ok(answer)
}

pub(crate) fn of_text(
    symbols: &Symbols,
    dependencies: &Dependencies,
    SearchRequest { query, at }: SearchRequest,
) -> Result<Result<Hits, String>> {
    if query.paths.iter().any(|glob| Dependencies::holds(glob)) {
        return dependencies.search(&query, at);
    }
    symbols.search(&query, at)
}
