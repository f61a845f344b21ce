//! Small edits to the changed lines. One that no test notices marks a line that no test holds in place.

mod aimed;
mod change;
mod crash;
mod crash_code;
mod edit;
mod hunk_shape;
pub(crate) mod outline;
#[cfg(test)]
mod tests;
mod tokens;
mod undo;

use crate::domain::change::diff::{self, Edit};
use crate::domain::change::path::file_name::{is_build_file, is_under};
use crate::domain::change::path::folder_name::is_foreign;
use crate::util::text::without_spaces;
use change::{Change, Side};
use edit::Kind;
pub(crate) use edit::{Replacement, TrialEdit};
use hunk_shape::Shape;
use outline::Outline;
use std::collections::HashSet;
use std::ops::Range;
use tokens::Family;

/// Nobody expects tests of what lies in these.
const UNTESTED_FOLDERS: &str =
    "docs doc examples example scripts benches bench benchmarks playground fuzz";
/// Deeper in a project, a folder of such a name is often a part of the product.
const DEVELOPERS_FOLDERS: [&str; 4] = ["tools/", "tasks/", "xtask/", "."];
/// Go builds a file that ends so only on that system.
const OTHER_SYSTEMS: [&str; 4] = ["_windows.go", "_darwin.go", "_plan9.go", "_js.go"];
const MAX_FILE_BYTES: usize = 1 << 20;
const EDITS_A_PLACE: usize = 3;

/// A file of code that the change adds, edits or removes. Its text is empty where it does not exist.
#[derive(Default)]
pub(crate) struct ChangedFile {
    pub path: String,
    pub base: String,
    pub head: String,
    /// Of the head. None where no parser reads it.
    pub outline: Option<Outline>,
    /// The parser may find fault with a sound file.
    pub syntax_errors: Option<usize>,
    /// The bytes of the head that hold tests.
    pub tests: Vec<Range<usize>>,
}

/// In the order in which to try them.
pub(crate) fn of(files: &[ChangedFile]) -> Vec<TrialEdit> {
    let mut compared = Vec::new();
    let mut removed_lines = HashSet::new();
    for file in files {
        if file.head.len().max(file.base.len()) <= MAX_FILE_BYTES {
            let hunks = diff::edits_between(file.base.as_bytes(), file.head.as_bytes());
            let lines = Vec::from_iter(file.base.lines());
            let removed = hunks.iter().flat_map(|hunk| hunk.before.clone());
            removed_lines.extend(removed.map(|line| without_spaces(lines[line as usize])));
            compared.push((file, hunks));
        }
    }
    let edits = compared
        .into_iter()
        .flat_map(|(file, hunks)| of_file(file, hunks, &removed_lines));
    in_turns(edits.collect())
}

fn is_untested(path: &str) -> bool {
    is_under(path, UNTESTED_FOLDERS)
        || path.contains("-examples/")
        || path.contains("_examples/")
        || DEVELOPERS_FOLDERS
            .iter()
            .any(|start| path.starts_with(start))
        || is_foreign(path)
        || is_build_file(path)
        || OTHER_SYSTEMS.iter().any(|ending| path.ends_with(ending))
}

fn of_file(
    file: &ChangedFile,
    mut hunks: Vec<Edit>,
    removed_lines: &HashSet<String>,
) -> Vec<TrialEdit> {
    let Some(family) = Family::of(&file.path).filter(|_| !is_untested(&file.path)) else {
        return vec![];
    };
    let change = Change {
        path: &file.path,
        family,
        base: Side::of(family, &file.base),
        head: Side::of(family, &file.head),
        outline: file.outline.as_ref(),
        removed_lines,
    };
    let is_among_tests = |bytes: Range<usize>| {
        let mut tests = file.tests.iter();
        tests.any(|test| test.start <= bytes.end && bytes.start <= test.end)
    };
    hunks.retain(|hunk| !change.cannot_matter(hunk));
    let shaped = Vec::from_iter(hunks.iter().map(|hunk| (hunk, change.shape_of(hunk))));
    let mut of_the_code = Vec::from_iter(&shaped);
    of_the_code.retain(|(hunk, _)| !is_among_tests(change.head.bytes_of(&hunk.after)));
    // What one hunk of a refactoring removes, another adds.
    let rewrites = of_the_code
        .iter()
        .filter(|(_, shape)| *shape == Shape::Rewrite);
    let is_a_refactoring = rewrites.count() > 1;
    let adds_code = |hunk: &Edit| !change.head.indexes_on(&hunk.after).is_empty();
    let gains_code = of_the_code.iter().any(|(hunk, _)| adds_code(hunk));

    let mut edits = Vec::new();
    for (hunk, shape) in shaped {
        if shape == Shape::Types {
            continue;
        }
        let is_worth_undoing = match shape {
            Shape::NewBranch => true,
            // A check that goes while other code comes has most often moved.
            Shape::Edit => !is_a_refactoring && (adds_code(hunk) || !gains_code),
            _ => false,
        };
        let mut own = edits_of(hunk, is_worth_undoing, &change);
        own.retain(|edit| !is_among_tests(edit.replacement.bytes.clone()));
        let mut own = the_first_few(own, hunk);
        own.retain(|edit| !change.is_deprecated(edit.line));
        own.retain(|edit| !change.is_within_exempt_code(edit.replacement.bytes.start));
        edits.extend(own);
    }
    edits
}

fn edits_of(hunk: &Edit, is_worth_undoing: bool, change: &Change) -> Vec<TrialEdit> {
    let mut edits = change.aimed_edits(hunk);
    let conditions = edits.iter().filter(|edit| edit.kind == Kind::Condition);
    let branches = Vec::from_iter(conditions.filter_map(|edit| edit.probe.clone()));
    if is_worth_undoing && let Some(mut undo) = change.undoing(hunk) {
        // Taking a new `if` out is taking its branch away.
        if let Some(first) = branches.first().filter(|_| hunk.before.is_empty()) {
            undo.probe = Some(first.clone());
        }
        edits.push(undo);
    }
    // A condition's own probe crashes there.
    let probed = HashSet::<u32>::from_iter(branches.iter().map(|probe| probe.line));
    let mut crashes = change.crashes(hunk);
    crashes.retain(|crash| crash.kind == Kind::CrashInFunction || !probed.contains(&crash.line));
    edits.extend(crashes);
    edits
}

/// A few for each function of the hunk. A long hunk gets one more for every ten lines.
fn the_first_few(mut edits: Vec<TrialEdit>, hunk: &Edit) -> Vec<TrialEdit> {
    edits.sort_by_key(|edit| (edit.function, edit.kind));
    let places = edits.chunk_by(|one, next| one.function == next.function);
    let most = EDITS_A_PLACE + hunk.after.len() / 10;
    places
        .flat_map(|own| own.iter().take(most).cloned())
        .collect()
}

/// Each function of each hunk has its turn before any has a second.
fn in_turns(edits: Vec<TrialEdit>) -> Vec<TrialEdit> {
    let same_place = |one: &TrialEdit, next: &TrialEdit| {
        (&one.path, one.hunk, one.function) == (&next.path, next.hunk, next.function)
    };
    let places = edits.chunk_by(same_place);
    let mut numbered = Vec::from_iter(places.flat_map(|own| own.iter().enumerate()));
    numbered.sort_by_key(|(turn, _)| *turn);
    numbered.into_iter().map(|(_, edit)| edit.clone()).collect()
}
