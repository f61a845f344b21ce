//! Secrets in local work are masked.

use super::{Desk, id_in};
use crate::fake::model::{FakeModel, Reply};
use crate::scene::{files_holding, first_asked, saving, script};
use crate::support::{Run, TestEnv};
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
fn a_value_that_the_base_holds_stays_as_it_is() {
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

/// The token is in the one commit of the branch `topic`.
fn committed() -> Desk {
    let desk = pasted();
    desk.repo.git(&["checkout", "-q", "-b", "topic"]);
    desk.repo.commit("Sign in");
    desk
}

#[test]
fn a_value_in_a_commit_is_masked_until_that_is_pushed() {
    let desk = committed();
    let reading = format!(
        "let text = read_file(\"client.c\")?; print!(\"{{text}}\");{}",
        saving("Fine.", &[])
    );
    let masked_in = |change: &[&str]| {
        let mut review = desk.review(&reading);
        let summary = review.args(change).args(["--json", "--force"]).exits(0);
        summary.json()["masked"][0]["path"] == "client.c"
    };
    let root = desk.repo.git(&["commit-tree", "-m", "Root", "HEAD^{tree}"]);
    for change in [
        &[][..],
        &["main..HEAD"],
        &["--commit", "HEAD"],
        &["--commit", &root],
    ] {
        assert!(masked_in(change), "{change:?}");
    }
    assert_eq!(
        files_holding(&desk.env.home(""), &token()),
        [] as [PathBuf; 0]
    );

    desk.repo
        .git(&["update-ref", "refs/remotes/origin/topic", "HEAD"]);
    assert!(!masked_in(&["main..HEAD"]) && !masked_in(&["--commit", "HEAD"]));
}

#[test]
fn a_masked_range_is_replayed_asked_about_applied_and_followed_up() {
    let desk = committed();
    let fix = on_line(3, "Negative") + ".suggestion(\"int wait = 1;\")";
    let run = desk.env.path("run");
    let summary = desk
        .review(&saving("One.", &[&fix]))
        .args(["main..HEAD", "--json", "--out"])
        .arg(&run)
        .exits(0)
        .json();
    assert_eq!(summary["head"], desk.repo.git(&["rev-parse", "HEAD"]));
    let id = id_in(&summary);
    desk.env.host(&["replay", "run"]).exits(0);

    let model = FakeModel::replying(vec![
        Reply::Program(TestEnv::program("show(read_file(\"client.c\"));")),
        Reply::Text("So.".into()),
    ]);
    desk.host(&["ask", &id, "Why?", "--model", "local/fake"])
        .env("LOCAL_MODEL_URL", model.base_url("local"))
        .exits(0);
    assert!(model.asked()[1].last.contains("MASKEDSECRET"));

    desk.host(&["apply", &id, "--yes"]).exits(0);
    assert_eq!(
        desk.read("client.c"),
        client(&token()).replace("= 0", "= 1")
    );

    desk.host(&["dismiss", &id]).exits(0);
    desk.repo
        .write("client.c", client("gone"))
        .commit("Take it out");
    let looking_back =
        r#"assert!(read_file_at("client.c", Revision::Previous)?.contains("MASKEDSECRET"));"#;
    let model = FakeModel::start(script(&[(
        "primary",
        format!("{looking_back}{}", saving("Looked back.", &[])),
    )]));
    desk.by(&model)
        .args(["main..HEAD", "--preset", "quick"])
        .exits(0)
        .says("Looked back.");
    for folder in [run, desk.env.home("")] {
        assert_eq!(files_holding(&folder, &token()), [] as [PathBuf; 0]);
    }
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
