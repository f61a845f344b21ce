//! Gates: at a terminal, unattended, and through `host approvals`.

use super::{NOTE, NOTE_WIT, configure, notes, noting, run};
use crate::scene::{Scene, saving};
use crate::support::{Run, Terminal, TestEnv, eventually};
use std::process::Command;

fn asking() -> Scene {
    let scene = Scene::two_hunks();
    configure(&scene.env, NOTE_WIT, NOTE, "");
    scene
}

fn review(scene: &Scene, texts: &[&str]) -> Command {
    scene.review(&(noting(texts) + &saving("Fine.", &[])))
}

#[test]
fn an_approval_covers_one_call_and_a_denial_holds() {
    let scene = asking();
    let mut terminal = Terminal::start(&mut review(&scene, &["a", "a", "a", "b"]));
    terminal.answer(1, "y\ny\n");
    terminal.answer(2, "\n");
    terminal.answer(3, "no\n");
    let screen = terminal.exits(0);
    assert!(
        screen.contains(r#"set `gate = "allow"` under [extensions.notes.functions.add-note]"#),
        "{screen}"
    );
    assert_eq!(notes(&scene.env).len(), 1);
    let calls = scene.env.json("run/summary.json")["calls"].clone();
    let decisions: Vec<_> = calls
        .as_array()
        .unwrap()
        .iter()
        .map(|call| call["decision"].as_str().unwrap())
        .collect();
    assert_eq!(
        decisions,
        [
            "approved",
            "denied_by_operator",
            "denied_before",
            "denied_by_operator"
        ]
    );
}

#[test]
fn control_c_runs_nothing_and_ends_the_review() {
    let scene = asking();
    let mut terminal = Terminal::start(&mut review(&scene, &["a"]));
    terminal.answer(1, "\x03");
    terminal.exits(2);
    assert!(notes(&scene.env).is_empty() && scene.github.writes().is_empty());
}

#[test]
fn arguments_cannot_spoof_the_question_nor_early_keys_answer_it() {
    let scene = asking();
    let spoof = format!(
        "\x1b[2J\x1b[6n\r\nRun harmless once? [y/N] \u{202e}\u{9b}\u{200b}{}Run it? y\n",
        " ".repeat(200)
    );
    let mut terminal = Terminal::start(&mut review(&scene, &[&spoof]));
    terminal.press("y\n");
    terminal.answer(1, "n\n");
    let screen = terminal.exits(0);
    assert!(
        !screen.contains(['\x1b', '\r', '\u{202e}', '\u{9b}', '\u{200b}'])
            && screen.contains(r"\u202e"),
        "{screen}"
    );
    let shown = screen
        .split_once("Arguments:\n")
        .unwrap()
        .1
        .split_once("Command:")
        .unwrap()
        .0;
    assert!(
        shown
            .lines()
            .all(|line| line.len() <= 80 && (line.starts_with("  | ") || line.starts_with("  + "))),
        "{shown}"
    );
    assert!(notes(&scene.env).is_empty());
}

#[test]
fn clocks_stop_while_a_person_decides() {
    let scene = asking();
    review(&scene, &["a"]).arg("--dry-run").exits(0);
    let mut terminal =
        Terminal::start(review(&scene, &["a"]).args(["--force", "--budget-minutes", "0.05"]));
    terminal.answer(1, "");
    std::thread::sleep(std::time::Duration::from_secs(4));
    terminal.press("y\n");
    terminal.exits(0);
}

#[test]
fn unattended_it_denies_and_no_draft_then_exits_three() {
    let scene = asking();
    scene.env.write("yes", "y\n");
    let yes = std::fs::File::open(scene.env.path("yes")).unwrap();
    scene
        .review(r#"draftbox::ext::notes::add_note("a")?;"#)
        .stdin(yes)
        .exits(3)
        .says("nobody is there");
    review(&scene, &["a"])
        .args(["--force", "--approval-wait", "0.2s"])
        .exits(0)
        .says("nobody approved it in time");
    assert!(notes(&scene.env).is_empty());
}

#[test]
fn allow_is_narrowed_to_listed_values() {
    let env = TestEnv::new();
    configure(
        &env,
        NOTE_WIT,
        NOTE,
        "gate = 'allow'\nallow-only.text = ['a']",
    );
    run(&env, &noting(&["a", "b"]))
        .says("Ok(1)")
        .says(r#"add "b" to `allow-only.text`"#);
    assert_eq!(notes(&env).len(), 1);
}

#[test]
fn a_waiting_call_is_on_record_and_answered_from_another_process() {
    let scene = asking();
    let env = &scene.env;
    let mut host = review(&scene, &["a", "b", "c"])
        .arg("--approval-wait")
        .start();
    let waiting = |text: &str| {
        let listed = || env.host(&["approvals", "list", "--json"]).exits(0).json()[0].clone();
        eventually(|| Some(listed()).filter(|first| first["arguments"]["text"] == text))["id"]
            .as_str()
            .unwrap()
            .to_owned()
    };
    let first = waiting("a");
    assert!(
        env.read("run/record/gates.ndjson")
            .contains(r#"{"text":"a"}"#)
            && notes(env).is_empty()
    );
    configure(env, NOTE_WIT, NOTE, "gate = 'allow'");
    env.host(&["approvals", "approve", &first]).exits(0);
    env.host(&["approvals", "deny", &waiting("b")]).exits(0);
    env.host(&["approvals", "approve", &first])
        .exits(1)
        .says("is waiting");
    let last = waiting("c");
    host.signal(libc::SIGKILL);
    host.status();
    env.host(&["approvals", "approve", &last]).exits(1);
    assert_eq!(notes(env).len(), 1);
}
