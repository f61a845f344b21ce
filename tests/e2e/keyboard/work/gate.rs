//! `--fail-on` passes no work that nobody read, and forgets no finding.

use super::{Desk, unread, with_a_fix};
use crate::fake::model::FakeModel;
use crate::keyboard::id_in;
use crate::scene::{Scene, first_asked, judging, saving, script, sixty_lines};
use crate::support::Run;

const SKIPPING_B: &str = r#"let mut draft = Draft::new("Fine.").reviewed_all();
    draft.reviewed.retain(|path| path != "b.c");"#;

#[test]
fn a_gap_gives_2_on_every_run_and_what_was_read_is_still_delivered() {
    let scene = Scene::new(
        |base| base,
        |head| {
            head.write("gps.c", sixty_lines(&[]))
                .write("b.c", "int b;\n")
                .write("a.png", "\0")
        },
    );
    let program = format!(
        "{SKIPPING_B} save_draft_review(draft.finding({}))?;",
        with_a_fix()
    );
    let gate = || {
        let mut review = scene.review(&program);
        review.args(["--fail-on", "p0"]);
        review
    };
    gate()
        .exits(2)
        .says("Not reviewed: b.c (no pass named it)")
        .says("--fail-on does not pass");
    let draft = scene.pull.pending();
    assert_eq!(draft.comments.len(), 2);
    assert!(draft.comment("What Draftbox saw").body.contains("`b.c`"));
    assert!(
        draft.body.find("`b.c`").unwrap() < draft.body.find("`a.png`").unwrap(),
        "{}",
        draft.body
    );
    assert!(
        scene
            .env
            .read("run/report.md")
            .contains("`b.c` (no pass named it)")
    );

    let board = scene.env.host(&["board"]).exits(0).stdout;
    assert!(
        std::fs::read_to_string(board.trim())
            .unwrap()
            .contains("files unread: 1")
    );

    gate().arg("--quiet").exits(2).says("b.c");
    scene.push_ten_lines();
    assert_eq!(unread(&mut gate(), 2), ["a.png: binary", "b.c: unnamed"]);
    scene.review(&program).exits(0);
}

#[test]
fn what_nobody_expects_to_be_reviewed_is_named_and_passes() {
    let desk = Desk::new();
    desk.repo.git(&["checkout", "-q", "main"]);
    desk.repo
        .write(".gitattributes", "gen/* linguist-generated\n")
        .write("go.sum", "a.io/a v1.0.0 h1:a\n")
        .commit("More");
    desk.repo.git(&["checkout", "-q", "-B", "topic"]);
    desk.repo
        .write("gen/a.c", "int a;\n")
        .write("go.sum", "a.io/a v1.1.0 h1:b\n")
        .write("logo.png", "\0");
    desk.repo
        .write("rows.csv", "1,Ada\n".repeat(30_000))
        .write("lib/imu.c", "int b;\n")
        .commit("Work");
    desk.repo
        .write("gps.c", "int c;\n")
        .write("server.log", "up\n")
        .write(".env", "A=1\n");
    let no_rows = r#"assert!(get_pr().files.iter().all(|file| !file.patch.contains("Ada")));"#;
    let model = FakeModel::start(script(&[(
        "primary",
        no_rows.to_owned() + &saving("Nothing.", &[]),
    )]));
    let expected = [
        "gen/a.c: generated",
        "go.sum: lock_file",
        "lib/imu.c: excluded",
        "logo.png: binary",
        "rows.csv: bulk_data",
        ".env: secret",
        "server.log: not_source",
    ];
    assert_eq!(
        unread(
            desk.by(&model)
                .args(["--exclude", "lib", "--fail-on", "p3"]),
            0
        ),
        expected
    );
    assert!(
        model
            .asked()
            .iter()
            .all(|asked| !asked.first.contains("1,Ada"))
    );
}

#[test]
fn a_reused_run_names_what_is_left_out_now() {
    let desk = Desk::new();
    let model = FakeModel::start(script(&[]));
    assert_eq!(
        unread(desk.by(&model).args(["--fail-on", "p1"]), 0),
        [""; 0]
    );
    let asked = model.asked().len();

    desk.repo.write("lib/imu.c", "int hidden;\n").git(&[
        "update-index",
        "--skip-worktree",
        "lib/imu.c",
    ]);
    for _ in 0..2 {
        assert_eq!(
            unread(desk.by(&model).args(["--fail-on", "p1"]), 2),
            ["lib/imu.c: overlooked_source"]
        );
    }
    desk.repo.write("lib/imu.c", "int imu;\n");
    assert_eq!(
        unread(desk.by(&model).args(["--fail-on", "p1"]), 0),
        [""; 0]
    );
    assert_eq!(model.asked().len(), asked);
}

#[test]
fn a_file_that_the_target_no_longer_calls_generated_is_reviewed_after_all() {
    let desk = Desk::new();
    desk.repo.write("lib/imu.c", "int shown;\n").commit("Work");
    let with_attributes = |attributes: &str| {
        desk.repo.git(&["checkout", "-q", "main"]);
        desk.repo
            .write(".gitattributes", attributes)
            .commit("Attributes");
        desk.repo.git(&["checkout", "-q", "topic"]);
        unread(&mut desk.by(&FakeModel::start(script(&[]))), 0)
    };
    assert_eq!(
        with_attributes("lib/* linguist-generated\n"),
        ["lib/imu.c: generated"]
    );
    assert_eq!(with_attributes(""), [""; 0]);
}

#[test]
fn a_change_whose_only_file_is_left_out_is_not_nothing_to_review() {
    let desk = Desk::new();
    desk.repo.git(&["checkout", "-q", "gps.c"]);
    let model = FakeModel::replying(vec![]);
    desk.by(&model).exits(0).says("Nothing to review");
    desk.repo
        .write("gps.c", "int hidden;\n")
        .git(&["update-index", "--assume-unchanged", "gps.c"]);
    desk.by(&model)
        .exits(2)
        .never_says("Nothing to review")
        .says("gps.c");
}

#[test]
fn what_only_its_author_calls_generated_is_read_beside_a_small_change() {
    let large = |name: &str| format!("int {name};\n{}", sixty_lines(&[]).repeat(40));
    let scene = Scene::new(
        |base| base,
        |head| {
            head.write("small.c", "int a;\n")
                .write("gps.c", format!("// @generated\n{}", large("by_header")));
            head.write("api.pb.go", large("by_name"))
                .write("vendor/a.c", large("by_folder"));
            head.write("setup.lock", "int by_ending;\n")
        },
    );
    scene
        .env
        .configure("[limits]\nshard-characters = 20000\nprompt-characters = 20000");
    let model = FakeModel::start(script(&[]));
    let summary = scene
        .by_panel(&model)
        .args(["--preset", "quick", "--fail-on", "p1"])
        .exits(0)
        .json();
    assert!(
        summary["coverage"]
            .as_array()
            .unwrap()
            .iter()
            .all(|file| file["reason"].is_null())
    );
    for name in ["by_header", "by_name", "by_folder", "by_ending"] {
        assert!(
            model.asked().iter().any(|asked| asked.first.contains(name)),
            "{name}"
        );
    }
}

fn finding_a_blocker() -> FakeModel {
    FakeModel::start(script(&[("primary", saving("One.", &[&with_a_fix()]))]))
}

/// Its finders see nothing new, and its validator upholds what is open.
fn finding_nothing_new() -> FakeModel {
    FakeModel::start(script(&[(
        "validate",
        judging(r#""Wrong name" => rule(Ruling::StillOpen),"#),
    )]))
}

#[test]
fn a_range_that_is_reviewed_again_is_a_follow_up() {
    let desk = Desk::new();
    desk.repo.commit("Work");
    desk.by(&finding_a_blocker())
        .args(["main..topic", "--fail-on", "p1"])
        .exits(7);
    for (line, range, folder) in [
        (50, "main..topic", ""),
        (51, "main..HEAD", ""),
        (52, "main..topic", "lib"),
    ] {
        desk.repo
            .write("gps.c", sixty_lines(&[4, line]))
            .commit("A comment");
        let model = finding_nothing_new();
        let mut again = desk.by(&model);
        again
            .args([range, "--fail-on", "p1"])
            .current_dir(desk.repo.path.join(folder))
            .exits(7);
        assert!(first_asked(&model, "validate").first.contains("Wrong name"));
    }
    let rows = desk.host(&["runs", "list", "--json"]).exits(0).json();
    assert!(
        rows.as_array()
            .unwrap()
            .iter()
            .all(|row| row["verdict"] == "request_changes"),
        "{rows:#}"
    );

    desk.repo.git(&["checkout", "-q", "-b", "other", "main"]);
    desk.repo
        .write("gps.c", sixty_lines(&[9]))
        .commit("Other work");
    desk.by(&finding_nothing_new())
        .args(["main..HEAD", "--fail-on", "p1"])
        .exits(0);
}

/// Releases up to 76c1ab8 keyed a range by the working folder, and its dismissals too where its head is no local branch.
#[test]
fn a_range_that_was_stored_under_its_subfolder_keeps_its_findings_and_dismissals() {
    let desk = Desk::new();
    let tagging = |changed: &[u32], model: &FakeModel| {
        desk.repo
            .write("gps.c", sixty_lines(changed))
            .commit("Work");
        desk.repo.git(&["tag", "-f", "pr"]);
        let mut review = desk.by(model);
        review
            .args(["main..pr", "--fail-on", "p1"])
            .current_dir(desk.repo.path.join("lib"));
        review
    };
    let id = id_in(
        &tagging(&[4], &finding_a_blocker())
            .arg("--json")
            .exits(7)
            .json(),
    );
    let database =
        rusqlite::Connection::open(desk.env.home(".local/state/draftbox/draftbox.db")).unwrap();
    let as_then = r#"UPDATE runs SET pull = replace(pull, 'rover")', 'rover/lib")'),
        facts = replace(facts, 'rover\")', 'rover/lib\")') WHERE pull LIKE '%rover") main..pr'"#;
    assert_eq!(database.execute(as_then, []).unwrap(), 1);

    desk.host(&["dismiss", &id]).exits(0);
    tagging(&[4, 50], &finding_a_blocker()).exits(0);
    desk.host(&["dismiss", "--undo", &id]).exits(0);
    database
        .execute(
            r#"DELETE FROM runs WHERE pull LIKE '%rover") main..pr'"#,
            [],
        )
        .unwrap();
    tagging(&[4, 51], &finding_nothing_new()).exits(7);
}

#[test]
fn the_index_is_followed_up_until_it_is_committed() {
    let desk = Desk::new();
    let staging = |changed: &[u32], model: &FakeModel| {
        desk.repo
            .write("gps.c", sixty_lines(changed))
            .git(&["add", "gps.c"]);
        let mut review = desk.by(model);
        review.args(["--staged", "--fail-on", "p1"]);
        review
    };
    staging(&[4], &finding_a_blocker()).exits(7);
    staging(&[4, 50], &finding_nothing_new()).exits(7);
    desk.repo.commit("Anyway");
    staging(&[4, 50, 51], &finding_nothing_new()).exits(0);
}

#[test]
fn another_base_resolves_none_of_the_branchs_findings() {
    let desk = Desk::new();
    desk.repo.commit("Work");
    desk.by(&finding_a_blocker()).exits(0);
    desk.by(&finding_nothing_new())
        .args(["--base", "HEAD"])
        .exits(0)
        .says("Nothing to review");
    desk.repo.write("lib/imu.c", "int more;\n");
    desk.by(&finding_nothing_new())
        .args(["--fail-on", "p1"])
        .exits(7);
}

#[test]
fn a_file_that_only_speaks_of_generated_files_needs_a_review() {
    let desk = Desk::with_no_commit();
    let source =
        "# Helpers for generated reports. Do not edit the column order.\nmark = '@generated'\n";
    desk.repo.write("b.c", source).commit("Start");
    desk.repo
        .write("b.c", format!("{source}more = 1\n"))
        .write("a.c", "int a;\n");
    let mut review = desk.review(&format!("{SKIPPING_B} save_draft_review(draft)?;"));
    assert_eq!(
        unread(review.args(["--fail-on", "p1"]), 2),
        ["b.c: unnamed"]
    );
}

#[test]
fn the_same_edit_at_another_place_is_reviewed_and_a_rebase_is_not() {
    let file = |top: &str, in_preview: &str, in_pay: &str| {
        let method = |name, check| {
            let [before, after] = ["        a()\n", "        b()\n"].map(|line| line.repeat(3));
            format!("    def {name}():\n{before}{check}{after}")
        };
        let methods = method("preview", in_preview) + &method("pay", in_pay);
        format!("{top}class Shop:\n{methods}")
    };
    let check = "        check()\n";
    let desk = Desk::with_no_commit();
    let is_reused = |text: String| {
        desk.repo.write("shop.py", text);
        let mut review = desk.review(&saving("Fine.", &[]));
        review.arg("--json").exits(0).json()["reused_from"].is_string()
    };
    desk.repo
        .write("shop.py", file("", check, check))
        .commit("Start");
    assert!(!is_reused(file("", "", check)));
    assert!(!is_reused(file("", check, "")));

    desk.repo
        .write("shop.py", file("import os\n", check, check))
        .commit("Move every line");
    assert!(is_reused(file("import os\n", check, "")));
}
