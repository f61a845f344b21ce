//! `host record`, and recordings as untrusted input.

use crate::fake::github::TOKEN;
use crate::scene::{Scene, files_holding};
use crate::support::{Run, TestEnv};
use std::fs;
use std::os::unix::fs::symlink;

const SEES_ALL: &str = r#"println!("{:?}", get_pr());
    show(read_file("imu.c")); show(read_base_lines("gps.c", 43)); show(find_definition("imu")); show(list_folder(""));"#;

fn recorded() -> Scene {
    let scene = Scene::two_hunks();
    scene.pull.comment("colleague", "Déjà vu.");
    scene
        .env
        .host(&["record", &scene.pull.url(), "pr"])
        .exits(0)
        .says("2 files");
    scene.env.write("p.rs", TestEnv::program(SEES_ALL));
    scene
}

#[test]
fn a_recording_answers_any_program_as_the_live_pull_request_does() {
    let scene = recorded();
    let live = scene
        .env
        .host(&["run", "p.rs", &scene.pull.url()])
        .exits(0)
        .says("Déjà vu.")
        .stdout;
    let requests = scene.github.requests().len();
    fs::remove_dir_all(scene.env.home(".cache/draftbox/git")).unwrap();
    assert_eq!(scene.env.host(&["run", "p.rs", "pr"]).exits(0).stdout, live);
    assert_eq!(scene.github.requests().len(), requests);
    assert!(files_holding(&scene.env.path("pr"), TOKEN).is_empty());
    scene
        .env
        .host(&["record", &scene.pull.url(), "pr"])
        .exits(1)
        .says("not empty");
}

#[test]
fn a_damaged_recording_gets_a_message_that_names_the_cause() {
    let env = recorded().env;
    let refused = |file: &str, damage: &dyn Fn(Vec<u8>) -> Vec<u8>, cause: &str| {
        let whole = fs::read(env.path(file)).unwrap();
        env.write(file, damage(whole.clone()));
        env.host(&["run", "p.rs", "pr"]).exits(1).says(cause);
        env.write(file, whole);
    };
    let replacing = |old: &'static str, new: &'static str| {
        move |bytes| {
            String::from_utf8(bytes)
                .unwrap()
                .replace(old, new)
                .into_bytes()
        }
    };
    for file in ["pr/blobs.bin", "pr/trees.json", "pr/pr.json"] {
        refused(file, &|bytes| bytes[..bytes.len() / 2].to_vec(), "cut off");
    }
    refused(
        "pr/blobs.bin",
        &|bytes| bytes.into_iter().rev().collect(),
        "damaged",
    );
    refused(
        "pr/pr.json",
        &replacing(r#""format": 1"#, r#""format": 99, "new": 1"#),
        "format 99 is newer",
    );
    refused(
        "pr/trees.json",
        &replacing("imu.c", "../../imu.c"),
        "escapes",
    );
    refused(
        "pr/trees.json",
        &replacing("imu.c", "/etc/imu.c"),
        "escapes",
    );
}

#[test]
fn no_link_leads_out_of_a_recording_written_by_hand() {
    let env = TestEnv::new();
    let secret = env.write("outside/secret", "planted-secret");
    env.write("pr/pr.json", r#"{"title": "Links"}"#);
    env.write("pr/head/a.c", "int a;\n");
    symlink(&secret, env.path("pr/head/link")).unwrap();
    env.write(
        "p.rs",
        TestEnv::program(r#"show(read_file("link")); show(read_base_file("secret"));"#),
    );
    let run = || env.host(&["run", "p.rs", "pr"]);
    run()
        .exits(0)
        .says("a symlink to")
        .never_says("planted-secret");

    symlink("../outside", env.path("pr/base")).unwrap();
    run().exits(1).says("in base/").says("outside");
    fs::remove_file(env.path("pr/base")).unwrap();
    env.command("mkfifo").arg("pr/head/pipe").exits(0);
    run().exits(1).says("pipe is not a file");
    fs::remove_file(env.path("pr/pr.json")).unwrap();
    symlink(&secret, env.path("pr/pr.json")).unwrap();
    run().exits(1).says("outside").never_says("planted-secret");
}

#[test]
fn pr_json_as_people_save_it_is_read_right_or_refused() {
    let env = TestEnv::new();
    env.write("pr/head/a.c", "int a;\n");
    env.write("p.rs", TestEnv::program(r#"print!("{}", get_pr().title);"#));
    let read = |json: &[u8], status| {
        env.write("pr/pr.json", json);
        env.host(&["run", "p.rs", "pr"]).exits(status)
    };
    assert_eq!(
        read(
            "\u{feff} {\r\n  \"title\" : \"Café\" \r\n}\r\n\r\n".as_bytes(),
            0
        )
        .stdout,
        "Café\n"
    );
    read(b"{\"title\": \"Caf\xe9\"}", 1).says("UTF-8");
    read(br#"{"title": "A", "from_fork": true}"#, 1).says("from-fork");
    read(br#"{"title": "A", "title": "B"}"#, 1).says("duplicate");
}
