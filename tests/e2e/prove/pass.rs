//! The `prove` pass, and what the maintainer then reads.

use super::{CAPS, comparing, crate_regression};
use crate::fake::model::{FakeModel, Reply};
use crate::scene::{judging, pass_of, saving, script};
use crate::support::{Run, TestEnv};

fn finding(severity: &str, line: u32, title: &str) -> String {
    format!("Finding::new(Severity::{severity}, \"src/lib.rs\", {line}, {title:?}, \"Why.\")")
}

#[test]
fn each_finding_ends_proven_ruled_on_again_or_with_a_reason() {
    let scene = crate_regression();
    let found = [
        finding("P1", 2, "No cap") + ".suggestion(\"    a.min(100)\")",
        finding("P1", 1, "Wrong for seven"),
        finding("P2", 3, "Slow"),
    ];
    let proving = format!(
        r#"let [head, base] = compare_sitl({CAPS})?; let sound = run_sitl(Sitl::new("cargo").test("tests::small"))?;{}"#,
        judging(
            r#""No cap" => rule(Ruling::Confirmed).evidence(&head.receipt).evidence(&base.receipt),
            "Wrong for seven" => rule(Ruling::Confirmed).evidence(&sound.receipt),
            "Slow" => Judgement::new(id, Ruling::Confirmed, "Time cannot be measured here"),"#
        )
    );
    let model = FakeModel::start(script(&[
        (
            "primary",
            saving("Found.", &found.each_ref().map(String::as_str)),
        ),
        ("prove", proving),
        (
            "rule-again",
            judging(r#""Wrong for seven" => rule(Ruling::Refuted),"#),
        ),
    ]));
    let summary = scene
        .by_panel(&model)
        .args(["--prove", "--out", "run"])
        .exits(0)
        .json();
    assert_eq!(
        [
            &summary["findings"][0]["proof"],
            &summary["findings"][1]["proof"]
        ],
        ["verified_with_fix", "not_tried"]
    );
    assert_eq!(summary["dropped"][0]["outcome"], "refuted");
    assert!(
        model
            .asked()
            .iter()
            .any(|asked| pass_of(asked) == "primary" && asked.first.contains("cargo (toolchain: "))
    );

    let pending = scene.pull.pending();
    assert!(
        pending
            .comment("Slow")
            .body
            .contains("No test was run for it: Time cannot be measured here.")
    );
    let body = &pending.comment("No cap").body;
    let places = [
        "VERIFIED, fix checked",
        "left: 140",
        "```rs\n#[test]\nfn caps()",
        "```suggestion",
    ]
    .map(|text| body.find(text).expect(body));
    assert!(
        places.is_sorted() && body.matches("fn caps()").count() == 1 && !body.contains("harness"),
        "{body}"
    );
    let report = scene.env.read("run/report.html");
    // The programs' own source follows.
    let (report, _) = report.split_once("Program 1,").unwrap();
    assert!(
        report.contains("fn caps()") && !report.contains("\\n") && !report.contains("UNCONFIRMED")
    );
    scene
        .env
        .host(&["replay", "run"])
        .exits(0)
        .never_says("building");
}

#[test]
fn in_quick_the_one_pass_is_asked_for_proof() {
    let scene = crate_regression();
    let programs = [
        saving("One.", &[&finding("P1", 2, "No cap")]),
        comparing(CAPS, "src/lib.rs", "    a.min(100)"),
    ];
    let model = FakeModel::replying(
        programs
            .map(|statements| Reply::Program(TestEnv::program(&statements)))
            .into(),
    );
    scene
        .review_by(&model)
        .arg("--prove")
        .exits(0)
        .says("P1 VERIFIED, fix checked");
    let asked = model.asked();
    assert!(
        asked[1].last.contains("Before you finish")
            && asked[2].last.contains("proven, with a checked fix")
    );
}
