//! What a person sees.

use super::{Desk, with_a_fix};
use crate::fake::model::{FakeModel, Reply};
use crate::scene::{pass_of, saving, script};
use crate::support::{Run, Terminal, TestEnv, make_executable};
use std::sync::{Mutex, mpsc};

/// Each row as a terminal draws it, after the colour of its last character. What differs between runs is masked.
fn drawn(output: &str) -> String {
    let mut parser = vt100::Parser::new(
        Terminal::ROWS.try_into().unwrap(),
        Terminal::COLUMNS.try_into().unwrap(),
        0,
    );
    parser.process(output.replace('\n', "\r\n").as_bytes());
    let screen = parser.screen();
    let rows = screen
        .rows(0, Terminal::COLUMNS)
        .zip(0..)
        .map(|(text, row)| {
            let cell = screen
                .cell(
                    row,
                    text.trim_end().chars().count().saturating_sub(1) as u16,
                )
                .unwrap();
            let colour = match cell.fgcolor() {
                vt100::Color::Idx(index) => [
                    "black", "red", "green", "yellow", "blue", "magenta", "cyan", "white",
                ][index as usize % 8],
                _ => "",
            };
            if text.trim().is_empty() {
                String::new()
            } else {
                format!("{colour:6}| {}", text.trim_end())
            }
        });
    let mut text = rows.collect::<Vec<_>>().join("\n").trim_end().to_owned();
    for (varying, mask) in [
        (r" +\d+:\d\d +\d+ tokens", " [time and tokens]"),
        (r"f-[0-9a-f]{8}", "[id]"),
        (r"(?s)Run \S+: .*", "Run [id and report]"),
        (r", \d+ tokens, .*", ", [cost]"),
    ] {
        text = regex::Regex::new(varying)
            .unwrap()
            .replace_all(&text, mask)
            .into();
    }
    text
}

fn one_finding() -> impl Fn(&crate::fake::model::Asked) -> Reply + Send + Sync {
    script(&[("primary", saving("One name is wrong.", &[&with_a_fix()]))])
}

#[test]
fn a_review_at_a_terminal() {
    let (desk, usual) = (Desk::new(), one_finding());
    let (go_on, waiting) = mpsc::channel::<()>();
    let waiting = Mutex::new(waiting);
    let model = FakeModel::start(move |asked| {
        if pass_of(asked) == "primary" {
            let _ = waiting.lock().unwrap().recv();
        }
        usual(asked)
    });
    let mut terminal = Terminal::start(
        desk.by(&model)
            .args(["--preset", "quick"])
            .env("TERM", "xterm"),
    );
    terminal.wait_for("primary      thinking");
    drop(go_on);
    insta::assert_snapshot!("review", drawn(&terminal.exits(0)));
    let quiet = Terminal::start(
        desk.by(&model)
            .args(["--preset", "quick", "-q"])
            .env("TERM", "xterm"),
    )
    .exits(0);
    insta::assert_snapshot!("quiet", drawn(&quiet));
    let plain = Terminal::start(
        desk.by(&model)
            .envs([("TERM", "xterm"), ("NO_COLOR", "1")])
            .arg("-q"),
    )
    .exits(0);
    assert!(
        plain.contains("Wrong name") && !plain.contains('\x1b'),
        "{plain:?}"
    );
}

#[test]
fn programs_and_calls_appear_only_with_v() {
    let (desk, model) = (Desk::new(), FakeModel::start(one_finding()));
    desk.by(&model)
        .exits(0)
        .never_says("fn main")
        .never_says("save-draft-review")
        .never_says("\x1b");
    desk.by(&model)
        .args(["-v", "--force"])
        .exits(0)
        .says("fn main")
        .says("save-draft-review");
}

#[test]
fn a_failure_leads_with_its_cause() {
    let (desk, model) = (Desk::new(), FakeModel::start(|_| Reply::Quota));
    let screen = Terminal::start(
        desk.by(&model)
            .args(["--preset", "quick"])
            .env("TERM", "xterm"),
    )
    .exits(2);
    insta::assert_snapshot!("failure", drawn(&screen));
}

#[test]
fn a_compile_error_names_the_persons_file_once() {
    let desk = Desk::new();
    desk.repo.commit("Change");
    desk.env
        .write("mine.rs", TestEnv::program("let number: u32 = \"text\";"));
    let output = desk
        .host(&["run", "../mine.rs", "main..topic"])
        .output()
        .unwrap();
    let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert!(
        said.matches("mine.rs:4").count() == 1 && !said.contains("main.rs"),
        "{said}"
    );
}

#[test]
fn doctor_adds_the_target_only_after_a_yes() {
    let mut desk = Desk::new();
    let log = desk.env.path("rustup.log");
    make_executable(&desk.env.write(
        "bin/rustup",
        format!("#!/bin/sh\necho \"$@\" >>{}\n", log.display()),
    ));
    desk.env.set(
        "PATH",
        format!(
            "{}:{}",
            desk.env.path("bin").display(),
            std::env::var("PATH").unwrap()
        ),
    );
    let additions = || {
        desk.env
            .read("rustup.log")
            .matches("target add wasm32-wasip2")
            .count()
    };
    desk.host(&["doctor", "--fix"])
        .exits(1)
        .says("was not added");
    assert_eq!(additions(), 0);
    let mut terminal = Terminal::start(&mut desk.host(&["doctor", "--fix"]));
    terminal.answer(1, "y\n");
    terminal.process.status();
    desk.host(&["doctor", "--fix", "--yes"]).output().unwrap();
    assert_eq!(additions(), 2);
}

#[test]
fn the_manual_has_a_page_for_each_command() {
    let env = TestEnv::new();
    env.host(&["man", "pages"]).exits(0);
    assert!(
        env.read("pages/host.1").starts_with(".ie")
            && env.read("pages/host-review.1").contains("staged")
    );
}
