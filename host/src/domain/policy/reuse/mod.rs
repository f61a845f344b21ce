//! Which stored run, if any, a review can start from.

mod keys;
mod place;

pub(crate) use keys::{KEY_FORMAT, PARTIAL_MARK, PassRecipe, Recipe, ReviewKeys, patch_key};

use crate::domain::findings::verdict::Status;
use crate::domain::run::run_row::RunRow;

#[derive(Debug)]
pub(crate) enum StoredRun<'a> {
    /// It reviewed the same patch in the same way, though perhaps at another head.
    Finished(&'a RunRow),
    /// It began this very review, and was cut short.
    Unfinished(&'a RunRow),
    None,
}

/// `runs` are those of the pull request, oldest first. `is_on_disk` says whether a run's folder is still there.
pub(crate) fn find_stored_run<'a>(
    keys: &ReviewKeys,
    head: &str,
    force: bool,
    runs: &'a [RunRow],
    is_on_disk: impl Fn(&RunRow) -> bool,
) -> StoredRun<'a> {
    // Once another patch has been reviewed, the reviews before it lack what was learned since.
    let newest_first = runs.iter().rev().filter(|row| row.is_finished());
    let mut of_this_patch = newest_first.take_while(|row| row.patch == keys.patch);
    let finished = of_this_patch.find(|row| keys.match_row(row) && is_on_disk(row));
    if let Some(row) = finished
        && !force
    {
        return StoredRun::Finished(row);
    }

    let Some(last) = runs.last() else {
        return StoredRun::None;
    };
    let was_cut_short = !last.is_finished() && last.status != Status::Denied;
    if !was_cut_short || last.head != head || !keys.match_row(last) || !is_on_disk(last) {
        return StoredRun::None;
    }
    // Where only --force gets past a finished review, it is also the way to resume a forced one.
    let was_forced_too = finished.is_some();
    if force && (!was_forced_too || last.has_failed_too_often()) {
        return StoredRun::None;
    }
    StoredRun::Unfinished(last)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn unfinished(id: &str) -> RunRow {
        RunRow {
            id: id.into(),
            head: "head".into(),
            status: Status::Incomplete,
            ..RunRow::default()
        }
    }

    fn finished(id: &str) -> RunRow {
        RunRow {
            generation: Some(1),
            status: Status::Complete,
            ..unfinished(id)
        }
    }

    fn found(keys: &ReviewKeys, force: bool, runs: &[RunRow]) -> String {
        match find_stored_run(keys, "head", force, runs, |row| row.id != "gone") {
            StoredRun::Finished(row) => format!("reuse {}", row.id),
            StoredRun::Unfinished(row) => format!("resume {}", row.id),
            StoredRun::None => "fresh".into(),
        }
    }

    fn usual(runs: &[RunRow]) -> String {
        found(&ReviewKeys::default(), false, runs)
    }

    #[test]
    fn the_newest_finished_run_that_fits_is_reused_at_any_head() {
        let other_recipe = RunRow {
            recipe: "deep".into(),
            ..finished("c")
        };
        let rebased = RunRow {
            head: "before".into(),
            ..finished("b")
        };
        assert_eq!(
            usual(&[
                finished("a"),
                rebased,
                other_recipe,
                finished("gone"),
                unfinished("d")
            ]),
            "reuse b"
        );
    }

    #[test]
    fn a_review_of_another_patch_since_ends_reuse() {
        assert_eq!(
            usual(&[
                finished("a"),
                RunRow {
                    patch: "other".into(),
                    ..finished("b")
                }
            ]),
            "fresh"
        );
    }

    #[test]
    fn only_the_last_run_of_this_head_resumes_and_not_after_a_denial() {
        assert_eq!(usual(&[unfinished("a"), unfinished("b")]), "resume b");
        for last in [
            RunRow {
                head: "before".into(),
                ..unfinished("b")
            },
            RunRow {
                status: Status::Denied,
                ..unfinished("b")
            },
            unfinished("gone"),
        ] {
            assert_eq!(usual(&[unfinished("a"), last]), "fresh");
        }
    }

    #[test]
    fn force_starts_afresh_but_resumes_a_forced_run() {
        let forced = |runs: &[RunRow]| found(&ReviewKeys::default(), true, runs);
        assert_eq!(forced(&[finished("a")]), "fresh");
        assert_eq!(forced(&[unfinished("a")]), "fresh");
        assert_eq!(forced(&[finished("a"), unfinished("b")]), "resume b");
        assert_eq!(
            forced(&[
                finished("a"),
                RunRow {
                    starts: 3,
                    ..unfinished("b")
                }
            ]),
            "fresh"
        );
    }
}
