//! Schedules, hooks, the board, `gc` and completions.

use crate::fake::github::{Fault, refusal};
use crate::fake::http::{Response, Server};
use crate::fake::model::{FakeModel, Reply};
use crate::report::{HOSTILE, assert_inert};
use crate::scene::{Scene, saving};
use crate::support::{Run, Terminal, TestEnv, eventually, make_executable};
use std::fs;
use std::sync::{Arc, Mutex};

const AWKWARD: &str = r#"it's 100% "$HOME" ; x"#;

/// Puts scripts first on the path, in place of programs that would change this machine.
fn stand_in(env: &mut TestEnv, scripts: &[(&str, &str)]) {
    let here = env.path("").display().to_string();
    scripts.iter().for_each(|(name, text)| {
        make_executable(&env.write(
            &format!("bin/{name}"),
            format!("#!/bin/sh\ncd {here}\n{text}"),
        ))
    });
    env.set(
        "PATH",
        format!("{here}bin:{}", std::env::var("PATH").unwrap()),
    );
}

fn with_schedulers() -> TestEnv {
    let mut env = TestEnv::new();
    let crontab = r#"if [ "$1" = - ]; then cat >tab; else cat tab 2>/dev/null || { echo no crontab for you >&2; exit 1; }; fi"#;
    stand_in(
        &mut env,
        &[
            ("systemctl", "echo \"$@\" >>systemctl.log"),
            ("crontab", crontab),
        ],
    );
    env.set("GH_TOKEN", "a-secret-token");
    env
}

#[test]
fn a_timer_is_shown_asked_for_and_valid() {
    let (env, add) = (
        with_schedulers(),
        [
            "schedule", "add", "hourly", "--", "sweep", "--label", AWKWARD,
        ],
    );
    env.host(&add)
        .exits(1)
        .says("OnCalendar")
        .says("--yes")
        .never_says("a-secret-token");
    assert!(!env.home(".config/systemd").exists());
    let mut terminal = Terminal::start(&mut env.host(&add));
    eventually(|| terminal.screen().ends_with("[y/N] ").then_some(()));
    terminal.press("y\n");
    assert!(terminal.exits(0).contains(r#""it's 100%% \"$$HOME\" ; x""#));
    for every in ["15m", "1d"] {
        env.host(&["schedule", "add", every, "--every", every, "--yes"])
            .exits(0);
    }
    let units = fs::read_dir(env.home(".config/systemd/user"))
        .unwrap()
        .map(|unit| unit.unwrap().path());
    assert_eq!(
        env.command("systemd-analyze")
            .arg("verify")
            .args(units)
            .exits(0)
            .never_says("draftbox")
            .stdout,
        ""
    );
    assert!(
        env.read("systemctl.log")
            .contains("--user enable --now draftbox-hourly.timer")
    );

    env.host(&["schedule", "remove", "hourly"]).exits(0);
    assert_eq!(
        env.host(&["schedule", "list"]).exits(0).stdout,
        "15m  systemd\n1d  systemd\n"
    );
    for wrong in [
        &["--every", "7m"][..],
        &["--every", "0"],
        &["../x"],
        &["--", "swep"],
        &["--", "sweep", "--label", "a\nb"],
    ] {
        env.host(&["schedule", "print"])
            .args(wrong)
            .exits(1)
            .says("hint");
    }
}

#[test]
fn a_cron_line_runs_as_typed_and_leaves_other_lines_alone() {
    let env = with_schedulers();
    let add = || {
        env.host(&[
            "schedule", "add", "--cron", "--yes", "--", "runs", "show", AWKWARD,
        ])
        .exits(0)
    };
    add();
    env.write("tab", format!("@daily mine\n{}", env.read("tab")));
    add();
    let table = env.read("tab");
    let command = table.strip_prefix("@daily mine\n0 */1 * * * ").unwrap();
    assert!(command.lines().count() == 1 && !command.replace("\\%", "").contains('%'));
    env.command("sh")
        .args(["-c", &command.replace("\\%", "%")])
        .exits(1)
        .says(&format!("no run at {AWKWARD}"));
    env.host(&["schedule", "remove", "sweep"]).exits(0);
    assert_eq!(env.read("tab"), "@daily mine\n");
}

#[test]
fn a_paused_schedule_is_kept_and_does_not_start() {
    let env = with_schedulers();
    env.write("tab", "@daily mine\n");
    env.host(&["schedule", "add", "nightly", "--cron", "--yes"])
        .exits(0);
    env.host(&["schedule", "add", "hourly", "--yes"]).exits(0);
    let table = env.read("tab");
    for _twice in 0..2 {
        env.host(&["schedule", "pause"])
            .exits(0)
            .says("hourly, nightly");
    }
    assert_eq!(env.read("tab"), table.replacen('\n', "\n#paused ", 1));
    assert!(
        env.read("systemctl.log")
            .ends_with("disable --now draftbox-hourly.timer\n")
    );
    env.host(&["schedule", "list"])
        .exits(0)
        .says("nightly  cron  paused");
    env.host(&["schedule", "resume", "hourly"]).exits(0);
    assert!(
        env.read("systemctl.log")
            .ends_with("enable --now draftbox-hourly.timer\n")
            && env.read("tab") != table
    );
    env.host(&["schedule", "resume"]).exits(0);
    assert_eq!(env.read("tab"), table);
    env.host(&["schedule", "pause", "weekly"])
        .exits(1)
        .says("no schedule weekly");
}

#[test]
fn the_hook_gets_the_summary_at_both_ends_and_cannot_fail_the_run() {
    let scene = Scene::two_hunks();
    scene.env.configure("hook = { timeout-seconds = 1, command = ['sh', '-c', 'echo $DRAFTBOX_EVENT $GH_TOKEN $(jq -r .status) >>log; sleep 30'] }");
    scene
        .review(&saving("Fine.", &[]))
        .exits(0)
        .says("the hook failed");
    assert_eq!(
        fs::read_to_string(scene.env.home(".config/draftbox/log")).unwrap(),
        "start running\nend complete\n"
    );
}

#[test]
fn the_example_hooks_do_their_jobs() {
    let (mut scene, told) = (Scene::two_hunks(), Arc::new(Mutex::new(String::new())));
    let heard = told.clone();
    let telegram = Server::start(move |request| {
        *heard.lock().unwrap() += &format!(
            "{} {}",
            request.path,
            String::from_utf8_lossy(&request.body)
        );
        Response::json(200, &serde_json::json!({"ok": true}))
    });
    scene.env.configure("");
    fs::write(
        scene.env.home(".config/draftbox/telegram.env"),
        format!(
            "TELEGRAM_API={} TELEGRAM_TOKEN=t TELEGRAM_CHAT=7",
            telegram.url
        ),
    )
    .unwrap();
    stand_in(&mut scene.env, &[("mail", "cat >\"$3\"")]);
    scene
        .env
        .write("p.rs", TestEnv::program(&saving("Fine.", &[])));
    let review = |hook: &str, argument: &str, status| {
        let command = [
            &format!("{}/examples/hooks/{hook}", env!("CARGO_MANIFEST_DIR")),
            argument,
        ];
        scene.env.configure(&format!("hook.command = {command:?}"));
        scene
            .env
            .host(&["review", &scene.pull.url(), "--program", "p.rs", "--force"])
            .exits(status)
            .never_says("hook failed");
    };
    review("telegram", "", 0);
    let told = told.lock().unwrap().clone();
    assert!(
        told.starts_with("/bott/sendMessage chat_id=7&text=")
            && told.matches("no_findings").count() == 1,
        "{told}"
    );
    review("rsync-reports", scene.env.path("site").to_str().unwrap(), 0);
    assert_eq!(
        crate::scene::files_holding(&scene.env.path("site"), "").len(),
        3
    );
    scene
        .github
        .intercept(|_| Some(Fault::Before(refusal(401, "Bad credentials"))));
    review("mail-on-failed-login", "me", 1);
    assert!(scene.env.read("me").contains("Bad credentials"));
}

#[test]
fn the_board_shows_verdicts_and_the_outbox_as_text() {
    let scene = Scene::two_hunks();
    scene.pull.edit(|json| json["title"] = HOSTILE.into());
    scene.github.intercept_first("create-pending", || {
        Some(Fault::Before(refusal(403, "No.")))
    });
    scene
        .by_panel(&FakeModel::start(crate::scene::script(&[])))
        .exits(6);
    let page = fs::read_to_string(scene.env.host(&["board"]).exits(0).stdout.trim()).unwrap();
    assert_inert(&page, &scene.pull.url());
    assert!(
        ["no findings", "in the outbox", "report.html", "$0.00"]
            .iter()
            .all(|text| page.contains(text)),
        "{page}"
    );
}

#[test]
fn gc_spares_what_a_live_run_needs_and_drops_the_rest() {
    let mut scene = Scene::two_hunks();
    scene
        .env
        .set("XDG_CACHE_HOME", scene.env.path("cache").display());
    let count = |folder: &str| fs::read_dir(scene.env.path(folder)).unwrap().count();
    let (runs, gc) = ("../home/.local/state/draftbox/runs", |flags: &[&str]| {
        scene.env.host(&["gc"]).args(flags).exits(0)
    });
    scene.env.host(&["doctor"]).exits(0);
    let model = FakeModel::start(|_| Reply::Hang);
    let host = scene.by_panel(&model).start();
    eventually(|| model.asked().pop());
    gc(&["--older-than", "0s"]).says("using the caches");
    assert!(count(runs) == 1 && count("cache/draftbox/git") > 0);

    drop(host);
    gc(&[]).says("Dropped 0.0 MB");
    gc(&["--max-gigabytes", "0", "--dry-run"]).says("/runs/");
    let before = count("cache/draftbox/sdk");
    gc(&["--max-gigabytes", "0.0003"]);
    assert!(count(runs) == 1 && count("cache/draftbox/sdk") < before);
    gc(&["--older-than", "0s"]);
    assert_eq!(count(runs) + count("cache/draftbox/git"), 0);
    scene.review(&saving("Fine.", &[])).exits(0);
}

#[test]
fn bash_completes_a_command() {
    let env = TestEnv::new();
    env.write(
        "host.bash",
        env.host(&["completions", "bash"]).exits(0).stdout,
    );
    let complete = r#". ./host.bash; COMP_WORDS=(host swe); COMP_CWORD=1; _host host swe host; echo "${COMPREPLY[@]}""#;
    assert_eq!(
        env.command("bash").args(["-c", complete]).exits(0).stdout,
        "sweep\n"
    );
}
