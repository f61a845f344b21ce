//! Delivery while people work on the pull request: between any two requests, someone saves, edits, submits or pushes.

use super::{ON_FILE, ON_LINE};
use crate::fake::github::{Fault, refusal};
use crate::fake::http::Request;
use crate::scene::{saving, sixty_lines};
use crate::site::{Browser, Kind, Site, on_each_forge};
use crate::support::Run;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};

const MINE: &str = "In my own words.";

/// Stores the runs `old`, with these findings, and `new`, with one of its own.
fn with_two_runs(forge: Kind, old_findings: &[&str]) -> Site {
    let site = Site::two_hunks(forge);
    let newer = r#"Finding::new(Severity::P1, "gps.c", 4, "Newer", "Why.")"#;
    site.review("old", &saving("From old.", old_findings))
        .arg("--dry-run")
        .exits(0);
    site.review("new", &saving("From new.", &[newer]))
        .args(["--dry-run", "--force"])
        .exits(0);
    site
}

/// Replaces `old` by `new` once for each request of that delivery, and has the person `act` just before that request.
/// Where `act` says that it wrote [`MINE`], that text must be there afterwards. Returns how often that was.
fn replace_around(site: &Site, act: fn(&Browser, &Request) -> bool) -> usize {
    let mut times_written = 0;
    for moment in 0.. {
        site.intercept(|_| None);
        site.browser().discard();
        site.env.host(&["deliver", "old"]).exits(0);

        let (report, outcome) = mpsc::channel();
        let browser = site.browser();
        let requests = AtomicUsize::new(0);
        site.intercept(move |request| {
            if requests.fetch_add(1, Ordering::SeqCst) == moment {
                report.send(act(&browser, request)).unwrap();
            }
            None
        });
        let status = site
            .env
            .host(&["deliver", "new"])
            .output()
            .unwrap()
            .status
            .code();
        assert!(
            matches!(status, Some(0 | 6)),
            "{status:?} at request {moment}"
        );
        let Ok(has_written) = outcome.try_recv() else {
            break;
        };
        if has_written {
            times_written += 1;
            site.the_one_with(MINE);
            site.env.host(&["deliver", "new", "--append"]).exits(0);
            site.the_one_with(MINE);
            site.the_one_with("Newer");
        }
        assert!(site.has_nothing_public());
    }
    times_written
}

fn save_a_comment(browser: &Browser, _: &Request) -> bool {
    browser.save_comment(MINE);
    true
}

/// GitLab and Bitbucket answer a delete with nothing, so an edit in the very moment of its delete cannot be saved.
fn edit(text: &str, browser: &Browser, request: &Request) -> bool {
    let is_being_deleted =
        |id| request.method == "DELETE" && request.path.ends_with(&format!("/{id}"));
    browser
        .edit(text, MINE)
        .is_some_and(|id| matches!(browser, Browser::GitHub(_)) || !is_being_deleted(id))
}

#[test]
fn a_comment_that_is_saved_at_any_moment_of_a_replacement_stays() {
    on_each_forge(|forge| {
        assert!(replace_around(&with_two_runs(forge, &[ON_LINE, ON_FILE]), save_a_comment) > 10);
    });
}

#[test]
fn a_comment_that_is_saved_at_any_moment_stays_where_the_earlier_draft_is_a_bare_summary() {
    let site = with_two_runs(Kind::GitHub, &[]);
    assert!(replace_around(&site, save_a_comment) > 10);
    assert!(
        site.github()
            .writes()
            .iter()
            .all(|write| write != "delete-pending")
    );
}

#[test]
fn an_edit_at_any_moment_of_a_replacement_stays() {
    on_each_forge(|forge| {
        let site = with_two_runs(forge, &[ON_LINE, ON_FILE]);
        assert!(replace_around(&site, |browser, request| edit("Add one.", browser, request)) > 5);
    });
}

#[test]
fn an_edit_of_the_summary_at_any_moment_of_a_replacement_stays() {
    on_each_forge(|forge| {
        let site = with_two_runs(forge, &[ON_LINE]);
        assert!(
            replace_around(&site, |browser, request| edit(
                "From old.",
                browser,
                request
            )) > 4
        );
    });
}

#[test]
fn an_edit_in_the_moment_of_githubs_delete_is_put_back_on_its_line_or_else_stored() {
    let site = with_two_runs(Kind::GitHub, &[ON_LINE, ON_FILE]);
    for takes_it_back in [true, false] {
        site.intercept(|_| None);
        site.browser().discard();
        site.env.host(&["deliver", "old"]).exits(0);
        let browser = site.browser();
        site.intercept_writes(move || {
            let is_the_delete = browser.edit("After 49 days.", MINE).is_some();
            (!is_the_delete && !takes_it_back).then(|| Fault::Before(refusal(403, "Forbidden")))
        });
        let refused = site.env.host(&["deliver", "new"]).exits(6);
        if takes_it_back {
            refused.says("your text was put back");
            assert_eq!(site.the_one_with(MINE).last, Some(43));
        } else {
            let copy = refused
                .all()
                .split("copy it from ")
                .nth(1)
                .unwrap()
                .lines()
                .next()
                .unwrap()
                .to_owned();
            assert!(site.env.read(&copy).contains(MINE));
        }
    }
}

#[test]
fn a_draft_is_replaced_though_github_keeps_a_review_that_has_lost_its_last_comment() {
    for old_findings in [&[ON_LINE][..], &[]] {
        let site = with_two_runs(Kind::GitHub, old_findings);
        site.github().keep_emptied_reviews();
        site.env.host(&["deliver", "old"]).exits(0);
        site.env.host(&["deliver", "new"]).exits(0);
        site.the_one_with("From new.");
        assert_eq!(site.private().len(), 2);
    }
}

#[test]
fn a_finding_that_is_submitted_while_its_draft_is_replaced_is_not_sent_again() {
    on_each_forge(|forge| {
        let site = Site::two_hunks(forge);
        site.review("old", &saving("From old.", &[ON_LINE, ON_FILE]))
            .exits(0);
        site.review("new", &saving("From new.", &[ON_LINE, ON_FILE]))
            .args(["--dry-run", "--force"])
            .exits(0);
        let browser = site.browser();
        let is_submitted = AtomicBool::new(false);
        site.intercept(move |request| {
            let is_first_gone =
                request.method == "GET" && browser.edit("49 days", "49 days").is_none();
            if is_first_gone && !is_submitted.swap(true, Ordering::SeqCst) {
                browser.submit();
            }
            None
        });
        site.env.host(&["deliver", "new"]).exits(0);
        site.the_one_with("Timeout wraps");
        assert_eq!(site.private().len(), 2, "{:#?}", site.private());
    });
}

#[test]
fn a_push_in_the_moment_of_a_write_leaves_no_comment_on_other_code() {
    // GitLab's positions name their commit.
    for forge in [Kind::GitHub, Kind::Bitbucket] {
        let site = with_two_runs(forge, &[]);
        site.browser().save_comment(MINE);
        // Line 4 is still inside a hunk, but now holds other code.
        let head = site
            .repo
            .write("gps.c", "// new\n".repeat(10) + &sixty_lines(&[4, 43]))
            .commit("Move");
        let browser = site.browser();
        site.intercept(move |request| {
            if String::from_utf8_lossy(&request.body).contains("Newer") {
                browser.push(&head);
            }
            None
        });
        site.env.host(&["deliver", "new", "--append"]).exits(0);
        assert_eq!(site.the_one_with("Newer").last, None);
        site.the_one_with(MINE);
    }
}

#[test]
fn a_thread_that_github_stores_after_it_was_sent_again_leaves_one_copy() {
    let site = with_two_runs(Kind::GitHub, &[ON_FILE]);
    let pull = site.github_pull().clone();
    let threads = Arc::new(AtomicUsize::new(0));
    let counted = threads.clone();
    site.intercept(move |request| {
        let sent: serde_json::Value = serde_json::from_slice(&request.body).ok()?;
        let body = sent["variables"]["input"]["body"].as_str()?;
        if counted.fetch_add(1, Ordering::SeqCst) == 0 {
            return Some(Fault::Before(refusal(502, "Server Error")));
        }
        pull.add_comment("gps.c", 4, body);
        None
    });
    site.env.host(&["deliver", "old"]).exits(0);
    site.the_one_with("No test covers this");
    assert_eq!(threads.load(Ordering::SeqCst), 2);
}
