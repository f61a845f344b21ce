//! The review step of examples/workflows/sweep.yml, run as a runner would.

use crate::fake::model::{FakeModel, Reply};
use crate::scene::{Scene, finding, pass_of, saving, script};
use crate::support::Run;

#[test]
fn a_failed_job_shows_why_and_not_the_draft() {
    let step = include_str!("../../examples/workflows/sweep.yml")
        .split("- name: Review")
        .nth(1)
        .unwrap();
    let commands = step
        .split("run: |\n")
        .nth(1)
        .unwrap()
        .split("\n      - ")
        .next()
        .unwrap();
    let mut scene = Scene::two_hunks();
    std::fs::create_dir_all(scene.env.home("draftbox/bin")).unwrap();
    std::os::unix::fs::symlink(
        env!("CARGO_BIN_EXE_host"),
        scene.env.home("draftbox/bin/host"),
    )
    .unwrap();
    let usual = script(&[(
        "primary",
        saving(
            "error: A private gist.",
            &[&finding("P1", 43, "A private title")],
        ),
    )]);
    let model = FakeModel::start(move |asked| {
        if pass_of(asked) == "validate" {
            Reply::Quota
        } else {
            usual(asked)
        }
    });
    let config = scene.env.write("draftbox.toml", "").display().to_string();
    for (name, value) in [
        ("CONFIG", config),
        ("PR", scene.pull.url()),
        ("DELIVER", "true".into()),
        ("JOB", "0".into()),
    ] {
        scene.env.set(name, value);
    }
    let job = |scene: &Scene, status| {
        scene
            .env
            .command("bash")
            .args(["-eo", "pipefail", "-c", commands])
            .exits(status)
    };
    job(&scene, 1).says("error: there is no model to ask");
    model.connect(&mut scene.env, "anthropic");
    job(&scene, 2)
        .says("pass validate did not finish")
        .says("hint: add credit")
        .never_says("private");
}
