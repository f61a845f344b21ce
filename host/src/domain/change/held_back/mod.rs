//! The changed files whose diffs no model is shown, and why.
//!
//! Only the operator, the target branch or a file's content can hold it back. What the author alone claims, by a name,
//! a folder or a first line, counts for nothing.

mod generated;
mod unread;
pub(crate) mod untracked;

pub(crate) use unread::{LeftOut, Unread};

use super::lock_change::{LockChange, LockChanges};
use super::path::file_name::{self, Format, ending_of, format_of, is_among};
use super::pull_request::{Change, ChangedFile, FileKind, ReviewedCode, Revision};
use crate::util::text;
use std::collections::HashMap;
use unread::BULK_DATA_BYTES;

const MINIFIED_LINE_BYTES: usize = 400;
const MINIFIED_STATEMENTS: usize = 50;

/// The reason for each file that is held back, by path.
pub(crate) type HeldBack<'a> = HashMap<&'a str, Unread>;

pub(crate) fn files_of<'a>(code: &'a dyn ReviewedCode, lock_changes: &LockChanges) -> HeldBack<'a> {
    let mut held_back = HeldBack::new();
    for file in &code.pr().files {
        let cause = match lock_changes.get(file.path.as_str()) {
            Some(change) => cause_of_lock_file(file, change),
            None => cause_of(file, |at| code.text(file.path_at(at), at)),
        };
        if let Some(cause) = cause {
            held_back.insert(&file.path, cause);
        }
    }
    held_back
}

/// Many projects mark their lock file as generated, which says nothing on where its packages come from.
fn cause_of_lock_file(file: &ChangedFile, change: &LockChange) -> Option<Unread> {
    if file.kind == FileKind::Binary || file.facts.is_lfs_pointer {
        Some(Unread::UnreadableSource)
    } else {
        (file.kind == FileKind::Text && change.is_routine()).then_some(Unread::LockFile)
    }
}

/// A reason must hold on both sides, or a rename or one edit could take a file out of the review.
fn cause_of(file: &ChangedFile, text_at: impl Fn(Revision) -> Option<String>) -> Option<Unread> {
    if file.facts.is_excluded {
        Some(Unread::Excluded)
    } else if matches!(file.kind, FileKind::Symlink | FileKind::Submodule) {
        None
    } else if file.facts.is_marked_generated {
        Some(Unread::Generated)
    } else if file.kind == FileKind::Binary {
        Some(cause_of_no_text(file))
    } else if file.facts.is_lfs_pointer && !file.facts.was_text {
        let hides_code = file_name::is_code_or_manifest(&file.path);
        Some(if hides_code {
            Unread::UnreadableSource
        } else {
            Unread::LfsPointer
        })
    } else if may_be_a_lock_file(&file.path) {
        // The host cannot tell whether this change is routine, and the file's tool may call it generated.
        None
    } else if stays_generated(file, &text_at) {
        Some(Unread::Generated)
    } else if is_bulk_data(file, &text_at) {
        Some(Unread::BulkData)
    } else {
        None
    }
}

fn cause_of_no_text(file: &ChangedFile) -> Unread {
    let was_source = file.facts.was_text && format_of(file.path_at(Revision::Base)) != Format::Data;
    if was_source || file_name::is_named_as_source(&file.path) || may_be_a_lock_file(&file.path) {
        Unread::UnreadableSource
    } else if file.facts.is_too_large {
        cause_of_too_large(&file.path)
    } else {
        Unread::Binary
    }
}

/// For a file that is over the limit on text. Nothing but its name is known, and one with no ending may be a script.
pub(crate) fn cause_of_too_large(path: &str) -> Unread {
    if file_name::is_named_as_source(path) || may_be_a_lock_file(path) || ending_of(path).is_empty()
    {
        Unread::UnreadableSource
    } else {
        Unread::TooLarge
    }
}

fn may_be_a_lock_file(path: &str) -> bool {
    file_name::is_lock_file(path) || is_among(ending_of(path), "lock lockb")
}

/// Whether the file says at the base that it is generated, and the change leaves that as it is.
fn stays_generated(file: &ChangedFile, text_at: impl Fn(Revision) -> Option<String>) -> bool {
    let says_generated = |at| {
        text_at(at).is_some_and(|content| {
            generated::has_header(&content) || is_minified(&file.path, &content)
        })
    };
    file.previous_path.is_none()
        && says_generated(Revision::Base)
        && (file.change == Change::Removed || says_generated(Revision::Head))
}

fn is_minified(path: &str, content: &str) -> bool {
    if !is_among(ending_of(path), "js mjs cjs css") {
        return false;
    }
    // One long line of data does not make the code around it minified.
    let is_licence = |line: &&str| {
        ["/*", "*", "//"]
            .iter()
            .any(|start| line.trim_start().starts_with(start))
    };
    let code = content.lines().filter(|line| !is_licence(line));
    let in_short_lines: usize = code
        .map(str::len)
        .filter(|length| *length < MINIFIED_LINE_BYTES)
        .sum();
    let statements = content.matches([';', '}']).count();
    statements >= MINIFIED_STATEMENTS
        && in_short_lines < content.len() / 100
        && content
            .lines()
            .any(|line| line.len() >= MINIFIED_LINE_BYTES)
}

fn is_bulk_data(file: &ChangedFile, text_at: impl Fn(Revision) -> Option<String>) -> bool {
    let latest = if file.change == Change::Removed {
        Revision::Base
    } else {
        Revision::Head
    };
    file.patch.len() > BULK_DATA_BYTES
        && ending_of(&file.path) == ending_of(file.path_at(Revision::Base))
        && text_at(latest).is_some_and(|content| holds_records(&file.path, &content))
}

/// Whether the content is the data that the name promises. Settings are JSON objects, so an object is no bulk data.
fn holds_records(path: &str, content: &str) -> bool {
    let is_json = || serde_json::from_str::<serde::de::IgnoredAny>(content).is_ok();
    let most_lines = |fits: &dyn Fn(&str) -> bool| {
        content.lines().filter(|line| fits(line)).count() * 2 > content.lines().count()
    };
    match ending_of(path).to_lowercase().as_str() {
        "json" => content.trim_start().starts_with('[') && is_json(),
        "geojson" => is_json(),
        "jsonl" | "ndjson" => most_lines(&|line| line.starts_with(['{', '['])),
        "log" => {
            most_lines(&|line| text::start_of(line, 40).matches(char::is_numeric).count() >= 6)
        }
        "csv" | "tsv" | "psv" => most_lines(&is_row),
        _ => false,
    }
}

/// Whether a line has several fields, or is one bare value. A statement's last semicolon parts no fields.
fn is_row(line: &str) -> bool {
    line.trim()
        .trim_end_matches(';')
        .contains([',', '\t', ';', '|'])
        || !line.contains([' ', '(', '{', '}'])
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::change::content::ChangeFacts;
    use crate::domain::samples::SampleCode;

    fn modified(path: &str) -> ChangedFile {
        ChangedFile {
            path: path.into(),
            ..SampleCode::at("head").pr.files.remove(0)
        }
    }

    fn cause_of_added(path: &str, content: &str) -> Option<Unread> {
        let file = ChangedFile {
            change: Change::Added,
            patch: content.into(),
            ..modified(path)
        };
        cause_of(&file, |at| (at == Revision::Head).then(|| content.into()))
    }

    #[test]
    fn a_rename_or_a_new_kind_of_content_takes_no_source_out_of_the_review() {
        let of = |file: ChangedFile, text: &str| cause_of(&file, |_| Some(text.into()));
        let renamed = |path: &str| ChangedFile {
            change: Change::Renamed,
            previous_path: Some("a.c".into()),
            ..modified(path)
        };
        assert_eq!(
            of(modified("a.c"), "// @generated"),
            Some(Unread::Generated)
        );
        assert_eq!(of(renamed("b.c"), "// @generated"), None);
        assert_eq!(of(renamed("Cargo.lock"), ""), None);
        let was_text = |is_lfs_pointer| ChangeFacts {
            was_text: true,
            is_lfs_pointer,
            ..Default::default()
        };
        assert_eq!(
            of(
                ChangedFile {
                    facts: was_text(true),
                    ..modified("a.c")
                },
                ""
            ),
            None
        );
        let garbled = ChangedFile {
            kind: FileKind::Binary,
            facts: was_text(false),
            ..renamed("OWNERS")
        };
        assert_eq!(of(garbled, ""), Some(Unread::UnreadableSource));
    }

    #[test]
    fn what_only_the_author_claims_holds_nothing_back() {
        let code = "steal();\nint a;\n".repeat(40_000);
        assert_eq!(
            cause_of_added("a.c", &format!("// @generated\n{code}")),
            None
        );
        assert_eq!(cause_of_added("a.js", &code.replace('\n', "")), None);
        for path in [
            "a.min.js",
            "a.pb.go",
            "vendor/a.c",
            "node_modules/a.js",
            "a.lock",
            "a.csv",
            "a.log",
        ] {
            assert_eq!(cause_of_added(path, &code), None, "{path}");
        }
    }

    #[test]
    fn a_lock_file_that_the_host_cannot_read_is_shown_or_is_a_gap() {
        for path in ["tool.lock", "composer.lock", "Package.resolved"] {
            assert_eq!(
                cause_of(&modified(path), |_| Some("# @generated".into())),
                None,
                "{path}"
            );
        }
        let binary = ChangedFile {
            kind: FileKind::Binary,
            ..modified("bun.lockb")
        };
        assert_eq!(cause_of(&binary, |_| None), Some(Unread::UnreadableSource));
    }

    #[test]
    fn many_records_are_bulk_data_and_a_few_are_shown() {
        let objects = r#"{"id": 1},"#.repeat(20_000);
        for (path, content) in [
            ("a.csv", "1,Ada Lovelace\n".repeat(20_000)),
            ("a.csv", "0.25\n".repeat(40_000)),
            ("a.jsonl", "{\"id\": 1}\n".repeat(20_000)),
            ("a.log", "2026-01-01 12:00 started\n".repeat(20_000)),
            ("a.json", format!("[{objects}{{}}]")),
        ] {
            assert_eq!(
                cause_of_added(path, &content),
                Some(Unread::BulkData),
                "{path}"
            );
        }
        assert_eq!(cause_of_added("a.csv", "1,Ada\n"), None);
        assert_eq!(
            cause_of_added("package.json", &format!("{{\"padding\": [{objects}{{}}]}}")),
            None
        );
    }

    #[test]
    fn code_that_cannot_be_shown_is_a_gap_and_other_files_are_not() {
        let is_gap = |file: ChangedFile| cause_of(&file, |_| None).unwrap().is_gap();
        let too_large = ChangeFacts {
            is_too_large: true,
            ..Default::default()
        };
        for (path, expected) in [
            ("run.js", true),
            ("run", true),
            ("film.mp4", false),
            ("rows.csv", false),
        ] {
            let file = ChangedFile {
                kind: FileKind::Binary,
                facts: too_large.clone(),
                ..modified(path)
            };
            assert_eq!(is_gap(file), expected, "{path}");
        }
        let pointer = ChangeFacts {
            is_lfs_pointer: true,
            ..Default::default()
        };
        for (path, expected) in [("run.py", true), ("weights.json", false)] {
            assert_eq!(
                is_gap(ChangedFile {
                    facts: pointer.clone(),
                    ..modified(path)
                }),
                expected,
                "{path}"
            );
        }
        let generated = ChangeFacts {
            is_marked_generated: true,
            ..too_large
        };
        assert!(!is_gap(ChangedFile {
            kind: FileKind::Binary,
            facts: generated,
            ..modified("parser.c")
        }));
    }
}
