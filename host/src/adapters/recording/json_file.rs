//! Reads a recording's JSON files, up to a limit.

use crate::util::{files, text};
use anyhow::Result;
use cap_std::fs::Dir;

const MAX_JSON_BYTES: u64 = 256 << 20;

pub(super) fn parse<T: serde::de::DeserializeOwned>(text: &str) -> Result<T> {
    serde_json::from_str(text).map_err(|error| {
        if error.is_eof() {
            anyhow::anyhow!("it is cut off: {error}")
        } else {
            error.into()
        }
    })
}

pub(super) fn read(folder: &Dir, name: &str) -> Result<Vec<u8>> {
    text::read_limited(files::open_within(folder, name)?, MAX_JSON_BYTES)
}
