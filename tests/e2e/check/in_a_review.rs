//! What a review with tests makes of the host's check.

use crate::fake::model::FakeModel;
use crate::prove::kits::PROFILE;
use crate::scene::{Scene, first_asked, judging, model_running, saving, script};
use crate::support::Run;

const CLAIM: &str = "I ran the full suite, and it passes.";

/// The change to `cap` breaks `large`.
pub fn with_a_break() -> Scene {
    let kit = &PROFILE;
    kit.scene_with(
        |base| {
            kit.write_tests(
                base,
                "",
                &[("large", "cap(140)", 100), ("small", "cap(7)", 7)],
            )
        },
        |head| {
            head.write(
                kit.source,
                kit.code(|name| {
                    if ["cap", "same"].contains(&name) {
                        kit.changed(name)
                    } else {
                        kit.sound(name)
                    }
                }),
            )
        },
    )
}

#[test]
fn the_host_raises_a_break_that_the_model_denies_and_says_so_where_it_survives() {
    let scene = with_a_break();
    let printed = scene
        .review_by(&model_running(&saving(CLAIM, &[])))
        .exits(0)
        .stdout;
    assert!(
        printed.starts_with("Request changes")
            && printed.find("1 did not pass") < printed.find(CLAIM),
        "{printed}"
    );
    assert!(
        printed.contains("P1 VERIFIED speed.c:4: This change breaks `large`"),
        "{printed}"
    );

    let pending = scene.pull.pending();
    assert!(
        pending
            .comment("This change breaks")
            .body
            .contains("with the base's code put back here")
    );
    let facts = &pending.comment("What Draftbox saw").body;
    assert!(
        facts.contains("Draftbox ran 2 tests") && facts.contains("| `large` | passes | fails |"),
        "{facts}"
    );
    assert_eq!(
        scene.env.json("by-model/summary.json")["check"]["old_tests"][0]["edit"],
        "none"
    );
}

#[test]
fn one_cause_is_one_finding_in_the_models_words_and_no_pass_can_drop_it() {
    let scene = with_a_break();
    let finding = PROFILE.finding("No cap", "cap").replace("P1", "P2");
    let review = |ruling: &str| {
        let validate = judging(&format!(r#""No cap" => rule(Ruling::{ruling}),"#));
        let model = FakeModel::start(script(&[
            ("primary", saving("One.", &[&finding])),
            ("validate", validate),
        ]));
        let summary = scene
            .by_panel(&model)
            .args(["--force", "--dry-run"])
            .exits(0)
            .json();
        assert!(
            first_asked(&model, "validate")
                .first
                .contains("speed.c:4 breaks large")
        );
        super::listed(&summary, "findings", &["severity", "proof", "title"])
    };
    assert_eq!(review("Confirmed"), ["p1 verified No cap"]);
    assert_eq!(
        review("Refuted"),
        ["p1 verified This change breaks `large`"]
    );
}

#[test]
fn a_new_test_that_passes_anyway_stands_in_the_table_and_a_pass_rules_on_it() {
    let kit = &PROFILE;
    let scene = kit.scene_with(
        |base| base,
        |head| kit.write_tests(head, "", &[("idle", "cap(7)", 7)]),
    );
    let model = FakeModel::start(script(&[]));
    assert_eq!(
        scene.by_panel(&model).exits(0).json()["verdict"],
        "no_findings"
    );
    assert!(
        first_asked(&model, "validate")
            .first
            .contains("idle (new, and passes without the change)")
    );
    assert!(
        scene
            .pull
            .pending()
            .comment("What Draftbox saw")
            .body
            .contains("| `idle` | passes | passes |")
    );

    let alone = model_running(&saving("Fine.", &[]));
    scene.review_by(&alone).arg("--dry-run").exits(0);
    assert!(
        alone.asked()[1]
            .last
            .contains("idle (new, and passes without the change)")
    );
}

#[test]
fn where_nothing_ran_the_host_says_so_above_the_models_claim() {
    let scene = Scene::two_hunks();
    for (flags, line) in [
        (&[][..], "No test was run."),
        (&["--prove"], "No test could be run."),
    ] {
        let printed = scene
            .review_by(&model_running(&saving(CLAIM, &[])))
            .args(flags)
            .exits(0)
            .stdout;
        assert!(printed.find(line).unwrap() < printed.find(CLAIM).unwrap());
        let body = scene.pull.pending().body;
        assert!(body.find(line).unwrap() < body.find(CLAIM).unwrap());
        std::fs::remove_dir_all(scene.env.path("by-model")).unwrap();
    }
}

#[test]
fn a_patch_in_the_json_is_one_that_git_applies() {
    let scene = with_a_break();
    let miscounted = "--- a/speed.c\n+++ b/speed.c\n@@\n-    return a * 1;\n+    return a;\n";
    let request = format!(
        r##"Sitl::new("sim").patch({miscounted:?}).add_file("tests/empty", "").add_file("tests/run", "#!/bin/sh\n")"##
    );
    let statements = format!(
        "let run = run_sitl({request})?; run_sitl(Sitl::again(&run.receipt).test(\"small\"))?;"
    );
    scene
        .env
        .write("p.rs", crate::support::TestEnv::program(&statements));
    let printed = scene
        .env
        .host(&["run", "p.rs", &scene.pull.url(), "--json"])
        .exits(0)
        .json();
    let patch = scene.env.write(
        "fix.patch",
        printed["receipts"][1]["patch"].as_str().unwrap(),
    );
    scene
        .repo
        .git(&["apply", "--index", patch.to_str().unwrap()]);
    assert_eq!(
        scene.repo.git(&["status", "--short"]),
        "M  speed.c\nA  tests/empty\nA  tests/run"
    );
}
