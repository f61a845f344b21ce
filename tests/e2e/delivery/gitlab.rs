//! What only GitLab does: it prepares diffs late, collapses them, shows a reviewer's state, and has parts for members.

use super::{ON_FILE, ON_LINE, one_finding, two_findings};
use crate::scene::{finding, saving};
use crate::site::{Kind, Site};
use crate::support::Run;
use serde_json::json;

fn site() -> Site {
    Site::two_hunks(Kind::GitLab)
}

#[test]
fn a_merge_request_that_is_still_being_prepared_is_waited_for() {
    let site = site();
    site.drafts().state().gitlab.unprepared = ("sha", 2);
    site.review("run", &one_finding()).arg("--dry-run").exits(0);
    site.drafts().state().gitlab.unprepared = ("diff_refs", 4);
    site.env.host(&["deliver", "run"]).exits(0);
    assert_eq!(site.the_one_with("Timeout wraps").last, Some(43));
}

#[test]
fn a_collapsed_patch_takes_notes_and_one_that_is_too_large_does_not() {
    // The line is unchanged, and a line above it is added, so it has two different numbers.
    let site = Site::new(
        Kind::GitLab,
        |base| base.write("gps.c", "int a;\nint b;\nint c;\n"),
        |head| head.write("gps.c", "int new1;\nint new2;\nint b;\nint c;\n"),
    );
    let deleted = finding("P2", 1, "Deleted") + ".at_base()";
    let draft = saving(
        "Four.",
        &[
            &finding("P1", 2, "Added"),
            &finding("P1", 3, "Unchanged"),
            &deleted,
            ON_FILE,
        ],
    );
    let on_lines = [Some(2), Some(3), Some(1)];
    for (listed, lines, file) in [
        (
            json!({"diff": "", "collapsed": true, "too_large": false}),
            on_lines,
            "gps.c",
        ),
        (json!({"diff": ""}), on_lines, ""),
        (
            json!({"diff": "", "collapsed": false, "too_large": true}),
            [None; 3],
            "",
        ),
    ] {
        site.drafts().state().gitlab.in_place_of_patches = Some(listed);
        site.browser().discard();
        site.review("run", &draft).arg("--force").exits(0);
        assert_eq!(
            ["Added", "Unchanged", "Deleted"].map(|title| site.the_one_with(title).last),
            lines
        );
        assert_eq!(site.the_one_with("No test covers this").path, file);
    }
}

#[test]
fn a_draft_that_would_change_a_reviewers_state_waits_for_their_yes() {
    let site = site();
    let state = || site.drafts().state().gitlab.reviewer_state;
    site.review("run", &two_findings())
        .arg("--dry-run")
        .exits(0);
    for before in ["requested_changes", "reviewed", "unreviewed"] {
        site.drafts().state().gitlab.reviewer_state = Some(before);
        site.env
            .host(&["deliver", "run"])
            .exits(6)
            .says("--start-review");
        assert_eq!((state(), site.writes()), (Some(before), 0));
    }
    site.env
        .host(&["deliver", "run", "--start-review"])
        .exits(0);
    assert_eq!(state(), Some("review_started"));

    // Deleting the last draft moves the state too, so a replacement also waits.
    site.drafts().state().gitlab.reviewer_state = Some("requested_changes");
    site.review("again", &saving("New.", &[ON_LINE]))
        .arg("--force")
        .exits(6)
        .says("requested changes");
    site.env.host(&["deliver", "again", "--append"]).exits(0);
    assert_eq!(state(), Some("requested_changes"));
    site.review("third", &one_finding())
        .args(["--force", "--start-review"])
        .exits(0);
    assert_eq!(state(), Some("review_started"));
}

#[test]
fn a_draft_that_leaves_a_reviewers_state_as_it_is_does_not_wait() {
    let site = site();
    for state in ["approved", "review_started"] {
        site.drafts().state().gitlab.reviewer_state = Some(state);
        site.review("run", &one_finding()).arg("--force").exits(0);
        assert_eq!(site.drafts().state().gitlab.reviewer_state, Some(state));
    }
}

#[test]
fn issues_and_pipelines_that_are_for_members_reach_the_model_only_where_every_reader_is_one() {
    let site = site();
    for (visibility, level, is_shown) in [
        ("public", "enabled", true),
        ("public", "private", false),
        ("internal", "private", false),
        ("private", "private", true),
    ] {
        for key in ["issues_access_level", "builds_access_level"] {
            site.drafts().state().gitlab.project[key] = level.into();
        }
        site.drafts().state().gitlab.project["visibility"] = visibility.into();
        let message = site.first_message(&site.url);
        let shown = ["From the tracker.", "unit-tests"].map(|text| message.contains(text));
        assert_eq!(shown, [is_shown; 2], "{visibility} {level}");
    }
}

#[test]
fn an_internal_note_or_a_confidential_issue_never_reaches_the_model() {
    let site = site();
    // Older servers call an internal note confidential.
    for key in ["internal", "confidential"] {
        for is_hidden in [false, true] {
            let note = json!({"id": 900, "body": "Between us.", "author": {"username": "colleague"}, "system": false, key: is_hidden, "created_at": "2026-01-01T00:00:00Z"});
            site.drafts().state().gitlab.more_discussions = vec![json!({"notes": [note]})];
            site.drafts().state().gitlab.is_issue_confidential = is_hidden;
            let message = site.first_message(&site.url);
            let shown = ["Between us.", "From the tracker."].map(|text| message.contains(text));
            assert_eq!(shown, [!is_hidden; 2], "{key}");
        }
    }
}

#[test]
fn only_a_pipeline_of_the_head_or_of_its_merge_counts() {
    let site = site();
    let merge = site.repo.git(&[
        "commit-tree",
        "-m",
        "Merge",
        "-p",
        "main",
        "-p",
        "HEAD",
        "HEAD^{tree}",
    ]);
    for (commit, counts) in [
        (site.repo.git(&["rev-parse", "main"]), false),
        (merge, true),
    ] {
        site.drafts().state().gitlab.pipeline_commit = Some(commit);
        assert_eq!(
            site.first_message(&site.url).contains("unit-tests: failed"),
            counts
        );
    }
}

#[test]
fn a_job_that_may_fail_or_was_not_meant_to_run_is_not_listed_as_a_failure() {
    let site = site();
    site.drafts().state().gitlab.statuses.extend([
        json!({"name": "job-lint", "status": "failed", "allow_failure": true}),
        json!({"name": "job-deploy", "status": "manual", "allow_failure": true}),
        json!({"name": "job-nightly", "status": "skipped", "allow_failure": false}),
    ]);
    let message = site.first_message(&site.url);
    assert!(
        message.contains("unit-tests: failed") && !message.contains("job-"),
        "{message}"
    );
}
