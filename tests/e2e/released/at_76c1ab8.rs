//! The reviews, dismissals and reviewed heads that 76c1ab8 stored.

use super::{import_commits, restore_state};
use crate::fake::github::FakeGitHub;
use crate::fake::model::FakeModel;
use crate::prove::LIBRARY;
use crate::scene::{REPOSITORY, Scene, first_asked, saving, script};
use crate::support::{Repo, Run, TestEnv};
use host::internals::digest;
use serde_json::{Value, json};
use std::fs;
use std::path::Path;
use std::process::Command;

const FIXTURES: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/tests/fixtures/76c1ab8/reviews"
);
const SERVER_THEN: &str = "http://127.0.0.1:36483";
const CACHED_REPOSITORY: &str = ".cache/draftbox/git/rovergit-a24f23d5d38d0a38";
const PULL_RUN: &str = "20261231-110138-9505eb-7f5ba8-25d358";
const LOCAL_RUN: &str = "20261231-110146-c9bb21-25d358";

struct Machine {
    scene: Scene,
    /// On branch `topic`, with the work that was reviewed.
    clone: Repo,
}

impl Machine {
    /// Only the fake's port and the folders' paths differ from then. The fake holds no review.
    fn restore() -> Self {
        let (github, mut env) = (FakeGitHub::start(), TestEnv::new());
        github.connect(&mut env);
        let repo = github.repo(REPOSITORY);
        let clone = Repo::init(&env.path("rover"));
        for repository in [&repo, &clone] {
            import_commits(
                repository,
                &Path::new(FIXTURES).join("repository.fast-export"),
            );
        }
        repo.git(&["checkout", "-q", "-f", "--detach", "change"]);
        let pull = github.open(REPOSITORY, 17, &repo.git(&["rev-parse", "HEAD"]));
        repo.git(&[
            "clone",
            "-q",
            "--bare",
            ".",
            env.home(CACHED_REPOSITORY).to_str().unwrap(),
        ]);
        clone.git(&["checkout", "-q", "-f", "-b", "topic", "main"]);
        clone.git(&[
            "remote",
            "add",
            "origin",
            &format!("{}/{REPOSITORY}.git", github.url()),
        ]);
        clone.write("src/lib.rs", LIBRARY.replace("min(100)", "max(100)"));
        clone.write("src/units.rs", "pub const KNOT: f32 = 0.514;\n");

        let cache = env.home(".cache");
        let moves = [
            (SERVER_THEN, github.url()),
            ("/tmp/released/rover", clone.path.to_str().unwrap()),
            ("/tmp/released/cache", cache.to_str().unwrap()),
        ];
        let state = restore_state(&env, &Path::new(FIXTURES).join("state"), &moves);
        // A file of dismissals is named after its scope, which holds that port or path.
        for file in host::internals::entries(&state.join("dismissals")) {
            let stored: Value = serde_json::from_slice(&fs::read(&file).unwrap()).unwrap();
            let name = format!(
                "{}.json",
                &digest([stored["scope"].as_str().unwrap()])[..32]
            );
            fs::rename(&file, file.with_file_name(name)).unwrap();
        }
        Self {
            scene: Scene {
                github,
                env,
                repo,
                pull,
            },
            clone,
        }
    }

    fn host(&self, arguments: &[&str]) -> Command {
        let mut command = self.scene.env.host(arguments);
        command.current_dir(&self.clone.path);
        command
    }
}

fn stored_findings(run: &str) -> Value {
    let summary = fs::read(format!("{FIXTURES}/state/runs/{run}/summary.json")).unwrap();
    serde_json::from_slice::<Value>(&summary).unwrap()["findings"].clone()
}

#[test]
fn its_runs_open_and_replay_with_its_database_or_without() {
    let machine = Machine::restore();
    for _ in 0..2 {
        let listed = machine.host(&["runs", "list", "--json"]).exits(0).json();
        let states: Vec<_> = listed
            .as_array()
            .unwrap()
            .iter()
            .map(|run| [&run["run"], &run["state"]])
            .collect();
        assert_eq!(
            json!(states),
            json!([[LOCAL_RUN, "complete"], [PULL_RUN, "complete"]])
        );
        machine
            .host(&["runs", "show", PULL_RUN])
            .exits(0)
            .says("VERIFIED, fix checked")
            .says("No cap");
        machine
            .host(&["runs", "show", LOCAL_RUN])
            .exits(0)
            .says("A floor, not a cap");
        fs::remove_file(machine.scene.env.home(".local/state/draftbox/draftbox.db")).unwrap();
    }
    for run in [PULL_RUN, LOCAL_RUN] {
        machine
            .host(&["replay", run])
            .exits(0)
            .says("byte-identical");
        machine
            .host(&["replay", run, "--from-source"])
            .exits(0)
            .says("byte-identical");
    }
}

#[test]
fn its_checked_fix_is_applied_with_its_test() {
    let machine = Machine::restore();
    machine.clone.git(&["checkout", "-q", "-f", "change"]);
    machine
        .host(&[
            "apply",
            stored_findings(PULL_RUN)[0]["id"].as_str().unwrap(),
            "--yes",
        ])
        .exits(0);
    assert_eq!(machine.scene.env.read("rover/src/lib.rs"), LIBRARY);
    assert!(
        machine
            .scene
            .env
            .read("rover/tests/cap.rs")
            .contains("speed::cap(140)")
    );
    machine
        .host(&["apply", "--all"])
        .exits(0)
        .says("Applied already");
}

#[test]
fn its_fix_for_uncommitted_work_is_applied() {
    let machine = Machine::restore();
    let applied = machine
        .host(&["apply", "--all", "--yes", "--json"])
        .exits(0)
        .json();
    assert_eq!(applied["finding"], stored_findings(LOCAL_RUN)[0]["id"]);
    assert_eq!(machine.scene.env.read("rover/src/lib.rs"), LIBRARY);
}

#[test]
fn its_dismissals_hold_in_a_later_review_until_they_are_undone() {
    let machine = Machine::restore();
    let Machine { scene, clone } = &machine;
    let broken = LIBRARY.replace("a.min(100)", "a");
    scene.pull.push(
        &scene
            .repo
            .write("src/lib.rs", format!("{broken}// Later.\n"))
            .commit("Again"),
    );
    clone.write("src/later.rs", "pub fn later() {}\n");
    let url = scene.pull.url();
    for (run, review, reason) in [
        (PULL_RUN, &["review", &url][..], "The name is public"),
        (LOCAL_RUN, &["review"], "Three digits are enough"),
    ] {
        let dismissed = &stored_findings(run)[1];
        let again = format!(
            r#"Finding::new(Severity::P3, {}, 1, {}, "Why.")"#,
            dismissed["path"], dismissed["title"]
        );
        let model = FakeModel::start(script(&[("primary", saving("Again.", &[&again]))]));
        let is_reported = || {
            let mut command = machine.host(review);
            command
                .args(["--model", "local/fake", "--json"])
                .env("LOCAL_MODEL_URL", model.base_url("local"));
            let summary = command.exits(0).json();
            summary["findings"]
                .as_array()
                .unwrap()
                .iter()
                .any(|finding| finding["title"] == dismissed["title"])
        };
        assert!(!is_reported(), "{run}");
        assert!(
            first_asked(&model, "primary").first.contains(reason),
            "{run}"
        );
        machine
            .host(&["dismiss", "--undo", dismissed["id"].as_str().unwrap()])
            .exits(0);
        assert!(is_reported(), "{run}");
    }
}

#[test]
fn a_sweep_reviews_neither_the_head_in_its_database_nor_the_one_in_its_list() {
    let Machine { scene, .. } = Machine::restore();
    for number in [18, 19] {
        scene.github.open(REPOSITORY, number, &scene.pull.head());
    }
    let model = FakeModel::start(script(&[]));
    scene.env.configure("[sweep]\nrepos = ['acme/rover']");
    let mut sweep = scene.env.host(&[
        "sweep",
        "--author",
        "Contributor",
        "--preset",
        "quick",
        "--model",
        "local/fake",
    ]);
    sweep
        .env("LOCAL_MODEL_URL", model.base_url("local"))
        .exits(0)
        .says("1 taken")
        .says("2 unchanged");
    assert!(
        model
            .asked()
            .iter()
            .all(|asked| asked.first.contains("Change 19"))
    );
}
