//! The versions that uv's and Poetry's lock files give.

use super::names::normal_name;
use super::requirements::{Requirements, is_plain};
use crate::adapters::git::Files;
use crate::domain::change::path;
use anyhow::{Context, Result};
use std::collections::{BTreeMap, BTreeSet};
use toml::{Table, Value};

/// A file of constraints for pip. `wanted` learns each package's index, and the addresses of git and URL packages.
pub(crate) fn pins(files: Files, folder: &str, wanted: &mut Requirements) -> Result<String> {
    let folders = [folder].into_iter().chain(path::folders_above(folder));
    let mut locks = folders.flat_map(|folder| {
        ["uv.lock", "poetry.lock"].map(|name| Some((name, files.settings(folder, name)?)))
    });
    let Some((name, text)) = locks.find_map(|lock| lock) else {
        return Ok(String::new());
    };
    let lock: Table = text
        .parse()
        .with_context(|| format!("{name} cannot be read"))?;
    let mut versions = BTreeMap::<_, Vec<_>>::new();
    let mut indexes = BTreeMap::<_, BTreeSet<_>>::new();
    for package in lock
        .get("package")
        .and_then(Value::as_array)
        .into_iter()
        .flatten()
    {
        let source = |key| package.get("source")?.get(key)?.as_str();
        let is_from_a_registry = package.get("source").is_none()
            || source("registry").is_some()
            || source("type") == Some("legacy");
        let text = |key| package.get(key).and_then(Value::as_str);
        if let (true, Some(name), Some(version)) =
            (is_from_a_registry, text("name"), text("version"))
        {
            versions
                .entry(normal_name(name))
                .or_default()
                .push((version, marker(package)));
            if let Some(index) = source("registry").or(source("url")) {
                indexes
                    .entry(normal_name(name))
                    .or_default()
                    .insert(index.to_owned());
            }
        } else {
            wanted.addresses.extend(
                source("git")
                    .or(source("url"))
                    .filter(|url| url.contains(':'))
                    .map(Into::into),
            );
        }
    }
    wanted.indexes.read_locked(indexes);
    let mut pins = Vec::new();
    for (name, versions) in versions {
        match &versions[..] {
            [(version, _)] => pins.push(format!("{name}=={version}")),
            // Each is for some versions of Python, or some systems.
            several => pins.extend(several.iter().filter_map(|(version, marker)| {
                Some(format!("{name}=={version}; {}", marker.as_ref()?))
            })),
        }
    }
    Ok(pins
        .into_iter()
        .filter(|pin| is_plain(pin))
        .map(|pin| pin + "\n")
        .collect())
}

fn marker(package: &Value) -> Option<String> {
    if let Some(markers) = package.get("resolution-markers").and_then(Value::as_array) {
        let each: Vec<_> = markers
            .iter()
            .filter_map(|marker| Some(format!("({})", marker.as_str()?)))
            .collect();
        return Some(each.join(" or "));
    }
    Some(package.get("markers")?.as_str()?.into())
}
