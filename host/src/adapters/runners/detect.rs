//! Finds a repository's projects from a profile, or from the names and manifests of its files. Nothing runs.

use super::ardupilot::{Autotest, SUITES};
use super::commands::Commands;
use super::project::Project;
use super::runner::{BuiltIn, Runner};
use crate::adapters::git::Files;
use crate::config::{Harness, Profile};
use crate::domain::change::path::{self, folder_of};
use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::sync::{Arc, LazyLock};

const MAX_PROJECTS: usize = 20;
const MAX_MANIFESTS: usize = 2000;
/// A manifest under one of these is a sample, or is only for tests.
const NO_PROJECTS: &str = "third-party test tests fuzz";

static BUILT_IN: LazyLock<Vec<Arc<dyn Runner>>> = LazyLock::new(|| {
    let mut registered: Vec<_> = inventory::iter::<BuiltIn>.into_iter().collect();
    registered.sort_by_key(|runner| runner.rank);
    registered.iter().map(|runner| (runner.open)()).collect()
});

/// What a program is told that it can build. `files` are the target branch's.
pub(crate) fn targets(profile: &Profile, files: Files, changed: &[&str]) -> Vec<String> {
    match profile.harness {
        Harness::BuiltIn if profile.targets.is_empty() => {
            detect(files, changed).iter().map(Project::target).collect()
        }
        Harness::BuiltIn => {
            let projects = profile.targets.iter().filter_map(|target| built_in(target));
            projects.map(|project| project.target()).collect()
        }
        _ if !profile.targets.is_empty() => profile.targets.clone(),
        Harness::Command => vec![profile.name.clone()],
        Harness::Ardupilot => SUITES.iter().map(|(suite, _)| suite.to_string()).collect(),
    }
}

/// The project that a program's target names. `known` are the [`targets`].
pub(crate) fn project_for(profile: &Profile, known: &[String], target: &str) -> Option<Project> {
    let is_known = known.iter().any(|name| name == target);
    let runner: Arc<dyn Runner> = match profile.harness {
        Harness::BuiltIn if is_known => return built_in(target),
        Harness::Ardupilot if is_known => Arc::new(Autotest::new(profile, target)),
        Harness::Command if is_known || Commands::takes_target(profile, target) => {
            Arc::new(Commands::new(profile, target))
        }
        _ => return None,
    };
    Some(Project {
        runner,
        folder: String::new(),
    })
}

/// Reads `RUNNER` or `RUNNER:FOLDER`.
fn built_in(target: &str) -> Option<Project> {
    let (name, folder) = target.split_once(':').unwrap_or((target, ""));
    Some(Project {
        runner: BUILT_IN
            .iter()
            .find(|runner| runner.name() == name)?
            .clone(),
        folder: path::clean_path(folder).ok()?,
    })
}

/// The one nearest to the changed files comes first.
fn detect(files: Files, changed: &[&str]) -> Vec<Project> {
    let is_hidden = |file: &str| folder_of(file).split('/').any(|part| part.starts_with('.'));
    let mut paths = files.under("");
    paths.retain(|file| !path::folder_name::is_foreign(file) && !is_hidden(file));
    paths.retain(|file| !path::file_name::is_under(file, NO_PROJECTS));

    let mut projects = Vec::new();
    for runner in BUILT_IN.iter() {
        let manifests = paths
            .iter()
            .filter(|file| runner.patterns().manifests.fit(file));
        let mut folders: BTreeSet<_> = manifests
            .take(MAX_MANIFESTS)
            .map(|file| folder_of(file))
            .collect();
        folders.retain(|folder| runner.is_project(files, folder));
        if folders.is_empty() && runner.needs_no_manifest() {
            folders.insert("");
        }
        projects.extend(folders.into_iter().map(|folder| Project {
            runner: runner.clone(),
            folder: folder.into(),
        }));
    }
    projects.sort_by_cached_key(|project| {
        let own: Vec<_> = changed.iter().filter(|file| project.owns(file)).collect();
        let sources = own.iter().filter(|file| project.is_source(file)).count();
        let depth = path::folders_above(&project.folder).count() as isize;
        // Of those that hold a change the innermost is nearest, and of the others the outermost.
        let distance = if own.is_empty() { depth } else { -depth };
        (sources == 0, own.is_empty(), distance, Reverse(sources))
    });
    let has_tests = |project: &Project| {
        let is_named_as_test =
            |file: &&str| project.owns(file) && project.runner.patterns().is_named_as_test(file);
        project.runner.compiles()
            || paths.iter().any(is_named_as_test)
            || !project.test_files(files).is_empty()
    };
    projects
        .into_iter()
        .filter(has_tests)
        .take(MAX_PROJECTS)
        .collect()
}
