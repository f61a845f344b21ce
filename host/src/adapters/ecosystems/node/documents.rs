//! Reads YAML as JSON values, and picks keys out of them.

use anyhow::Result;
use serde_json::{Map, Value};

pub(crate) fn yaml(text: &str) -> Result<Value> {
    // A lock file of pnpm's may start with a document on pnpm itself.
    Ok(yaml_documents(text)?.pop().unwrap_or_default())
}

pub(crate) fn yaml_documents(text: &str) -> Result<Vec<Value>> {
    let options = serde_saphyr::options! {
        strict_booleans: true,
        budget: serde_saphyr::budget! { max_events: 10_000_000, max_nodes: 5_000_000 },
    };
    Ok(serde_saphyr::from_multiple_with_options(text, options)?)
}

pub(crate) fn only(object: &Value, keys: &[&str]) -> Map<String, Value> {
    let fields = object
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(key, _)| keys.contains(&key.as_str()));
    fields
        .map(|(key, value)| (key.clone(), value.clone()))
        .collect()
}
