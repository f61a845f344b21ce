//! `host test`, and guests built with cargo.

use crate::support::{Run, TestEnv};
use std::process::Command;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const FLAGS_LINE_2: &str = r#"println!("{}", get_pr().title);
    save_draft_review(Draft::new("One.").finding(Finding::new(Severity::P2, "a.c", 2, "Flaw <&\u{1}>", "Why.")))?;"#;

fn desk_with(expectation: &str) -> TestEnv {
    let env = TestEnv::new();
    env.write("t/pr/pr.json", r#"{"title": "First title"}"#);
    env.write("t/pr/head/a.c", "int a;\nint b;\n");
    env.write("t/p.rs", TestEnv::program(FLAGS_LINE_2));
    env.write(
        "t/é one.case.toml",
        format!("\u{feff}program = 'p.rs' \r\n  recording='pr'\r\n{expectation}\r\n"),
    );
    env
}

#[test]
fn the_examples_pass_in_a_network_with_no_route_out() {
    let mut jailed = TestEnv::new();
    jailed.unset("GITHUB_SERVER_URL");
    let mut command = jailed.command("bwrap");
    command.args([
        "--dev-bind",
        "/",
        "/",
        "--unshare-net",
        env!("CARGO_BIN_EXE_host"),
        "test",
        &format!("{ROOT}/examples"),
    ]);
    command
        .exits(0)
        .says(" 0 failed")
        .says("stale-callers-fires");
}

#[test]
fn an_exact_case_is_written_by_update_and_then_shows_a_diff() {
    let env = desk_with("");
    env.host(&["test", "t"]).exits(1).says("--update");
    env.host(&["test", "t", "--update"]).exits(0);
    env.write(
        "t/é one.expected",
        env.read("t/é one.expected").replace('\n', "\r\n"),
    );
    env.host(&["test", "t"]).exits(0).says("1 passed");
    env.write("t/pr/pr.json", r#"{"title": "Second title"}"#);
    env.host(&["test", "t"])
        .exits(1)
        .says("-First title")
        .says("+Second title");
}

#[test]
fn a_loose_case_wants_a_finding_at_a_place_or_none_at_all() {
    let test = |expectation, status| desk_with(expectation).host(&["test", "t"]).exits(status);
    test("findings = [{ path = 'a.c', line = 2 }]", 0);
    test("findings = [{ path = 'a.c', line = 1 }]", 1)
        .says("\"a.c\":1")
        .says("+ P2 a.c:2");
    test("finding = []", 1).says("unknown field `finding`");

    let env = desk_with("findings = []");
    env.host(&["test", "t", "--junit", "out.xml"])
        .exits(1)
        .says("- no findings");
    let xml = env.read("out.xml");
    let document = roxmltree::Document::parse(&xml).unwrap();
    let failure = document
        .descendants()
        .find(|node| node.has_tag_name("failure"))
        .unwrap();
    assert!(failure.text().unwrap().contains("Flaw <&"));
}

#[test]
fn a_failed_program_or_no_case_at_all_is_a_failure() {
    let env = desk_with("findings = []");
    env.host(&["test", "t", "--filter", "other"])
        .exits(1)
        .says("no cases");
    env.host(&["test", "t/pr"]).exits(1).says("no cases");
    env.write("t/p.rs", TestEnv::program("panic!(\"Oops\");"));
    env.host(&["test", "t", "--filter", "one", "--update"])
        .exits(1)
        .says("Oops");
}

#[test]
fn an_ordinary_cargo_project_with_other_crates_is_a_guest() {
    let env = desk_with("findings = [{ path = 'a.c' }]");
    let manifest = format!(
        "[package]\nname = 'guest'\nedition = '2024'\n[dependencies]\ndraftbox.path = '{ROOT}/guest-sdk'\nregex = '1'\n"
    );
    env.write("guest/Cargo.toml", manifest);
    env.write("guest/Cargo.lock", include_str!("../../Cargo.lock"));
    let search = r#"show(regex::Regex::new(r"int (\w);")?.replace_all(&read_file("a.c")?, "<$1>").to_string());"#;
    env.write(
        "guest/src/main.rs",
        TestEnv::program(&format!("{search}{FLAGS_LINE_2}")),
    );
    let target = concat!(env!("CARGO_TARGET_TMPDIR"), "/cargo-guest");
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args([
        "build",
        "--offline",
        "--target=wasm32-wasip2",
        "--config=profile.dev.debug=false",
        "--target-dir",
        target,
    ]);
    cargo.current_dir(env.path("guest")).exits(0);

    std::fs::copy(
        format!("{target}/wasm32-wasip2/debug/guest.wasm"),
        env.path("t/guest.wasm"),
    )
    .unwrap();
    env.write(
        "t/é one.case.toml",
        env.read("t/é one.case.toml").replace("p.rs", "guest.wasm"),
    );
    env.host(&["run", "t/guest.wasm", "t/pr"])
        .exits(0)
        .says("<a>\n<b>");
    env.host(&["test", "t"]).exits(0);
    env.host(&["review", "t/pr", "--program", "t/guest.wasm"])
        .exits(0)
        .says("a.c:2");
}
