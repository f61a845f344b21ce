//! What makes two reviews the same, so that the second need not be made.
//!
//! The keys are stored in the database and in the markers on a forge. A change to what is hashed, such as a field's
//! name, makes every stored key miss. Raise [`KEY_FORMAT`] with it.

use super::place;
use crate::domain::change::path::FileMode;
use crate::domain::change::pull_request::{ChangedFile, FileKind};
use crate::domain::run::pass::{PassView, Role};
use crate::domain::run::run_row::RunRow;
use crate::util::text;
use serde::Serialize;
use serde_json::{Value, json};
use std::collections::BTreeMap;

/// The version of the way in which the keys are made.
pub(crate) const KEY_FORMAT: u32 = 1;

#[derive(Clone, Debug, Default)]
pub(crate) struct ReviewKeys {
    /// The pull request, wherever it is.
    pub pull: String,
    /// For a range: its key as it was typed, under which earlier releases stored it, where that differs.
    pub former_pull: Option<String>,
    /// From [`Recipe::key`].
    pub recipe: String,
    /// From [`patch_key`].
    pub patch: String,
    /// The pull request or the local branch, to which dismissals belong.
    pub scope: String,
    /// Whether flags narrow it, so that it does not count as the review of its head.
    pub is_partial: bool,
}

/// Ends the id of such a run.
pub(crate) const PARTIAL_MARK: &str = "-part";

impl ReviewKeys {
    /// A run's id is `DATE-TIME-RANDOM-` and then this, so that a marker on a forge tells the keys too.
    pub(crate) fn run_id_suffix(&self) -> String {
        let mark = if self.is_partial { PARTIAL_MARK } else { "" };
        format!("{}{mark}", &self.recipe[..6])
    }

    pub(crate) fn match_run_id(&self, id: &str) -> bool {
        id.splitn(4, '-').nth(3) == Some(&self.run_id_suffix())
    }

    pub(crate) fn match_row(&self, row: &RunRow) -> bool {
        row.recipe == self.recipe && row.patch == self.patch
    }

    /// Gives these keys to a finished review of the whole of `head`, if its own are of an earlier format.
    /// Nothing then shows whether it was made in the same way, so this is only for a caller that does not mind.
    pub(crate) fn lend_to(&self, row: &mut RunRow, head: &str) {
        let is_review_of_head = row.is_finished() && !row.is_partial && row.head == head;
        if is_review_of_head && row.key_format < KEY_FORMAT {
            row.recipe.clone_from(&self.recipe);
            row.patch.clone_from(&self.patch);
        }
    }
}

/// All that shapes a review, apart from the patch.
#[derive(Serialize)]
pub(crate) struct Recipe<'a> {
    pub preset: &'a str,
    pub rules: &'a str,
    pub language: Option<&'a str>,
    pub notes_on_author: Option<&'a str>,
    pub passes: Vec<PassRecipe<'a>>,
    /// The settings that differ from their defaults, by name. A new input goes here, where it changes no stored key.
    pub settings: BTreeMap<String, Value>,
}

#[derive(Serialize)]
pub(crate) struct PassRecipe<'a> {
    pub name: &'a str,
    pub role: Role,
    pub view: PassView,
    /// Only the operator's. A new release's own prompts are no reason to review again.
    pub own_prompt: Option<&'a str>,
    /// The model's name, or a hash of the operator's program.
    pub writer: Option<String>,
}

impl Recipe<'_> {
    pub(crate) fn key(&self) -> String {
        let mut json = json!(self);
        json.sort_all_objects();
        text::digest([json.to_string()])
    }
}

/// A file's mode and blob id, at a revision that has the file.
pub(crate) type FileVersion = Option<(FileMode, String)>;

/// The diff, blind to a rebase. Each file comes with its version at the base, then at the head.
/// `base_text` gives a file's text at the base, by which edits that look alike are told apart.
pub(crate) fn patch_key<'a>(
    files: impl Iterator<Item = (&'a ChangedFile, FileVersion, FileVersion)>,
    base_text: impl Fn(&ChangedFile) -> Option<String>,
) -> String {
    let mut file_keys = Vec::new();
    for (file, base, head) in files {
        // A binary file has no patch to tell its content.
        let is_binary = file.kind == FileKind::Binary;
        let [base, head] = [base, head]
            .map(|version| version.map(|(mode, blob)| (mode, is_binary.then_some(blob))));
        let about = json!([file.path, file.previous_path, base, head]).to_string();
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::samples::SampleCode;

    #[test]
    fn the_recipe_hashes_the_text_of_this_key_format() {
        let recipe = Recipe {
            preset: "mine",
            rules: "Rules",
            language: None,
            notes_on_author: Some("New"),
            passes: vec![PassRecipe {
                name: "a",
                role: Role::Find,
                view: PassView::Diff,
                own_prompt: Some("Look."),
                writer: Some("local/m".into()),
            }],
            settings: [("limits".into(), json!({"turns": 9, "fuel": 1}))].into(),
        };
        let hashed = concat!(
            r#"{"language":null,"notes_on_author":"New","#,
            r#""passes":[{"name":"a","own_prompt":"Look.","role":"find","view":"diff","writer":"local/m"}],"#,
            r#""preset":"mine","rules":"Rules","settings":{"limits":{"fuel":1,"turns":9}}}"#
        );
        assert_eq!((KEY_FORMAT, recipe.key()), (1, text::digest([hashed])));
    }

    #[test]
    fn the_patch_hashes_the_text_of_this_key_format() {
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
        let hashed = [
            text::digest([
                r#"["a.c",null,null,["executable",null]]"#,
                "@@",
                "-old",
                "+new",
                "",
            ]),
            text::digest([r#"["a.c","z",["symlink","22"],["file","33"]]"#, ""]),
        ];
        let key = patch_key(files.into_iter(), |_| Some("old\n".into()));
        assert_eq!((KEY_FORMAT, key), (1, text::digest(hashed)));
    }

    fn keys() -> ReviewKeys {
        ReviewKeys {
            recipe: "abcdef00".into(),
            patch: "12345600".into(),
            ..ReviewKeys::default()
        }
    }

    #[test]
    fn a_run_id_tells_the_recipe_and_whether_flags_narrowed_it() {
        let partial = ReviewKeys {
            is_partial: true,
            ..keys()
        };
        let ids =
            ["abcdef", "abcdef-part", "fedcba"].map(|end| format!("20260101-120000-0a0a0a-{end}"));
        assert_eq!(
            ids.each_ref().map(|id| keys().match_run_id(id)),
            [true, false, false]
        );
        assert_eq!(
            ids.each_ref().map(|id| partial.match_run_id(id)),
            [false, true, false]
        );
    }

    #[test]
    fn keys_are_lent_only_to_a_whole_review_of_this_head_with_keys_of_an_earlier_format() {
        let matches_then = |mut row: RunRow| {
            keys().lend_to(&mut row, "head");
            keys().match_row(&row)
        };
        let earlier = || RunRow {
            head: "head".into(),
            generation: Some(1),
            ..RunRow::default()
        };
        assert!(matches_then(earlier()));
        for row in [
            RunRow {
                key_format: KEY_FORMAT,
                ..earlier()
            },
            RunRow {
                head: "before".into(),
                ..earlier()
            },
            RunRow {
                generation: None,
                ..earlier()
            },
            RunRow {
                is_partial: true,
                ..earlier()
            },
        ] {
            assert!(!matches_then(row.clone()), "{row:?}");
        }
    }
}
