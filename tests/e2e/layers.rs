//! Imports point down the layers of docs/architecture.md, and files form no circle.

mod imports;

use imports::Crate;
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

/// The circles in a library of these files. Its lib.rs declares the modules `a`, `b` and `c`.
fn circles_among(files: &[(&str, &str)]) -> Vec<String> {
    let root = tempfile::tempdir().unwrap();
    let usual = [("lib.rs", "mod a; mod b; mod c;"), ("c.rs", "")];
    for (name, source) in usual.iter().chain(files) {
        let file = root.path().join(name);
        std::fs::create_dir_all(file.parent().unwrap()).unwrap();
        std::fs::write(file, source).unwrap();
    }
    Crate::read(root.path()).circles()
}

#[test]
fn a_planted_circle_is_seen_however_its_import_is_written() {
    let ways = [
        "use crate::a::A;",
        "use super::a::A as Other;",
        "use crate::{c, a::{self, A}};",
        "use crate::a::*;",
        "use crate::a; fn f(_: a::A) {}",
        "fn f() { use crate::a::A; }",
        r#"fn f() { println!("{}", crate::a::A::NAME); }"#,
        "use crate::c::Exported;",
        "#[cfg(test)] mod tests {} use crate::a::A;",
    ];
    for way in ways {
        let circles = circles_among(&[
            ("a.rs", "use crate::b::B; pub struct A;"),
            ("b.rs", way),
            ("c.rs", "pub use crate::a::A as Exported;"),
        ]);
        assert_eq!(circles, ["a.rs -> b.rs -> a.rs"], "{way}");
    }
}

#[test]
fn a_circle_may_pass_through_several_files() {
    let circles = circles_among(&[
        ("a.rs", "use crate::b::B;"),
        ("b.rs", "use crate::c::C;"),
        ("c.rs", "use crate::a::A;"),
    ]);
    assert_eq!(circles, ["a.rs -> b.rs -> c.rs -> a.rs"]);
}

#[test]
fn tests_comments_and_strings_make_no_circle() {
    let ways = [
        "#[cfg(test)] mod tests { use crate::a::A; }",
        "#[cfg(test)] #[allow(unused)] use crate::a::A;",
        "/// See [`crate::a::A`].\nfn f() {}",
        r#"const TEXT: &str = "use crate::a::A;";"#,
    ];
    for way in ways {
        let circles = circles_among(&[("a.rs", "use crate::b::B;"), ("b.rs", way)]);
        assert!(circles.is_empty(), "{way}");
    }
}

#[test]
fn a_parent_may_export_a_child_that_imports_from_it_but_not_use_it() {
    let with_parent = |parent| {
        circles_among(&[
            ("a/mod.rs", parent),
            ("a/child.rs", "use super::Shared; pub struct Child;"),
            ("b.rs", "use crate::a::Child;"),
        ])
    };
    let exports = "mod child; pub use child::Child; struct Shared;";
    assert!(with_parent(exports).is_empty());
    for uses in [
        "mod child; pub use child::Child; struct Shared(Child);",
        "mod child; struct Shared(child::Child);",
    ] {
        assert_eq!(with_parent(uses), ["a/child.rs -> a/mod.rs -> a/child.rs"]);
    }
}

#[test]
fn no_files_form_a_circle() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("host/src");
    let circles = Crate::read(&root).circles();
    assert!(
        circles.is_empty(),
        "move what these files share to a file of its own:\n{}",
        circles.join("\n")
    );
}
