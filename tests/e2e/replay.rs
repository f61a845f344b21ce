//! `host replay`, exports, and stored turns in place of a model.

use crate::fake::model::{FakeModel, Reply};
use crate::scene::{Scene, saving};
use crate::support::make_executable;
use crate::support::{Run, TestEnv};

const LOG: &str = "by-model/record/primary/log.ndjson";
const UNSTEADY: &str = r#"let map: HashMap<u32, u32> = (0..50).map(|n| (n, n)).collect();
    println!("{map:?} {:?} {:?}", std::time::SystemTime::now(), std::time::Instant::now());
    show(read_file("imu.c"));"#;

fn reviewed() -> Scene {
    let scene = Scene::two_hunks();
    let finding = r#"Finding::new(Severity::P1, "gps.c", 43, "Wraps", format!("{:?}", (0..30).collect::<HashSet<_>>()))"#;
    let programs = [
        UNSTEADY,
        "does not compile",
        "panic!();",
        &saving("One.", &[finding]),
    ];
    scene
        .review_by(&FakeModel::replying(
            programs
                .map(|body| Reply::Program(TestEnv::program(body)))
                .into(),
        ))
        .exits(0);
    scene
}

#[test]
fn a_review_replays_byte_identically_twenty_times_with_nothing_but_its_record() {
    let scene = reviewed();
    let requests = scene.github.requests().len();
    for cache in ["git", "programs"] {
        std::fs::remove_dir_all(scene.env.home(".cache/draftbox").join(cache)).unwrap();
    }
    for _ in 0..20 {
        scene
            .env
            .host(&["replay", "by-model"])
            .exits(0)
            .says("byte-identical, over 3 programs");
    }
    scene
        .env
        .host(&["replay", "by-model", "--from-source"])
        .exits(0);
    assert_eq!(scene.github.requests().len(), requests);
}

#[test]
fn a_replay_says_where_it_first_differs() {
    let env = reviewed().env;
    let log = env.read(LOG);
    for (old, new, difference) in [
        (
            r#"{"ok":"int imu;"#,
            r#"{"ok":"int other;"#,
            "program 1: in its output, line 2",
        ),
        (
            r#""seed":4"#,
            r#""seed":5"#,
            "program 4: at call 2, in the arguments of save-draft-review",
        ),
    ] {
        env.write(LOG, log.replace(old, new));
        env.host(&["replay", "by-model"]).exits(1).says(difference);
    }
}

#[test]
fn an_export_can_be_audited_elsewhere() {
    let (scene, auditor) = (reviewed(), TestEnv::new());
    let export = auditor.path("run");
    scene
        .env
        .host(&["replay", "by-model", "--export", export.to_str().unwrap()])
        .exits(0);
    drop(scene);
    auditor
        .host(&["replay", "run"])
        .exits(0)
        .says("matches the recording");
    auditor
        .host(&[
            "review",
            "run/recording",
            "--preset",
            "quick",
            "--model",
            "replay/run",
        ])
        .exits(0)
        .says("Wraps")
        .says("replay");

    let log = "run/record/primary/log.ndjson";
    auditor.write(log, auditor.read(log).replace("int imu;", "int forged;"));
    auditor
        .host(&["replay", "run"])
        .exits(1)
        .says("not what the recording holds");
}

#[test]
fn the_demo_ends_with_proof_where_a_jail_can_be_had_and_else_without() {
    // The script's own text runs, with this build in place of cargo, and with no set-up.
    let env = TestEnv::new();
    let tool = |name: &str, script: &str| {
        make_executable(&env.write(name, format!("#!/bin/sh\n{script}")))
    };
    tool("scripts/demo", include_str!("../../scripts/demo"));
    tool("scripts/setup", "");
    tool(
        "bin/cargo",
        &format!("shift 3; exec {} \"$@\"", env!("CARGO_BIN_EXE_host")),
    );
    std::os::unix::fs::symlink(
        concat!(env!("CARGO_MANIFEST_DIR"), "/examples"),
        env.path("examples"),
    )
    .unwrap();
    let path = format!(
        "{}:{}",
        env.path("bin").display(),
        std::env::var("PATH").unwrap()
    );
    let demo = || {
        env.command("sh")
            .arg("scripts/demo")
            .env("PATH", &path)
            .exits(0)
            .says("this is a replay")
    };
    demo()
        .says("breaks nothing_is_free")
        .says("P1 VERIFIED, fix checked");
    tool("bin/bwrap", "exit 1");
    demo()
        .says("Request changes")
        .says("failsafe")
        .never_says("VERIFIED");
}
