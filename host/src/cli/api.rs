//! `host api`.

use super::Session;
use anyhow::Result;
use host::guest::CORE_WIT;
use serde_json::json;

pub fn run(session: &Session) -> Result<u8> {
    let functions: Vec<_> =
        session.setup.guests.interface.functions.iter().map(|function| function.id()).collect();
    session.show(&json!({"functions": functions, "wit": CORE_WIT}), || CORE_WIT.trim_end().into())?;
    Ok(0)
}
