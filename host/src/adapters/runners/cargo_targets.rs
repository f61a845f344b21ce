//! Which of cargo's test binaries holds a test. Its name does not say, so its source file does.

use super::runner::TestRun;
use crate::adapters::git::Files;
use crate::adapters::jail::Shell;
use crate::domain::change::path;
use crate::util::documents::{self, items};
use anyhow::Result;
use regex::Regex;
use serde::Deserialize;
use serde_json::Value;
use std::collections::BTreeMap;
use std::sync::LazyLock;

pub(super) const MANIFEST: &str = "Cargo.toml";
/// A name that is a common word would otherwise build every crate.
const MAX_FILES_A_NAME: usize = 8;

#[derive(Default, Deserialize)]
struct Metadata {
    packages: Vec<Package>,
}

#[derive(Deserialize)]
struct Package {
    manifest_path: String,
    targets: Vec<Target>,
}

#[derive(Deserialize)]
struct Target {
    name: String,
    kind: Vec<String>,
    src_path: String,
    test: bool,
    #[serde(default, rename = "required-features")]
    required_features: Vec<String>,
}

/// What to run in one test binary.
#[derive(Default)]
pub(super) struct Selection {
    /// Its root file.
    pub suite: String,
    pub names: Vec<String>,
    /// Whole modules, each with its last `::`. The root's is empty.
    pub modules: Vec<String>,
}

/// `FILE`, `FILE::NAME` or `NAME`.
pub(super) fn split(test: &str) -> (Option<&str>, Option<&str>) {
    match test.split_once("::") {
        Some((file, name)) if file.ends_with(".rs") => (Some(file), Some(name)),
        None if test.ends_with(".rs") => (Some(test), None),
        _ => (None, Some(test)),
    }
}

pub(super) fn files_of(run: &TestRun, test: &str) -> Vec<String> {
    if let (Some(file), _) = split(test) {
        return Some(run.path(file))
            .into_iter()
            .filter(|file| run.files.has(file))
            .collect();
    }
    let sources = run
        .files
        .under(run.folder)
        .into_iter()
        .filter(|file| file.ends_with(".rs"));
    let texts: Vec<_> = sources
        .filter_map(|file| Some((file, run.files.text(file)?)))
        .collect();
    let function = regex::escape(test.rsplit("::").next().unwrap_or_default());
    // A macro may make the test, or the module around it, from a name that it is given.
    let parent = regex::escape(test.rsplit("::").nth(1).unwrap_or(test));
    for pattern in [
        format!(r"fn\s+{function}\s*\("),
        format!(r"\b{function}\b"),
        format!(r"fn\s+{parent}\s*\("),
    ] {
        let Ok(pattern) = Regex::new(&pattern) else {
            continue;
        };
        let mut found: Vec<_> = texts
            .iter()
            .filter(|(_, text)| pattern.is_match(text))
            .collect();
        found.sort_by_key(|(file, text)| {
            (
                !run.files.edits.contains_key(*file),
                !text.contains("test]"),
            )
        });
        if !found.is_empty() {
            return found
                .into_iter()
                .take(MAX_FILES_A_NAME)
                .map(|(file, _)| file.to_string())
                .collect();
        }
    }
    vec![]
}

/// By the arguments that choose each binary.
pub(super) fn select(run: &TestRun, shell: &mut Shell) -> Result<BTreeMap<Vec<String>, Selection>> {
    let listed = shell
        .ask(&["cargo", "metadata", "--no-deps", "--format-version=1"])?
        .text;
    let metadata: Metadata = listed
        .lines()
        .find_map(|line| serde_json::from_str(line).ok())
        .unwrap_or_default();
    let mut selections = BTreeMap::<_, Selection>::new();
    for test in run.tests {
        for file in files_of(run, test) {
            let file = path::join("/work", &file);
            for (package, target) in targets_of(&metadata, &file, run) {
                let selection = selections
                    .entry(choosing(package, target, run))
                    .or_default();
                selection.suite = target.src_path.trim_start_matches("/work/").into();
                match split(test) {
                    (_, Some(name)) => selection.names.push(name.into()),
                    _ => selection.modules.push(module_of(&file, target)),
                }
            }
        }
    }
    Ok(selections)
}

/// The target whose root it is. Else those nearest above it, which may have it as a module.
fn targets_of<'a>(
    metadata: &'a Metadata,
    file: &str,
    run: &TestRun,
) -> Vec<(&'a Package, &'a Target)> {
    let all = metadata
        .packages
        .iter()
        .flat_map(|package| package.targets.iter().map(move |target| (package, target)));
    let all: Vec<_> = all.filter(|(_, target)| target.test).collect();
    if let Some(own) = all.iter().find(|(_, target)| target.src_path == file) {
        return vec![*own];
    }
    for folder in path::folders_above(file) {
        let mut beside = all.clone();
        beside.retain(|(_, target)| path::folder_of(&target.src_path) == folder);
        let declares = |(_, target): &(&Package, &Target)| {
            let module = module_of(file, target);
            let root = run
                .files
                .text(target.src_path.trim_start_matches("/work/"))
                .unwrap_or_default();
            root.contains(&format!(
                "mod {};",
                module.split("::").next().unwrap_or_default()
            ))
        };
        if beside.iter().any(declares) {
            beside.retain(declares);
        }
        if !beside.is_empty() {
            beside.truncate(MAX_FILES_A_NAME);
            return beside;
        }
    }
    vec![]
}

fn module_of(file: &str, target: &Target) -> String {
    match path::within(path::folder_of(&target.src_path), file) {
        Some(rest) if file != target.src_path => {
            rest.trim_end_matches(".rs")
                .trim_end_matches("/mod")
                .replace('/', "::")
                + "::"
        }
        _ => String::new(),
    }
}

fn choosing(package: &Package, target: &Target, run: &TestRun) -> Vec<String> {
    let kind = match target.kind.first().map_or("", String::as_str) {
        kind @ ("bin" | "test" | "bench" | "example") => format!("--{kind}={}", target.name),
        _ => "--lib".into(),
    };
    let root = run.files.text(target.src_path.trim_start_matches("/work/"));
    let gating = features_that_gate(&root.unwrap_or_default());
    let features = target
        .required_features
        .iter()
        .chain(&gating)
        .map(|feature| format!("--features={feature}"));
    [format!("--manifest-path={}", package.manifest_path), kind]
        .into_iter()
        .chain(features)
        .collect()
}

/// The features without which a file of tests is empty, as its `#![cfg]` lines name them.
fn features_that_gate(text: &str) -> Vec<String> {
    static FEATURE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"feature\s*=\s*"([\w-]+)""#).expect("the pattern is valid"));
    let gates = text.lines().filter(|line| line.starts_with("#![cfg("));
    let plain = gates.filter(|line| !line.contains("not(") && !line.contains("any("));
    let found = plain.flat_map(|line| FEATURE.captures_iter(line));
    found.map(|found| found[1].to_owned()).collect()
}

/// Whether the file is a `[[test]]` with `harness = false`. That is one program, whose exit status is its result.
pub(super) fn has_its_own_harness(files: Files, file: &str) -> bool {
    let mut folders = path::folders_above(file);
    let Some(package) = folders.find(|folder| files.has(&path::join(folder, MANIFEST))) else {
        return false;
    };
    let text = files
        .settings(package, MANIFEST)
        .filter(|text| text.contains("harness"));
    let manifest = documents::toml(&text.unwrap_or_default()).unwrap_or_default();
    let own_path = path::within(package, file).unwrap_or_default();
    let is_its_root = |target: &Value| match (target["path"].as_str(), target["name"].as_str()) {
        (Some(root), _) => root.trim_start_matches("./") == own_path,
        (None, Some(name)) => {
            own_path == format!("tests/{name}.rs") || own_path == format!("tests/{name}/main.rs")
        }
        (None, None) => false,
    };
    items(&manifest["test"]).any(|target| target["harness"] == false && is_its_root(target))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_feature_that_a_file_cannot_do_without_is_turned_on() {
        let text = "#![cfg(all(feature = \"a\", feature=\"b-c\"))]\n#![cfg(not(feature = \"d\"))]\n#[cfg(feature = \"e\")]\n";
        assert_eq!(features_that_gate(text), ["a", "b-c"]);
    }
}
