//! Delivery when the host is killed, or runs twice at once.

use super::{ON_FILE, ON_LINE, one_finding};
use crate::fake::github::{Fault, refusal, write_kind};
use crate::scene::{Scene, saving};
use crate::support::Run;
use std::process::{Child, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

const OFF_HUNK: &str = r#"Finding::new(Severity::P2, "gps.c", 20, "Far off", "Why.")"#;

/// Stores a draft that takes three writes, and whose summary names its folder.
fn store_run(scene: &Scene, folder: &str) {
    let draft = saving(&format!("From {folder}."), &[ON_LINE, ON_FILE, OFF_HUNK]);
    scene.review_as(&scene.pull.url(), folder, &draft).args(["--dry-run", "--force"]).exits(0);
}

/// Kills a delivery during its write number `fatal`. False if it made fewer writes.
fn deliver_killed(scene: &Scene, folder: &str, fatal: usize, takes_effect: bool) -> bool {
    let child: Arc<Mutex<Option<Child>>> = Arc::default();
    let (victim, writes) = (child.clone(), AtomicUsize::new(0));
    scene.github.intercept(move |request| {
        write_kind(request).filter(|_| writes.fetch_add(1, Ordering::SeqCst) == fatal)?;
        victim.lock().unwrap().as_mut().unwrap().kill().unwrap();
        (!takes_effect).then(|| Fault::Before(refusal(502, "Server Error")))
    });
    let before = scene.github.writes().len();
    let mut output = {
        let mut slot = child.lock().unwrap();
        let mut command = scene.deliver(folder);
        let started = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        slot.insert(started).stdout.take().unwrap()
    };
    std::io::copy(&mut output, &mut std::io::sink()).unwrap();
    let status = child.lock().unwrap().take().unwrap().wait().unwrap();
    if status.success() {
        assert_eq!(scene.github.writes().len() - before, fatal);
        return false;
    }
    assert_eq!(status.code(), None);
    scene.github.settle();
    true
}

#[track_caller]
fn assert_whole(scene: &Scene, folder: &str) {
    let review = scene.pull.pending();
    assert!(review.body.contains(&format!("From {folder}.")), "{review:#?}");
    for title in ["Timeout wraps", "No test covers this", "Far off"] {
        review.comment(title);
    }
    assert_eq!((review.comments.len(), scene.pull.reviews().len()), (3, 1));
}

#[test]
fn after_a_kill_during_any_write_this_run_or_a_newer_one_arrives_whole() {
    let scene = Scene::two_hunks();
    ["old", "killed", "newer"].into_iter().for_each(|folder| store_run(&scene, folder));
    for (next, takes_effect) in [("killed", true), ("killed", false), ("newer", true), ("newer", false)] {
        let mut fatal = 0;
        loop {
            scene.deliver("old").exits(0);
            if !deliver_killed(&scene, "killed", fatal, takes_effect) {
                break;
            }
            scene.deliver(next).exits(0);
            assert_whole(&scene, next);
            fatal += 1;
        }
        assert_eq!(fatal, 4, "a delete, a create and two threads");
        scene.github.intercept(|_| None);
    }
}

#[test]
fn a_half_delivered_draft_that_a_person_trimmed_is_theirs() {
    let scene = Scene::two_hunks();
    store_run(&scene, "killed");
    assert!(deliver_killed(&scene, "killed", 2, false));
    scene.pull.delete_comment(scene.pull.pending().comment("Timeout wraps").id);
    scene.review_again(&one_finding()).exits(1).says("--append");

    scene.deliver("killed").exits(0);
    let review = scene.pull.pending();
    assert_eq!(review.comments.len(), 2);
    assert!(review.comments.iter().all(|comment| !comment.body.contains("Timeout wraps")));
}

#[test]
fn after_half_a_draft_was_submitted_only_the_rest_is_sent() {
    let scene = Scene::two_hunks();
    store_run(&scene, "killed");
    assert!(deliver_killed(&scene, "killed", 1, false));
    scene.pull.submit("");
    scene.deliver("killed").exits(0);
    let rest = scene.pull.pending();
    assert_eq!(rest.comments.len(), 2);
    assert!(rest.comments.iter().all(|comment| !comment.body.contains("Timeout wraps")));
}

#[test]
fn deliveries_at_the_same_time_make_one_copy() {
    let scene = Scene::two_hunks();
    store_run(&scene, "run");
    std::thread::scope(|scope| {
        for mut command in [(); 4].map(|()| scene.deliver("run")) {
            scope.spawn(move || command.exits(0));
        }
    });
    assert_whole(&scene, "run");
    assert_eq!(scene.github.writes(), ["create-pending", "add-thread", "add-thread"]);
}
