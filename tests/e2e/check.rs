//! `host check`, and the same check within a review.

mod action;
mod awkward;
mod every_runner;
mod in_a_review;
mod kinds_of_tests;
mod retests;
mod statuses;

use crate::scene::Scene;
use crate::support::Run;
use serde_json::Value;

fn check(scene: &Scene, status: i32) -> Value {
    scene
        .env
        .host(&["check", &scene.pull.url(), "--json"])
        .exits(status)
        .json()
}

/// Each entry of a list, as these of its values with spaces between them. They are sorted.
fn listed(answers: &Value, list: &str, keys: &[&str]) -> Vec<String> {
    let word = |value: &Value| value.as_str().map_or(value.to_string(), str::to_owned);
    let line = |entry: &Value| Vec::from_iter(keys.iter().map(|key| word(&entry[key]))).join(" ");
    let mut lines: Vec<_> = answers[list].as_array().unwrap().iter().map(line).collect();
    lines.sort();
    lines
}

fn new_tests(answers: &Value) -> Vec<String> {
    listed(
        answers,
        "new_tests",
        &["name", "with_change", "without_change"],
    )
}

fn old_tests(answers: &Value) -> Vec<String> {
    listed(answers, "old_tests", &["name", "edit", "with_change"])
}
