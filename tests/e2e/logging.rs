//! `-v`, `RUST_LOG`, and the status line.

use crate::fake::model::FakeModel;
use crate::scene::{Scene, saving, script};
use crate::support::Run;

#[test]
fn the_log_is_off_until_it_is_asked_for() {
    let scene = Scene::two_hunks();
    let review = || scene.review(&saving("Fine.", &[]));
    review().exits(0).never_says("DEBUG");
    review()
        .arg("-v")
        .exits(0)
        .says("GitHub answered")
        .says("plan: reuse");
    review()
        .env("RUST_LOG", "host::app=debug")
        .exits(0)
        .says("plan: reuse")
        .never_says("GitHub answered");
}

#[test]
fn no_line_of_the_fullest_log_holds_a_secret() {
    let (scene, model) = (Scene::two_hunks(), FakeModel::start(script(&[])));
    let key = FakeModel::key("anthropic").unwrap();
    let mut review = scene
        .env
        .host(&["review", &scene.pull.url(), "--preset", "quick", "-vv"]);
    review.envs([
        ("RUST_LOG", "trace"),
        ("ANTHROPIC_API_KEY", &key),
        ("ANTHROPIC_BASE_URL", &model.base_url("anthropic")),
    ]);
    let mut ended = review
        .exits(0)
        .says("asking the model")
        .says("git fetch")
        .says("host call")
        .never_says(&key);
    for request in scene.github.requests() {
        if let Some((_scheme, secret)) = request
            .header("authorization")
            .and_then(|value| value.split_once(' '))
        {
            ended = ended.never_says(secret);
        }
    }
    for line in ended
        .stderr
        .lines()
        .filter(|line| line.contains("DEBUG") || line.contains("TRACE"))
    {
        assert!(line.contains(" host::"), "a library's line: {line}");
    }
}
