//! What makes two reviews the same, so that the second need not be made.
//!
//! The keys are stored in the database and in the markers on a forge. So the text that is hashed is a stored
//! format, and is spelled out here: renaming a type must not change it.

use super::place;
use crate::domain::change::path::FileMode;
use crate::domain::change::pull_request::{ChangedFile, FileKind};
use crate::domain::run::pass::{PassView, Role};
use crate::domain::run::run_row::RunRow;
use crate::util::text;
use serde_json::{Value, json};
use std::collections::BTreeMap;

#[derive(Clone, Debug, Default)]
pub struct ReviewKeys {
    /// The pull request, wherever it is.
    pub pull: String,
    /// For a range: its key as it was typed, under which earlier releases stored it, where that differs.
    pub former_pull: Option<String>,
    /// From [`Recipe::key`].
    pub recipe: String,
    /// From [`patch_key`].
    pub patch: String,
    /// The same with no hunk's place, as earlier releases stored it. It can only vouch for a run of the same head.
    pub former_patch: Option<String>,
    /// From [`settings_key`].
    pub settings: Option<String>,
    /// The pull request or the local branch, to which dismissals belong.
    pub scope: String,
    /// Whether flags narrow it, so that it does not count as the review of its head.
    pub is_partial: bool,
}

/// Ends the id of such a run.
pub const PARTIAL_MARK: &str = "-part";

impl ReviewKeys {
    /// A run's id is `DATE-TIME-RANDOM-` and then this, so that a marker on a forge tells the keys too.
    pub fn run_id_suffix(&self) -> String {
        match &self.settings {
            Some(settings) if self.is_partial => {
                format!("{}-{}{PARTIAL_MARK}", &settings[..6], &self.recipe[..6])
            }
            Some(settings) => format!("{}-{}", &settings[..6], &self.recipe[..6]),
            None => self.recipe[..6].into(),
        }
    }

    pub fn match_run_id(&self, id: &str) -> bool {
        id.splitn(4, '-').nth(3) == Some(&self.run_id_suffix())
    }

    /// Whether that run reviewed the patch which `head` has now.
    pub fn match_patch(&self, row: &RunRow, head: &str) -> bool {
        row.patch == self.patch
            || (row.head == head && self.former_patch.as_ref() == Some(&row.patch))
    }

    pub fn match_row(&self, row: &RunRow, head: &str) -> bool {
        row.recipe == self.recipe
            && self.match_patch(row, head)
            && row.settings_key == self.settings
    }
}

/// The passes, who writes their programs, and what they are told. New inputs go into [`settings_key`].
pub struct Recipe<'a> {
    pub preset: &'a str,
    pub rules: &'a str,
    pub language: Option<&'a str>,
    pub notes_on_author: Option<&'a str>,
    pub passes: Vec<PassRecipe<'a>>,
}

pub struct PassRecipe<'a> {
    pub name: &'a str,
    pub role: Role,
    pub view: PassView,
    /// Only the operator's. A new release's own prompts are no reason to review again.
    pub own_prompt: Option<&'a str>,
    /// The model's name, or a hash of the operator's program.
    pub writer: Option<String>,
}

impl Recipe<'_> {
    pub fn key(&self) -> String {
        let mut parts = vec![self.preset.to_owned(), self.rules.to_owned()];
        parts.push(format!(
            "{} {}",
            optional(self.language),
            optional(self.notes_on_author)
        ));
        for pass in &self.passes {
            let role = match pass.role {
                Role::Find => "Find",
                Role::Validate => "Validate",
                Role::Prove => "Prove",
                Role::Reconcile => "Reconcile",
                Role::Tailor => "Tailor",
            };
            let view = match pass.view {
                PassView::Everything => "Everything",
                PassView::Diff => "Diff",
            };
            parts.push(format!("{} {role} {view}", pass.name));
            parts.extend(pass.own_prompt.map(str::to_owned));
            parts.extend(pass.writer.clone());
        }
        text::digest(parts)
    }
}

/// The key for all else that shapes a review. `changed` holds only the settings that differ from their
/// defaults, by name. With none there is no key, as for a run that was stored without one.
pub fn settings_key(changed: &BTreeMap<String, Value>) -> Option<String> {
    if changed.is_empty() {
        return None;
    }
    let mut json = json!(changed);
    json.sort_all_objects();
    Some(text::digest([json.to_string()]))
}

/// A file's mode and blob id, at a revision that has the file.
pub type FileVersion = Option<(FileMode, String)>;

/// The diff, blind to a rebase. Each file comes with its version at the base, then at the head.
/// `base_text` gives a file's text at the base, by which edits that look alike are told apart.
pub fn patch_key<'a>(
    files: impl Iterator<Item = (&'a ChangedFile, FileVersion, FileVersion)>,
    base_text: impl Fn(&ChangedFile) -> Option<String>,
) -> String {
    let mut file_keys = Vec::new();
    for (file, base, head) in files {
        let about = format!(
            "({}, {}, [{}, {}])",
            quoted(&file.path),
            optional(file.previous_path.as_deref()),
            version(file, base),
            version(file, head)
        );
        let places = place::of_hunks(&file.patch, &base_text(file).unwrap_or_default());
        let mut places = places.iter();
        let mut parts = vec![about.as_str()];
        for row in file.patch.split('\n') {
            if row.starts_with("@@") {
                // A rebase changes a hunk's line numbers, so its place stands in for them.
                parts.push("@@");
                parts.extend(places.next().and_then(Option::as_deref));
            } else {
                parts.push(row);
            }
        }
        file_keys.push(text::digest(parts));
    }
    text::digest(file_keys)
}

fn version(file: &ChangedFile, version: FileVersion) -> String {
    let Some((mode, blob)) = version else {
        return optional(None);
    };
    let mode = match mode {
        FileMode::File => "File",
        FileMode::Executable => "Executable",
        FileMode::Symlink => "Symlink",
        FileMode::Submodule => "Submodule",
    };
    // A binary file has no patch to tell its content.
    let content = if file.kind == FileKind::Binary {
        Some(blob.as_str())
    } else {
        None
    };
    optional(Some(&format!("{mode} {}", optional(content))))
}

fn optional(text: Option<&str>) -> String {
    match text {
        Some(text) => format!("Some({})", quoted(text)),
        None => "None".into(),
    }
}

/// As a Rust string literal.
fn quoted(text: &str) -> String {
    format!("{text:?}")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::samples::SampleCode;

    #[test]
    fn the_recipe_hashes_the_released_text() {
        let pass = |name, role, view, own_prompt| PassRecipe {
            name,
            role,
            view,
            own_prompt,
            writer: Some("local/m".into()),
        };
        let passes = vec![
            pass("a", Role::Find, PassView::Diff, Some("Look.")),
            pass("b", Role::Validate, PassView::Everything, None),
            pass("c", Role::Reconcile, PassView::Everything, None),
            pass("d", Role::Tailor, PassView::Everything, None),
        ];
        let recipe = Recipe {
            preset: "mine",
            rules: "Rules",
            language: None,
            notes_on_author: Some("It's \"new\"\n"),
            passes,
        };
        let released = r#"mine|Rules|None Some("It's \"new\"\n")|a Find Diff|Look.|local/m|b Validate Everything|local/m|c Reconcile Everything|local/m|d Tailor Everything|local/m"#;
        assert_eq!(recipe.key(), text::digest(released.split('|')));
    }

    #[test]
    fn the_patch_hashes_the_released_text() {
        let text_file = SampleCode::at("head").pr.files.remove(0);
        let binary = ChangedFile {
            kind: FileKind::Binary,
            previous_path: Some("z".into()),
            patch: String::new(),
            ..text_file.clone()
        };
        let files = [
            (&text_file, None, Some((FileMode::Executable, "11".into()))),
            (
                &binary,
                Some((FileMode::Symlink, "22".into())),
                Some((FileMode::File, "33".into())),
            ),
        ];
        let released = [
            text::digest([
                r#"("a.c", None, [None, Some("Executable None")])"#,
                "@@",
                "-old",
                "+new",
                "",
            ]),
            text::digest([
                r#"("a.c", Some("z"), [Some("Symlink Some(\"22\")"), Some("File Some(\"33\")")])"#,
                "",
            ]),
        ];
        assert_eq!(
            patch_key(files.into_iter(), |_| Some("old\n".into())),
            text::digest(released)
        );
    }

    #[test]
    fn the_settings_key_is_absent_by_default_and_blind_to_order() {
        let key = |limits: Value| settings_key(&BTreeMap::from([("limits".into(), limits)]));
        assert_eq!(settings_key(&BTreeMap::new()), None);
        assert_eq!(
            key(json!({"turns": 9, "fuel": 1})),
            Some(text::digest([r#"{"limits":{"fuel":1,"turns":9}}"#]))
        );
    }

    #[test]
    fn a_run_id_without_a_settings_key_matches_only_where_there_is_none() {
        let plain = ReviewKeys {
            recipe: "abcdef00".into(),
            ..ReviewKeys::default()
        };
        let keyed = ReviewKeys {
            settings: Some("12345600".into()),
            ..plain.clone()
        };
        let ids = [
            "20260101-120000-0a0a0a-abcdef",
            "20260101-120000-0a0a0a-123456-abcdef",
        ];
        assert_eq!(ids.map(|id| plain.match_run_id(id)), [true, false]);
        assert_eq!(ids.map(|id| keyed.match_run_id(id)), [false, true]);
    }
}
