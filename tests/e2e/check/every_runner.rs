//! The four answers, from one body of tests for every runner.

use super::{check, listed, new_tests, old_tests};
use crate::prove::kits::*;
use crate::support::Run;
use serde_json::json;

fn each_answer_is_right(kit: &Kit) {
    let body_at_head = |function: &str| match function {
        "cap" | "low" | "fee" | "same" => kit.changed(function),
        "spin" => kit.returning("a * 2"),
        "coin" => kit.flakes.into(),
        _ => kit.sound(function),
    };
    let caps = [("kept", "same(1)", 1), ("large", "cap(140)", 100)];
    let moved = [("travels", "same(4)", 4)];
    let scene = kit.scene_with(
        |base| {
            base.write(
                kit.source,
                kit.code(|name| kit.sound(if name == "coin" { "same" } else { name })),
            );
            kit.write_tests(
                base,
                "floors",
                &[("floor", "low(-5)", 0), ("plain", "low(5)", 5)],
            );
            kit.write_tests(base, "luck", &[("lucky", "coin(3)", 3)]);
            kit.write_tests(base, "fees", &[("old_fee", "fee(1)", 2)]);
            kit.write_tests(base, "caps", &caps);
            kit.write_tests(base, "names", &[("before", "same(2)", 2)]);
            kit.write_tests(base, "from", &moved)
        },
        |head| {
            head.write(kit.source, kit.code(body_at_head));
            kit.write_tests(
                head,
                "fees",
                &[
                    ("old_fee", "fee(1)", 3),
                    ("new_fee", "fee(2)", 4),
                    ("anyway", "same(5)", 5),
                ],
            );
            kit.remove_tests(head, "caps", &caps);
            kit.write_tests(head, "caps", &caps[..1]);
            kit.remove_tests(head, "names", &[("before", "", 0)]);
            kit.write_tests(head, "names", &[("after", "same(2)", 2)]);
            kit.remove_tests(head, "from", &moved);
            kit.write_tests(head, "to", &moved)
        },
    );
    let answers = check(&scene, 7);
    let name = |file, test| kit.test_name(file, test);
    let sorted = |mut lines: Vec<String>| {
        lines.sort();
        lines
    };
    assert_eq!(
        new_tests(&answers),
        [
            name("fees", "anyway") + " passed passed",
            name("fees", "new_fee") + " passed failed"
        ],
        "{answers:#}"
    );
    assert_eq!(
        old_tests(&answers),
        sorted(vec![
            name("caps", "large") + " removed failed",
            name("fees", "old_fee") + " edited failed",
            name("floors", "floor") + " none failed"
        ]),
        "{answers:#}"
    );
    assert_eq!(
        answers["flaky"],
        json!([name("luck", "lucky")]),
        "{answers:#}"
    );
    let line = kit.line_of("low");
    assert_eq!(
        listed(&answers, "breaks", &["path", "lines"]),
        [format!(
            "{} {}",
            kit.source,
            json!({"first": line, "last": line})
        )]
    );

    let unnoticed = listed(&answers, "unnoticed", &["line", "unrun_line"]);
    let is_listed = |function, unrun_line: Option<usize>| {
        unnoticed.contains(&format!("{} {}", kit.line_of(function), json!(unrun_line)))
    };
    // The host's crash builds, and tests that run into it notice.
    assert!(
        is_listed("spin", Some(kit.line_of("spin")))
            && is_listed("same", None)
            && !is_listed("fee", None),
        "{answers:#}"
    );
}

#[test]
fn with_pytest() {
    each_answer_is_right(&PYTEST);
}

#[test]
fn with_cargo() {
    each_answer_is_right(&CARGO);
}

#[test]
fn with_go() {
    each_answer_is_right(&GO);
}

#[test]
fn with_vitest() {
    each_answer_is_right(&VITEST);
}

#[test]
fn with_jest() {
    each_answer_is_right(&JEST);
}

#[test]
fn with_ctest() {
    each_answer_is_right(&CTEST);
}

#[test]
fn with_an_operators_profile() {
    each_answer_is_right(&PROFILE);
}

#[test]
fn with_mocha() {
    each_answer_is_right(&MOCHA);
}

#[test]
fn with_node() {
    each_answer_is_right(&NODE);
}

#[test]
fn with_bun() {
    each_answer_is_right(&BUN);
}

#[test]
fn with_unittest() {
    each_answer_is_right(&UNITTEST);
}

#[test]
fn with_maven() {
    each_answer_is_right(&MAVEN);
}

#[test]
fn with_make() {
    each_answer_is_right(&MAKE);
}

/// Gradle takes ten seconds to start, so this asks each question once.
#[test]
fn with_gradle() {
    let kit = &GRADLE;
    let body_at_head = |function: &str| match function {
        "fee" | "spin" => kit.returning("a + 2"),
        _ => kit.sound(function),
    };
    let scene = kit.scene_with(
        |base| kit.write_tests(base, "fees", &[("old_fee", "fee(1)", 2)]),
        |head| {
            head.write(kit.source, kit.code(body_at_head));
            kit.write_tests(
                head,
                "fees",
                &[("old_fee", "fee(1)", 3), ("new_fee", "fee(2)", 4)],
            )
        },
    );
    // On a busy machine, the default budget is too short for so many starts.
    let arguments = ["check", &scene.pull.url(), "--json", "--budget", "15m"];
    let answers = scene.env.host(&arguments).exits(0).json();
    assert_eq!(
        new_tests(&answers),
        [kit.test_name("fees", "new_fee") + " passed failed"],
        "{answers:#}"
    );
    assert_eq!(
        old_tests(&answers),
        [kit.test_name("fees", "old_fee") + " edited failed"]
    );
    assert_eq!(
        listed(&answers, "unnoticed", &["line"]),
        [kit.line_of("spin").to_string()],
        "{answers:#}"
    );
}
