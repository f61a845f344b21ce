//! The names and marks by which a runner's files are known.

use crate::adapters::git::Files;
use crate::domain::change::path::{self, folder_of, name_of};
use globset::{Glob, GlobSet};

/// A file under one of these belongs to the tests.
const TEST_FOLDERS: &str =
    "tests __tests__ unittests __snapshots__ testdata test-data test_data __fixtures__";
/// So does one under these, at a project's top. Deeper down, a folder such as django/test or numpy/testing is the product.
const TOP_TEST_FOLDERS: &str = "test testing spec";

/// Globs that a file's name may fit.
#[derive(Default)]
pub(crate) struct Names(GlobSet);

impl Names {
    /// `globs` are set apart by spaces.
    pub(crate) fn of(globs: &str) -> Self {
        let globs = globs
            .split_whitespace()
            .map(|glob| Glob::new(glob).expect("the glob is valid"));
        Self(GlobSet::new(globs).expect("the globs are valid"))
    }

    pub(crate) fn fit(&self, file: &str) -> bool {
        self.0.is_match(name_of(file))
    }
}

#[derive(Default)]
pub(crate) struct Patterns {
    /// Source files in the runner's languages.
    pub sources: Names,
    /// A folder that holds one of these may be a project.
    pub manifests: Names,
    /// Source files that hold only tests, wherever they lie.
    pub tests: Names,
    /// A file of tests holds one of these texts.
    pub test_marks: &'static [&'static str],
    /// Files that set the runner up. They can change any result.
    pub settings: Names,
    /// Files in which only a section does so, each with the start of that section's first line.
    pub settings_sections: &'static [(&'static str, &'static str)],
    /// Files that the build runs or obeys, other than manifests and settings.
    pub build_files: Names,
}

impl Patterns {
    pub(crate) fn is_named_as_test(&self, file: &str) -> bool {
        self.sources.fit(file) && self.tests.fit(file)
    }

    pub(crate) fn has_test_mark(&self, files: Files, file: &str) -> bool {
        let text = files.text(file).unwrap_or_default();
        self.test_marks.iter().any(|mark| text.contains(mark))
    }

    pub(crate) fn is_setting(&self, file: &str) -> bool {
        self.settings.fit(file) && !self.tests.fit(file)
    }

    pub(crate) fn may_hold_settings(&self, file: &str) -> bool {
        self.is_setting(file)
            || self
                .settings_sections
                .iter()
                .any(|(name, _)| *name == name_of(file))
    }

    /// Whether the runner's settings differ between two texts of a file.
    pub(crate) fn changes_settings(&self, file: &str, old: &str, new: &str) -> bool {
        let mut sections = self
            .settings_sections
            .iter()
            .filter(|(name, _)| *name == name_of(file));
        self.is_setting(file)
            || sections.any(|(_, start)| section(old, start) != section(new, start))
    }
}

/// The lines of each section of a TOML, INI or JSON text whose first line starts so.
fn section<'a>(text: &'a str, start: &str) -> Vec<&'a str> {
    let indent_of = |line: &str| line.len() - line.trim_start().len();
    let is_a_table = start.starts_with('[');
    let mut lines = Vec::new();
    let mut open_at = None;
    for line in text.lines().filter(|line| !line.trim().is_empty()) {
        let ends_it = |indent: usize| {
            if is_a_table {
                line.starts_with('[')
            } else {
                indent_of(line) <= indent
            }
        };
        if line.trim_start().starts_with(start) {
            open_at = Some(indent_of(line));
        } else if open_at.is_some_and(ends_it) {
            open_at = None;
        }
        if open_at.is_some() {
            lines.push(line.trim());
        }
    }
    lines
}

/// Whether a file lies in a folder of tests. `files` is the unpatched revision.
pub(crate) fn is_in_a_test_folder(project_folder: &str, files: Files, file: &str) -> bool {
    let is_named = |folder: &str, names: &str| path::file_name::is_among(name_of(folder), names);
    path::folders_above(file).any(|folder| {
        let parent = folder_of(folder);
        let is_at_a_top =
            parent == project_folder || files.has(&path::join(parent, "package.json"));
        is_named(folder, TEST_FOLDERS)
            || (is_named(folder, TOP_TEST_FOLDERS) && (is_at_a_top || !files.has(file)))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_runners_own_section_counts_as_its_settings() {
        let patterns = Patterns {
            settings_sections: &[
                ("pyproject.toml", "[tool.pytest"),
                ("package.json", "\"jest\": {"),
            ],
            ..Patterns::default()
        };
        let toml = "[project]\nversion = '1'\n[tool.pytest.ini_options]\naddopts = '-q'\n[tool.ruff]\nfix = true\n";
        let json = "{\n  \"jest\": {\n    \"bail\": 1\n  },\n  \"version\": \"2\"\n}";
        for (file, text, old, is_changed) in [
            ("a/pyproject.toml", toml, "-q", true),
            ("pyproject.toml", toml, "'1'", false),
            ("pyproject.toml", toml, "true", false),
            ("package.json", json, "bail", true),
            ("package.json", json, "2", false),
        ] {
            assert_eq!(
                patterns.changes_settings(file, text, &text.replace(old, "x")),
                is_changed,
                "{old}"
            );
        }
    }
}
