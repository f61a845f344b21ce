//! Sorts what a patch does into tests and code. A failing run may add only the first, and a fix only the second.

use crate::adapters::git::{Edits, Files};
use crate::adapters::symbols::Symbols;
use crate::domain::change::diff;
use crate::domain::change::path;
use crate::domain::proof::test_edit::{self, FileEdit, ParsedFile};
use crate::util::text;
use anyhow::Result;
use regex::Regex;
use std::collections::BTreeMap;

/// Each map is by path, and a file with tests beside its code can be in all four.
#[derive(Default)]
pub(crate) struct SortedEdits {
    pub test_hashes: BTreeMap<String, String>,
    pub code_hashes: BTreeMap<String, String>,
    pub test_diffs: BTreeMap<String, String>,
    pub code_diffs: BTreeMap<String, String>,
}

/// `files` is the unpatched revision.
pub(crate) fn sort(
    edits: &Edits,
    files: Files,
    is_test_only: &dyn Fn(&str) -> bool,
    symbols: &Symbols,
) -> Result<SortedEdits> {
    let mut sorted = SortedEdits::default();
    for (file, new) in edits {
        let old = files.text(file).unwrap_or_default();
        let whole = new.clone().unwrap_or_default();
        let only_tests = || FileEdit {
            tests: Some(whole.clone()),
            changes_code: false,
            without_new_tests: old.clone(),
        };
        let edit = if is_test_only(file)
            || (path::name_of(file) == "CMakeLists.txt"
                && test_edit::only_registers_tests(&old, &whole))
        {
            only_tests()
        } else if let Some(edit) = beside_the_code(file, &old, &whole, files, symbols)? {
            edit
        } else {
            FileEdit {
                tests: None,
                changes_code: true,
                without_new_tests: whole.clone(),
            }
        };
        let hunks =
            |before: &str, after: &str| diff::unified(before.as_bytes(), after.as_bytes()).text;
        let between = if edit.changes_code {
            &edit.without_new_tests
        } else {
            &old
        };
        if let Some(tests) = &edit.tests {
            sorted
                .test_hashes
                .insert(file.clone(), text::digest([tests]));
            sorted
                .test_diffs
                .insert(file.clone(), hunks(between, &whole));
        }
        if edit.changes_code {
            sorted
                .code_hashes
                .insert(file.clone(), text::digest([between]));
            sorted.code_diffs.insert(file.clone(), hunks(&old, between));
        }
    }
    Ok(sorted)
}

/// Whether a file can hold tests beside code.
pub(crate) fn may_hold_both(file: &str) -> bool {
    file.ends_with(".rs") || file.ends_with("_test.go")
}

/// None for a file that can hold no such tests, or that does not parse.
pub(crate) fn beside_the_code(
    file: &str,
    old: &str,
    new: &str,
    files: Files,
    symbols: &Symbols,
) -> Result<Option<FileEdit>> {
    if !may_hold_both(file) {
        return Ok(None);
    }
    let is_all_tests = is_rust_test_module(file, files);
    let [old_text, new_text] = [old, new].map(|text| {
        if is_all_tests {
            format!("#[cfg(test)] mod tests {{\n{text}\n}}")
        } else {
            text.into()
        }
    });
    let (Some(old_items), Some(new_items)) = (
        symbols.test_items(file, &old_text)?,
        symbols.test_items(file, &new_text)?,
    ) else {
        return Ok(None);
    };
    let mut edit = test_edit::compare(
        ParsedFile {
            text: &old_text,
            items: &old_items,
        },
        ParsedFile {
            text: &new_text,
            items: &new_items,
        },
    );
    if is_all_tests {
        edit.without_new_tests = new.into();
    }
    Ok(Some(edit))
}

/// Whether its parent declares it as `#[cfg(test)] mod NAME;`, or so declares a module above it.
pub(crate) fn is_rust_test_module(file: &str, files: Files) -> bool {
    let Some(module) = file
        .strip_suffix(".rs")
        .map(|module| module.trim_end_matches("/mod"))
    else {
        return false;
    };
    [module]
        .into_iter()
        .chain(path::folders_above(module))
        .any(|module| {
            let (folder, name) = (
                path::folder_of(module),
                regex::escape(path::name_of(module)),
            );
            let Ok(declared) = Regex::new(&format!(r"(?m)^\s*#\[cfg\(test\)\]\s*mod {name};"))
            else {
                return false;
            };
            let parents = ["lib.rs", "main.rs", "mod.rs"].map(|name| path::join(folder, name));
            parents
                .into_iter()
                .chain([format!("{folder}.rs")])
                .any(|parent| {
                    files
                        .text(&parent)
                        .is_some_and(|text| declared.is_match(&text))
                })
        })
}
