//! `--append` to a draft that already holds an earlier run's comments.

use super::{ON_FILE, ON_LINE, two_findings};
use crate::scene::{finding, saving, sixty_lines};
use crate::site::{Kind, Site, on_each_forge};
use crate::support::Run;

#[test]
fn after_a_persons_comment_and_a_push_each_finding_is_there_once() {
    on_each_forge(|forge| {
        let site = Site::two_hunks(forge);
        site.review("run", &two_findings()).exits(0);
        site.browser().save_comment("Mine.");
        site.browser()
            .edit("Timeout wraps", "It wraps, I think")
            .unwrap();
        site.browser().push(
            &site
                .repo
                .write("gps.c", sixty_lines(&[4, 5, 43]))
                .commit("Again"),
        );

        let three = saving(
            "Three.",
            &[ON_LINE, ON_FILE, &finding("P2", 5, "Just pushed")],
        );
        site.review("again", &three).exits(1).says("--append");
        site.review("again", &three).arg("--append").exits(0);
        let writes = site.writes();
        site.env.host(&["deliver", "again", "--append"]).exits(0);
        for text in [
            "Mine.",
            "It wraps, I think",
            "After 49 days.",
            "No test covers this",
            "Just pushed",
        ] {
            site.the_one_with(text);
        }
        assert_eq!(site.writes(), writes);
    });
}

#[test]
fn a_second_review_of_the_same_head_adds_no_finding_that_it_only_words_differently() {
    on_each_forge(|forge| {
        let site = Site::two_hunks(forge);
        site.review("run", &saving("One.", &[ON_LINE])).exits(0);
        let reworded = ON_LINE.replace("After 49 days.", "In seven weeks.");
        let same_title_elsewhere = finding("P1", 4, "Timeout wraps");
        site.review(
            "again",
            &saving("Two.", &[&reworded, &same_title_elsewhere]),
        )
        .args(["--force", "--append"])
        .exits(0);
        let lines: Vec<_> = site
            .private()
            .iter()
            .filter_map(|private| private.last)
            .collect();
        assert_eq!(lines, [43, 4]);
    });
}

#[test]
fn drafts_that_a_person_trimmed_are_not_replaced_though_the_summary_went_too() {
    for forge in [Kind::GitLab, Kind::Bitbucket] {
        let site = Site::two_hunks(forge);
        site.review("run", &two_findings()).exits(0);
        site.drafts()
            .state()
            .notes
            .retain(|note| note.body.contains("Timeout wraps"));
        let writes = site.writes();
        site.review("again", &two_findings())
            .arg("--force")
            .exits(1)
            .says("--append");
        assert_eq!((site.private().len(), site.writes()), (1, writes));
    }
}
