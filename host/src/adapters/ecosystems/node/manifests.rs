//! A workspace's manifests and its lock file, with nothing in them but what resolves packages.

use super::client::Kind;
use super::documents::{only, yaml};
use super::sources;
use crate::adapters::ecosystems::Manifests;
use crate::adapters::git::Files;
use crate::domain::change::path::{self, clean_path};
use anyhow::{Context, Result};
use globset::GlobBuilder;
use serde_json::{Map, Value};

pub(crate) const MANIFEST: &str = "package.json";
const WORKSPACE: &str = "pnpm-workspace.yaml";
/// Each gives versions of packages.
#[rustfmt::skip]
const LISTS: [&str; 9] = [
    "dependencies", "devDependencies", "optionalDependencies", "peerDependencies", "overrides", "resolutions", "catalog", "catalogs", "packageExtensions",
];
const PACKAGE_KEYS: [&str; 6] = [
    "name",
    "version",
    "private",
    "bin",
    "workspaces",
    "peerDependenciesMeta",
];
const PNPM_KEYS: [&str; 5] = [
    "packages",
    "patchedDependencies",
    "onlyBuiltDependencies",
    "allowBuilds",
    "ignoredOptionalDependencies",
];
/// Free text in a lock file, which often holds a link.
pub(crate) const PROSE: [&str; 5] = [
    "funding",
    "deprecated",
    "license",
    "licenses",
    "description",
];

fn parsed(files: Files, folder: &str, name: &str) -> Result<Value> {
    let Some(text) = files.settings(folder, name) else {
        return Ok(Value::Null);
    };
    let value = if name.ends_with(".json") {
        serde_json::from_str(&text).map_err(Into::into)
    } else {
        yaml(&text)
    };
    value.with_context(|| format!("{} cannot be read", path::join(folder, name)))
}

/// The folders of a workspace's packages.
fn members(files: Files, root: &str) -> Vec<String> {
    let [manifest, pnpm] =
        [MANIFEST, WORKSPACE].map(|name| parsed(files, root, name).unwrap_or_default());
    let lists = [
        &manifest["workspaces"],
        &manifest["workspaces"]["packages"],
        &pnpm["packages"],
    ];
    let patterns: Vec<_> = lists
        .into_iter()
        .filter_map(Value::as_array)
        .flatten()
        .filter_map(Value::as_str)
        .collect();
    let matcher = |pattern: &str| {
        let pattern = clean_path(&path::join(root, pattern)).ok()?;
        Some(
            GlobBuilder::new(&pattern)
                .literal_separator(true)
                .build()
                .ok()?
                .compile_matcher(),
        )
    };
    let wanted: Vec<_> = patterns
        .iter()
        .filter_map(|pattern| matcher(pattern))
        .collect();
    let unwanted: Vec<_> = patterns
        .iter()
        .filter_map(|pattern| matcher(pattern.strip_prefix('!')?))
        .collect();
    let folders = files
        .under(root)
        .into_iter()
        .filter(|file| path::name_of(file) == MANIFEST && !file.contains("node_modules/"))
        .map(path::folder_of);
    let is_member = |folder: &&str| {
        wanted.iter().any(|glob| glob.is_match(folder))
            && !unwanted.iter().any(|glob| glob.is_match(folder))
    };
    folders.filter(is_member).map(Into::into).collect()
}

/// The workspace that has this package as a member, or else its own folder.
pub(crate) fn root_of(files: Files, folder: &str) -> String {
    let mut above = path::folders_above(folder);
    above
        .find(|root| members(files, root).iter().any(|member| member == folder))
        .unwrap_or(folder)
        .into()
}

/// `layout` holds the target branch's settings for pnpm.
pub(crate) fn read(
    files: Files,
    root: &str,
    kind: Kind,
    layout: &Map<String, Value>,
) -> Result<Manifests> {
    let mut manifests = Manifests::default();
    let mut keep =
        |folder: &str, name: &str, mut reduced: Map<String, Value>, lists_in: &[&Value]| {
            for holder in lists_in {
                sources::in_versions(&only(holder, &LISTS).into(), &mut manifests.sources);
            }
            reduced.retain(|_, value| *value != Value::Object(Map::new()));
            manifests
                .files
                .insert(path::join(folder, name), Value::from(reduced).to_string());
        };
    let pnpm_keys = [&LISTS[4..], &PNPM_KEYS].concat();
    for folder in members(files, root)
        .iter()
        .map(String::as_str)
        .chain([root])
    {
        let whole = parsed(files, folder, MANIFEST)?;
        let mut reduced = only(&whole, &[&LISTS[..], &PACKAGE_KEYS].concat());
        reduced.insert("pnpm".into(), only(&whole["pnpm"], &pnpm_keys).into());
        keep(folder, MANIFEST, reduced, &[&whole, &whole["pnpm"]]);
    }
    if kind == Kind::Pnpm && files.has(&path::join(root, WORKSPACE)) {
        let whole = parsed(files, root, WORKSPACE)?;
        keep(
            root,
            WORKSPACE,
            only(&whole, &pnpm_keys)
                .into_iter()
                .chain(layout.clone())
                .collect(),
            &[&whole],
        );
    }

    let name = match kind {
        Kind::Npm if files.has(&path::join(root, "npm-shrinkwrap.json")) => "npm-shrinkwrap.json",
        Kind::Npm => "package-lock.json",
        Kind::Pnpm => "pnpm-lock.yaml",
        Kind::YarnClassic | Kind::Yarn => "yarn.lock",
    };
    if let Some(mut text) = files.settings(root, name) {
        if kind == Kind::YarnClassic {
            text = sources::in_classic_lock(&text, &mut manifests.sources)?;
        } else {
            let mut lock = parsed(files, root, name)?;
            drop_prose(&mut lock);
            sources::in_lock(&lock, &mut manifests.sources);
            text = lock.to_string();
        }
        manifests.files.insert(path::join(root, name), text);
    }
    let is_patch = |file: &&str| {
        file.ends_with(".patch")
            && file.contains("patches/")
            && matches!(kind, Kind::Pnpm | Kind::Yarn)
    };
    for file in files.under(root).into_iter().filter(is_patch) {
        manifests
            .files
            .extend(files.text(file).map(|text| (file.into(), text)));
    }
    Ok(manifests)
}

fn drop_prose(value: &mut Value) {
    let Some(fields) = value.as_object_mut() else {
        return;
    };
    let is_a_package = ["version", "resolution"]
        .iter()
        .any(|key| fields.contains_key(*key));
    fields.retain(|key, _| !is_a_package || !PROSE.contains(&key.as_str()));
    fields.values_mut().for_each(drop_prose);
}
