//! What the host reads from GitHub, and how it keeps all of it to one head.
//!
//! Some assertions are in the guests: one that fails saves no draft, so the review does not exit 0.

use crate::fake::github::{Fault, refusal};
use crate::fake::http::Response;
use crate::scene::{Scene, saving, sixty_lines};
use crate::support::Run;
use std::collections::HashMap;
use std::sync::{Mutex, Once};

fn review_asserting(scene: &Scene, assertions: &str) {
    let program = format!("let pr = get_pr();\n{assertions}\n{}", saving("Fine.", &[]));
    scene.review_again(&program).arg("--dry-run").exits(0);
}

#[test]
fn the_discussion_is_every_public_remark_oldest_first() {
    let scene = Scene::two_hunks();
    let pull = &scene.pull;
    pull.comment("contributor", "Opening.");
    let thread = pull.add_comment("gps.c", 4, "Why?");
    pull.submit("One question.");
    pull.reply(thread, "contributor", "Because.");
    (0..100).for_each(|_| pull.comment("contributor", "Ping."));
    pull.start_draft("Private.");
    pull.add_comment("gps.c", 4, "Private too.");
    review_asserting(
        &scene,
        r#"let bodies: Vec<_> = pr.discussion.iter().map(|comment| comment.body.as_str()).collect();
        assert_eq!(bodies[..4], ["Opening.", "Why?", "One question.", "Because."]);
        assert_eq!(bodies[4..], ["Ping."; 100]);
        let (question, answer) = (&pr.discussion[1], &pr.discussion[3]);
        assert_eq!((answer.reply_to.as_ref(), answer.author.as_str()), (Some(&question.id), "contributor"));
        assert_eq!((question.path.as_deref(), question.line), (Some("gps.c"), Some(4)));"#,
    );
}

#[test]
fn checks_come_from_both_apis_and_an_unreadable_one_says_so() {
    let scene = Scene::two_hunks();
    scene.pull.check_run("build", "failure");
    scene.pull.check_run("fly", None);
    scene.pull.status("lint", "success");
    let checks_are = |expected: &[&str]| {
        let checks =
            r#"pr.checks.iter().map(|c| format!("{} {}", c.name, c.state)).collect::<Vec<_>>()"#;
        review_asserting(&scene, &format!("assert_eq!({checks}, {expected:?});"));
    };
    checks_are(&["build failure", "fly in_progress", "lint success"]);
    scene.github.intercept(|request| {
        request
            .path
            .ends_with("/check-runs")
            .then(|| Fault::Before(refusal(403, "Resource not accessible")))
    });
    checks_are(&["check runs unreadable", "lint success"]);
}

#[test]
fn a_push_while_the_patches_are_listed_is_reviewed_instead() {
    let scene = Scene::two_hunks();
    let pushed = scene
        .repo
        .write("gps.c", sixty_lines(&[20]))
        .commit("Change another line");
    let (pull, head, once) = (scene.pull.clone(), pushed.clone(), Once::new());
    scene.github.intercept(move |request| {
        if request.path.ends_with("/files") {
            once.call_once(|| pull.push(&head));
        }
        None
    });
    let finding = r#"Finding::new(Severity::P2, "gps.c", 20, "New", "Why.").quote("int new20;")"#;
    scene.review(&saving("One.", &[finding])).exits(0);
    let review = scene.pull.pending();
    assert_eq!(
        (&review.commit_id, review.comments[0].line),
        (&pushed, Some(20))
    );
}

#[test]
fn cached_commits_are_not_fetched_again() {
    let scene = Scene::two_hunks();
    let fetches = || {
        scene
            .github
            .requests()
            .iter()
            .filter(|r| r.path.ends_with("/info/refs"))
            .count()
    };
    review_asserting(&scene, "");
    review_asserting(&scene, "");
    assert_eq!(fetches(), 1);
    let head = scene.push_ten_lines();
    review_asserting(&scene, &format!("assert_eq!(pr.head_sha, {head:?});"));
    assert_eq!(fetches(), 2);
}

#[test]
fn a_merged_pull_request_keeps_its_diff() {
    let scene = Scene::two_hunks();
    let before_merge = scene.repo.git(&["rev-parse", "main"]);
    scene.repo.git(&["branch", "-f", "main", "HEAD"]);
    scene.pull.edit(|json| {
        (json["state"], json["merged"]) = ("closed".into(), true.into());
        json["base"]["sha"] = before_merge.into();
    });
    scene.review("").exits(1).says("--include-closed");
    let statements =
        r#"let pr = get_pr(); assert_eq!((pr.state.as_str(), pr.files.len()), ("merged", 1));"#;
    scene
        .review(&format!("{statements} {}", saving("Fine.", &[])))
        .args(["--include-closed", "--dry-run"])
        .exits(0);
}

#[test]
fn a_read_outlasts_a_server_error_and_a_dropped_connection() {
    let scene = Scene::two_hunks();
    let tries = Mutex::new(HashMap::new());
    scene.github.intercept(move |request| {
        let mut tries = tries.lock().unwrap();
        match *tries
            .entry(request.path.clone())
            .and_modify(|count| *count += 1)
            .or_insert(1)
        {
            1 if request.path.ends_with("/files") => {
                Some(Fault::Before(refusal(503, "Unavailable")))
            }
            2 if request.path.ends_with("/files") => Some(Fault::Before(Response::Drop)),
            _ => None,
        }
    });
    review_asserting(&scene, "assert_eq!(pr.files.len(), 1);");
    assert_eq!(
        scene
            .github
            .requests()
            .iter()
            .filter(|request| request.path.ends_with("/files"))
            .count(),
        3
    );
}

#[test]
fn an_endless_list_or_a_web_page_is_refused() {
    let scene = Scene::two_hunks();
    let is_refused = |answer: fn() -> Response, complaint| {
        scene.github.intercept(move |request| {
            request
                .path
                .ends_with("/comments")
                .then(answer)
                .map(Fault::Before)
        });
        scene.review("").exits(1).says(complaint);
    };
    is_refused(
        || Response::bytes(200, "text/html", "<h1>Sign in</h1>"),
        "GITHUB_API_URL",
    );
    is_refused(
        || {
            Response::bytes(200, "application/json", "[]")
                .with_header("link", "<?page=2>; rel=\"next\"")
        },
        "300 pages",
    );
}
