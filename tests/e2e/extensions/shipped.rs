//! `search`, and the examples with the real `gh`.

use crate::fake::github::{Fault, TOKEN};
use crate::fake::http::Response;
use crate::scene::{Scene, saving};
use crate::support::{Run, Terminal, TestEnv};

fn with_example(name: &str) -> (Scene, String) {
    let mut scene = Scene::two_hunks();
    scene
        .env
        .set("GH_HOST", scene.github.url().trim_start_matches("http://"));
    scene.env.set("GH_ENTERPRISE_TOKEN", TOKEN);
    scene.github.allows_any_write = true;
    (
        scene,
        format!(
            "--config={}/examples/extensions/{name}/config.toml",
            env!("CARGO_MANIFEST_DIR")
        ),
    )
}

#[test]
fn search_is_one_line_and_goes_through_the_gate() {
    let scene = Scene::two_hunks();
    scene.env.write(
        "p.rs",
        TestEnv::program(
            r#"use draftbox::ext::search::*;
        let found = find_text(r"new\d+;$", r"\.c$", Revision::Head)?;
        println!("{} {} {:?}", found.total, found.lines[1], list_files("^i", Revision::Base)?.paths);
        assert_eq!(find_text("", "^gps", Revision::Head)?.total, 60);
        println!("{:?}", history("gps.c")?.iter().map(|commit| commit.message.trim()).collect::<Vec<_>>());
        println!("{} {}", history("--all")?.len(), find_text("(", "", Revision::Head).is_err());"#,
        ),
    );
    let run = |settings: &str, status| {
        scene.env.configure(settings);
        scene
            .env
            .host(&["run", "p.rs", &scene.pull.url(), "--dry-run"])
            .exits(status)
    };
    assert_eq!(
        run("extensions.search.gate = 'allow'", 0).stdout,
        "2 gps.c:43: int new43; [\"imu.c\"]\n[\"Change\", \"Start\"]\n0 true\n"
    );
    run("[extensions.search]", 1).says("nobody is there");
    run("", 1).says("unresolved import");
}

#[test]
fn publish_posts_the_draft_that_was_shown_and_leaves_no_pending_copy() {
    let (scene, config) = with_example("publish");
    let findings = [
        r#"Finding::new(Severity::P1, "gps.c", 43, "Wraps", "Ask @someone.")"#,
        r#"Finding::on_file(Severity::P2, "gps.c", "Untested", "Why.")"#,
    ];
    let publish = "show(draftbox::ext::publish::publish_review());";
    let statements = format!(
        "{publish}{}{publish}{publish} assert!(save_draft_review(Draft::new(\"Other.\")).is_err());",
        saving("One.", &findings)
    );
    let mut terminal = Terminal::start(scene.review(&statements).arg(&config));
    terminal.answer(1, "y\n");
    let screen = terminal.exits(0);
    assert!(screen.contains("  | Ask `@someone"), "{screen}");

    let reviews = scene.pull.reviews();
    assert_eq!(
        (reviews.len(), reviews[0].state, reviews[0].comments[0].line),
        (1, "COMMENTED", Some(43))
    );
    assert!(reviews[0].body.contains("Untested") && scene.github.writes().len() == 1);
    scene.deliver("run").exits(1).says("no draft to send");
}

#[test]
fn a_denied_publish_leaves_the_pending_draft() {
    let (scene, config) = with_example("publish");
    scene
        .review(&(saving("One.", &[]) + "show(draftbox::ext::publish::publish_review());"))
        .arg(config)
        .exits(0);
    assert_eq!(scene.github.writes(), ["create-pending"]);
}

#[test]
fn labels_adds_only_a_listed_label_unasked() {
    let (scene, config) = with_example("labels");
    let labelled = || {
        Fault::Before(Response::json(
            200,
            &serde_json::json!([{"name": "needs-tests"}]),
        ))
    };
    scene
        .github
        .intercept(move |request| request.path.ends_with("/labels").then(labelled));
    scene.env.write("p.rs", TestEnv::program(r#"for label in ["needs-tests", "approved"] { println!("{:?}", draftbox::ext::labels::add_label(label)); }"#));
    scene
        .env
        .host(&["run", "p.rs", &scene.pull.url(), &config])
        .exits(0)
        .says(r#"Ok(["needs-tests"])"#)
        .says("denied");
    assert_eq!(
        scene.github.writes(),
        ["POST /api/v3/repos/acme/rover/issues/17/labels"]
    );
}
