//! A suggestion that can be committed with a click leaves a sound file.

use crate::scene::{Scene, model_running, saving};
use crate::support::Run;

const CODE: &str = "def speed(a):\n    if a:\n        return 1\n    return 0\n";

#[test]
fn a_suggestion_is_mended_or_sent_back_and_shown_as_plain_code() {
    let scene = Scene::new(
        |base| base,
        |head| {
            head.write("a.py", CODE)
                .write("a.yml", "x: 5\n")
                .write("a.json", "{\n  \"a\": 1,\n  \"b\": 2\n}\n")
        },
    );
    let cases = [
        (
            "Repeats",
            "a.py",
            3,
            r#".suggestion("    if a:\n        return 2\n    return 0")"#,
            Some("        return 2"),
        ),
        (
            "Drifted",
            "a.py",
            1,
            r#".quote("return 1").suggestion("        return 3")"#,
            Some("        return 3"),
        ),
        (
            "Widened",
            "a.py",
            1,
            r#".quote("if a:\nreturn 1").suggestion("    if not a:")"#,
            None,
        ),
        (
            "Unparsed",
            "a.py",
            2,
            r#".suggestion("    if not a")"#,
            None,
        ),
        ("Colons", "a.yml", 1, r#".suggestion("x: 5: 6")"#, None),
        ("Comma", "a.json", 2, r#".suggestion("  \"a\": 2")"#, None),
    ];
    let findings = cases.map(|(title, path, line, rest, _)| {
        format!("Finding::new(Severity::P2, {path:?}, {line}, {title:?}, \"Why.\"){rest}")
    });
    let model = model_running(&saving("Six.", &findings.each_ref().map(String::as_str)));
    scene.review_by(&model).exits(0);

    let pending = scene.pull.pending();
    for (title, .., mended) in cases {
        let comment = pending.comment(title);
        let offered = comment
            .body
            .split_once("```suggestion\n")
            .map(|(_, rest)| rest.split("\n```").next().unwrap());
        assert_eq!(offered, mended, "{}", comment.body);
        assert!(if mended.is_some() {
            comment.line == Some(3)
        } else {
            comment.body.contains("by hand")
        });
    }
    let told = &model.asked()[1].last;
    assert!(
        told.contains("a.py:2 leaves a file that does not parse")
            && told.matches("shown as plain code").count() == 4,
        "{told}"
    );
}
