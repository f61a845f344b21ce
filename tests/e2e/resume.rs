//! One run with nobody there: stops, kills, reuse, the outbox, and a store that fails.

mod chaos;

use crate::fake::github::{Fault, refusal};
use crate::fake::model::{FakeModel, Reply, TOKENS_PER_TURN};
use crate::scene::{Scene, finding, pass_of, saving, script, sixty_lines};
use crate::support::{Run, eventually};
use std::fs;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

fn finds_one() -> [(&'static str, String); 1] {
    [("primary", saving("Found.", &[&finding("P1", 43, "Wraps")]))]
}

/// While the flag is up, `validate` never answers.
fn hanging_in_validate() -> (FakeModel, Arc<AtomicBool>) {
    let (usual, flag) = (script(&finds_one()), Arc::new(AtomicBool::new(true)));
    let hangs = flag.clone();
    (
        FakeModel::start(move |asked| {
            if pass_of(asked) == "validate" && hangs.load(Ordering::SeqCst) {
                Reply::Hang
            } else {
                usual(asked)
            }
        }),
        flag,
    )
}

#[test]
fn each_way_of_stopping_leaves_no_verdict_and_a_run_that_resumes() {
    let (scene, (model, hangs)) = (Scene::two_hunks(), hanging_in_validate());
    let listed = || scene.env.host(&["runs", "list", "--json"]).exits(0).json();
    for (signal, status, state) in [
        (libc::SIGINT, Some(2), "incomplete"),
        (libc::SIGTERM, Some(2), "incomplete"),
        (0, Some(2), "incomplete"),
        (libc::SIGKILL, None, "died"),
    ] {
        let (asked, mut host) = (model.asked().len(), scene.by_panel(&model).start());
        eventually(|| {
            model.asked()[asked..]
                .iter()
                .find(|asked| pass_of(asked) == "validate")
                .map(drop)
        });
        let run = listed()[0].clone();
        assert!(
            run["state"] == "running"
                && run["phase"] == "validate: waiting for the model"
                && run["tokens"] == 4 * TOKENS_PER_TURN,
            "{run}"
        );
        scene
            .by_panel(&model)
            .arg("--force")
            .exits(1)
            .says("another run is reviewing");
        match signal {
            0 => {
                _ = scene
                    .env
                    .host(&["runs", "stop", run["run"].as_str().unwrap()])
                    .exits(0)
            }
            _ => host.signal(signal),
        }
        assert_eq!(
            (host.status(), &listed()[0]["state"]),
            (status, &state.into())
        );
        let shown = scene
            .env
            .host(&["runs", "show", run["run"].as_str().unwrap()])
            .exits(0)
            .never_says("Request changes");
        assert!(state == "died" || shown.stdout.contains("Still to run: validate, reconcile"));
    }
    hangs.store(false, Ordering::SeqCst);
    let summary = scene
        .by_panel(&model)
        .args(["--out", "elsewhere"])
        .exits(0)
        .says("resuming")
        .json();
    assert_eq!(
        model
            .asked()
            .iter()
            .filter(|asked| pass_of(asked) == "primary")
            .count(),
        2
    );
    assert!(
        summary["generation"] == 1
            && summary["passes"][0]["turns"] == 2
            && listed().as_array().unwrap().len() == 1
    );
    scene.pull.pending().comment("Wraps");
}

#[test]
fn dollars_come_from_the_operators_prices() {
    let (scene, model) = (Scene::two_hunks(), FakeModel::start(script(&finds_one())));
    scene
        .env
        .configure("prices.'local/fake' = { input = 0, output = 1e6 }");
    let summary = scene
        .by_panel(&model)
        .args(["--preset", "quick", "--budget-usd", "1"])
        .exits(4)
        .says("dollars")
        .json();
    assert!(
        summary["usd"] == summary["usage"]["output"].as_f64().unwrap()
            && summary["verdict"].is_null()
            && model.asked().len() == 1
    );
    let mut unpriced = scene.env.host(&[
        "review",
        &scene.pull.url(),
        "--model",
        "openai/new",
        "--budget-usd",
        "1",
    ]);
    unpriced
        .env("OPENAI_API_KEY", "k")
        .exits(1)
        .says(r#"[prices."openai/new"]"#);
}

#[test]
fn a_call_whose_outcome_is_unknown_is_reported_and_not_repeated() {
    let scene = Scene::two_hunks();
    scene.env.configure("extensions.it.wit = 'it.wit'\nextensions.it.functions.act = { gate = 'allow', command = ['sh', '-c', 'jq -c .arguments >>log; grep -q 2 log && sleep 100; true'] }");
    fs::write(
        scene.env.home(".config/draftbox/it.wit"),
        "package me:it; interface it { act: func(n: u8) -> result<_, string>; }",
    )
    .unwrap();
    let log = || fs::read_to_string(scene.env.home(".config/draftbox/log")).unwrap_or_default();
    let statements = "draftbox::ext::it::act(1)?; assert!(draftbox::ext::it::act(2).is_err());"
        .to_owned()
        + &saving("Fine.", &[]);
    let host = scene.review(&statements).start();
    eventually(|| log().contains('2').then_some(()));
    drop(host);
    scene
        .review(&statements)
        .exits(0)
        .says("Its outcome is unknown");
    assert_eq!(log(), "{\"n\":1}\n{\"n\":2}\n");
}

#[test]
fn a_head_is_reused_until_something_that_matters_changes() {
    let (scene, model) = (Scene::two_hunks(), FakeModel::start(script(&finds_one())));
    let generation = |flags: &[&str]| {
        scene.by_panel(&model).args(flags).exits(0).json()["generation"]
            .as_u64()
            .unwrap()
    };
    assert_eq!(
        (generation(&["--dry-run"]), scene.github.writes().len()),
        (1, 0)
    );
    let asked = model.asked().len();
    assert_eq!((generation(&[]), scene.github.writes().len()), (1, 1));
    scene.pull.discard();
    assert_eq!(
        (
            generation(&["--out", "copy"]),
            scene.github.writes().len(),
            model.asked().len()
        ),
        (1, 1, asked)
    );
    assert_eq!(
        scene.env.json("copy/summary.json")["verdict"],
        "request_changes"
    );

    assert_eq!(
        [
            generation(&["--force"]),
            generation(&["--preset", "quick"]),
            generation(&[])
        ],
        [2, 3, 2]
    );
    scene.env.configure("repos.'*'.rules = 'config.toml'");
    assert_eq!(generation(&[]), 4);
}

#[test]
fn a_mere_rebase_is_reused_at_its_new_lines() {
    let change = |lead: &str| lead.to_owned() + &sixty_lines(&[43]);
    let scene = Scene::new(
        |base| base.write("gps.c", sixty_lines(&[])),
        |head| head.write("gps.c", change("")).write("logo.png", "\0a"),
    );
    let model = FakeModel::start(script(&finds_one()));
    scene.by_panel(&model).arg("--dry-run").exits(0);
    let asked = model.asked().len();

    scene.repo.git(&["checkout", "-q", "main"]);
    scene
        .repo
        .write("gps.c", "// new\n".to_owned() + &sixty_lines(&[]))
        .commit("Move on");
    scene.repo.git(&["checkout", "-q", "--detach"]);
    scene.pull.push(
        &scene
            .repo
            .write("gps.c", change("// new\n"))
            .write("logo.png", "\0a")
            .commit("Rebased"),
    );
    let summary = scene.by_panel(&model).exits(0).json();
    assert!(summary["reused_from"].is_string() && model.asked().len() == asked);
    assert_eq!(scene.pull.pending().comment("Wraps").line, Some(44));

    scene
        .pull
        .push(&scene.repo.write("logo.png", "\0b").commit("Another image"));
    assert!(
        scene.by_panel(&model).exits(0).json()["reused_from"].is_null()
            && model.asked().len() > asked
    );
}

#[test]
fn a_fresh_machine_does_not_repeat_a_head_that_github_has() {
    let (scene, model) = (Scene::two_hunks(), FakeModel::start(script(&finds_one())));
    scene.by_panel(&model).exits(0);
    let asked = model.asked().len();
    for submit in [false, true] {
        submit.then(|| scene.pull.submit(""));
        fs::remove_dir_all(scene.env.home(".local/state")).unwrap();
        assert!(scene.by_panel(&model).exits(0).json()["reused_from"].is_string());
    }
    assert_eq!(
        (model.asked().len(), scene.github.writes().len()),
        (asked, 1)
    );
}

#[test]
fn a_forced_run_resumes_and_a_head_whose_run_is_gone_is_not_repeated() {
    let (scene, (model, hangs)) = (Scene::two_hunks(), hanging_in_validate());
    hangs.store(false, Ordering::SeqCst);
    scene.by_panel(&model).exits(0);
    hangs.store(true, Ordering::SeqCst);
    let (asked, host) = (
        model.asked().len(),
        scene.by_panel(&model).arg("--force").start(),
    );
    eventually(|| {
        model.asked()[asked..]
            .iter()
            .find(|asked| pass_of(asked) == "validate")
            .map(drop)
    });
    drop(host);
    hangs.store(false, Ordering::SeqCst);
    scene
        .by_panel(&model)
        .arg("--force")
        .exits(0)
        .says("resuming");
    fs::remove_dir_all(scene.env.home(".local/state/draftbox/runs")).unwrap();
    assert!(scene.by_panel(&model).exits(0).json()["generation"].is_null());
}

#[test]
fn the_outbox_outlasts_gc_and_a_lost_database_and_a_later_run_empties_it() {
    let (scene, model) = (Scene::two_hunks(), FakeModel::start(script(&finds_one())));
    scene.github.intercept_first("create-pending", || {
        Some(Fault::Before(refusal(403, "No.")))
    });
    scene.by_panel(&model).exits(6);
    fs::write(scene.env.home(".local/state/draftbox/draftbox.db"), "").unwrap();
    scene
        .env
        .host(&["gc", "--older-than", "0s"])
        .env("XDG_CACHE_HOME", scene.env.path("cache"))
        .exits(0);
    let asked = model.asked().len();
    let other = scene
        .github
        .open(crate::scene::REPOSITORY, 18, &scene.pull.head());
    scene
        .review_as(&other.url(), "other", &saving("Fine.", &[]))
        .exits(0);
    assert!(scene.pull.pending().comments.len() == 1 && model.asked().len() == asked);
}

#[test]
fn a_damaged_database_is_named_and_left_as_it_is() {
    let (scene, done) = (Scene::two_hunks(), saving("Fine.", &[]));
    scene.review(&done).arg("--dry-run").exits(0);
    let path = scene.env.home(".local/state/draftbox/draftbox.db");
    let whole = fs::read(&path).unwrap();
    for damaged in [
        b"not a database, though long enough to have a header".repeat(9),
        [&whole[..4096], &vec![7; whole.len() - 4096]].concat(),
    ] {
        fs::write(&path, &damaged).unwrap();
        for command in [
            &mut scene.review_again(&done),
            &mut scene.env.host(&["runs"]),
            &mut scene.env.host(&["gc"]),
        ] {
            command
                .exits(1)
                .says("draftbox.db")
                .says("move that file aside");
        }
        assert!(fs::read(&path).unwrap() == damaged);
    }
    fs::rename(&path, path.with_extension("old")).unwrap();
    scene.deliver("run").exits(0);
    scene.pull.pending();
}

#[test]
fn a_full_disk_is_named_and_destroys_nothing() {
    let scene = Scene::two_hunks();
    scene.env.write(
        "p.rs",
        crate::support::TestEnv::program(&saving("Fine.", &[])),
    );
    let script = r#"export XDG_STATE_HOME=$PWD/small
        review() { "$0" review "$1" --program p.rs --dry-run $2 2>&1; echo "status $?"; }
        review "$1" >/dev/null; sha256sum small/draftbox/runs/*/*.* >sums
        for room in $(seq 0 16 400); do
            head -c ${room}K /dev/zero >small/room; cat /dev/zero >small/filler 2>/dev/null; rm small/room
            review "$1" --force >said; cat said
            rm small/filler
            grep -q 'status 0' said && break
            grep -qE 'No space left|disk is full|disk has room' said && grep -qE 'status [12]' said || exit 9
        done
        sha256sum -c --quiet sums && review "$1" --force | grep 'status 0'"#;
    let mut jailed = scene.env.command("bwrap");
    jailed
        .args(["--dev-bind", "/", "/", "--size", "4000000", "--tmpfs"])
        .arg(scene.env.path("small"));
    jailed
        .args([
            "sh",
            "-c",
            script,
            env!("CARGO_BIN_EXE_host"),
            &scene.pull.url(),
        ])
        .exits(0)
        .says("status 2");
}
