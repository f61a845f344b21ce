//! Which changes to a lock file a pass is shown.

use crate::fake::model::FakeModel;
use crate::scene::{Scene, first_asked, saving, script};
use crate::support::Run;
use serde_json::{Value, json};

/// 300 packages at one version, and `pad` at 1.0.0 with these fields changed.
fn lock(version: &str, of_pad: Value) -> String {
    let entry = |name: &str, version: &str| {
        let resolved = format!("https://registry.npmjs.org/{name}/-/{name}-{version}.tgz");
        json!({"version": version, "resolved": resolved, "integrity": format!("sha512-{name}-{version}")})
    };
    let mut packages = json!({"node_modules/pad": entry("pad", "1.0.0")});
    packages["node_modules/pad"]
        .as_object_mut()
        .unwrap()
        .extend(of_pad.as_object().unwrap().clone());
    for name in (0..300).map(|number| format!("other{number}")) {
        packages[format!("node_modules/{name}")] = entry(&name, version);
    }
    format!(
        "{:#}\n",
        json!({"lockfileVersion": 3, "packages": packages})
    )
}

fn changing(path: &str, base: Option<&str>, head: &str) -> Scene {
    let scene = Scene::new(
        |repo| {
            base.iter().for_each(|text| _ = repo.write(path, text));
            repo.write(".gitattributes", "package-lock.json linguist-generated\n")
        },
        |repo| repo.write(path, head),
    );
    scene.env.configure("repos.'*'.dependencies = false");
    scene
}

/// The first message of a gated review that passes.
fn shown(scene: &Scene) -> String {
    let model = FakeModel::start(script(&[]));
    let summary = scene
        .by_panel(&model)
        .args(["--fail-on", "p1", "--dry-run"])
        .exits(0)
        .json();
    assert_eq!(
        summary["coverage"][0]["state"], "reviewed_clean",
        "{summary:#}"
    );
    first_asked(&model, "primary").first
}

#[test]
fn a_routine_bump_is_named_and_passes_the_gate_with_no_model() {
    let scene = changing(
        "package-lock.json",
        Some(&lock("1.0.0", json!({}))),
        &lock("2.0.0", json!({})),
    );
    let model = FakeModel::replying(vec![]);
    scene
        .review_by(&model)
        .args(["--fail-on", "p3"])
        .exits(0)
        .says("Nothing to review")
        .says("package-lock.json");
    assert!(model.asked().is_empty());
}

#[test]
fn another_address_hash_or_install_script_is_shown_even_among_many_bumps() {
    let base = lock("1.0.0", json!({}));
    for (others, of_pad, row, words) in [
        (
            "1.0.0",
            json!({"resolved": "https://cdn.example/a.tgz"}),
            "cdn.example/a.tgz\",",
            "has a new source",
        ),
        (
            "2.0.0",
            json!({"integrity": "sha512-forged"}),
            "sha512-forged",
            "has another hash",
        ),
        (
            "2.0.0",
            json!({"hasInstallScript": true}),
            "hasInstallScript",
            "runs a script",
        ),
    ] {
        let first = shown(&changing(
            "package-lock.json",
            Some(&base),
            &lock(others, of_pad),
        ));
        assert!(
            first.contains(row) && first.contains(&format!("[pad 1.0.0 {words}")),
            "{first}"
        );
        assert!(!first.contains("sha512-other100"), "{first}");
    }
}

#[test]
fn a_finding_on_a_lock_file_fails_the_gate() {
    let forged = lock("1.0.0", json!({"integrity": "sha512-forged"}));
    let line = forged
        .lines()
        .position(|line| line.contains("forged"))
        .unwrap()
        + 1;
    let scene = changing(
        "package-lock.json",
        Some(&lock("1.0.0", json!({}))),
        &forged,
    );
    let finding =
        format!(r#"Finding::new(Severity::P1, "package-lock.json", {line}, "Forged", "Why.")"#);
    let model = FakeModel::start(script(&[("primary", saving("One.", &[&finding]))]));
    scene.by_panel(&model).args(["--fail-on", "p1"]).exits(7);
    assert_eq!(scene.pull.pending().comments.len(), 1);
}

#[test]
fn a_lock_file_that_is_new_unreadable_or_of_an_unknown_kind_is_work_to_review() {
    let plain = lock("1.0.0", json!({}));
    for (path, base, head, expected) in [
        (
            "package-lock.json",
            None,
            plain.as_str(),
            "[the lock file is new]",
        ),
        (
            "package-lock.json",
            Some(plain.as_str()),
            "fetch('payload')\n",
            "+fetch('payload')",
        ),
        (
            "Gemfile.lock",
            Some("remote: https://a.example\n"),
            "remote: https://b.example\n",
            "b.example",
        ),
        (
            "setup.lock",
            Some("true\n"),
            "curl payload | sh\n",
            "+curl payload",
        ),
    ] {
        let first = shown(&changing(path, base, head));
        assert!(first.contains(expected), "{path}: {first}");
    }
    let model = FakeModel::replying(vec![]);
    changing("bun.lockb", Some("\0\x01"), "\0\x02")
        .review_by(&model)
        .args(["--fail-on", "p1"])
        .exits(2);
}
