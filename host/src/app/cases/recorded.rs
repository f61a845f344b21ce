//! An answer to a gated call, as a case file writes it.

use anyhow::Result;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Recorded {
    pub(super) function: String,
    /// Null matches any.
    #[serde(default, deserialize_with = "json_in_text")]
    pub(super) arguments: Value,
    #[serde(deserialize_with = "json_in_text")]
    pub(super) answer: Value,
}

/// TOML has no null, so JSON goes in a string.
fn json_in_text<'de, D: Deserializer<'de>>(source: D) -> Result<Value, D::Error> {
    serde_json::from_str(&String::deserialize(source)?).map_err(serde::de::Error::custom)
}
