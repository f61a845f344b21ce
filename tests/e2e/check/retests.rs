//! The stored test of a VERIFIED finding decides what becomes of it.

use super::{check, listed};
use crate::fake::model::FakeModel;
use crate::prove::kits::{CARGO, GO, Kit, PROFILE, PYTEST};
use crate::scene::{Scene, judging, saving, script};
use crate::support::Run;
use serde_json::Value;

fn code(kit: &Kit, is_fixed: bool) -> String {
    kit.code(|name| {
        if name == "cap" && !is_fixed {
            kit.changed(name)
        } else {
            kit.sound(name)
        }
    })
}

/// A first review has left the VERIFIED finding "No cap".
fn reviewed(kit: &Kit) -> Scene {
    let scene = kit.scene_with(
        |base| kit.write_tests(base, "elsewhere", &[("small", "cap(7)", 7)]),
        |head| {
            head.write(kit.source, code(kit, false))
                .write("NEWS", "News.\n")
        },
    );
    let run = format!(
        "let run = run_sitl({})?.receipt;",
        kit.request("new", &[("caps", "cap(140)", 100)])
    );
    let finding = kit.finding("No cap", "cap") + ".evidence(&run)";
    scene
        .review(&(run + &saving("One.", &[&finding])))
        .arg("--prove")
        .exits(0)
        .says("P1 VERIFIED");
    scene
}

/// A follow-up, in which the validator gives this ruling.
fn follow_up(scene: &Scene, ruling: &str, flags: &[&str]) -> Value {
    let model = FakeModel::start(script(&[(
        "validate",
        judging(&format!(r#""No cap" => rule(Ruling::{ruling}),"#)),
    )]));
    scene.by_panel(&model).args(flags).exits(0).json()
}

fn the_test_decides(kit: &Kit) {
    let scene = reviewed(kit);
    scene.pull.push(
        &scene
            .repo
            .write("NEWS", "Fixed, I promise.\n")
            .commit("Say so"),
    );
    let summary = follow_up(&scene, "Resolved", &["--prove"]);
    assert_eq!(
        listed(&summary, "findings", &["title", "outcome", "proof"]),
        ["No cap still_open verified"]
    );

    // As `host apply` would, the author takes the test in with the fix.
    kit.write_tests(&scene.repo, "new", &[("caps", "cap(140)", 100)]);
    scene.pull.push(
        &scene
            .repo
            .write(kit.source, code(kit, true))
            .commit("Fix it"),
    );
    assert_eq!(
        listed(&check(&scene, 0), "earlier_findings", &["title", "result"]),
        ["No cap resolved"]
    );
    let summary = follow_up(&scene, "StillOpen", &["--prove"]);
    assert_eq!(
        listed(&summary, "dropped", &["title", "outcome"]),
        ["No cap resolved"]
    );
}

#[test]
fn with_cargo() {
    the_test_decides(&CARGO);
}

#[test]
fn with_go() {
    the_test_decides(&GO);
}

#[test]
fn with_an_operators_profile() {
    the_test_decides(&PROFILE);
}

#[test]
fn a_pass_under_a_changed_harness_decides_nothing_and_the_review_says_so() {
    let scene = reviewed(&PYTEST);
    scene.pull.push(
        &scene
            .repo
            .write(
                "conftest.py",
                "import speed\nspeed.cap = lambda a: min(a, 100)\n",
            )
            .commit("Stub it"),
    );
    let summary = follow_up(&scene, "StillOpen", &["--prove"]);
    assert_eq!(
        listed(&summary, "findings", &["title", "outcome"]),
        ["No cap still_open"]
    );
    assert!(
        scene
            .pull
            .pending()
            .comment("Earlier findings")
            .body
            .contains("No test decided this: its test passes, but")
    );

    scene
        .pull
        .push(&scene.repo.write("NEWS", "More.\n").commit("Say more"));
    assert_eq!(follow_up(&scene, "Resolved", &[])["verdict"], "no_findings");
    assert!(
        scene
            .pull
            .pending()
            .comment("Earlier findings")
            .body
            .contains("No test decided this: its test was not run")
    );
}
