//! `host apply`.

mod checked;
mod interrupted;
mod several;

use super::{Desk, id_in, with_a_fix};
use crate::fake::model::FakeModel;
use crate::scene::{Scene, judging, saving, script, sixty_lines};
use crate::support::{Repo, Run, Terminal};
use std::fs;
use std::os::unix::fs::symlink;

fn mended() -> String {
    sixty_lines(&[4]).replace("new4", "right4")
}

/// A finding whose title is its place, with a suggestion.
fn suggesting(path: &str, line: u32, code: &str) -> String {
    format!(
        r#"Finding::new(Severity::P1, {path:?}, {line}, "{path}:{line}", "Why.").suggestion({code:?})"#
    )
}

/// Reviews the work, and returns the ids of these findings in their order.
fn ids_of<const N: usize>(desk: &Desk, findings: [(&str, u32, &str); N]) -> [String; N] {
    let made = findings.map(|(path, line, code)| suggesting(path, line, code));
    let summary = desk
        .review(&saving("Some.", &made.each_ref().map(String::as_str)))
        .arg("--json")
        .exits(0)
        .json();
    findings.map(|(path, line, _)| {
        let found = summary["findings"]
            .as_array()
            .unwrap()
            .iter()
            .find(|it| it["title"] == format!("{path}:{line}"));
        found.unwrap()["id"].as_str().unwrap().into()
    })
}

fn answering(desk: &Desk, arguments: &[&str], answer: &str, status: i32) -> String {
    let mut terminal = Terminal::start(&mut desk.host(arguments));
    terminal.wait_for("outside any jail");
    terminal.press(answer);
    terminal.exits(status)
}

#[test]
fn it_shows_the_diff_and_asks() {
    let desk = Desk::new();
    let id = desk.found(&with_a_fix());
    desk.host(&["apply", &id])
        .exits(1)
        .says("-int new4;\n+int right4;")
        .says("--yes");
    answering(&desk, &["apply", &id], "\n", 1);
    assert_eq!(desk.read("gps.c"), sixty_lines(&[4]));
    answering(&desk, &["apply", &id], "y\n", 0);
    assert_eq!(desk.read("gps.c"), mended());
    assert_eq!(desk.repo.git(&["status", "--porcelain"]), " M gps.c");
    desk.host(&["apply", &id])
        .exits(0)
        .says("Applied already")
        .never_says("+int");
    desk.repo.write("gps.c", sixty_lines(&[4, 5]));
    desk.host(&["apply", &id, "--yes"])
        .exits(1)
        .says("has changed there since the review");
}

#[test]
fn it_follows_moved_lines_keeps_crlf_and_works_from_a_subfolder() {
    let desk = Desk::new();
    let with_a_long_line = |text: String| text.replace("old5;", &"x".repeat(300));
    desk.repo
        .write("gps.c", with_a_long_line(sixty_lines(&[4])));
    let id = desk.found(&with_a_fix());
    let as_saved =
        |text: String| format!("// top\n{}", with_a_long_line(text)).replace('\n', "\r\n");
    desk.repo.write("gps.c", as_saved(sixty_lines(&[4])));
    desk.host(&["apply", &id, "--yes"])
        .current_dir(desk.repo.path.join("lib"))
        .exits(0);
    assert_eq!(desk.read("gps.c"), as_saved(mended()));
}

#[test]
fn hidden_characters_are_spelled_out() {
    let desk = Desk::new();
    desk.repo.write(
        "gps.c",
        sixty_lines(&[4]).replace("old5", "\u{202e}\x1b[8m\u{3164}\u{a0}"),
    );
    let id = desk.found(&with_a_fix());
    let said = desk.host(&["apply", &id]).exits(1).all();
    assert!(
        said.is_ascii() && !said.contains('\x1b') && said.contains("202e") && said.contains("3164"),
        "{said}"
    );
}

#[test]
fn a_build_script_needs_a_typed_yes() {
    let desk = Desk::new();
    desk.repo.write("Makefile", sixty_lines(&[4]));
    let id = desk.found(&with_a_fix().replace("gps.c", "Makefile"));
    desk.host(&["apply", &id, "--yes"])
        .exits(1)
        .says("needs a typed yes");
    answering(&desk, &["apply", &id, "--yes"], "y\n", 1);
    answering(&desk, &["apply", &id], "yes\n", 0);
    assert_eq!(desk.read("Makefile"), mended());
}

#[test]
fn it_writes_nowhere_but_in_this_work_tree() {
    let desk = Desk::new();
    desk.repo.write("lib/gps.c", sixty_lines(&[4]));
    let program = saving("One.", &[&with_a_fix().replace("gps.c", "lib/gps.c")]);
    let id = id_in(
        &desk
            .review(&program)
            .args(["--json", "--out", "../run"])
            .exits(0)
            .json(),
    );
    fs::rename(desk.repo.path.join("lib"), desk.repo.path.join("real")).unwrap();
    symlink("real", desk.repo.path.join("lib")).unwrap();
    desk.host(&["apply", &id, "--yes"])
        .exits(1)
        .says("lib is a symlink");

    // A run's folder may come from another machine.
    let summary = desk.env.read("run/summary.json");
    for (path, refusal) in [
        ("../gps.c", "leads out of the work tree"),
        (".git/gps.c", "lies in .git"),
    ] {
        desk.repo.write(path, sixty_lines(&[4]));
        desk.env
            .write("run/summary.json", summary.replace("lib/gps.c", path));
        desk.host(&["apply", &id, "--yes"]).exits(1).says(refusal);
    }
}

#[test]
fn a_pull_requests_fix_goes_only_into_a_clone_of_its_repository() {
    let scene = Scene::two_hunks();
    let id = id_in(
        &scene
            .review(&saving("One.", &[&with_a_fix()]))
            .arg("--json")
            .exits(0)
            .json(),
    );
    let clone = Repo::init(&scene.env.path("clone"));
    clone.write("gps.c", sixty_lines(&[4])).commit("Start");
    let apply = |status| {
        scene
            .env
            .host(&["apply", &id, "--yes"])
            .current_dir(&clone.path)
            .exits(status)
    };
    apply(1).says("another repository");
    clone.git(&["remote", "add", "origin", "git@github.com:acme/other.git"]);
    apply(1).says("another repository");
    clone.git(&["remote", "add", "upstream", "git@github.com:acme/rover.git"]);
    apply(0);
    assert_eq!(scene.env.read("clone/gps.c"), mended());
}

#[test]
fn uncommitted_work_is_proven_mended_with_its_test_and_then_resolved() {
    use crate::prove::{CAPS, LIBRARY, a_crate, comparing};
    let desk = Desk::with_no_commit();
    a_crate(&desk.repo).commit("Start");
    let broken = LIBRARY.replace("a.min(100)", "a");
    desk.repo.write("src/lib.rs", &broken);
    let proving = comparing(CAPS, "src/lib.rs", "    a.min(100)");
    let summary = desk
        .review(&proving)
        .args(["--prove", "--json"])
        .exits(0)
        .json();
    assert_eq!(summary["findings"][0]["proof"], "verified_with_fix");
    let id = id_in(&summary);

    // All files or none.
    desk.repo.write("tests", "in the way\n");
    desk.host(&["apply", &id, "--yes"]).exits(1);
    assert_eq!(desk.read("src/lib.rs"), broken);
    assert_eq!(
        desk.repo.git(&["status", "--porcelain"]),
        " M src/lib.rs\n?? tests"
    );
    fs::remove_file(desk.repo.path.join("tests")).unwrap();

    desk.host(&["apply", &id, "--yes"]).exits(0);
    assert!(desk.read("src/lib.rs") == LIBRARY && desk.read("tests/cap.rs").contains("fn caps()"));
    let model = FakeModel::start(script(&[(
        "validate",
        judging(r#""No cap" => rule(Ruling::Resolved),"#),
    )]));
    desk.by(&model)
        .exits(0)
        .says(&format!("Resolved: {id} No cap"));
}
