//! Whose token it must be, and where it may go.

mod dotenv;
mod mixed;
mod tables;

use crate::fake::github::{
    BOT_TOKEN, COLLEAGUE_TOKEN, FakeGitHub, Fault, READ_ONLY_TOKEN, TOKEN, refusal,
};
use crate::fake::http::Response;
use crate::scene::{REPOSITORY, Scene, files_holding, model_running, saving};
use crate::support::Run;
use serde_json::json;
use std::fs;
use std::os::unix::fs::PermissionsExt;

fn one_finding() -> String {
    saving(
        "One blocker.",
        &[r#"Finding::new(Severity::P1, "gps.c", 43, "Timeout wraps", "After 49 days.")"#],
    )
}

#[test]
fn a_bots_token_is_refused_before_any_model_call() {
    let mut scene = Scene::two_hunks();
    scene.env.set("GH_TOKEN", BOT_TOKEN);
    let model = model_running(&one_finding());
    scene.review_by(&model).exits(1).says("--dry-run");
    assert!(model.asked().is_empty());

    scene
        .review(&one_finding())
        .arg("--dry-run")
        .exits(0)
        .says("Timeout wraps");
    scene.deliver("run").exits(6);
    assert!(scene.github.writes().is_empty());
}

#[test]
fn a_bad_token_is_refused_without_being_shown() {
    let scene = Scene::two_hunks();
    let expired = "ghp_fake-token-that-expired";
    scene
        .review(&one_finding())
        .env("GH_TOKEN", expired)
        .exits(1)
        .says("token")
        .never_says(expired);
}

#[test]
fn a_read_only_token_keeps_the_draft_for_a_better_one() {
    let scene = Scene::two_hunks();
    let finished = scene
        .review(&one_finding())
        .env("GH_TOKEN", READ_ONLY_TOKEN)
        .exits(6);
    finished
        .says("Resource not accessible")
        .says("host deliver");
    assert_eq!(scene.github.writes(), ["create-pending"]);

    scene.deliver("run").exits(0);
    assert_eq!(scene.pull.pending().comment("Timeout wraps").line, Some(43));
}

#[test]
fn each_person_gets_a_draft_of_their_own() {
    let scene = Scene::two_hunks();
    scene.pull.start_draft("Mine.");
    scene
        .review(&one_finding())
        .env("GH_TOKEN", COLLEAGUE_TOKEN)
        .exits(0);
    let reviews = scene.pull.reviews();
    assert_eq!(
        (reviews[0].body.as_str(), reviews[1].author.as_str()),
        ("Mine.", "colleague")
    );
}

#[test]
fn the_token_is_in_no_argument_file_prompt_or_output() {
    let mut scene = Scene::two_hunks();
    let (path, log) = (
        std::env::var("PATH").unwrap(),
        scene.env.home("git-arguments"),
    );
    let shim = scene.env.home("bin/git");
    fs::create_dir(scene.env.home("bin")).unwrap();
    fs::write(
        &shim,
        format!(
            "#!/bin/sh\necho \"$@\" >> '{}'\nPATH='{path}' exec git \"$@\"\n",
            log.display()
        ),
    )
    .unwrap();
    fs::set_permissions(&shim, fs::Permissions::from_mode(0o755)).unwrap();
    scene.env.set(
        "PATH",
        format!("{}:{path}", scene.env.home("bin").display()),
    );
    let model = model_running(&one_finding());
    let output = scene.review_by(&model).exits(0).all();
    assert!(
        fs::read_to_string(log).unwrap().contains("fetch"),
        "the shim was not used"
    );

    let requests = scene.github.requests();
    let encoded = requests
        .iter()
        .find_map(|request| request.header("authorization")?.strip_prefix("Basic "));
    for secret in [TOKEN, encoded.unwrap()] {
        for folder in [scene.env.home(""), scene.env.path("")] {
            assert_eq!(
                files_holding(&folder, secret),
                [] as [std::path::PathBuf; 0]
            );
        }
        assert!(!output.contains(secret));
        assert!(
            !model
                .asked()
                .iter()
                .any(|asked| asked.body.to_string().contains(secret))
        );
    }
}

/// Another server, with a public copy of the pull request, so that a client could go on there.
fn stranger(scene: &Scene) -> FakeGitHub {
    let stranger = FakeGitHub::start();
    let source = scene.repo.path.to_str().unwrap();
    stranger
        .repo(REPOSITORY)
        .git(&["fetch", "-q", "--update-head-ok", source, "refs/*:refs/*"]);
    stranger.make_public(REPOSITORY);
    stranger.open(REPOSITORY, 17, &scene.pull.head());
    stranger
}

#[track_caller]
fn assert_saw_no_token(stranger: &FakeGitHub) {
    for request in stranger.requests() {
        assert_eq!(request.header("authorization"), None, "{}", request.path);
        assert!(!format!("{} {:?}", request.query, request.headers).contains(TOKEN));
    }
}

#[test]
fn the_token_does_not_go_to_a_server_that_the_url_names() {
    let scene = Scene::two_hunks();
    let stranger = stranger(&scene);
    scene
        .review_as(
            &format!("{}/{REPOSITORY}/pull/17", stranger.url()),
            "run",
            &one_finding(),
        )
        .exits(1);
    assert_saw_no_token(&stranger);
    assert!(scene.github.writes().is_empty());
}

#[test]
fn the_token_does_not_follow_a_redirect_to_another_server() {
    for redirected in ["/pulls/17", "/info/refs"] {
        let scene = Scene::two_hunks();
        let stranger = stranger(&scene);
        let elsewhere = stranger.url().to_owned();
        scene.github.intercept(move |request| {
            let location = format!("{elsewhere}{}?{}", request.path, request.query);
            let moved = refusal(301, "Moved Permanently").with_header("location", location);
            request
                .path
                .ends_with(redirected)
                .then_some(Fault::Before(moved))
        });
        scene.review(&one_finding()).exits(1);
        assert!(
            scene
                .github
                .requests()
                .iter()
                .any(|request| request.path.ends_with(redirected))
        );
        assert_saw_no_token(&stranger);
    }
}

#[test]
fn the_token_does_not_follow_urls_inside_an_answer() {
    let scene = Scene::two_hunks();
    let stranger = stranger(&scene);
    let clone_url = format!("{}/{REPOSITORY}.git", stranger.url());
    scene.pull.edit(|json| {
        for side in ["base", "head"] {
            json[side]["repo"]["clone_url"] = clone_url.as_str().into();
        }
    });
    let next = format!(
        "<{}/api/v3/repos/{REPOSITORY}/issues/17/comments?page=2>; rel=\"next\"",
        stranger.url()
    );
    scene.github.intercept(move |request| {
        let is_first_page = !request
            .query
            .split('&')
            .any(|pair| pair.starts_with("page=") && pair != "page=1");
        let page = Response::json(200, &json!([])).with_header("link", &next);
        (request.path.ends_with("/issues/17/comments") && is_first_page)
            .then_some(Fault::Before(page))
    });
    // To stop and to go on without that page are both sound.
    scene.review(&one_finding()).output().unwrap();
    assert!(
        scene
            .github
            .requests()
            .iter()
            .any(|request| request.path.ends_with("/issues/17/comments"))
    );
    assert_saw_no_token(&stranger);
}
