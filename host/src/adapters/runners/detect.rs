//! Finds a repository's test runners from the names and manifests of its files. Nothing runs.

use super::{Project, Runner, ctest};
use crate::adapters::git::Files;
use crate::domain::change::path::{self, folder_of, name_of};
use serde_json::Value;
use std::cmp::Reverse;
use std::collections::BTreeSet;

const MAX_PROJECTS: usize = 20;
const MAX_MANIFESTS: usize = 2000;
/// A manifest under one of these is not a project of this repository.
#[rustfmt::skip]
const FOREIGN: [&str; 10] = [
    "node_modules", "vendor", "third_party", "third-party", "testdata", "fixtures", "__fixtures__", "test", "tests", "fuzz",
];
const PYTHON_MANIFESTS: [&str; 4] = ["pyproject.toml", "setup.py", "setup.cfg", "pytest.ini"];

/// The one nearest to the changed files comes first.
pub fn detect(files: Files, changed: &[&str]) -> Vec<Project> {
    let mut paths = files.under("");
    paths.retain(|file| {
        !folder_of(file)
            .split('/')
            .any(|part| FOREIGN.contains(&part) || part.starts_with('.'))
    });
    let mut found = BTreeSet::new();
    let manifests = paths.iter().filter(|file| is_manifest(name_of(file)));
    for manifest in manifests.take(MAX_MANIFESTS) {
        let folder = folder_of(manifest);
        found.extend(
            runners_at(files, manifest)
                .into_iter()
                .map(|runner| Project {
                    runner,
                    folder: folder.into(),
                }),
        );
    }
    if !found.iter().any(|project| project.runner == Runner::Pytest) {
        // Python needs no manifest.
        found.insert(Project {
            runner: Runner::Pytest,
            folder: String::new(),
        });
    }
    let mut projects: Vec<_> = found.into_iter().collect();
    projects.sort_by_cached_key(|project| {
        let own = changed.iter().filter(|file| project.owns(file));
        let (in_its_language, others): (Vec<&&str>, Vec<_>) =
            own.partition(|file| project.runner.is_source(file));
        let depth = path::folders_above(&project.folder).count() as isize;
        let holds_a_change = !in_its_language.is_empty() || !others.is_empty();
        (
            Reverse(!in_its_language.is_empty()),
            Reverse(holds_a_change),
            if holds_a_change { -depth } else { depth },
            Reverse(in_its_language.len()),
        )
    });
    let has_tests =
        |project: &Project| project.runner.compiles() || !project.test_files(files).is_empty();
    projects
        .into_iter()
        .filter(has_tests)
        .take(MAX_PROJECTS)
        .collect()
}

fn is_manifest(name: &str) -> bool {
    PYTHON_MANIFESTS.contains(&name)
        || [
            "requirements.txt",
            "Cargo.toml",
            "go.mod",
            "package.json",
            ctest::LISTS,
        ]
        .contains(&name)
}

fn runners_at(files: Files, manifest: &str) -> Vec<Runner> {
    let (folder, name) = (folder_of(manifest), name_of(manifest));
    let mut above = path::folders_above(folder);
    match name {
        "Cargo.toml" => {
            let is_workspace = |folder| {
                files
                    .settings(folder, name)
                    .is_some_and(|text| text.contains("[workspace"))
            };
            // A path dependency of a plain package is no member, and has its own tests.
            if is_workspace(folder) || !above.any(is_workspace) {
                vec![Runner::Cargo]
            } else {
                vec![]
            }
        }
        "go.mod" => vec![Runner::Go],
        "package.json" => javascript_runners(files, folder),
        ctest::LISTS => {
            let is_top = !above.any(|folder| files.has(&path::join(folder, name)));
            let project = Project {
                runner: Runner::Ctest,
                folder: folder.into(),
            };
            if is_top && !project.test_files(files).is_empty() {
                vec![Runner::Ctest]
            } else {
                vec![]
            }
        }
        _ => vec![Runner::Pytest],
    }
}

fn javascript_runners(files: Files, folder: &str) -> Vec<Runner> {
    let manifest = |folder| {
        files
            .settings(folder, "package.json")
            .and_then(|text| serde_json::from_str::<Value>(&text).ok())
    };
    let own = manifest(folder).unwrap_or_default();
    let entries = files.tree.entries_of(folder, 1000);
    let depends_on = |manifest: &Value, name: &str| {
        ["devDependencies", "dependencies"]
            .iter()
            .any(|list| manifest[list][name].is_string())
    };
    let uses = |name: &str| {
        let is_in_a_script = own["scripts"]
            .as_object()
            .into_iter()
            .flatten()
            .any(|(_, script)| {
                script
                    .as_str()
                    .unwrap_or_default()
                    .split([' ', '/'])
                    .any(|word| word.trim_end_matches(".js") == name)
            });
        let has_settings = entries
            .iter()
            .any(|entry| entry.starts_with(&format!("{name}.config.")));
        depends_on(&own, name) || is_in_a_script || has_settings
    };
    [(Runner::Vitest, "vitest"), (Runner::Jest, "jest")]
        .into_iter()
        .filter(|(_, name)| uses(name))
        .map(|(runner, _)| runner)
        .collect()
}
