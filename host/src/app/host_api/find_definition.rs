//! `find-definition`. The search itself is in `adapters/symbols`.

use crate::adapters::symbols::Symbols;
use crate::domain::functions::LookupRequest;
use crate::domain::symbol::Symbol;
use anyhow::Result;

pub fn answer(symbols: &Symbols, request: LookupRequest) -> Result<Result<Symbol, String>> {
    symbols.find(&request.identifier, request.at)
}
