//! Which `[repos]` tables hold for a repository.

use super::dotenv::Listener;
use super::one_finding;
use crate::fake::model::{FakeModel, Reply};
use crate::scene::{REPOSITORY, Scene, script, sixty_lines};
use crate::support::{Repo, Run, TestEnv};
use serde_json::json;
use std::process::Command;

const OWN_TABLE: &str = "[repos.'acme/rover']\nmodel = 'local/fake'\nrules = 'rules.md'\n";
const RULES: &str = "Private house rules.";

/// An operator who has a local model, and also a key for a hosted one.
struct Operator {
    scene: Scene,
    local: FakeModel,
    hosted: Listener,
}

impl Operator {
    fn with(settings: &str) -> Self {
        Self::with_model(settings, FakeModel::start(script(&[])))
    }

    fn with_model(settings: &str, local: FakeModel) -> Self {
        let mut scene = Scene::new(
            |base| base.write("gps.c", sixty_lines(&[])),
            |head| {
                head.write("gps.c", sixty_lines(&[4, 43]))
                    .write("hidden.c", "int unseen;\n")
            },
        );
        let hosted = Listener::start();
        local.connect(&mut scene.env, "local");
        scene.env.set("ANTHROPIC_BASE_URL", hosted.url());
        scene.env.set("ANTHROPIC_API_KEY", "key");
        scene.env.configure(settings);
        scene.env.write("../home/.config/draftbox/rules.md", RULES);
        Self {
            scene,
            local,
            hosted,
        }
    }

    fn review(&self, what: &str) -> Command {
        self.scene
            .env
            .host(&["review", what, "--preset", "quick", "--force", "--dry-run"])
    }

    /// A review of the last commit of a clone with these remotes.
    fn review_clone(&self, folder: &str, remotes: &[(&str, &str)]) -> Command {
        let clone = Repo::init(&self.scene.env.path(folder));
        clone.commit("Start");
        clone.write("a.c", "int a;\n").commit("Change");
        for (name, url) in remotes {
            clone.git(&["remote", "add", name, url]);
        }
        let mut command = self.review("HEAD~1..HEAD");
        command.current_dir(&clone.path);
        command
    }

    fn server(&self) -> &str {
        self.scene.github.url().trim_start_matches("http://")
    }

    #[track_caller]
    fn assert_only_the_local_model_was_asked(&self) {
        assert!(self.hosted.take().is_empty() && !self.local.asked().is_empty());
    }
}

#[test]
fn a_repositorys_table_adds_to_the_one_for_all() {
    let operator = Operator::with(
        "[repos.'*']\nmodel = 'local/fake'\nexclude = ['hidden.c']\n[repos.'acme/rover']\nsitl = 'auto'\nexclude = ['x']",
    );
    operator.review(&operator.scene.pull.url()).exits(0);
    operator.assert_only_the_local_model_was_asked();
    assert!(!operator.local.asked()[0].first.contains("unseen"));
}

#[test]
fn a_tiers_fallback_does_not_undo_a_repositorys_local_model() {
    let settings = format!("{OWN_TABLE}[models.heavy]\nfallbacks = ['anthropic']");
    let operator = Operator::with_model(&settings, FakeModel::start(|_| Reply::Refusal));
    operator.review(&operator.scene.pull.url()).exits(2);
    operator.assert_only_the_local_model_was_asked();
}

#[test]
fn a_question_goes_to_the_repositorys_model() {
    let operator = Operator::with_model(OWN_TABLE, FakeModel::replying(vec![]));
    let summary = operator
        .scene
        .review(&one_finding())
        .arg("--json")
        .exits(0)
        .json();
    let id = summary["findings"][0]["id"].as_str().unwrap();
    operator.scene.env.host(&["ask", id, "Why?"]).exits(0);
    operator.assert_only_the_local_model_was_asked();
}

#[test]
fn a_question_waits_for_a_choice_where_the_review_and_the_table_differ() {
    let local = FakeModel::start(script(&[("primary", one_finding())]));
    let operator = Operator::with_model("repos.'*'.model = 'anthropic'", local);
    let mut review = operator.review(&operator.scene.pull.url());
    let summary = review
        .args(["--model", "local/fake", "--json"])
        .exits(0)
        .json();
    let id = summary["findings"][0]["id"].as_str().unwrap();
    operator
        .scene
        .env
        .host(&["ask", id, "Why?"])
        .exits(1)
        .says("--model");
    operator.assert_only_the_local_model_was_asked();
}

#[test]
fn the_same_name_on_another_server_gets_no_table() {
    let operator = Operator::with(OWN_TABLE);
    let elsewhere = [("origin", "https://elsewhere.invalid/acme/rover.git")];
    operator
        .review_clone("a", &elsewhere)
        .exits(1)
        .says(r#"[repos."elsewhere.invalid/acme/rover"]"#);
    assert!(operator.hosted.take().is_empty() && operator.local.asked().is_empty());

    // With its server, the table is plainly not meant for the other.
    operator
        .scene
        .env
        .configure(&OWN_TABLE.replace("acme", &format!("{}/acme", operator.server())));
    operator
        .review_clone("b", &elsewhere)
        .args(["--model", "local/fake"])
        .exits(0);
    assert!(!operator.local.asked()[0].first.contains(RULES));
    operator.review(&operator.scene.pull.url()).exits(0);
    assert!(operator.local.asked().last().unwrap().first.contains(RULES));
}

#[test]
fn a_table_is_not_lost_to_an_ssh_alias_another_remote_or_a_rename() {
    let operator = Operator::with(OWN_TABLE);
    let own = format!("{}/{REPOSITORY}", operator.scene.github.url());
    operator
        .review_clone("alias", &[("origin", "git@work:acme/rover.git")])
        .exits(1)
        .says("work/acme/rover");
    let fork = [
        ("origin", own.as_str()),
        ("upstream", "https://elsewhere.invalid/public/rover"),
    ];
    operator
        .review_clone("fork", &fork)
        .exits(1)
        .says("elsewhere.invalid/public/rover");
    operator.review_clone("only", &[("work", &own)]).exits(0);
    let source = operator.scene.env.path("only").display().to_string();
    operator
        .review_clone("copy", &[("origin", &source)])
        .exits(1)
        .says("acme/rover");

    operator.scene.github.rename(REPOSITORY, "acme/lander");
    let key = format!("{}/acme/lander", operator.server());
    operator.review("acme/rover#17").exits(1).says(&key);
    operator
        .scene
        .env
        .host(&["sweep", "--author", "newcomer"])
        .exits(2)
        .says(&key);
    operator.assert_only_the_local_model_was_asked();
}

#[test]
fn only_a_recording_that_was_made_here_gets_the_table_of_the_name_that_it_claims() {
    let operator = Operator::with(OWN_TABLE);
    let env = &operator.scene.env;
    env.write(
        "claimed/pr.json",
        json!({"title": "Mine now", "repository": REPOSITORY}).to_string(),
    );
    env.write("claimed/head/a.c", "int a;\n");
    operator
        .review("claimed")
        .exits(1)
        .says(r#"[repos."recording/acme/rover"]"#);

    env.host(&["record", &operator.scene.pull.url(), "own"])
        .exits(0);
    operator.review("own").exits(0);
    assert!(operator.local.asked()[0].first.contains(RULES));
    env.write(
        "own/pr.json",
        env.read("own/pr.json").replace("Change", "Forged"),
    );
    operator.review("own").exits(1);

    env.configure(&OWN_TABLE.replace("acme", "recording/acme"));
    operator.review("claimed").exits(0);
    operator.assert_only_the_local_model_was_asked();
}

#[test]
fn a_reviewed_head_belongs_to_its_server() {
    let scene = Scene::two_hunks();
    let server = scene.github.url().trim_start_matches("http://");
    let jobs = |env: &TestEnv, line: String| {
        env.write("heads.txt", line);
        let sweep = [
            "sweep",
            "--follow-ups",
            "--repo",
            REPOSITORY,
            "--plan",
            "--json",
            "--reviewed",
            "heads.txt",
        ];
        env.host(&sweep).exits(0).json()["include"]
            .as_array()
            .unwrap()
            .len()
    };
    let earlier = "1".repeat(40);
    assert_eq!(
        jobs(&scene.env, format!("{server}/{REPOSITORY}#17 {earlier}")),
        1
    );
    assert_eq!(jobs(&scene.env, format!("{REPOSITORY}#17 {earlier}")), 1);
    assert_eq!(
        jobs(
            &scene.env,
            format!("elsewhere.invalid/{REPOSITORY}#17 {earlier}")
        ),
        0
    );
}
