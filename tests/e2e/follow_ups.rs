//! A new head gets a review that knows the earlier ones.

use crate::fake::model::FakeModel;
use crate::scene::{Scene, finding, first_asked, judging, saving, script, sixty_lines};
use crate::support::Run;

const RULING: &str = r#""Mended" => rule(Ruling::Resolved), "Half" => rule(Ruling::Partial), "Contested" => rule(Ruling::Disputed),"#;

fn review(scene: &Scene, found: &[(&str, u32)], arms: &str) -> FakeModel {
    review_with(scene, found, arms, &[])
}

fn review_with(scene: &Scene, found: &[(&str, u32)], arms: &str, flags: &[&str]) -> FakeModel {
    let findings: Vec<_> = found
        .iter()
        .map(|(title, line)| finding("P2", *line, title))
        .collect();
    let primary = saving(
        "Found.",
        &findings.iter().map(String::as_str).collect::<Vec<_>>(),
    );
    let previous = r#"if get_pr().open_findings.iter().any(|it| it.sources[0] == "earlier") { read_file_at("gps.c", Revision::Previous)?; }"#;
    let model = FakeModel::start(script(&[
        ("primary", primary),
        ("validate", previous.to_owned() + &judging(arms)),
    ]));
    scene.by_panel(&model).args(flags).exits(0);
    model
}

fn push(scene: &Scene, changed: &[u32]) {
    scene.pull.push(
        &scene
            .repo
            .write("gps.c", sixty_lines(changed))
            .commit("Again"),
    );
}

fn three_pushes(between: impl Fn(&Scene)) {
    let scene = Scene::two_hunks();
    review(
        &scene,
        &[
            ("Mended", 2),
            ("Half", 4),
            ("Contested", 5),
            ("Standing `x_y`", 43),
        ],
        "",
    );
    let contested = scene.pull.pending().comment("Contested").id;
    scene.pull.submit("");
    scene.pull.reply(contested, "author", "That is by design.");

    between(&scene);
    push(&scene, &[2, 4, 43]);
    let model = review(&scene, &[("Standing `x_y`", 43), ("New", 44)], RULING);
    assert!(
        first_asked(&model, "validate")
            .first
            .contains("Reply from author: That is by design.")
    );
    let pending = scene.pull.pending();
    let rulings = pending.comment("Earlier findings");
    assert!(
        pending.comments.len() == 2
            && rulings.line.is_none()
            && pending.comment("New").line == Some(44),
        "{pending:#?}"
    );
    for told in [
        "**resolved** · P2 · Mended",
        "**partial** · P2 · Half",
        "**disputed** · P2 · Contested",
        "**still open** · P2 · Standing",
    ] {
        assert!(rulings.body.contains(told), "{told} in {}", rulings.body);
    }
    scene.pull.submit("");

    between(&scene);
    push(&scene, &[2, 4, 5, 43]);
    review(&scene, &[("New", 44)], RULING);
    let pending = scene.pull.pending();
    let body = &pending.comments[0].body;
    assert!(
        pending.comments.len() == 1
            && body.matches("\n- ").count() == 4
            && !body.contains("Mended"),
        "{pending:#?}"
    );
}

#[test]
fn three_pushes_show_all_four_rulings_and_no_repeat() {
    three_pushes(|_| {});
}

#[test]
fn markers_alone_are_memory_enough() {
    three_pushes(|scene| std::fs::remove_dir_all(scene.env.home(".local/state")).unwrap());
}

#[test]
fn a_replaced_drafts_live_findings_are_delivered_again_at_their_new_lines() {
    let scene = Scene::two_hunks();
    review(&scene, &[("Mended", 4), ("Standing", 43)], "");
    scene.push_ten_lines();
    review(&scene, &[], RULING);
    let pending = scene.pull.pending();
    let lines: Vec<_> = pending
        .comments
        .iter()
        .map(|comment| comment.line)
        .collect();
    assert!(
        lines == [Some(53), None] && pending.comments[0].body.contains("Standing"),
        "{pending:#?}"
    );
}

#[test]
fn a_finding_that_the_person_deleted_is_never_raised_again() {
    let scene = Scene::two_hunks();
    review(&scene, &[("Unwanted", 4), ("Standing", 43)], "");
    scene
        .pull
        .delete_comment(scene.pull.pending().comment("Unwanted").id);
    scene.pull.submit("");
    for changed in [[2, 4, 43], [3, 4, 43]] {
        push(&scene, &changed);
        let model = review(&scene, &[("Unwanted", 4)], "");
        assert!(
            first_asked(&model, "primary")
                .first
                .contains("(the maintainer rejected it) gps.c:4: Unwanted")
        );
        assert!(!format!("{:?}", scene.pull.pending()).contains("Unwanted"));
    }
}

#[test]
fn a_marker_in_anothers_comment_counts_for_nothing() {
    let scene = Scene::two_hunks();
    review(&scene, &[("Standing", 43)], "");
    let comment = scene.pull.pending().comment("Standing").clone();
    let id = comment
        .body
        .split(" id=")
        .nth(1)
        .unwrap()
        .split(' ')
        .next()
        .unwrap();
    scene.pull.submit("");
    let marker = comment
        .body
        .rsplit("\n\n")
        .next()
        .unwrap()
        .replace(id, "rulings");
    scene.pull.reply(
        comment.id,
        "author",
        &format!("- `{id}` **resolved**\n\n{marker}"),
    );
    push(&scene, &[2, 4, 43]);
    review(&scene, &[], "");
    assert!(
        scene
            .pull
            .pending()
            .comment("Earlier findings")
            .body
            .contains("**still open**")
    );
}

#[test]
fn a_new_defect_with_an_old_title_is_new_and_a_persons_addition_dismisses_nothing() {
    let scene = Scene::two_hunks();
    review(&scene, &[("Null check", 4)], "");
    let comment = scene.pull.pending().comment("Null check").clone();
    scene.pull.edit_comment(
        comment.id,
        &format!("{}\n\nPlease mend this first.", comment.body),
    );
    scene.pull.submit("");
    push(&scene, &[2, 4, 43]);
    review(
        &scene,
        &[("Null check", 43)],
        r#"_ if it.sources[0] == "earlier" => rule(Ruling::Resolved),"#,
    );
    let pending = scene.pull.pending();
    assert!(
        pending.comments[0].line == Some(43) && pending.comments[1].body.contains("**resolved**"),
        "{pending:#?}"
    );
}

#[test]
fn a_dry_run_settles_nothing_and_erases_nothing() {
    let scene = Scene::two_hunks();
    review(&scene, &[("Mended", 4)], "");
    review_with(&scene, &[], "", &["--dry-run", "--force"]);
    push(&scene, &[2, 4, 43]);
    review(&scene, &[], "");
    assert_eq!(scene.pull.pending().comments[0].line, Some(4));

    scene.pull.submit("");
    push(&scene, &[3, 4, 43]);
    review_with(&scene, &[], RULING, &["--dry-run"]);
    push(&scene, &[4, 5, 43]);
    review(&scene, &[], "");
    assert!(
        scene
            .pull
            .pending()
            .comment("Earlier findings")
            .body
            .contains("**still open**")
    );
    scene.pull.submit("");
    review_with(&scene, &[], "", &["--major-only"]);
    assert!(scene.pull.pending().comments.is_empty());
}

#[test]
fn a_stored_draft_is_brought_up_to_date_before_it_is_sent() {
    let scene = Scene::two_hunks();
    review(&scene, &[("Unwanted", 4), ("Standing", 43)], "");
    push(&scene, &[2, 4, 43]);
    review_with(&scene, &[], "", &["--dry-run"]);
    scene
        .pull
        .delete_comment(scene.pull.pending().comment("Unwanted").id);
    scene.pull.submit("");
    assert!(review(&scene, &[], "").asked().is_empty());
    let pending = scene.pull.pending();
    assert!(
        pending.comments.len() == 1 && !pending.comments[0].body.contains("Unwanted"),
        "{pending:#?}"
    );
}
