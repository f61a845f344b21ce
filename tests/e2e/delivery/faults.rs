//! Delivery when GitHub fails, loses an answer, or asks for patience.

use super::{ON_FILE, ON_LINE, one_finding, two_findings};
use crate::fake::github::{Fault, refusal, write_kind};
use crate::fake::http::Response;
use crate::scene::{Scene, saving};
use crate::support::Run;
use serde_json::json;
use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

#[test]
fn a_lost_answer_to_any_write_doubles_nothing() {
    let scene = Scene::two_hunks();
    scene.review(&one_finding()).exits(0);
    scene
        .github
        .intercept(|request| write_kind(request).map(|_| Fault::After(Response::Drop)));
    scene.review_again(&two_findings()).exits(0);
    assert_eq!(
        scene.github.writes()[1..],
        ["delete-comment", "create-pending", "add-thread"]
    );
    assert_eq!(scene.pull.pending().comments.len(), 2);
}

#[test]
fn a_write_that_took_no_effect_is_tried_again() {
    let scene = Scene::two_hunks();
    scene.github.intercept_first("create-pending", || {
        Some(Fault::Before(refusal(502, "Server Error")))
    });
    scene.review(&one_finding()).exits(0);
    assert_eq!(scene.github.writes(), ["create-pending"; 2]);
    assert_eq!(scene.pull.pending().comments.len(), 1);
}

#[test]
fn a_thread_that_github_drops_silently_is_reported_and_sent_later() {
    let scene = Scene::two_hunks();
    scene.github.intercept(|request| {
        let nothing = json!({"data": {"addPullRequestReviewThread": {"thread": null}}});
        (write_kind(request)? == "add-thread").then(|| Fault::Before(Response::json(200, &nothing)))
    });
    scene.review(&two_findings()).exits(6);
    assert_eq!(scene.pull.pending().comments.len(), 1);

    scene.github.intercept(|_| None);
    scene.deliver("run").exits(0);
    assert_eq!(scene.pull.pending().comments.len(), 2);
}

#[test]
fn a_submit_in_the_middle_of_delivery_opens_no_second_draft() {
    let scene = Scene::two_hunks();
    let pull = scene.pull.clone();
    scene.github.intercept_first("add-thread", move || {
        pull.submit("Quick off the mark.");
        None
    });
    scene.review(&two_findings()).exits(6);
    let reviews = scene.pull.reviews();
    assert_eq!(
        (reviews.len(), reviews[0].body.as_str()),
        (1, "Quick off the mark.")
    );
}

#[test]
fn an_edit_while_a_failed_delete_waits_is_not_lost() {
    let scene = Scene::two_hunks();
    scene.review(&one_finding()).exits(0);
    let pull = scene.pull.clone();
    scene.github.intercept_first("delete-comment", move || {
        pull.add_comment("gps.c", 30, "Written meanwhile.");
        Some(Fault::Before(
            refusal(429, "You have exceeded a secondary rate limit").with_header("retry-after", 1),
        ))
    });
    scene.review_again(&two_findings()).exits(6);
    assert_eq!(
        scene.pull.pending().comment("Written meanwhile.").line,
        Some(30)
    );
}

#[test]
fn rate_limits_are_waited_out() {
    let scene = Scene::two_hunks();
    let early = Arc::new(Mutex::new(Vec::new()));
    let (too_early, limits) = (early.clone(), Mutex::new(HashMap::new()));
    scene.github.intercept(move |request| {
        let kind =
            write_kind(request).or(request.path.ends_with("/user").then(|| "read".into()))?;
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap();
        let mut limits = limits.lock().unwrap();
        if let Some(&until) = limits.get(&kind) {
            too_early
                .lock()
                .unwrap()
                .extend((now < until).then_some(kind));
            return None;
        }
        // Longer than a first back-off, so that only a client that reads the headers waits enough.
        let reset = now.as_secs() + 3;
        limits.insert(kind.clone(), Duration::from_secs(reset));
        let spent = |response: Response| {
            response
                .with_header("x-ratelimit-remaining", 0)
                .with_header("x-ratelimit-reset", reset)
        };
        let in_graphql =
            json!({"errors": [{"type": "RATE_LIMITED", "message": "API rate limit exceeded"}]});
        Some(Fault::Before(match kind.as_str() {
            "read" => spent(refusal(403, "API rate limit exceeded")),
            "add-thread" => spent(Response::json(200, &in_graphql)),
            _ => refusal(403, "You have exceeded a secondary rate limit")
                .with_header("retry-after", 3),
        }))
    });
    scene.review(&two_findings()).exits(0);
    assert_eq!(*early.lock().unwrap(), [""; 0]);
    assert_eq!(
        scene.github.writes(),
        [
            "create-pending",
            "create-pending",
            "add-thread",
            "add-thread"
        ]
    );
    assert_eq!(scene.pull.pending().comments.len(), 2);
}

#[test]
fn a_rate_limit_of_an_hour_is_not_waited_out() {
    let scene = Scene::two_hunks();
    let limited = || {
        Some(Fault::Before(
            refusal(429, "Slow down").with_header("retry-after", 3600),
        ))
    };
    scene.github.intercept_first("create-pending", limited);
    scene
        .review(&one_finding())
        .exits(6)
        .says("rate limit holds for 60 minutes");
    assert_eq!(scene.github.writes(), ["create-pending"]);
}

#[test]
fn an_edit_between_the_copy_and_the_delete_is_not_lost() {
    let scene = Scene::two_hunks();
    scene.review(&one_finding()).exits(0);
    let (pull, ours) = (scene.pull.clone(), scene.pull.pending());
    let copy = scene.env.path(&format!("again/replaced-{}.json", ours.id));
    scene.github.intercept(move |_| {
        if copy.exists() {
            pull.edit_comment(ours.comments[0].id, "In my words.");
        }
        None
    });
    scene.review_again(&two_findings()).exits(6);
    assert_eq!(scene.pull.pending().comments[0].body, "In my words.");
    assert_eq!(scene.github.writes(), ["create-pending"]);
}

#[test]
fn a_comment_that_github_turns_down_moves_to_its_file_or_to_another() {
    let scene = Scene::two_hunks();
    scene
        .review(&saving(
            "Three.",
            &[
                ON_LINE,
                ON_FILE,
                &ON_LINE.replace("43, \"Timeout", "4, \"Counter"),
            ],
        ))
        .arg("--dry-run")
        .exits(0);
    let mut letter = scene.env.json("run/draft.json");
    for comment in letter["comments"].as_array_mut().unwrap() {
        match comment["anchor"]["lines"][1]["last"].as_u64() {
            Some(43) => comment["anchor"]["lines"][1] = json!({"first": 20, "last": 20}),
            None => comment["anchor"]["path"] = "unlisted.c".into(),
            Some(_) => {}
        }
    }
    scene.env.write("run/draft.json", letter.to_string());
    scene.deliver("run").exits(0);

    let review = scene.pull.pending();
    let places = ["Counter wraps", "Timeout wraps", "No test covers this"].map(|title| {
        (
            review.comment(title).path.as_str(),
            review.comment(title).line,
        )
    });
    assert_eq!(
        places,
        [("gps.c", Some(4)), ("gps.c", None), ("gps.c", None)]
    );
    scene.review_again(&one_finding()).exits(0);
}

#[test]
fn a_draft_for_another_server_or_with_a_malformed_id_is_not_sent() {
    let scene = Scene::two_hunks();
    scene.review(&one_finding()).arg("--dry-run").exits(0);
    let elsewhere = format!("{}/other", scene.github.url());
    let sound = scene.env.json("run/draft.json");
    for (key, value, complaint) in [
        ("server", elsewhere.as_str(), "GITHUB_SERVER_URL"),
        ("run", "x --> @all", "damaged"),
    ] {
        let mut letter = sound.clone();
        letter[key] = value.into();
        scene.env.write("run/draft.json", letter.to_string());
        scene.deliver("run").exits(6).says(complaint);
    }
    assert!(scene.github.writes().is_empty());
}
