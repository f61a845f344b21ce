//! Delivery when the host is killed, or runs twice at once.

use super::{ON_FILE, ON_LINE, one_finding};
use crate::fake::github::{Fault, refusal};
use crate::fake::http::Response;
use crate::scene::saving;
use crate::site::{Kind, Site, on_each_forge};
use crate::support::Run;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

const OFF_HUNK: &str = r#"Finding::new(Severity::P2, "gps.c", 20, "Far off", "Why.")"#;

/// Stores a draft with three comments, whose summary names its folder.
fn store_run(site: &Site, folder: &str) {
    let draft = saving(&format!("From {folder}."), &[ON_LINE, ON_FILE, OFF_HUNK]);
    site.review(folder, &draft)
        .args(["--dry-run", "--force"])
        .exits(0);
}

fn deliver(site: &Site, folder: &str) -> Command {
    site.env.host(&["deliver", folder])
}

/// Kills the host as its write number `fatal` arrives. False if it made no such write.
fn deliver_killed(site: &Site, folder: &str, fatal: usize, takes_effect: bool) -> bool {
    let child: Arc<Mutex<Option<Child>>> = Arc::default();
    let (victim, writes) = (child.clone(), AtomicUsize::new(0));
    site.intercept_writes(move || {
        (writes.fetch_add(1, Ordering::SeqCst) == fatal).then_some(())?;
        victim.lock().unwrap().as_mut().unwrap().kill().unwrap();
        (!takes_effect).then(|| Fault::Before(refusal(502, "Server Error")))
    });
    let mut output = {
        let mut slot = child.lock().unwrap();
        let started = deliver(site, folder)
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        slot.insert(started).stdout.take().unwrap()
    };
    std::io::copy(&mut output, &mut std::io::sink()).unwrap();
    let status = child.lock().unwrap().take().unwrap().wait().unwrap();
    site.settle();
    site.intercept_writes(|| None);
    assert!(status.success() || status.code().is_none());
    !status.success()
}

#[track_caller]
fn assert_whole(site: &Site, folder: &str) {
    for text in [
        &format!("From {folder}."),
        "Timeout wraps",
        "No test covers this",
        "Far off",
    ] {
        site.the_one_with(text);
    }
    assert!(
        site.private().len() == 4 && site.has_nothing_public(),
        "{:#?}",
        site.private()
    );
}

/// GitHub: three deletes, a create and two threads. The others: four deletes and four creates, and on Bitbucket the probe.
fn writes_to_replace(forge: Kind) -> usize {
    [6, 8, 10][forge as usize]
}

#[test]
fn after_a_kill_during_any_write_this_run_or_a_newer_one_arrives_whole() {
    on_each_forge(|forge| {
        let site = Site::two_hunks(forge);
        ["old", "killed", "newer"]
            .into_iter()
            .for_each(|folder| store_run(&site, folder));
        for (next, takes_effect) in [
            ("killed", true),
            ("killed", false),
            ("newer", true),
            ("newer", false),
        ] {
            let mut fatal = 0;
            loop {
                deliver(&site, "old").exits(0);
                if !deliver_killed(&site, "killed", fatal, takes_effect) {
                    break;
                }
                deliver(&site, next).exits(0);
                assert_whole(&site, next);
                fatal += 1;
            }
            assert_eq!(fatal, writes_to_replace(forge));
        }
    });
}

#[test]
fn a_lost_answer_to_any_write_doubles_nothing_on_any_forge() {
    on_each_forge(|forge| {
        let (site, folders) = (Site::two_hunks(forge), ["one", "other"]);
        folders
            .into_iter()
            .for_each(|folder| store_run(&site, folder));
        deliver(&site, "other").exits(0);
        for (lost, folder) in (0..writes_to_replace(forge)).zip(folders.into_iter().cycle()) {
            let writes = AtomicUsize::new(0);
            site.intercept_writes(move || {
                (writes.fetch_add(1, Ordering::SeqCst) == lost)
                    .then_some(Fault::After(Response::Drop))
            });
            deliver(&site, folder).exits(0);
            assert_whole(&site, folder);
        }
    });
}

#[test]
fn a_github_draft_that_was_half_replaced_can_be_made_whole_again() {
    let site = Site::two_hunks(Kind::GitHub);
    ["old", "killed"]
        .into_iter()
        .for_each(|folder| store_run(&site, folder));
    deliver(&site, "old").exits(0);
    assert!(deliver_killed(&site, "killed", 1, true));
    deliver(&site, "old").exits(0);
    assert_whole(&site, "old");
}

#[test]
fn after_a_kill_while_a_bare_summary_is_replaced_the_next_delivery_arrives_whole() {
    let site = Site::two_hunks(Kind::GitHub);
    site.review("bare", &saving("Nothing.", &[])).exits(0);
    store_run(&site, "killed");
    assert!(deliver_killed(&site, "killed", 0, true));
    site.the_one_with("You can delete it.");
    deliver(&site, "killed").exits(0);
    assert_whole(&site, "killed");
}

#[test]
fn what_a_killed_delivery_deleted_does_not_count_as_dismissed_once_the_rest_is_submitted() {
    on_each_forge(|forge| {
        let site = Site::two_hunks(forge);
        ["old", "killed"]
            .into_iter()
            .for_each(|folder| store_run(&site, folder));
        deliver(&site, "old").exits(0);
        // The probe and the summary come before the first comment.
        assert!(deliver_killed(
            &site,
            "killed",
            [0, 1, 3][forge as usize],
            true
        ));
        site.browser().submit();
        site.review("again", &saving("Again.", &[ON_LINE, ON_FILE, OFF_HUNK]))
            .arg("--force")
            .exits(0);
        site.the_one_with("Timeout wraps");
    });
}

#[test]
fn a_half_delivered_draft_that_a_person_trimmed_is_theirs() {
    let site = Site::two_hunks(Kind::GitHub);
    store_run(&site, "killed");
    assert!(deliver_killed(&site, "killed", 2, false));
    site.github_pull()
        .delete_comment(site.github_pull().pending().comment("Timeout wraps").id);
    site.review("again", &one_finding())
        .arg("--force")
        .exits(1)
        .says("--append");

    deliver(&site, "killed").exits(0);
    let review = site.github_pull().pending();
    assert_eq!(review.comments.len(), 2);
    assert!(
        review
            .comments
            .iter()
            .all(|comment| !comment.body.contains("Timeout wraps"))
    );
}

#[test]
fn after_half_a_draft_was_submitted_only_the_rest_is_sent() {
    let site = Site::two_hunks(Kind::GitHub);
    store_run(&site, "killed");
    assert!(deliver_killed(&site, "killed", 1, false));
    site.github_pull().submit("");
    deliver(&site, "killed").exits(0);
    let rest = site.github_pull().pending();
    assert_eq!(rest.comments.len(), 2);
    assert!(
        rest.comments
            .iter()
            .all(|comment| !comment.body.contains("Timeout wraps"))
    );
}

#[test]
fn deliveries_at_the_same_time_make_one_copy() {
    let site = Site::two_hunks(Kind::GitHub);
    store_run(&site, "run");
    std::thread::scope(|scope| {
        for mut command in [(); 4].map(|()| deliver(&site, "run")) {
            scope.spawn(move || command.exits(0));
        }
    });
    assert_whole(&site, "run");
    assert_eq!(site.writes(), 3);
}
