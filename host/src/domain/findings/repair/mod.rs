//! What `host apply` would write for a finding: its fix, and its test.

mod merge;
pub(crate) mod patch;

pub(crate) use merge::{Conflict, FileFix, merge};

use super::draft::Finding;
use super::ledger::LedgerEntry;
use crate::domain::change::diff;
use crate::domain::change::path::file_name::is_build_file;
use crate::domain::change::pull_request::{ReviewedCode, Revision};
use crate::domain::proof::receipt::Receipt;
use std::collections::BTreeMap;

/// An empty file has no rows, and a patch needs a hunk.
const EMPTY_HUNK: &str = "@@ -0,0 +0,0 @@\n";

pub(crate) fn has_a_fix(entry: &LedgerEntry, receipts: &[Receipt]) -> bool {
    (entry.finding.suggestion.is_some() && entry.finding.lines.is_some())
        || entry.evidence(receipts).fixed.is_some()
}

/// A patch to the reviewed head, and the run that it comes from. A suggestion that never ran has none.
pub(crate) struct Repair<'a> {
    pub patch: String,
    pub run: Option<&'a Receipt>,
}

/// A finding's fix and its test. Where the two ran together, that is the very patch which ran.
pub(crate) fn repairs_for<'a>(
    entry: &'a LedgerEntry,
    receipts: &'a [Receipt],
    code: &dyn ReviewedCode,
) -> Vec<Repair<'a>> {
    let of_run = |run: &'a Receipt| {
        // At a later head, a model's own hunks could fit another place. The host's have full context and true numbers.
        let patch = if run.commit == code.pr().head_sha {
            run.patch.clone()?
        } else {
            let is_new = |file: &str| code.text(file, Revision::Head).is_none();
            let is_new_for_tests = |file: &str| is_new(file) && !run.code_diffs.contains_key(file);
            with_headers(run, &run.code_diffs, &is_new)
                + &with_headers(run, &run.test_diffs, &is_new_for_tests)
        };
        (!patch.is_empty()).then_some(Repair {
            patch,
            run: Some(run),
        })
    };
    let evidence = entry.evidence(receipts);
    let is_suggested_instead = entry.finding.suggestion.is_some() && evidence.fix_check.is_none();
    if let Some(run) = evidence.fixed.filter(|_| !is_suggested_instead) {
        return Vec::from_iter(of_run(run));
    }
    let old = code.text(&entry.finding.path, Revision::Head);
    let Some(patch) = old.and_then(|old| suggestion_as_patch(&entry.finding, &old)) else {
        return vec![];
    };
    let test = evidence
        .failing()
        .filter(|run| run.code_edits.is_empty())
        .and_then(of_run);
    [Repair { patch, run: None }]
        .into_iter()
        .chain(test)
        .collect()
}

/// The finding's suggestion as a patch to `old`, its file at the head.
pub(crate) fn suggestion_as_patch(finding: &Finding, old: &str) -> Option<String> {
    let suggestion = finding.suggestion.as_ref()?;
    let lines = finding.lines?;
    let rows: Vec<_> = old.split_inclusive('\n').collect();
    let above = rows.get(..(lines.first as usize).checked_sub(1)?)?.concat();
    let below = rows.get(lines.last as usize..)?.concat();
    let newline = if rows.first().is_some_and(|row| row.ends_with("\r\n")) {
        "\r\n"
    } else {
        "\n"
    };
    let replacement: String = suggestion
        .lines()
        .map(|line| format!("{line}{newline}"))
        .collect();
    let hunks = diff::unified(
        old.as_bytes(),
        format!("{above}{replacement}{below}").as_bytes(),
    )
    .text;
    Some(format!("--- a/{0}\n+++ b/{0}\n{hunks}", finding.path))
}

/// Some of a run's stored hunks, by file, as one patch that says which files it adds and deletes.
pub(crate) fn with_headers(
    run: &Receipt,
    hunks: &BTreeMap<String, String>,
    is_new: &dyn Fn(&str) -> bool,
) -> String {
    let given = run
        .patch
        .as_deref()
        .and_then(|given| patch::parse(given).ok())
        .unwrap_or_default();
    let is_deleted = |file: &String| {
        let last = given
            .iter()
            .rfind(|part| part.old.as_ref().or(part.new.as_ref()) == Some(file));
        last.is_some_and(|part| part.new.is_none())
    };
    let of_file = |(file, hunks): (&String, &String)| {
        let headers = headers(file, !is_new(file), !is_deleted(file));
        headers + if hunks.is_empty() { EMPTY_HUNK } else { hunks }
    };
    hunks.iter().map(of_file).collect()
}

/// One file's change, as git writes it. None stands for no such file.
pub(crate) fn git_patch(file: &str, old: Option<&str>, new: Option<&str>) -> String {
    if old == new {
        return String::new();
    }
    let hunks = diff::unified(
        old.unwrap_or_default().as_bytes(),
        new.unwrap_or_default().as_bytes(),
    )
    .text;
    // Only git's own header can give a mode, or speak of an empty file.
    let mut patch = format!("diff --git a/{file} b/{file}\n");
    patch += match (old, new) {
        (None, Some(text)) if is_a_script(text) => "new file mode 100755\n",
        (None, _) => "new file mode 100644\n",
        (_, None) => "deleted file mode 100644\n",
        _ => "",
    };
    if !hunks.is_empty() {
        patch += &(headers(file, old.is_some(), new.is_some()) + &hunks);
    }
    patch
}

/// The two lines that start a file's part of a patch.
pub(crate) fn headers(file: &str, is_there_before: bool, is_there_after: bool) -> String {
    let name = |side: &str, is_there: bool| {
        if is_there {
            format!("{side}/{file}")
        } else {
            "/dev/null".into()
        }
    };
    format!(
        "--- {}\n+++ {}\n",
        name("a", is_there_before),
        name("b", is_there_after)
    )
}

/// Whether a new file with this text is made executable, in a test run and in a work tree alike.
pub(crate) fn is_a_script(text: &str) -> bool {
    // A Rust file may start with an attribute.
    text.starts_with("#!") && !text.starts_with("#![")
}

/// Such a file may run without anyone starting it: in an editor, a hook, a build or CI.
pub(crate) fn needs_a_typed_yes(path: &str, text: &str) -> bool {
    path.split('/').any(|part| part.starts_with('.')) || is_build_file(path) || is_a_script(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dot_files_and_build_scripts_need_a_typed_yes() {
        for path in [
            ".envrc",
            ".github/workflows/a.yml",
            "a/build.rs",
            "Makefile",
            "vite.config.ts",
            "tests/conftest.py",
            "ci.sh",
        ] {
            assert!(needs_a_typed_yes(path, ""), "{path}");
        }
        assert!(
            needs_a_typed_yes("scripts/release", "#!/bin/sh")
                && needs_a_typed_yes("go", "#! /bin/sh")
        );
        assert!(
            !needs_a_typed_yes("src/config.rs", "#![no_std]")
                && !needs_a_typed_yes("tests/test_build.py", "")
        );
    }
}
