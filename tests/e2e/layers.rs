//! Imports point down the layers of docs/architecture.md.

use regex::Regex;
use std::collections::BTreeSet;
use std::path::Path;
use walkdir::WalkDir;

/// Each layer, and those that it may import. No cycle fits this table.
const LAYERS: [(&str, &[&str]); 7] = [
    (
        "cli",
        &["app", "report", "adapters", "config", "domain", "util"],
    ),
    ("app", &["report", "adapters", "config", "domain", "util"]),
    ("report", &["config", "domain", "util"]),
    ("adapters", &["config", "domain", "util"]),
    ("config", &["domain", "util"]),
    ("domain", &["util"]),
    ("util", &[]),
];

/// The layers at which a path in `source` starts, as in `crate::app::x`, `crate::{app::x}` or `super::app::x`.
fn layers_named_in(source: &str) -> BTreeSet<String> {
    let names = LAYERS.map(|(name, _)| name).join("|");
    let path = Regex::new(&format!(
        r"\b(?:crate|host|super)::(?:({names})\b|\{{([^;]*);)"
    ))
    .unwrap();
    let in_group = Regex::new(&format!(r"(?:^|[\s,])({names})\b")).unwrap();
    let mut named = BTreeSet::new();
    for found in path.captures_iter(source) {
        named.extend(found.get(1).map(|name| name.as_str().to_owned()));
        let group = found.get(2).map_or("", |group| group.as_str());
        named.extend(in_group.captures_iter(group).map(|name| name[1].to_owned()));
    }
    named
}

#[test]
fn no_import_points_up() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("host/src");
    let mut checked = BTreeSet::new();
    for file in WalkDir::new(&root)
        .into_iter()
        .map(|entry| entry.unwrap().into_path())
    {
        let relative = file.strip_prefix(&root).unwrap();
        if file.extension().is_none_or(|end| end != "rs")
            || ["lib.rs", "main.rs"].map(Path::new).contains(&relative)
        {
            continue;
        }
        let (layer, allowed) = LAYERS
            .iter()
            .find(|(name, _)| relative.starts_with(name))
            .expect("a file in no layer");
        for named in layers_named_in(&std::fs::read_to_string(&file).unwrap()) {
            assert!(
                named == *layer || allowed.contains(&named.as_str()),
                "{} imports {named}",
                relative.display()
            );
        }
        checked.insert(layer);
    }
    assert_eq!(checked.len(), LAYERS.len());
}

#[test]
fn every_way_to_write_an_import_is_seen() {
    let source =
        "use crate::app::x;\nuse crate::{cli::y,\n report};\nlet z = super::super::config::z();";
    assert!(
        layers_named_in(source)
            .iter()
            .eq(["app", "cli", "config", "report"])
    );
}
