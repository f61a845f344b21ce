//! Fixes and tests that have run.

use super::*;
use crate::prove::{CAPS, LIBRARY, a_crate, comparing};
use std::os::unix::fs::PermissionsExt;

fn without_its_cap() -> String {
    LIBRARY.replace("a.min(100)", "a")
}

/// Statements that cite `test` at the head, and again with `fix`, which are more calls on that request.
fn fixing(test: &str, fix: &str) -> String {
    let finding = r#"Finding::new(Severity::P1, "src/lib.rs", 2, "No cap", "Why.").evidence(head.receipt).evidence(fixed.receipt)"#;
    format!(
        "let head = run_sitl({test})?; let fixed = run_sitl({test}{fix})?;{}",
        saving("One.", &[finding])
    )
}

const CAP_AGAIN: &str = r#".replace("src/lib.rs", "    a\n", "    a.min(100)\n")?"#;

#[test]
fn a_fix_deletes_its_file_and_adds_its_script_as_in_the_run_that_checked_it() {
    let desk = Desk::with_no_commit();
    a_crate(&desk.repo)
        .write("src/limit.txt", "none\n")
        .commit("Start");
    desk.repo.write("src/lib.rs", without_its_cap());
    let test = r##"Sitl::new("cargo").test("caps").patch("--- /dev/null\n+++ b/tests/cap.rs\n@@\n+#![allow(unused)]\n+#[test]\n+fn caps() {\n+    assert_eq!(speed::cap(140), 100);\n+}\n".to_owned() + more)"##;
    let deletion =
        r#""--- a/src/limit.txt\n+++ /dev/null\n@@\n-none\n--- /dev/null\n+++ b/src/empty\n@@\n""#;
    let script = r##".add_file("tools/limit", "#!/bin/sh\necho 100\n")"##;
    let statements = fixing(test, &format!("{CAP_AGAIN}{script}"))
        .replacen("more", "\"\"", 1)
        .replace("more", deletion);
    let summary = desk
        .review(&statements)
        .args(["--prove", "--json", "--out", "../run"])
        .exits(0)
        .json();
    assert_eq!(summary["findings"][0]["proof"], "verified_with_fix");
    assert!(
        desk.env
            .read("run/report.md")
            .contains("--- a/src/limit.txt\n+++ /dev/null\n")
    );

    let said = answering(&desk, &["apply", &id_in(&summary)], "yes\n", 0);
    assert!(said.contains("new file mode 100755"), "{said}");
    let is_executable = |file| {
        fs::metadata(desk.repo.path.join(file))
            .unwrap()
            .permissions()
            .mode()
            & 0o100
            != 0
    };
    assert!(is_executable("tools/limit") && !is_executable("tests/cap.rs"));
    assert_eq!(
        desk.repo.git(&["status", "--porcelain", "-uall"]),
        " D src/limit.txt\n?? src/empty\n?? tests/cap.rs\n?? tools/limit"
    );
    desk.host(&["apply", "--all"])
        .exits(0)
        .says("Applied already");
}

#[test]
fn an_appended_test_lands_at_the_end_of_a_file_whose_last_function_has_grown() {
    let desk = Desk::with_no_commit();
    let old = "#[test]\nfn old() {\n    assert_eq!(speed::cap(7), 7);\n}\n";
    let new = "\n#[test]\nfn caps() {\n    assert_eq!(speed::cap(140), 100);\n}\n";
    a_crate(&desk.repo)
        .write("tests/old.rs", old)
        .commit("Start");
    desk.repo.write("src/lib.rs", without_its_cap());
    let test = format!(r#"Sitl::new("cargo").test("caps").append("tests/old.rs", {new:?})"#);
    desk.review(&fixing(&test, CAP_AGAIN))
        .arg("--prove")
        .exits(0)
        .says("fix checked");
    let longer = old.replace(
        "7);\n",
        "7);\n    if true {\n        assert_eq!(speed::cap(8), 8);\n    }\n",
    );
    desk.repo.write("tests/old.rs", &longer);
    for _ in 0..2 {
        desk.host(&["apply", "--all", "--yes"]).exits(0);
        assert_eq!(
            [desk.read("tests/old.rs"), desk.read("src/lib.rs")],
            [&format!("{longer}{new}"), LIBRARY]
        );
    }
}

#[test]
fn a_fix_that_was_checked_before_a_rebase_is_applied_after_it() {
    let scene = Scene::new(a_crate, |head| head.write("src/lib.rs", without_its_cap()));
    let statements = fixing(CAPS, CAP_AGAIN);
    let review = || {
        scene
            .review_as(&scene.pull.url(), "run", &statements)
            .args(["--prove", "--json"])
            .exits(0)
            .json()
    };
    review();
    scene
        .pull
        .push(&scene.repo.commit("The same patch at another head"));
    let summary = review();
    assert!(summary["reused_from"].is_string());
    scene
        .env
        .host(&["apply", "--all", "--yes"])
        .current_dir(&scene.repo.path)
        .exits(0);
    assert_eq!(scene.repo.git(&["diff", "--name-only", "main"]), "");
    assert!(scene.repo.path.join("tests/cap.rs").exists());
}

#[test]
fn a_fix_that_breaks_a_test_is_no_one_click_suggestion_and_is_left_out_of_all() {
    let scene = Scene::new(a_crate, |head| head.write("src/lib.rs", without_its_cap()));
    let model = FakeModel::start(script(&[(
        "primary",
        comparing(CAPS, "src/lib.rs", "    100"),
    )]));
    let has_no_button = || {
        let body = scene.pull.pending().comment("** · No cap").body.clone();
        assert!(
            body.contains("broke `tests::small`:\n\n```\n    100\n")
                && !body.contains("```suggestion"),
            "{body}"
        );
    };
    let id = id_in(&scene.by_panel(&model).arg("--prove").exits(0).json());
    has_no_button();
    let apply = |argument| {
        let mut command = scene.env.host(&["apply", argument]);
        command.current_dir(&scene.repo.path);
        command
    };
    apply(&id).exits(1).says("This fix broke tests::small.");
    apply("--all")
        .exits(0)
        .says("is left out. This fix broke tests::small.");

    // A follow-up has none of the first review's receipts.
    scene
        .pull
        .push(&scene.repo.write("NOTES.md", "More.\n").commit("Again"));
    let model = FakeModel::start(script(&[]));
    scene.by_panel(&model).arg("--prove").exits(0);
    has_no_button();
}
