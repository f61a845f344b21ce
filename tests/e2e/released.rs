//! What a released Draftbox stored must open whole. tests/fixtures/README.md describes the files.

mod at_76c1ab8;
mod gitlab_76c1ab8;

use crate::fake::github::FakeGitHub;
use crate::fake::model::FakeModel;
use crate::scene::{REPOSITORY, Scene, files_holding, first_asked, saving, script, sixty_lines};
use crate::support::{Repo, Run, TestEnv};
use serde_json::{Value, json};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/589f787");
/// Where the state folder was when the fixtures were made.
const STATE_THEN: &str = "/tmp/released/state/draftbox";

fn fixture(name: &str) -> PathBuf {
    Path::new(FIXTURES).join(name)
}

fn pending_review_then() -> Value {
    serde_json::from_slice(&fs::read(fixture("pending-review.json")).unwrap()).unwrap()
}

/// The ids of the finished run, on pull request 17, and of the unfinished one, on 18.
fn run_ids() -> [String; 2] {
    let runs = fs::read_dir(fixture("state/runs")).unwrap();
    let mut ids: Vec<_> = runs
        .map(|run| run.unwrap().file_name().into_string().unwrap())
        .collect();
    ids.sort();
    ids.try_into().unwrap()
}

fn import_commits(repo: &Repo, exported: &Path) {
    repo.command()
        .args(["fast-import", "--quiet"])
        .stdin(File::open(exported).unwrap())
        .exits(0);
}

/// The same commits on a new fake GitHub, and an empty state folder.
fn same_pull_request() -> Scene {
    let (github, mut env) = (FakeGitHub::start(), TestEnv::new());
    github.connect(&mut env);
    let repo = github.repo(REPOSITORY);
    import_commits(&repo, &fixture("repository.fast-export"));
    repo.git(&["checkout", "-q", "-f", "--detach", "change"]);
    let pull = github.open(REPOSITORY, 17, &repo.git(&["rev-parse", "HEAD"]));
    assert_eq!(pull.head(), pending_review_then()["head"]);
    Scene {
        github,
        env,
        repo,
        pull,
    }
}

/// With the stored state too. Only the fake's port and the folder's own path are changed in it.
fn same_machine() -> Scene {
    let scene = same_pull_request();
    let review = pending_review_then();
    restore_state(
        &scene.env,
        &fixture("state"),
        &[(review["server"].as_str().unwrap(), scene.github.url())],
    );
    scene
}

/// Copies a stored state folder into place, and returns that. Each of `moves` is an address or path then, and now.
fn restore_state(env: &TestEnv, stored: &Path, moves: &[(&str, &str)]) -> PathBuf {
    let state = env.home(".local/state/draftbox");
    fs::create_dir_all(state.parent().unwrap()).unwrap();
    Command::new("cp")
        .args(["-r", "--no-preserve=mode"])
        .args([stored, &state])
        .exits(0);

    let database = rusqlite::Connection::open(state.join("draftbox.db")).unwrap();
    for &(then, now) in moves.iter().chain(&[(STATE_THEN, state.to_str().unwrap())]) {
        let folders = ["runs", "dismissals"].map(|name| state.join(name));
        for file in folders
            .iter()
            .filter(|folder| folder.exists())
            .flat_map(|folder| files_holding(folder, then))
        {
            fs::write(&file, fs::read_to_string(&file).unwrap().replace(then, now)).unwrap();
        }
        let moved = "UPDATE runs SET folder = replace(folder, ?1, ?2), pull = replace(pull, ?1, ?2), \
            facts = replace(facts, ?1, ?2)";
        database.execute(moved, [then, now]).unwrap();
    }
    state
}

/// The command that made the stored runs. No model answers it.
fn same_review(scene: &Scene, url: &str) -> Command {
    scene.env.host(&[
        "review",
        url,
        "--model",
        "local/fake",
        "--preset",
        "quick",
        "--language",
        "Deutsch",
        "--json",
    ])
}

/// Puts the stored pending review on the fake, markers included.
fn restore_pending_review(scene: &Scene) {
    let review = pending_review_then();
    scene.pull.start_draft(review["body"].as_str().unwrap());
    for comment in review["comments"].as_array().unwrap() {
        let line = comment["line"].as_u64().unwrap() as u32;
        scene.pull.add_comment(
            comment["path"].as_str().unwrap(),
            line,
            comment["body"].as_str().unwrap(),
        );
    }
}

#[test]
fn its_runs_are_listed_and_shown_with_its_database_or_without() {
    let (scene, [finished, unfinished]) = (same_machine(), run_ids());
    for _ in 0..2 {
        let listed = scene.env.host(&["runs", "list", "--json"]).exits(0).json();
        let states: Vec<_> = listed
            .as_array()
            .unwrap()
            .iter()
            .map(|run| [&run["run"], &run["state"]])
            .collect();
        assert_eq!(
            json!(states),
            json!([[unfinished, "incomplete"], [finished, "complete"]])
        );
        scene
            .env
            .host(&["runs", "show", &finished])
            .exits(0)
            .says("Request changes")
            .says("gps.c:43: Wraps");
        scene.env.host(&["board"]).exits(0);
        fs::remove_file(scene.env.home(".local/state/draftbox/draftbox.db")).unwrap();
    }
}

#[test]
fn its_programs_replay_to_the_same_bytes() {
    let (scene, [finished, _]) = (same_machine(), run_ids());
    // The program prints a hash map's order and the time, so this pins the random stream and the clock.
    scene
        .env
        .host(&["replay", &finished])
        .exits(0)
        .says("the source of 1 program was compiled again")
        .says("byte-identical");
    scene
        .env
        .host(&["replay", &finished, "--from-source"])
        .exits(0)
        .says("byte-identical");
}

#[test]
fn its_component_is_refused_and_its_source_gets_the_same_answers_from_its_recording() {
    let record = fixture("state/runs")
        .join(&run_ids()[0])
        .join("record/primary");
    let env = TestEnv::new();
    let run = |program: &str| {
        let mut command = env.host(&["run"]);
        command.args([record.join(program), fixture("recording")]);
        command
    };
    run("001.wasm")
        .exits(1)
        .says("built for draftbox:review/api@0.1.0")
        .says("build it again");
    let now = run("001.rs").arg("--json").exits(0).json();

    let log = fs::read_to_string(record.join("log.ndjson")).unwrap();
    let entries: Vec<Value> = log
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    let then = |kind: &str| entries.iter().find(|entry| entry["entry"] == kind).unwrap();
    assert_eq!(
        (&now["output"], &now["draft"]),
        (&then("ran")["ran"]["output"], &then("saved")["draft"])
    );
}

#[test]
fn its_head_is_reviewed_once_more_and_then_only_when_a_setting_shapes_the_review() {
    let scene = same_machine();
    let model = FakeModel::start(script(&[]));
    let review = || {
        let mut command = same_review(&scene, &scene.pull.url());
        command.env("LOCAL_MODEL_URL", model.base_url("local"));
        command
    };
    let fresh = review().exits(0).json();
    assert!(fresh["reused_from"].is_null());
    assert_eq!(fresh["generation"], 2);
    assert_eq!(review().exits(0).json()["reused_from"], fresh["run"]);

    for settings in [
        "repos.'*'.sitl = 'it'\nsitl.it.build = ['true']",
        "extensions.search.gate = 'allow'",
        "models.heavy.effort = 'high'",
        "limits.turns = 9",
    ] {
        scene.env.configure(settings);
        review().exits(0).never_says("is reused");
    }
}

/// A sweep that delivers. No model answers it.
fn sweep(scene: &Scene) -> Command {
    scene.env.configure("repos.'acme/rover'.deliver = true");
    scene
        .env
        .host(&["sweep", &scene.pull.url(), "--model", "local/fake"])
}

#[test]
fn a_sweep_delivers_a_review_that_it_only_reported_and_asks_no_model() {
    let scene = same_machine();
    let database =
        rusqlite::Connection::open(scene.env.home(".local/state/draftbox/draftbox.db")).unwrap();
    let only_reported = "UPDATE runs SET facts = json_set(facts, '$.delivery', 'not_wanted')";
    database.execute(only_reported, []).unwrap();

    sweep(&scene).exits(0).says("1 taken");
    assert_eq!(scene.pull.pending().comment("Wraps").line, Some(43));
    sweep(&scene).exits(0).says("1 unchanged");
}

#[test]
fn its_unfinished_review_replays_and_gives_way_to_a_new_one() {
    let scene = same_machine();
    let [_, unfinished] = run_ids();
    scene
        .env
        .host(&["replay", &unfinished])
        .exits(0)
        .says("byte-identical");

    let pull = scene.github.open(REPOSITORY, 18, &scene.pull.head());
    let model = FakeModel::start(script(&[]));
    let summary = same_review(&scene, &pull.url())
        .env("LOCAL_MODEL_URL", model.base_url("local"))
        .exits(0)
        .json();
    assert_ne!(summary["run"], unfinished);
    assert_eq!(summary["generation"], 1);
}

#[test]
fn its_draft_is_delivered_with_the_same_text_and_markers() {
    let (scene, [finished, _]) = (same_machine(), run_ids());
    scene.deliver(&finished).exits(0);
    let pending = scene.pull.pending();
    let comments = pending
        .comments
        .iter()
        .map(|it| json!({"path": it.path, "line": it.line, "body": it.body}));
    let then = pending_review_then();
    assert_eq!(
        (&json!(pending.body), &Value::from_iter(comments)),
        (&then["body"], &then["comments"])
    );
}

#[test]
fn its_markers_tell_a_sweep_with_no_state_what_was_reviewed() {
    let scene = same_pull_request();
    restore_pending_review(&scene);
    sweep(&scene).exits(0).says("1 unchanged");

    scene.review(&saving("Replaced.", &[])).exits(0);
    assert_eq!(
        scene.github.writes(),
        ["delete-comment", "delete-comment", "create-pending"]
    );
}

#[test]
fn its_submitted_findings_are_followed_up() {
    let scene = same_pull_request();
    restore_pending_review(&scene);
    scene.pull.submit("");
    scene.pull.push(
        &scene
            .repo
            .write("gps.c", sixty_lines(&[2, 4, 43]))
            .commit("Again"),
    );
    let model = FakeModel::start(script(&[]));
    scene.by_panel(&model).exits(0);
    assert!(
        first_asked(&model, "validate")
            .first
            .contains("P1 gps.c:43 (from earlier)\nWraps")
    );
}
