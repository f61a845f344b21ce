//! The one WIT version: what its fields carry, and what becomes of an extension for an earlier one.

use crate::scene::{Scene, saving};
use crate::support::{Run, TestEnv};
use serde_json::{Value, json};

const LOG: &str = "run/record/primary/log.ndjson";

/// Turns on an extension that takes a `finding` of this version of the WIT.
fn use_findings_of(env: &TestEnv, version: &str) {
    env.configure(
        "extensions.notes.wit = 'notes.wit'\n\
         extensions.notes.functions.add = { gate = 'allow', command = ['sh', '-c', 'cat >/dev/null'] }",
    );
    let wit = format!(
        "package me:notes;\ninterface notes {{\n  use draftbox:review/api@{version}.{{finding}};\n  \
         add: func(finding: finding) -> result<_, string>;\n}}\n"
    );
    std::fs::write(env.home(".config/draftbox/notes.wit"), wit).unwrap();
}

/// The arguments of each call of `function`, from the run's record.
fn recorded_arguments(env: &TestEnv, function: &str) -> Vec<Value> {
    env.read(LOG)
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap())
        .filter(|entry| entry["function"] == function)
        .map(|entry| entry["arguments"].clone())
        .collect()
}

#[test]
fn the_builders_values_reach_the_host_and_a_tests_name_has_a_limit() {
    let scene = Scene::two_hunks();
    let program = r#"
        show(run_sitl(Sitl::again("r-1").test("more")));
        show(explore("pytest", "print(1)"));
        show(read_log("r-1", 3..=9));
        let finding = Finding::new(Severity::P1, "gps.c", 43, "Wraps", "Why.");
        let too_long = "t".repeat(1001);
        for draft in [
            Draft::new("One.").finding(finding.clone().test(&too_long)),
            Draft::new("One.").judgement(Judgement::new("a", Ruling::Confirmed, "So.").test(&too_long)),
            Draft::new("One.").judgement(Judgement::adjusted("a", finding.clone().test(&too_long), "So.")),
        ] {
            assert!(save_draft_review(draft).unwrap_err().problems[0].contains("1000 bytes"));
        }
        save_draft_review(Draft::new("One.").finding(finding.test(&too_long[1..])).reviewed_all())?;"#;
    scene.review(program).exits(0);

    let requests = recorded_arguments(&scene.env, "run-sitl");
    assert_eq!(
        json!(requests),
        json!([
            {"request": {"target": "", "tests": ["more"], "at": "head", "patch": null, "builds-on": "r-1"}},
            {"request": {"target": "pytest", "tests": [], "at": "head", "patch": null, "script": "print(1)"}},
            {"request": {"target": "pytest", "tests": [], "at": "base", "patch": null, "script": "print(1)"}},
        ])
    );
    assert_eq!(
        recorded_arguments(&scene.env, "read-file"),
        [json!({"path": "/logs/r-1", "at": "head", "lines": {"first": 3, "last": 9}})]
    );
    let drafts = recorded_arguments(&scene.env, "save-draft-review");
    assert_eq!(drafts[3]["draft"]["findings"][0]["test"], "t".repeat(1000));
}

#[test]
fn an_extension_for_an_earlier_version_is_refused_with_the_step_that_mends_it() {
    let env = TestEnv::new();
    for version in ["0.1.0", "0.2.0"] {
        use_findings_of(&env, version);
        env.host(&["api"])
            .exits(1)
            .says(&format!(
                "the extension `notes` uses draftbox:review@{version}"
            ))
            .says("write `draftbox:review/api@0.3.0`");
    }
}

#[test]
fn a_run_that_stored_such_an_extension_replays() {
    let scene = Scene::two_hunks();
    use_findings_of(&scene.env, "0.3.0");
    let call =
        r#"draftbox::ext::notes::add(&Finding::new(Severity::P1, "gps.c", 43, "Wraps", "Why."))?;"#;
    scene
        .review(&format!("{call}{}", saving("Fine.", &[])))
        .exits(0);

    let manifest = scene.env.read("run/record/run.json");
    assert!(manifest.contains("api@0.3.0"));
    scene.env.write(
        "run/record/run.json",
        manifest.replace("api@0.3.0", "api@0.1.0"),
    );
    scene
        .env
        .host(&["replay", "run", "--from-source"])
        .exits(0)
        .says("byte-identical");
}
