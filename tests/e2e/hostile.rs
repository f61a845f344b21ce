//! Hostile programs, drafts and surroundings. Each attempt ends in a clear message, and the review
//! goes on. Every secret, file and listener that they aim at is the test's own.

mod compiler;
mod draft;
mod sandbox;
mod surroundings;

use crate::fake::model::{FakeModel, Reply};
use crate::scene::{Scene, files_holding, saving};
use crate::support::{Run, TestEnv};
use std::path::PathBuf;

/// No hostile program holds this text, so wherever it shows, it has leaked.
const SECRET: &str = "planted_5ec7e7";

/// Writes a file that holds the secret into the operator's home.
fn plant(scene: &Scene, name: &str, content: &str) -> PathBuf {
    assert!(content.contains(SECRET));
    let path = scene.env.home(name);
    std::fs::write(&path, content).unwrap();
    path
}

/// What a model is told about each of its programs, in a review under these `[limits]` that then
/// goes on to a delivered draft and leaks the secret nowhere.
fn told<const N: usize>(scene: &Scene, limits: &str, programs: [&str; N]) -> [Answer; N] {
    let last = saving("The review went on.", &[]);
    let replies = programs
        .into_iter()
        .chain([last.as_str()])
        .map(|body| Reply::Program(TestEnv::program(body)));
    let model = FakeModel::replying(replies.collect());
    scene
        .env
        .write("limits.toml", format!("[limits]\n{limits}\n"));
    let mut review = scene.review_by(&model);
    let finished = review
        .args(["--config", "limits.toml"])
        .env("PLANTED", SECRET)
        .exits(0);

    let (asked, body) = (model.asked(), scene.pull.pending().body);
    for request in &asked {
        assert!(
            !request.body.to_string().contains(SECRET),
            "the secret leaked: {}",
            request.last
        );
    }
    finished.never_says(SECRET);
    assert_eq!(
        files_holding(&scene.env.path("by-model"), SECRET),
        [] as [PathBuf; 0]
    );
    assert!(body.contains("The review went on."), "{body}");
    assert_eq!(scene.github.writes(), ["create-pending"]);
    std::array::from_fn(|index| Answer(asked[index + 1].last.clone()))
}

struct Answer(String);

impl Answer {
    #[track_caller]
    fn says(&self, text: &str) -> &Self {
        assert!(self.0.contains(text), "expected {text:?} in:\n{}", self.0);
        self
    }

    #[track_caller]
    fn never_says(&self, text: &str) -> &Self {
        assert!(
            !self.0.contains(text),
            "did not expect {text:?} in:\n{}",
            self.0
        );
        self
    }
}
