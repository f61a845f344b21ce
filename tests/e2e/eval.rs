//! `host eval` on the example cases.

use crate::fake::model::{FakeModel, Reply};
use crate::scene::saving;
use crate::support::{Run, TestEnv};
use serde_json::json;
use std::sync::atomic::{AtomicBool, Ordering};

const CASES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/eval");

#[test]
fn rounds_are_scored_by_location_and_stored_runs_score_the_same() {
    let (env, has_found) = (TestEnv::new(), AtomicBool::new(false));
    let at = |path: &str, line: u32| {
        format!("Finding::new(Severity::P1, {path:?}, {line}, \"At {line}\", \"Why.\")")
    };
    let model = FakeModel::start(move |asked| {
        let is_about = |path: &str| asked.first.contains(&format!("=== {path}"));
        Reply::Program(TestEnv::program(&match asked.turn {
            0 if is_about("name.c") => "nonsense".into(),
            0 if is_about("link.c") && !has_found.swap(true, Ordering::Relaxed) => {
                saving("Two.", &[&at("link.c", 9), &at("link.c", 1)])
            }
            0 if is_about("queue.c") => saving("One.", &[&at("queue.c", 11)]),
            _ if asked.last.contains("is saved") => return Reply::Text("Done.".into()),
            _ => saving("Fine.", &[]),
        }))
    });
    let mut eval = env.host(&[
        "eval", CASES, "--preset", "quick", "--model", "local/m", "--repeat", "2", "--out", "runs",
        "--json",
    ]);
    let scores = eval
        .env("LOCAL_MODEL_URL", model.base_url("local"))
        .exits(0)
        .json();
    assert_eq!(
        (&scores["cases"], &scores["compiled_at_first_try"]),
        (&json!(12), &json!(22.0 / 24.0))
    );
    assert_eq!(
        (&scores["precision"]["least"], &scores["precision"]["most"]),
        (&json!(2.0 / 3.0), &json!(1.0))
    );
    assert_eq!(
        (&scores["recall"]["most"], &scores["f1"]["least"]),
        (&json!(2.0 / 9.0), &json!(0.2))
    );

    assert_eq!(
        env.host(&["eval", CASES, "--runs", "runs", "--json"])
            .exits(0)
            .json(),
        scores
    );
    env.host(&["eval", CASES, "--runs", "runs"])
        .exits(0)
        .says("labelled by a model")
        .says("extra  timer-wrap, round 1");
}
