//! A pass that outgrows its model's context still ends with a draft.

use crate::fake::model::{Asked, FakeModel, Reply};
use crate::scene::{Scene, finding, saving, script, sixty_lines};
use crate::support::{Run, TestEnv};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

fn too_long() -> Reply {
    Reply::Error(
        400,
        "prompt is too long: 210000 tokens > 200000 maximum".into(),
    )
}

fn is_fresh(asked: &Asked) -> bool {
    asked.first.contains("# Where you stand")
}

#[test]
fn a_fresh_conversation_carries_the_task_the_draft_and_a_digest_and_resumes_and_replays() {
    let mut scene = Scene::two_hunks();
    let is_down = Arc::new(AtomicBool::new(true));
    let down = is_down.clone();
    let model = FakeModel::start(move |asked| match (is_fresh(asked), asked.turn) {
        (false, 0) => Reply::Program(TestEnv::program(&saving(
            "So far.",
            &[&finding("P1", 43, "Wraps")],
        ))),
        (false, 1..4) => Reply::Program(TestEnv::program(
            r#"println!("seen-earlier {}", "x".repeat(9000));"#,
        )),
        (false, _) => too_long(),
        (true, 0) => Reply::Program(TestEnv::program(r#"println!("after");"#)),
        (true, _) if down.load(Ordering::SeqCst) => Reply::Status(400),
        (true, _) => Reply::Text("Done.".into()),
    });
    model.connect(&mut scene.env, "anthropic");
    let url = scene.pull.url();
    let review = |flags: &[&str]| {
        let mut review = scene
            .env
            .host(&["review", &url, "--preset", "quick", "--json"]);
        review.args(flags);
        review
    };
    review(&[]).exits(2).says("goes on in a fresh conversation");
    is_down.store(false, Ordering::SeqCst);
    let summary = review(&[]).exits(0).says("resuming").json();

    let asked = model.asked();
    let fresh = &asked[5].first;
    assert!(
        ["43 +int new43;", "# Your task", "seen-earlier", "\"Wraps\""]
            .iter()
            .all(|text| fresh.contains(text)),
        "{fresh}"
    );
    assert!(
        asked.len() == 8
            && fresh.len() < asked[0].first.len() + 12_000
            && summary["passes"][0]["turns"] == 6
    );
    scene.pull.pending().comment("Wraps");
    let run = summary["run"].as_str().unwrap();
    scene
        .env
        .host(&["replay", run])
        .exits(0)
        .says("byte-identical, over 5 programs");
    assert_eq!(
        review(&["--model", &format!("replay/{run}")])
            .exits(0)
            .json()["findings"][0]["title"],
        "Wraps"
    );
}

#[test]
fn a_first_message_that_is_too_long_is_split_and_the_limit_is_remembered() {
    let scene = Scene::new(
        |base| base,
        |head| head.write("gps.c", sixty_lines(&[]).repeat(30)),
    );
    let usual = script(&[("primary", saving("Found.", &[&finding("P1", 43, "Wraps")]))]);
    let is_over = |asked: &Asked| asked.first.len() > 12_000;
    let model = FakeModel::start(move |asked| {
        if is_over(asked) {
            too_long()
        } else {
            usual(asked)
        }
    });
    scene.env.configure("presets.two = ['primary', 'validate']");
    let summary = scene
        .by_panel(&model)
        .args(["--preset", "two"])
        .exits(0)
        .says("shorter part")
        .json();

    assert!(summary["verdict"] == "request_changes" && summary["coverage"][0]["reason"].is_null());
    let firsts: String = model
        .asked()
        .into_iter()
        .filter(|asked| !is_over(asked))
        .map(|asked| asked.first)
        .collect();
    assert!((1..=1800).all(|line| firsts.contains(&format!("\n{line} +int"))));
    assert!(model.asked().iter().filter(|asked| is_over(asked)).count() <= 4);
    let replay = format!("replay/{}", summary["run"].as_str().unwrap());
    scene
        .env
        .host(&[
            "review",
            &scene.pull.url(),
            "--preset",
            "two",
            "--model",
            &replay,
        ])
        .exits(0)
        .says("Request changes");
}

#[test]
fn a_context_that_fits_nothing_is_named_and_a_larger_one_then_serves() {
    let scene = Scene::new(
        |base| base,
        |head| head.write("gps.c", sixty_lines(&[]).repeat(30)),
    );
    let tiny = FakeModel::start(|_| too_long());
    scene
        .by_panel(&tiny)
        .args(["--preset", "quick"])
        .exits(2)
        .says("larger context");
    assert!(tiny.asked().len() < 8);
    let summary = scene
        .by_panel(&FakeModel::start(script(&[])))
        .args(["--preset", "quick"])
        .exits(0)
        .json();
    assert_eq!(summary["passes"].as_array().unwrap().len(), 1);
}

#[test]
fn a_saved_draft_stands_where_no_fresh_conversation_fits() {
    let scene = Scene::two_hunks();
    let saves = Reply::Program(TestEnv::program(&saving(
        "Found.",
        &[&finding("P0", 43, "Wraps")],
    )));
    let model = FakeModel::start(move |asked| {
        if asked.turn == 0 && !is_fresh(asked) {
            saves.clone()
        } else {
            too_long()
        }
    });
    assert_eq!(
        scene.review_by(&model).arg("--json").exits(0).json()["verdict"],
        "request_changes"
    );
    scene
        .env
        .host(&[
            "review",
            &scene.pull.url(),
            "--preset",
            "quick",
            "--model",
            "replay/by-model",
        ])
        .exits(0)
        .says("Wraps");
}

#[test]
fn a_pass_that_overflows_at_every_first_result_is_split() {
    let scene = Scene::new(
        |base| base,
        |head| head.write("gps.c", sixty_lines(&[]).repeat(30)),
    );
    let usual = script(&[]);
    let model = FakeModel::start(
        move |asked| match (asked.first.len() > 25_000, asked.turn) {
            (true, 0) => Reply::Program(TestEnv::program("")),
            (true, _) => too_long(),
            (false, _) => usual(asked),
        },
    );
    scene.review_by(&model).exits(0).says("shorter parts");
    assert!(model.asked().len() < 15);
}
