//! A workspace's manifests, with nothing in them but what resolves dependencies.

use super::tables::{only, tables_in};
use crate::adapters::ecosystems::Manifests;
use crate::adapters::git::Files;
use crate::domain::change::path::{self, clean_path};
use anyhow::{Context, Result};
use globset::GlobBuilder;
use std::collections::BTreeSet;
use toml::{Table, Value};

const MANIFEST: &str = "Cargo.toml";
#[rustfmt::skip]
const LISTS: [&str; 5] = ["dependencies", "dev-dependencies", "build-dependencies", "dev_dependencies", "build_dependencies"];
const PACKAGE_KEYS: [&str; 5] = ["name", "version", "edition", "resolver", "workspace"];

pub(crate) fn read(files: Files, root: &str) -> Result<Manifests> {
    let mut manifests = Manifests::default();
    let all: Vec<_> = files
        .under("")
        .into_iter()
        .filter(|file| path::name_of(file) == MANIFEST)
        .map(path::folder_of)
        .collect();
    let mut folders = vec![root.to_owned()];
    let mut seen = BTreeSet::new();
    while let Some(folder) = folders.pop() {
        let Some(text) = files
            .settings(&folder, MANIFEST)
            .filter(|_| seen.insert(folder.clone()))
        else {
            continue;
        };
        let file = path::join(&folder, MANIFEST);
        let manifest = reduced(
            &text
                .parse()
                .with_context(|| format!("{file} cannot be read"))?,
        );
        for dependency in dependencies(&manifest) {
            let text = |key| dependency.get(key).and_then(Value::as_str);
            if let Some(url) = text("git") {
                // Another commit could name other submodules.
                let pin = ["rev", "tag", "branch"].map(|key| {
                    text(key)
                        .map(|value| format!(" {key} {value}"))
                        .unwrap_or_default()
                });
                manifests.sources.insert(format!("{url}{}", pin.concat()));
            }
            manifests
                .sources
                .extend(text("registry-index").map(Into::into));
            folders.extend(
                text("path").and_then(|relative| clean_path(&path::join(&folder, relative)).ok()),
            );
        }
        folders.extend(members(&manifest, &folder, &all));
        // One of them may be the workspace from which it inherits.
        folders.extend(
            path::folders_above(&folder)
                .filter(|above| path::within(above, root).is_none())
                .map(Into::into),
        );
        manifests.files.insert(file, manifest.to_string());
        manifests
            .files
            .insert(path::join(&folder, "src/lib.rs"), String::new());
    }
    if let Some(text) = files.settings(root, "Cargo.lock") {
        let lock: Table = text.parse().context("Cargo.lock cannot be read")?;
        let packages = lock
            .get("package")
            .and_then(Value::as_array)
            .into_iter()
            .flatten();
        let sources = packages.filter_map(|package| package.get("source")?.as_str());
        manifests
            .sources
            .extend(sources.map(|source| source.trim_start_matches("registry+").into()));
        manifests
            .files
            .insert(path::join(root, "Cargo.lock"), lock.to_string());
    }
    Ok(manifests)
}

fn reduced(whole: &Table) -> Table {
    let mut manifest = only(
        whole,
        &[
            &LISTS[..],
            &[
                "package",
                "workspace",
                "features",
                "target",
                "patch",
                "replace",
            ],
        ]
        .concat(),
    );
    if let Some(Value::Table(package)) = manifest.get_mut("package") {
        *package = only(package, &PACKAGE_KEYS);
    }
    if let Some(Value::Table(workspace)) = manifest.get_mut("workspace") {
        *workspace = only(
            workspace,
            &["members", "exclude", "resolver", "dependencies", "package"],
        );
        if let Some(Value::Table(package)) = workspace.get_mut("package") {
            *package = only(package, &PACKAGE_KEYS);
        }
    }
    manifest
}

/// Each one that is more than a version.
fn dependencies(manifest: &Table) -> Vec<&Table> {
    let workspace = manifest.get("workspace").and_then(Value::as_table);
    let holders = [manifest]
        .into_iter()
        .chain(workspace)
        .chain(tables_in(manifest, "target").map(|(_, target)| target));
    let listed =
        holders.flat_map(|holder| LISTS.into_iter().flat_map(|list| tables_in(holder, list)));
    let patched = tables_in(manifest, "patch")
        .flat_map(|(_, patches)| patches.values().filter_map(Value::as_table));
    listed
        .chain(tables_in(manifest, "replace"))
        .map(|(_, dependency)| dependency)
        .chain(patched)
        .collect()
}

fn members(manifest: &Table, folder: &str, all: &[&str]) -> Vec<String> {
    let patterns = manifest
        .get("workspace")
        .and_then(|workspace| workspace.get("members")?.as_array());
    let matcher = |pattern: &Value| {
        let pattern = clean_path(&path::join(folder, pattern.as_str()?)).ok()?;
        Some(
            GlobBuilder::new(&pattern)
                .literal_separator(true)
                .build()
                .ok()?
                .compile_matcher(),
        )
    };
    let matchers: Vec<_> = patterns.into_iter().flatten().filter_map(matcher).collect();
    all.iter()
        .filter(|member| matchers.iter().any(|matcher| matcher.is_match(member)))
        .map(|member| member.to_string())
        .collect()
}
