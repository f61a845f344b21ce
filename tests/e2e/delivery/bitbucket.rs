//! What only Bitbucket does: forks that the reviewer cannot read, and a limit on comments.

use super::two_findings;
use crate::fake::drafts::Note;
use crate::site::{Kind, Site};
use crate::support::Run;

#[test]
fn a_fork_that_cannot_be_read_is_named_and_the_token_is_not_blamed() {
    let site = Site::two_hunks(Kind::Bitbucket);
    site.drafts().state().fork = Some(site.repo.clone());
    site.review("run", &two_findings())
        .arg("--dry-run")
        .exits(0);
    site.drafts().state().is_fork_private = true;
    for (mut command, status) in [
        (site.review("again", ""), 1),
        (site.env.host(&["deliver", "run"]), 6),
    ] {
        command
            .exits(status)
            .says("read access to stranger/rover")
            .never_says("BITBUCKET_API_TOKEN");
    }
}

#[test]
fn a_pull_request_that_takes_no_more_comments_is_not_mistaken_for_a_bad_line() {
    let site = Site::two_hunks(Kind::Bitbucket);
    for _ in 0..199 {
        site.drafts().state().add(Note {
            author: "author".into(),
            body: "Hm.".into(),
            ..Note::default()
        });
    }
    site.review("run", &two_findings())
        .exits(6)
        .says("takes 200 comments");
    // The probe and its delete, the comment that fits, and one try for the next.
    assert_eq!(site.writes(), 4);

    site.drafts().state().notes.drain(..2);
    site.env.host(&["deliver", "run"]).exits(0);
    assert_eq!(site.the_one_with("Timeout wraps").last, Some(43));
    assert_eq!(site.the_one_with("No test covers this").path, "gps.c");
}
