//! `host sweep`.

use crate::fake::github::{Fault, Pull, refusal};
use crate::fake::model::{FakeModel, TOKENS_PER_TURN};
use crate::scene::{REPOSITORY, Scene, script};
use crate::support::Run;
use serde_json::json;
use std::process::Command;

const SETTINGS: &str = "[sweep]\nrepos = ['acme/rover']\nlabels = ['review', 'draft-it']\ndeliver-labels = ['draft-it']\n";

fn labelled(scene: &Scene, number: u64, label: &str) -> Pull {
    let pull = scene.github.open(REPOSITORY, number, &scene.pull.head());
    pull.edit(|json| json["labels"] = json!([{"name": label}]));
    pull
}

fn start(settings: &str) -> (Scene, FakeModel) {
    let (mut scene, model) = (Scene::two_hunks(), FakeModel::start(script(&[])));
    scene.env.configure(&format!("{SETTINGS}{settings}"));
    model.connect(&mut scene.env, "local");
    (scene, model)
}

fn sweep(scene: &Scene, arguments: &[&str]) -> Command {
    scene.env.host(
        &[
            &["sweep", "--preset", "quick", "--model", "local/fake"],
            arguments,
        ]
        .concat(),
    )
}

#[test]
fn delivery_is_opted_into_and_an_unchanged_sweep_costs_nothing() {
    let (scene, model) = start("");
    let (reported, drafted) = (
        labelled(&scene, 1, "Review"),
        labelled(&scene, 2, "draft-it"),
    );
    sweep(&scene, &["--plan"])
        .exits(0)
        .says("review  acme/rover#1  labelled Review; never reviewed; it gets no draft")
        .never_says("#17");
    assert!(model.asked().is_empty());
    sweep(&scene, &[]).exits(0).says("2 taken");
    assert!(
        reported.reviews().is_empty()
            && drafted.reviews().len() == 1
            && scene.env.home(".local/state/draftbox/board.html").exists()
    );

    drafted.discard();
    let (asked, before) = (model.asked().len(), scene.github.requests().len());
    sweep(&scene, &[]).exits(0).says("2 unchanged");
    let requests = scene.github.requests().split_off(before);
    assert!(
        requests.len() == 3
            && requests.last().unwrap().header("if-none-match").is_some()
            && drafted.reviews().is_empty()
    );

    reported.edit(|json| json["labels"] = json!([{"name": "draft-it"}]));
    sweep(&scene, &[]).exits(0);
    assert_eq!((reported.reviews().len(), model.asked().len()), (1, asked));
}

#[test]
fn a_trial_is_never_what_a_sweep_delivers() {
    let (scene, _model) = start("");
    let pull = labelled(&scene, 1, "draft-it");
    scene
        .review_as(&pull.url(), "trial", &crate::scene::saving("A trial.", &[]))
        .arg("--dry-run")
        .exits(0);
    sweep(&scene, &[]).exits(0);
    assert!(pull.pending().body.contains("Nothing."));
}

#[test]
fn a_review_that_keeps_failing_waits() {
    let (mut scene, _) = start("");
    let model = FakeModel::start(|_| crate::fake::model::Reply::Refusal);
    model.connect(&mut scene.env, "local");
    let pull = labelled(&scene, 1, "draft-it");
    scene
        .review_as(&pull.url(), "trial", &crate::scene::saving("A trial.", &[]))
        .arg("--dry-run")
        .exits(0);
    (0..3).for_each(|_| _ = sweep(&scene, &[]).exits(2));
    sweep(&scene, &[]).exits(0).says("1 waiting");
    assert_eq!(model.asked().len(), 3);
}

#[test]
fn a_page_that_follows_a_full_one_is_seen() {
    let (scene, _) = start("");
    (100..199).for_each(|number| _ = labelled(&scene, number, "other"));
    sweep(&scene, &["--plan"])
        .exits(0)
        .says("No pull request fits");
    labelled(&scene, 200, "review");
    sweep(&scene, &["--plan"]).exits(0).says("#200");
}

#[test]
fn a_moved_head_waits_twelve_hours_unless_named() {
    let (scene, model) = start("");
    sweep(&scene, &["--follow-ups"]).exits(0).says("0 taken");
    sweep(&scene, &["--author", "Contributor"])
        .exits(0)
        .says("1 taken");
    scene.push_ten_lines();
    sweep(&scene, &["--follow-ups"]).exits(0).says("1 waiting");
    sweep(&scene, &["acme/rover#17", "--plan"])
        .exits(0)
        .says("review  acme/rover#17  named; its head moved");
    scene.env.configure(&format!("{SETTINGS}wait-hours = 0"));
    sweep(&scene, &["--follow-ups"]).exits(0).says("1 taken");
    assert_eq!(model.asked().len(), 4);
}

#[test]
fn one_bad_pull_request_stops_no_other_and_the_budget_stops_all() {
    let (scene, model) = start("jobs = 1");
    let pulls = [1, 2, 3, 4].map(|number| labelled(&scene, number, "draft-it"));
    scene.github.intercept(|request| {
        request
            .path
            .ends_with("/pulls/1")
            .then(|| Fault::Before(refusal(404, "Not Found")))
    });
    labelled(&scene, 5, "draft-it").start_draft("My own words.");
    let budget = (2 * TOKENS_PER_TURN).to_string();
    sweep(&scene, &["--budget-tokens", &budget])
        .exits(4)
        .says("cannot read acme/rover#1")
        .says("#4: budget spent; not begun");
    assert_eq!((pulls[1].reviews().len(), model.asked().len()), (1, 2));
    scene.github.intercept(|_| None);
    sweep(&scene, &[]).exits(0).says("1 waiting");
    assert!(pulls.iter().all(|pull| pull.reviews().len() == 1));
}

#[test]
fn a_rate_limit_stops_the_requests_for_every_pull_request() {
    let (scene, _) = start("jobs = 1");
    (1..5).for_each(|number| _ = labelled(&scene, number, "review"));
    let limit = || Fault::Before(refusal(429, "Slow down").with_header("retry-after", 3600));
    scene
        .github
        .intercept(move |request| request.path.ends_with("/reviews").then(limit));
    sweep(&scene, &[]).exits(2).says("rate limit holds");
    assert_eq!(
        scene
            .github
            .requests()
            .iter()
            .filter(|request| request.path.ends_with("/reviews"))
            .count(),
        1
    );
}

#[test]
fn the_plan_covers_the_owners_submodules_warns_of_gates_and_is_a_matrix() {
    let (scene, _) = start("[repos.'*']\nsitl = 's'\n[sitl.s]\nbuild = ['true']");
    scene.repo.git(&["checkout", "-q", "main"]);
    scene.repo.write(".gitmodules", "[submodule \"a\"]\npath = a\nurl = ../lib.git\n[submodule \"b\"]\npath = b\nurl = ../../other/lib.git\n").commit("Add");
    for name in ["acme/lib", "other/lib"] {
        let pull = scene
            .github
            .open(name, 5, &scene.github.repo(name).commit("Start"));
        pull.edit(|json| json["labels"] = json!([{"name": "draft-it"}]));
        pull.move_to_fork("stranger/lib");
    }
    let matrix = sweep(&scene, &["--plan", "--json"])
        .exits(0)
        .says("run-sitl will be denied for acme/lib#5: see `fork-gate`")
        .json();
    assert!(
        matrix.as_object().unwrap().len() == 1 && matrix["include"].as_array().unwrap().len() == 1,
        "{matrix}"
    );
    assert_eq!(
        (
            &matrix["include"][0]["pr"],
            &matrix["include"][0]["deliver"]
        ),
        (&json!("acme/lib#5"), &json!(true))
    );
}

#[test]
fn on_fresh_runners_markers_and_the_cached_list_keep_a_head_from_coming_back() {
    let (scene, _model) = start("");
    let pull = labelled(&scene, 1, "draft-it");
    sweep(&scene, &[]).exits(0);
    let jobs = |list: &str| {
        std::fs::remove_dir_all(scene.env.home(".local/state")).unwrap();
        sweep(&scene, &["--plan", "--json", "--reviewed", list])
            .exits(0)
            .json()["include"]
            .as_array()
            .unwrap()
            .len()
    };
    assert_eq!(jobs("heads.txt"), 0);
    pull.discard();
    assert_eq!((jobs("heads.txt"), jobs("lost.txt")), (0, 1));
}

#[test]
fn eight_sweeps_at_once_review_each_of_fifty_pull_requests_once() {
    let (scene, model) = start("");
    let pulls: Vec<_> = (100..150)
        .map(|number| labelled(&scene, number, "draft-it"))
        .collect();
    std::thread::scope(|scope| {
        (0..8).for_each(|_| _ = scope.spawn(|| sweep(&scene, &[]).exits(0)))
    });
    assert!(pulls.iter().all(|pull| pull.reviews().len() == 1));
    assert_eq!(
        (model.asked().len(), scene.github.writes().len()),
        (100, 50)
    );
}

#[test]
fn runs_share_one_pool_of_model_requests() {
    let (mut scene, _) = start("[machine]\nmodels = 1");
    let (usual, only) = (script(&[]), std::sync::Mutex::new(()));
    let model = FakeModel::start(move |asked| {
        let Ok(_alone) = only.try_lock() else {
            return crate::fake::model::Reply::Refusal;
        };
        std::thread::sleep(std::time::Duration::from_millis(200));
        usual(asked)
    });
    model.connect(&mut scene.env, "local");
    (1..5).for_each(|number| _ = labelled(&scene, number, "review"));
    std::thread::scope(|scope| {
        (0..2).for_each(|_| _ = scope.spawn(|| sweep(&scene, &[]).exits(0)))
    });
    assert_eq!(model.asked().len(), 8);
}
