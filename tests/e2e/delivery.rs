//! Delivery leaves one pending review, never a second copy, and never costs a person their text.

mod appending;
mod bitbucket;
mod faults;
mod gitlab;
mod kills;
mod races;

use crate::fake::github::Comment;
use crate::scene::{REPOSITORY, Scene, files_holding, model_running_after, saving};
use crate::support::Run;
use std::sync::mpsc;

const ON_LINE: &str =
    r#"Finding::new(Severity::P1, "gps.c", 43, "Timeout wraps", "After 49 days.")"#;
const ON_FILE: &str =
    r#"Finding::on_file(Severity::P2, "gps.c", "No test covers this", "Add one.")"#;

fn one_finding() -> String {
    saving("One blocker.", &[ON_LINE])
}

/// Takes both kinds of write to deliver: the review, then a thread.
fn two_findings() -> String {
    saving("Two problems.", &[ON_LINE, ON_FILE])
}

fn place(comment: &Comment) -> (&str, Option<u32>, Option<u32>) {
    (comment.side, comment.start_line, comment.line)
}

#[test]
fn every_kind_of_comment_lands_in_one_pending_review() {
    let scene = Scene::two_hunks();
    let findings = [
        ON_LINE,
        ON_FILE,
        r#"Finding::new(Severity::P2, "gps.c", 40..=45, "A range", "Why.")"#,
        r#"Finding::new(Severity::P2, "gps.c", 4, "A deleted line", "Why.").at_base()"#,
        r#"Finding::new(Severity::P3, "gps.c", 4..=5, "A fix", "Why.").suggestion("\tint a; // <b> @c\nint d;")"#,
        r#"Finding::new(Severity::Nit, "gps.c", 44, "Drifted", "Why.").quote("int old46;")"#,
    ];
    let finished = scene.review(&saving("Six problems.", &findings)).exits(0);

    let review = scene.pull.pending();
    assert_eq!(scene.github.writes(), ["create-pending", "add-thread"]);
    assert_eq!(
        (review.comments.len(), &review.commit_id),
        (6, &scene.pull.head())
    );
    assert!(review.body.contains("Six problems."));
    assert_eq!(
        place(review.comment("Timeout wraps")),
        ("RIGHT", None, Some(43))
    );
    assert_eq!(
        place(review.comment("A range")),
        ("RIGHT", Some(40), Some(45))
    );
    assert_eq!(
        place(review.comment("A deleted line")),
        ("LEFT", None, Some(4))
    );
    assert_eq!(place(review.comment("Drifted")), ("RIGHT", None, Some(46)));
    assert_eq!(review.comment("No test covers this").line, None);
    let fix = review.comment("```suggestion\n\tint a; // <b> @c\nint d;\n```");
    assert_eq!(place(fix), ("RIGHT", Some(4), Some(5)));
    finished.says("Timeout wraps").says(&scene.pull.url());
}

#[test]
fn a_suggestion_that_lost_its_lines_cannot_be_applied() {
    let scene = Scene::two_hunks();
    let off_hunk =
        r#"Finding::new(Severity::P2, "gps.c", 20, "Far off", "Why.").suggestion("int fixed;")"#;
    scene.review(&saving("One.", &[off_hunk])).exits(0);
    assert!(
        !scene
            .pull
            .pending()
            .comment("int fixed;")
            .body
            .contains("```suggestion")
    );
}

#[test]
fn a_review_with_no_findings_leaves_its_summary() {
    let scene = Scene::two_hunks();
    scene.review(&saving("Nothing to mend.", &[])).exits(0);
    let review = scene.pull.pending();
    assert!(
        review.body.contains("Nothing to mend.") && review.comments.is_empty(),
        "{review:#?}"
    );
}

#[test]
fn the_draft_is_stored_before_anything_is_sent() {
    let scene = Scene::two_hunks();
    let (run, (report, stored)) = (scene.env.path("run"), mpsc::channel());
    scene.github.intercept_first("create-pending", move || {
        report
            .send(files_holding(&run, "Made while running"))
            .unwrap();
        None
    });
    let finding =
        r#"Finding::new(Severity::P1, "gps.c", 43, ["Made while", "running"].join(" "), "Why.")"#;
    scene.review(&saving("One.", &[finding])).exits(0);
    let record = scene.env.path("run/record");
    assert!(
        stored
            .try_recv()
            .unwrap()
            .iter()
            .any(|path| !path.starts_with(&record))
    );
}

#[test]
fn our_unedited_draft_is_copied_and_then_replaced() {
    let scene = Scene::two_hunks();
    scene.review(&two_findings()).exits(0);
    let (run, (report, copies)) = (scene.env.path("again"), mpsc::channel());
    scene.github.intercept_first("delete-comment", move || {
        report
            .send(
                ["Two problems.", "After 49 days.", "Add one."]
                    .map(|text| files_holding(&run, text)),
            )
            .unwrap();
        None
    });

    scene
        .review_again(&saving("Second thoughts.", &[]))
        .exits(0);
    assert!(
        copies
            .try_recv()
            .unwrap()
            .iter()
            .all(|files| !files.is_empty())
    );
    assert!(scene.pull.pending().body.contains("Second thoughts."));
    assert_eq!(
        scene.github.writes()[2..],
        ["delete-comment", "delete-comment", "create-pending"]
    );
}

#[test]
fn our_draft_is_refused_once_a_person_has_touched_it() {
    let scene = Scene::two_hunks();
    scene.review(&two_findings()).exits(0);
    let (pull, ours) = (&scene.pull, scene.pull.pending());
    let comment = ours.comment("Timeout wraps");
    let is_refused = || {
        let before = pull.reviews();
        scene.review_again(&one_finding()).exits(1).says("--append");
        assert_eq!((pull.reviews(), scene.github.writes().len()), (before, 2));
    };

    for edited in [
        comment.body.replace("49", "50"),
        format!("{}\nI agree.", comment.body),
    ] {
        pull.edit_comment(comment.id, &edited);
        is_refused();
    }
    pull.edit_comment(comment.id, &comment.body);

    pull.edit_summary(&format!("Thanks! {}", ours.body));
    is_refused();
    pull.edit_summary(&ours.body);

    for added in ["And this.", &comment.body] {
        let id = pull.add_comment("gps.c", 30, added);
        is_refused();
        pull.delete_comment(id);
    }

    pull.delete_comment(comment.id);
    is_refused();
}

#[test]
fn an_edit_during_the_review_keeps_both_drafts() {
    let scene = Scene::two_hunks();
    scene.review(&one_finding()).exits(0);
    let (pull, id) = (scene.pull.clone(), scene.pull.pending().comments[0].id);
    let model = model_running_after(
        move || pull.edit_comment(id, "In my words."),
        &saving("Newer.", &[ON_FILE]),
    );

    scene.review_by(&model).exits(6).says("host deliver");
    assert_eq!(scene.pull.pending().comments[0].body, "In my words.");
    assert_eq!(scene.github.writes(), ["create-pending"]);

    scene.pull.submit("");
    scene.deliver("by-model").exits(0);
    assert_eq!(
        scene.pull.pending().comment("No test covers this").path,
        "gps.c"
    );
}

#[test]
fn a_draft_started_during_the_review_is_left_alone() {
    let scene = Scene::two_hunks();
    let pull = scene.pull.clone();
    let model = model_running_after(move || pull.start_draft("Mine."), &one_finding());
    scene.review_by(&model).exits(6);
    assert_eq!(scene.pull.pending().body, "Mine.");
    assert!(scene.github.writes().is_empty());
    assert!(
        scene
            .env
            .read("by-model/report.md")
            .contains("Timeout wraps")
    );
}

#[test]
fn append_adds_threads_and_touches_nothing_else() {
    let scene = Scene::two_hunks();
    scene.pull.start_draft("My summary.");
    scene.pull.add_comment("gps.c", 30, "My comment.");
    let mine = scene.pull.pending();
    let deleted = r#"Finding::new(Severity::P2, "gps.c", 4, "A deleted line", "Why.").at_base()"#;
    let range = r#"Finding::new(Severity::P2, "gps.c", 40..=45, "A range", "Why.")"#;
    scene
        .review(&saving("Three.", &[range, deleted, ON_FILE]))
        .arg("--append")
        .exits(0);
    scene.deliver("run").arg("--append").exits(0);

    let review = scene.pull.pending();
    assert_eq!(scene.github.writes(), ["add-thread"; 3]);
    assert_eq!(
        (review.id, &review.body, &review.comments[0]),
        (mine.id, &mine.body, &mine.comments[0])
    );
    assert_eq!(
        place(review.comment("A range")),
        ("RIGHT", Some(40), Some(45))
    );
    assert_eq!(
        place(review.comment("A deleted line")),
        ("LEFT", None, Some(4))
    );
    assert_eq!(review.comment("No test covers this").line, None);

    scene.review_again(&one_finding()).exits(1);
    assert_eq!(scene.pull.pending(), review);
}

#[test]
fn deliver_never_makes_a_second_copy() {
    let scene = Scene::two_hunks();
    scene.review(&two_findings()).arg("--dry-run").exits(0);
    assert!(scene.github.writes().is_empty());
    let summary = scene.env.json("run/summary.json");
    let id = summary["run"].as_str().unwrap();

    scene.deliver(id).exits(0);
    let delivered = scene.pull.pending();
    assert_eq!(delivered.comments.len(), 2);
    scene.deliver("run").exits(0);
    assert_eq!(scene.pull.reviews(), [delivered]);

    scene.pull.submit("");
    scene.deliver("run").exits(0);
    scene.deliver(id).exits(0);
    assert_eq!(scene.github.writes(), ["create-pending", "add-thread"]);
}

#[test]
fn deliver_knows_a_submitted_review_that_kept_no_marker() {
    let scene = Scene::two_hunks();
    scene.review(&saving("Nothing to mend.", &[])).exits(0);
    scene.pull.submit("Looks good.");
    scene.deliver("run").exits(0);
    assert_eq!(scene.github.writes(), ["create-pending"]);
}

#[test]
fn deliver_does_not_bring_back_a_comment_that_a_person_deleted() {
    let scene = Scene::two_hunks();
    scene.review(&two_findings()).exits(0);
    scene
        .pull
        .delete_comment(scene.pull.pending().comment("No test covers this").id);
    scene.deliver("run").exits(0);
    assert_eq!(scene.pull.pending().comments.len(), 1);
}

#[test]
fn a_marker_in_a_strangers_comment_counts_for_nothing() {
    let scene = Scene::two_hunks();
    let thread = scene.pull.add_comment("gps.c", 4, "An earlier thread.");
    scene.pull.submit("");
    scene.review(&one_finding()).exits(0);
    let copied = scene.pull.pending().comments[0].body.clone();
    scene.pull.discard();
    scene.pull.reply(thread, "stranger", &copied);

    scene.deliver("run").exits(0);
    assert_eq!(scene.pull.pending().comments[0].body, copied);
}

#[test]
fn an_ordinary_push_delivers_on_the_reviewed_commit() {
    let scene = Scene::two_hunks();
    let reviewed = scene.pull.head();
    scene.review(&two_findings()).arg("--dry-run").exits(0);
    scene.push_ten_lines();
    scene.deliver("run").exits(0);

    let review = scene.pull.pending();
    let comment = review.comment("Timeout wraps");
    assert_eq!(
        (&review.commit_id, &comment.commit_id, comment.line),
        (&reviewed, &reviewed, Some(43))
    );
    assert_eq!(review.comments.len(), 2);
}

#[test]
fn append_after_a_push_lands_on_no_wrong_line() {
    let scene = Scene::two_hunks();
    let finding = r#"Finding::new(Severity::P1, "gps.c", 4, "Near the top", "Why.")"#;
    scene
        .review(&saving("One.", &[finding]))
        .arg("--dry-run")
        .exits(0);
    scene.pull.start_draft("Mine.");
    // Line 4 is still inside a hunk, but now holds other code.
    scene.push_ten_lines();
    scene.deliver("run").arg("--append").exits(0);
    assert_eq!(scene.pull.pending().comment("Near the top").line, None);
}

#[test]
fn a_force_push_does_not_cost_the_earlier_draft() {
    let scene = Scene::two_hunks();
    scene.review(&one_finding()).exits(0);
    let earlier = scene.pull.pending();
    scene
        .review_again(&two_findings())
        .arg("--dry-run")
        .exits(0);
    scene
        .repo
        .git(&["commit", "-q", "--amend", "-m", "Reworded"]);
    scene.pull.push(&scene.repo.git(&["rev-parse", "HEAD"]));
    scene.deliver("again").exits(6);
    assert_eq!(scene.pull.reviews(), [earlier]);
}

#[test]
fn a_renamed_repository_is_followed() {
    let scene = Scene::two_hunks();
    let old_url = scene.pull.url();
    scene.github.rename(REPOSITORY, "acme/explorer");
    scene
        .review_as(&old_url, "run", &two_findings())
        .exits(0)
        .says("acme/explorer");
    assert_eq!(scene.pull.pending().comments.len(), 2);

    scene.review_again(&one_finding()).arg("--dry-run").exits(0);
    scene.github.rename("acme/explorer", "globex/explorer");
    scene.deliver("again").exits(0);
    assert_eq!(scene.pull.pending().comments.len(), 1);
}
