//! The crates of a Cargo.lock, and those that a Cargo.toml pins.

use super::tables::tables_in;
use crate::domain::change::dependency::{Ecosystem, Origin, Package};
use anyhow::Result;
use std::collections::HashSet;
use toml::{Table, Value};

pub(crate) fn in_lock(text: &str) -> Result<Vec<Package>> {
    let lock: Table = text.parse()?;
    let entries = || {
        lock.get("package")
            .and_then(Value::as_array)
            .into_iter()
            .flatten()
    };
    let own = entries().filter(|entry| entry.get("source").is_none());
    // Each is `NAME`, or `NAME VERSION` where there are several.
    let direct: HashSet<_> = own
        .filter_map(|entry| entry.get("dependencies")?.as_array())
        .flatten()
        .filter_map(Value::as_str)
        .collect();
    let package = |entry: &Value| {
        let text = |key| entry.get(key)?.as_str();
        let name = text("name")?;
        let version = text("version")?;
        let source = text("source")?;
        let is_registry = source.starts_with("registry+") || source.starts_with("sparse+");
        Some(Package {
            origin: if is_registry {
                Origin::Registry(source.trim_start_matches("registry+").into())
            } else {
                Origin::Elsewhere(source.into())
            },
            hashes: text("checksum")
                .map(|hash| format!("sha256:{hash}"))
                .into_iter()
                .collect(),
            is_direct: direct.contains(name) || direct.contains(&*format!("{name} {version}")),
            ..Package::new(Ecosystem::Cargo, name, version)
        })
    };
    Ok(entries().filter_map(package).collect())
}

pub(crate) fn in_manifest(text: &str) -> Result<Vec<Package>> {
    let manifest: Table = text.parse()?;
    let holders = [&manifest]
        .into_iter()
        .chain(manifest.get("workspace").and_then(Value::as_table))
        .chain(tables_in(&manifest, "target").map(|(_, table)| table));
    let lists = holders.flat_map(|holder| {
        ["dependencies", "dev-dependencies", "build-dependencies"]
            .map(|list| holder.get(list)?.as_table())
    });
    let pinned = |(key, given): (&String, &Value)| {
        let version = given
            .get("version")
            .unwrap_or(given)
            .as_str()?
            .strip_prefix('=')?
            .trim();
        let name = given.get("package").and_then(Value::as_str).unwrap_or(key);
        let is_usual = ["path", "git", "registry"]
            .iter()
            .all(|source| given.get(source).is_none());
        is_usual.then(|| Package::new(Ecosystem::Cargo, name, version))
    };
    Ok(lists.flatten().flatten().filter_map(pinned).collect())
}
