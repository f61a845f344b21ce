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
use crate::domain::change::path::file_name::is_under;
use crate::domain::change::path::folder_name::is_foreign;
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

/// The head of a changed file.
pub(crate) struct Head<'a> {
    pub text: &'a str,
    pub outline: Option<&'a Outline>,
    /// The bytes that hold tests.
    pub tests: &'a [Range<usize>],
    /// What [`lines_lost`] gives for all changed files. Such a line may only have moved here.
    pub lost_lines: &'a HashSet<String>,
}

/// The lines that a file no longer has, without their indentation.
pub(crate) fn lines_lost(base: &str, head: &str) -> Vec<String> {
    let kept = HashSet::<&str>::from_iter(head.lines().map(str::trim));
    let lost = base
        .lines()
        .map(str::trim)
        .filter(|line| !kept.contains(line));
    lost.map(String::from).collect()
}

/// The edits to one changed file.
pub(crate) fn of(path: &str, base: &str, head: &Head) -> Vec<TrialEdit> {
    let Some(family) = Family::of(path) else {
        return vec![];
    };
    if is_under(path, UNTESTED_FOLDERS)
        || path.contains("-examples/")
        || path.contains("_examples/")
        || DEVELOPERS_FOLDERS
            .iter()
            .any(|start| path.starts_with(start))
        || is_foreign(path)
        || OTHER_SYSTEMS.iter().any(|ending| path.ends_with(ending))
        || head.text.len().max(base.len()) > MAX_FILE_BYTES
    {
        return vec![];
    }
    let mut hunks = diff::edits_between(base.as_bytes(), head.text.as_bytes());
    let base = Side::of(family, base);
    let removed = hunks
        .iter()
        .flat_map(|hunk| base.text_of(&hunk.before).lines());
    let change = Change {
        path,
        family,
        removed_lines: removed.map(str::trim).collect(),
        base,
        head: Side::of(family, head.text),
        outline: head.outline,
        lost_lines: head.lost_lines,
    };
    let is_among_tests = |bytes: Range<usize>| {
        let mut tests = head.tests.iter();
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
pub(crate) fn in_turns(edits: Vec<TrialEdit>) -> Vec<TrialEdit> {
    let same_place = |one: &TrialEdit, next: &TrialEdit| {
        (&one.path, one.hunk, one.function) == (&next.path, next.hunk, next.function)
    };
    let places = edits.chunk_by(same_place);
    let mut numbered = Vec::from_iter(places.flat_map(|own| own.iter().enumerate()));
    numbered.sort_by_key(|(turn, _)| *turn);
    numbered.into_iter().map(|(_, edit)| edit.clone()).collect()
}
