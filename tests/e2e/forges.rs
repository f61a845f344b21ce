//! What GitLab and Bitbucket have in common, and Bitbucket's probe. `site.rs` brings other tests to all three forges.

use crate::fake::drafts::{BOT_TOKEN, ME, Note, TOKEN};
use crate::fake::github::Fault;
use crate::fake::http::Response;
use crate::fake::model::FakeModel;
use crate::scene::{files_holding, finding, first_asked, judging, saving, script, sixty_lines};
use crate::site::{Kind, Site};
use crate::support::{Repo, Run};
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};

fn both() -> [Site; 2] {
    [Kind::GitLab, Kind::Bitbucket].map(Site::two_hunks)
}

fn two_findings() -> String {
    saving(
        "Two.",
        &[&finding("P1", 4, "Mended"), &finding("P2", 43, "Unwanted")],
    )
}

fn by(site: &Site, model: &FakeModel, command: &str) -> Command {
    let mut command = site.env.host(&[command, "--model", "local/fake"]);
    command.env("LOCAL_MODEL_URL", model.base_url("local"));
    command
}

#[test]
fn a_forks_pull_request_is_read_with_its_discussion_and_checks_and_can_be_recorded() {
    for site in both() {
        site.env
            .command("git")
            .args(["clone", "-q", "../served", "fork"])
            .exits(0);
        let fork = Repo {
            path: site.env.path("fork"),
        };
        let head = fork
            .write("gps.c", sixty_lines(&[4, 5, 43]))
            .commit("Only in the fork");
        site.drafts().state().fork = Some(fork);
        site.drafts().push(&head);
        for number in 0..7 {
            site.drafts().state().add(Note {
                author: "author".into(),
                body: format!("Remark {number}"),
                ..Note::default()
            });
        }
        let checks = r#"let pr = get_pr(); assert!(pr.from_fork && pr.discussion.len() == 7 && pr.checks[0].state == "failed");
            assert!(read_file("gps.c")?.contains("new5"));"#;
        let pasted = format!("{}/diffs#note_1", site.url);
        site.review("run", &(checks.to_owned() + &two_findings()))
            .exits(0)
            .says(&site.url);
        assert_eq!(
            (site.private().len(), site.the_one_with("Mended").last),
            (3, Some(4))
        );
        site.env.host(&["record", &pasted, "recorded"]).exits(0);
        site.env.host(&["run", "p.rs", "./recorded"]).exits(0);
        assert!(files_holding(&site.env.path(".."), TOKEN).is_empty());
    }
}

#[test]
fn a_follow_up_knows_what_was_published_answered_and_deleted() {
    for site in both() {
        let finds = || ("primary", two_findings());
        by(&site, &FakeModel::start(script(&[finds()])), "review")
            .arg(&site.url)
            .exits(0);
        site.drafts()
            .state()
            .notes
            .retain(|note| !note.body.contains("Unwanted"));
        site.drafts().publish();
        let thread = site.drafts().state().notes[0].id;
        site.drafts().state().add(Note {
            author: "author".into(),
            body: "Done now.".into(),
            reply_to: Some(thread),
            ..Note::default()
        });
        site.drafts().push(
            &site
                .repo
                .write("gps.c", sixty_lines(&[9, 43]))
                .commit("Again"),
        );

        let again = saving("One.", &[&finding("P2", 43, "Unwanted")]);
        let model = FakeModel::start(script(&[
            ("primary", again),
            (
                "validate",
                judging(r#""Mended" => rule(Ruling::Resolved),"#),
            ),
        ]));
        by(&site, &model, "review").arg(&site.url).exits(0);
        assert!(
            first_asked(&model, "validate")
                .first
                .contains(": Done now.")
        );
        assert!(
            site.the_one_with("**resolved**").body.contains("Mended") && site.private().len() == 2,
            "{:#?}",
            site.private()
        );
    }
}

#[test]
fn a_sweep_delivers_once_and_a_strangers_marker_counts_for_nothing() {
    for (site, author) in both().into_iter().zip(["author", "maintainer{author}"]) {
        let (model, repository) = (
            FakeModel::start(script(&[("primary", two_findings())])),
            site.drafts().service.repository(),
        );
        let server = site.url.split('/').nth(2).unwrap();
        site.env.configure(&format!("[sweep]\nserver = '{server}'\nwait-hours = 0\nauthors = ['{author}']\n[repos.'{repository}']\ndeliver = true"));
        let sweep = |said| by(&site, &model, "sweep").exits(0).says(said);
        sweep("1 taken");
        site.the_one_with("Mended");
        let forget = || std::fs::remove_dir_all(site.env.home(".local/state")).unwrap();
        forget();
        sweep("0 taken");
        site.drafts().publish();
        site.drafts()
            .state()
            .notes
            .iter_mut()
            .for_each(|note| note.author = "stranger".into());
        forget();
        sweep("1 taken");
    }
}

#[test]
fn what_a_person_wrote_changed_or_trimmed_is_never_replaced() {
    let changes: [fn(&mut Vec<Note>); 3] = [
        |notes| notes[0].body.insert(0, 'x'),
        |notes| _ = notes.remove(0),
        |notes| {
            notes.push(Note {
                id: 1,
                author: ME.into(),
                body: "Mine".into(),
                is_private: true,
                ..Note::default()
            })
        },
    ];
    for site in both() {
        for change in changes {
            site.drafts().state().notes.clear();
            site.review("run", &two_findings()).arg("--force").exits(0);
            change(&mut site.drafts().state().notes);
            let (writes, drafts) = (site.writes(), site.private().len());
            site.env.host(&["deliver", "run"]).exits(0);
            site.review("again", &saving("New.", &[]))
                .arg("--force")
                .exits(1)
                .says("--append");
            assert_eq!(site.writes(), writes);
            site.review("again", &saving("New.", &[]))
                .args(["--force", "--append"])
                .exits(0);
            assert_eq!(site.private().len(), drafts + 1);
        }
    }
}

#[test]
fn after_a_push_no_comment_lands_on_a_line_and_after_a_force_push_none_is_sent() {
    for site in both() {
        site.review("run", &two_findings())
            .arg("--dry-run")
            .exits(0);
        site.drafts().push(
            &site
                .repo
                .write("gps.c", "// new\n".to_owned() + &sixty_lines(&[4, 43]))
                .commit("Move"),
        );
        site.env.host(&["deliver", "run"]).exits(0);
        assert!(
            site.private().iter().all(|private| private.last.is_none())
                && site.the_one_with("Mended").body.contains("`gps.c`")
        );
        site.drafts().state().notes.clear();
        site.repo.git(&["reset", "-q", "--soft", "main"]);
        site.drafts().push(&site.repo.commit("Squashed"));
        site.env
            .host(&["deliver", "run"])
            .exits(6)
            .says("no longer in the pull request");
    }
}

#[test]
fn a_token_must_be_a_persons_and_goes_to_no_unnamed_gitlab() {
    for (site, variable) in both()
        .into_iter()
        .zip(["GITLAB_TOKEN", "BITBUCKET_API_TOKEN"])
    {
        site.review("run", &two_findings())
            .env(variable, BOT_TOKEN)
            .exits(1);
        site.review("run", &two_findings())
            .env(variable, "a-wrong-token")
            .exits(1)
            .says(variable);
        assert_eq!(site.writes(), 0);
    }
    let site = Site::two_hunks(Kind::GitLab);
    site.review("run", &two_findings())
        .env("GITLAB_HOST", "http://127.0.0.1:2")
        .exits(1)
        .says("set GITLAB_HOST=");
    site.env.write(
        ".env",
        format!("GITLAB_HOST=git.example.invalid\nGITLAB_TOKEN={TOKEN}"),
    );
    site.review("run", &two_findings()).exits(0);
    // The token in .env is for the server that .env names.
    site.review("run", &two_findings())
        .env("GITLAB_TOKEN", "")
        .exits(1)
        .says("GITLAB_HOST in .env");
}

#[test]
fn bitbucket_gets_no_finding_once_it_makes_a_comment_public() {
    for (keeps_pending_for, posts) in [(0, 1), (1, 2)] {
        let site = Site::two_hunks(Kind::Bitbucket);
        site.drafts().state().keeps_pending_for = keeps_pending_for;
        site.review("run", &two_findings())
            .exits(6)
            .says("did not keep a comment pending");
        let state = site.drafts().state();
        let sent: Vec<_> = state
            .writes
            .iter()
            .filter(|write| write.method == "POST")
            .collect();
        assert!(state.notes.is_empty() && sent.len() == posts);
        assert!(
            String::from_utf8_lossy(&sent[0].body).contains("checking that drafts stay private")
        );
    }
}

#[test]
fn a_write_that_lands_after_it_was_sent_again_leaves_one_copy() {
    for site in both() {
        site.review("run", &two_findings())
            .arg("--dry-run")
            .exits(0);
        let state = site.drafts().shared_state();
        let steps = AtomicUsize::new(0);
        site.intercept_writes(move || {
            let mut state = state.lock().unwrap();
            let is_of = |title: &str| {
                String::from_utf8_lossy(&state.writes.last().unwrap().body).contains(title)
            };
            if is_of("Mended") && steps.fetch_add(1, Ordering::SeqCst) == 0 {
                return Some(Fault::Before(Response::Drop));
            }
            if is_of("Unwanted") {
                let late = state.notes[0].clone();
                state.add(late);
            }
            None
        });
        site.env.host(&["deliver", "run"]).exits(0);
        site.the_one_with("Mended");
    }
}

#[test]
fn a_draft_that_was_half_replaced_is_not_called_delivered() {
    for site in both() {
        site.review("run", &two_findings()).exits(0);
        site.drafts().state().notes.pop();
        site.env
            .host(&["deliver", "run"])
            .exits(6)
            .says("a part of this draft was deleted");
    }
}
