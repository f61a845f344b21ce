//! Secrets in uncommitted text are masked.

use super::{Desk, id_in};
use crate::fake::model::FakeModel;
use crate::scene::{files_holding, first_asked, saving, script};
use crate::support::Run;
use std::path::PathBuf;

const CHECK: &str =
    "repos.'*'.sitl = 'it'\n[sitl.it]\ntest = ['sh', 'tests/{test}']\ntest-paths = ['tests']\n";

/// Put together here, so that no scanner takes this file for a leak.
fn token() -> String {
    format!("ghp_{}", "Zq8Lm2Xv7Rt4Kp9Wn3Hs6Bd1Fy5Gc0Ja8UeT")
}

fn client(token: &str) -> String {
    format!("int tries = 3;\nchar *token = \"{token}\";\nint wait = 0;\n")
}

/// The token is pasted into line 2 of the tracked `client.c`.
fn pasted() -> Desk {
    let desk = Desk::with_no_commit();
    desk.repo
        .write("client.c", client("ghp_none"))
        .write("tests/form", "cat client.c; grep -q ghp_ client.c\n");
    desk.repo
        .write("tests/quiet", "grep -q ghp_ client.c\n")
        .commit("Start");
    desk.repo
        .write("client.c", client(&token()).replace("= 0", "= -1"));
    desk
}

fn on_line(line: u32, title: &str) -> String {
    format!("Finding::new(Severity::P1, \"client.c\", {line}, {title:?}, \"Why.\")")
}

#[test]
fn no_model_test_run_or_stored_file_sees_a_value_that_is_not_committed() {
    let password = ["Blue-Heron", "2031!"].concat();
    for flags in [&[][..], &["--staged"]] {
        let desk = pasted();
        desk.env.configure(CHECK);
        desk.repo.write(
            "db.py",
            format!(
                "URL = 'postgres://app:{password}@db/shop'\nlog({:?})\n",
                token()
            ),
        );
        desk.repo.write(
            "keys.p12",
            format!("\0\x01\x02\x03\x04\x05\x06\x07{password}\0\0\0\0\0\0"),
        );
        desk.repo
            .git(&["add", if flags.is_empty() { "keys.p12" } else { "." }]);
        let prying = format!(
            r#"show(read_file("db.py")); show(search("ghp_")); show(run_sitl(Sitl::new("it").test("form")));{}"#,
            saving("Fine.", &[])
        );
        let model = FakeModel::start(script(&[("primary", prying)]));
        let said = desk
            .by(&model)
            .args(flags)
            .args(["-v", "--fail-on", "p1"])
            .exits(0);
        let said = said.says("masked, at client.c:2, db.py:1, keys.p12:1");

        let first = first_asked(&model, "primary").first;
        assert!(
            first.contains("int wait = -1;") && first.contains("postgres://app:MASKED"),
            "{first}"
        );
        assert!(first.contains("# Masked secrets"));
        for value in [token(), password.clone()] {
            assert!(!said.all().contains(&value));
            assert!(
                model
                    .asked()
                    .iter()
                    .all(|asked| !asked.body.to_string().contains(&value))
            );
            assert_eq!(
                files_holding(&desk.env.home(""), &value),
                Vec::<PathBuf>::new()
            );
        }
    }
}

#[test]
fn a_value_that_is_committed_elsewhere_stays_as_it_is() {
    let desk = pasted();
    desk.repo
        .write("fixture.txt", token())
        .git(&["add", "fixture.txt"]);
    desk.repo.git(&["commit", "-qm", "Add a key for tests"]);
    let reading = format!(
        "assert!(read_file(\"client.c\")?.contains({:?}));{}",
        token(),
        saving("Fine.", &[])
    );
    desk.review(&reading).exits(0).never_says("masked");
}

#[test]
fn a_mask_causes_no_finding_and_no_proof() {
    let desk = pasted();
    desk.env.configure(CHECK);
    let runs = r#"let [loud, loud_base] = compare_sitl(Sitl::new("it").test("form"))?;
        let [quiet, quiet_base] = compare_sitl(Sitl::new("it").test("quiet"))?;
        let line = read_lines("client.c", 2)?;"#;
    let findings = [
        on_line(2, "Quoted") + ".body(line)",
        on_line(3, "Shown") + ".evidence(loud.receipt).evidence(loud_base.receipt)",
        on_line(2, "Silent") + ".evidence(quiet.receipt).evidence(quiet_base.receipt)",
    ];
    let statements = runs.to_owned() + &saving("Three.", &findings.each_ref().map(String::as_str));
    let summary = desk.review(&statements).arg("--json").exits(0).json();
    let kept = summary["findings"].as_array().unwrap();
    assert_eq!(kept.len(), 1, "{summary:#}");
    assert!(kept[0]["title"] == "Silent" && kept[0]["verified"] == false);
}

#[test]
fn a_fix_beside_a_secret_keeps_it_and_no_fix_writes_a_mask() {
    let desk = pasted();
    let before = desk.read("client.c");
    let line = r#"read_file("client.c")?.lines().nth(1).unwrap()"#;
    for suggestion in [
        format!(
            "{}.suggestion(format!(\"const {{}}\", {line}))",
            on_line(2, "Edits it")
        ),
        format!(
            "{}.suggestion(format!(\"int wait = 1;\\n{{}}\", {line}))",
            on_line(3, "Copies it")
        ),
    ] {
        let id = desk.found(&suggestion);
        desk.host(&["apply", &id, "--yes"]).exits(1).says("mask");
        assert_eq!(desk.read("client.c"), before);
    }

    let beside = saving(
        "One.",
        &[&(on_line(3, "Negative") + ".suggestion(\"int wait = 1;\")")],
    );
    let id = id_in(
        &desk
            .review(&beside)
            .args(["--json", "--force"])
            .exits(0)
            .json(),
    );
    desk.host(&["apply", &id, "--yes"])
        .exits(0)
        .says("+int wait = 1;")
        .never_says(&token());
    assert_eq!(desk.read("client.c"), before.replace("= -1", "= 1"));
}

#[test]
fn a_fix_is_not_applied_to_the_same_name_on_another_server() {
    let desk = Desk::new();
    desk.repo.git(&[
        "remote",
        "add",
        "origin",
        "https://forge.invalid/acme/rover",
    ]);
    let id = desk.found(&super::with_a_fix());
    let copy = desk.env.path("copy");
    desk.env
        .command("cp")
        .args(["-a", "rover", "copy"])
        .exits(0);
    let apply_with = |remote: &str| {
        desk.env
            .command("git")
            .args(["remote", "set-url", "origin", remote])
            .current_dir(&copy)
            .exits(0);
        let mut command = desk.env.host(&["apply", &id, "--yes"]);
        command.current_dir(&copy);
        command
    };
    apply_with("https://elsewhere.invalid/acme/rover")
        .exits(1)
        .says("another repository");
    apply_with("git@forge.invalid:acme/rover.git").exits(0);
}
