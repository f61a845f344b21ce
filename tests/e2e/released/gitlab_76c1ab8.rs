//! What 76c1ab8 stored for two deliveries to GitLab, of which the second replaced the first.

use super::{import_commits, restore_state};
use crate::fake::drafts::{FakeDraftForge, ME, Note, Service};
use crate::fake::model::FakeModel;
use crate::scene::{finding, saving, script};
use crate::support::{Repo, Run, TestEnv};
use serde_json::Value;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

const FIRST: &str = "20261231-111222-b8341c-25d358";
const SECOND: &str = "20261231-111226-481b00-25d358";
/// What each summary starts with.
const SUMMARY: &str = "Draftbox's advice";
/// Where the state folder was when the fixture was made.
const STATE_THEN: &str = "/tmp/released-gitlab/state/draftbox";

fn fixture(name: &str) -> PathBuf {
    Path::new(concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/tests/fixtures/76c1ab8-gitlab"
    ))
    .join(name)
}

fn left_on_gitlab() -> Value {
    serde_json::from_slice(&fs::read(fixture("draft-notes.json")).unwrap()).unwrap()
}

/// The same merge request on a new fake GitLab.
struct Machine {
    env: TestEnv,
    gitlab: FakeDraftForge,
}

impl Machine {
    fn without_state() -> Self {
        let mut env = TestEnv::new();
        let repo = Repo::init(&env.path("../served"));
        import_commits(&repo, &fixture("repository.fast-export"));
        let gitlab = FakeDraftForge::start(Service::GitLab, &repo, &mut env);
        gitlab.push(left_on_gitlab()["head"].as_str().unwrap());
        Self { env, gitlab }
    }

    /// With the stored state, and the second run's draft notes.
    fn as_it_was() -> Self {
        let machine = Self::without_state();
        let then = left_on_gitlab();
        let state = machine.env.home(".local/state/draftbox");
        let moves = [
            (then["server"].as_str().unwrap(), machine.gitlab.url()),
            (STATE_THEN, state.to_str().unwrap()),
        ];
        restore_state(&machine.env, &fixture("state"), &moves);
        for note in then["draft_notes"].as_array().unwrap() {
            machine.gitlab.state().add(Note {
                author: ME.into(),
                body: note["note"].as_str().unwrap().into(),
                place: note["position"].clone(),
                is_private: true,
                ..Note::default()
            });
        }
        machine
    }

    /// A new review that finds one of the second run's two findings again.
    fn review(&self, model: &FakeModel) -> Command {
        let url = self.gitlab.pull_url();
        let mut command = self
            .env
            .host(&["review", &url, "--model", "local/fake", "--force"]);
        command.env("LOCAL_MODEL_URL", model.base_url("local"));
        command
    }

    fn drafts_with(&self, text: &str) -> usize {
        self.gitlab
            .state()
            .notes
            .iter()
            .filter(|note| note.is_private && note.body.contains(text))
            .count()
    }
}

fn finding_wraps_again() -> FakeModel {
    FakeModel::start(script(&[(
        "primary",
        saving("Third.", &[&finding("P1", 43, "Wraps")]),
    )]))
}

#[test]
fn its_runs_open_and_replay() {
    let machine = Machine::as_it_was();
    let listed = machine
        .env
        .host(&["runs", "list", "--json"])
        .exits(0)
        .json();
    let ids: Vec<_> = listed
        .as_array()
        .unwrap()
        .iter()
        .map(|run| &run["run"])
        .collect();
    assert_eq!(ids, [SECOND, FIRST]);
    for run in [FIRST, SECOND] {
        machine
            .env
            .host(&["runs", "show", run])
            .exits(0)
            .says("gps.c:43: Wraps");
        machine
            .env
            .host(&["replay", run])
            .exits(0)
            .says("byte-identical");
    }
}

#[test]
fn its_draft_counts_as_delivered_and_is_sent_again_with_the_same_notes_once_discarded() {
    let machine = Machine::as_it_was();
    machine.env.host(&["deliver", SECOND]).exits(0);
    assert!(machine.gitlab.state().writes.is_empty());

    let notes = |notes: &[Note]| {
        Vec::from_iter(
            notes
                .iter()
                .map(|note| (note.body.clone(), note.place.clone())),
        )
    };
    let then = std::mem::take(&mut machine.gitlab.state().notes);
    machine.env.host(&["deliver", SECOND]).exits(0);
    assert_eq!(notes(&machine.gitlab.state().notes), notes(&then));
}

#[test]
fn a_later_delivery_knows_its_draft_as_our_own_to_add_to_and_to_replace() {
    let machine = Machine::as_it_was();
    let model = finding_wraps_again();
    machine.review(&model).arg("--append").exits(0);
    assert_eq!(
        ["Wraps", "Second.", SUMMARY].map(|text| machine.drafts_with(text)),
        [1, 1, 2]
    );
    machine.review(&model).exits(0);
    assert_eq!(
        ["Wraps", "Second.", SUMMARY].map(|text| machine.drafts_with(text)),
        [1, 0, 1]
    );
}

#[test]
fn a_finding_that_was_deleted_from_its_draft_before_publishing_stays_dismissed() {
    let machine = Machine::as_it_was();
    machine
        .gitlab
        .state()
        .notes
        .retain(|note| !note.body.contains("Wraps"));
    machine.gitlab.publish();
    machine.review(&finding_wraps_again()).exits(0);
    assert_eq!(
        ["Wraps", SUMMARY].map(|text| machine.drafts_with(text)),
        [0, 1]
    );
}

#[test]
fn its_reviewed_heads_keep_a_sweep_from_reviewing_the_same_head() {
    let machine = Machine::without_state();
    let server = machine.gitlab.url().trim_start_matches("http://");
    machine.env.configure(&format!(
        "[sweep]\nserver = '{server}'\nwait-hours = 0\nauthors = ['author']\n[repos.'acme/space/rover']\ndeliver = true"
    ));
    let model = finding_wraps_again();
    let sweep = |said| {
        let mut command = machine.env.host(&["sweep", "--model", "local/fake"]);
        command
            .env("LOCAL_MODEL_URL", model.base_url("local"))
            .exits(0)
            .says(said);
    };
    let heads = fs::read(fixture("reviewed-heads.txt")).unwrap();
    let stored = machine
        .env
        .write("../home/.local/state/draftbox/reviewed-heads.txt", heads);
    sweep("0 taken");
    fs::remove_file(stored).unwrap();
    sweep("1 taken");
}
