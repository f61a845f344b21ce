//! What `host check` exits with, and what it says that it did not try.

use super::{check, listed, new_tests, old_tests};
use crate::prove::kits::PROFILE;
use crate::prove::{LIBRARY, a_crate};
use crate::scene::Scene;
use crate::support::{Repo, Run, TestEnv};
use serde_json::json;

#[test]
fn a_head_that_does_not_build_names_the_line() {
    let broken = LIBRARY
        .replace("100", "LIMIT")
        .replace("pub fn", "/// Caps.\n#[inline]\npub  fn");
    let scene = Scene::new(a_crate, |head| {
        head.write("src/lib.rs", broken).write("README", "Caps.\n")
    });
    let printed = scene.env.host(&["check", &scene.pull.url()]).exits(7);
    printed
        .says("The build breaks")
        .says("src/lib.rs:")
        .says("cannot find value `LIMIT`")
        .says("Not tried: the tests of cargo, because the head does not build");
}

#[test]
fn a_changed_signature_is_blamed_for_a_stale_caller_and_each_question_stays_open() {
    let library = |argument: &str, kind: &str| {
        format!(
            "pub fn one() {{\n    take({argument})\n}}\n\nfn take(_: {kind}) {{}}\n\n\
             pub fn stale() {{\n    take(1)\n}}\n"
        )
    };
    let scene = Scene::new(
        |base| a_crate(base).write("src/lib.rs", library("1", "u32")),
        |head| head.write("src/lib.rs", library("true", "bool")),
    );
    let answers = check(&scene, 7);
    assert_eq!(answers["breaks"][0]["lines"]["first"], 5);
    assert_eq!(
        answers["unfinished"],
        json!(["new_tests", "broken_tests", "weakened_tests"])
    );
}

#[test]
fn a_new_test_that_fails_gives_7_and_one_that_failed_before_does_not() {
    let kit = &PROFILE;
    let scene = kit.scene_with(
        |base| kit.write_tests(base, "", &[("fine", "cap(1)", 1), ("wrong", "cap(1)", 2)]),
        |head| head.write("NEWS", "News.\n"),
    );
    let answers = check(&scene, 0);
    assert_eq!(
        (&answers["failing_before"], old_tests(&answers)),
        (&json!(["wrong"]), vec![])
    );
    let printed = scene.env.host(&["check", &scene.pull.url()]).exits(0);
    printed.says("1 did not pass, as at the base.");

    scene.pull.push(
        &kit.write_tests(&scene.repo, "", &[("hopeful", "cap(1)", 3)])
            .commit("Add a test"),
    );
    assert_eq!(new_tests(&check(&scene, 7)), ["hopeful failed failed"]);
}

#[test]
fn where_nothing_can_run_the_status_is_2_and_no_answer_reads_as_good_news() {
    let scene = Scene::two_hunks();
    let printed = scene.env.host(&["check", &scene.pull.url()]).exits(2);
    printed
        .says("No test could run")
        .says("no project for a built-in runner")
        .never_says("none of");
}

#[test]
fn a_fork_is_checked_unless_its_gate_denies() {
    let scene = Scene::new(a_crate, |head| {
        head.write("src/lib.rs", LIBRARY.replace("100", "1"))
    });
    scene.pull.move_to_fork("stranger/rover");
    assert_eq!(old_tests(&check(&scene, 7)), ["tests::small none failed"]);
    scene
        .env
        .configure("[sitl.auto]\nharness = 'built-in'\nfork-gate = 'deny'");
    scene
        .env
        .host(&["check", &scene.pull.url()])
        .exits(2)
        .says("fork-gate")
        .never_says("building");
}

#[test]
fn what_the_budget_leaves_out_is_named() {
    let scene = Scene::new(
        |base| {
            (0..9).fold(base.script("tests/a.sh", "#!/bin/sh\n"), |base, number| {
                base.script(&format!("tests/slow{number}.sh"), "#!/bin/sh\nsleep 2\n")
            })
        },
        |head| head.write("NEWS", "News.\n"),
    );
    scene.env.configure(
        "repos.'*'.sitl = 'sh'\n[sitl.sh]\ntest = ['sh', '{test}']\ntest-paths = ['tests/']",
    );
    let answers = scene
        .env
        .host(&["check", &scene.pull.url(), "--json", "--budget", "8s"])
        .exits(0)
        .json();
    let left_out = listed(&answers, "not_tried", &["why", "names"]).concat();
    assert!(
        left_out.contains("the time ran out") && left_out.contains("tests/slow8.sh"),
        "{answers:#}"
    );
}

#[test]
fn a_profile_that_only_builds_says_that_no_test_ran() {
    let scene = Scene::two_hunks();
    scene
        .env
        .configure("repos.'*'.sitl = 'cc'\n[sitl.cc]\nbuild = ['cc', '-c', 'gps.c']");
    scene
        .env
        .host(&["check", &scene.pull.url()])
        .exits(0)
        .says("It builds, and no test ran");
    scene
        .pull
        .push(&scene.repo.write("gps.c", "int;;(\n").commit("Break it"));
    scene
        .env
        .host(&["check", &scene.pull.url()])
        .exits(7)
        .says("The build breaks");
}

#[test]
fn uncommitted_work_is_checked_with_its_secrets_in_place() {
    let env = TestEnv::new();
    let repo = Repo::init(&env.path(""));
    a_crate(&repo).commit("Start");
    let token = format!("ghp_{}", "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7cF0iL3oR6");
    let test = format!(
        "#[test]\nfn long() {{\n    let token = \"{token}\";\n    assert!(token.starts_with(\"ghp_aB\"));\n}}\n"
    );
    repo.write("tests/token.rs", test);
    assert_eq!(
        new_tests(&env.host(&["check", "--json"]).exits(0).json()),
        ["long passed passed"]
    );
}

#[test]
fn a_jail_that_does_not_start_is_no_failing_test() {
    let mut scene = Scene::new(
        |base| base.write("tests/a.sh", "true\n"),
        |head| head.write("tests/b.sh", "true\n"),
    );
    scene.env.configure(
        "repos.'*'.sitl = 'sh'\n[sitl.sh]\ntest = ['sh', '{test}']\ntest-paths = ['tests/']",
    );
    scene.env.fail_bubblewrap_at("tests/b.sh");
    let printed = scene.env.host(&["check", &scene.pull.url()]).exits(2);
    printed.says("the jail does not start: no mounts left");
}

#[test]
fn the_readme_shows_what_the_example_prints() {
    let example = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/examples/recordings/member-discount"
    );
    let printed = TestEnv::new().host(&["check", example]).exits(7).stdout;
    let readme = include_str!("../../../README.md");
    // What follows a bar is in Rust's words, which change with its version.
    for line in printed.lines().filter(|line| !line.starts_with("  | ")) {
        assert!(readme.contains(line), "{line}");
    }
}

#[test]
fn a_test_that_has_only_an_exit_status_shows_its_telling_line() {
    let scene = Scene::new(
        |base| base.write("tests/old.sh", "true\n"),
        |head| head.write("tests/new.sh", "echo 'error: no cap'; echo bye; exit 1\n"),
    );
    scene.env.configure(
        "repos.'*'.sitl = 'it'\nsitl.it = { test = ['sh', 'tests/{test}.sh'], test-paths = ['tests'] }",
    );
    let printed = scene.env.host(&["check", &scene.pull.url()]).exits(7);
    printed.says("| error: no cap");
}

#[test]
fn a_file_that_the_tests_do_not_compile_has_no_unnoticed_line() {
    let library = format!("#[cfg(windows)]\nmod extra;\n{LIBRARY}");
    let scene = Scene::new(
        |base| {
            a_crate(base)
                .write("src/lib.rs", library)
                .write("src/extra.rs", "pub fn a() {}\n")
        },
        |head| head.write("src/extra.rs", "pub fn a(b: u32) -> u32 {\n    b * b\n}\n"),
    );
    let printed = scene.env.host(&["check", &scene.pull.url()]).exits(0);
    printed
        .says("do not compile or load them")
        .never_says("still passed");
}
