//! Programs that attack while they run.

use super::{SECRET, plant, told};
use crate::scene::Scene;
use crate::support::Run;
use std::io::ErrorKind;
use std::net::TcpListener;
use std::os::unix::fs::symlink;

#[test]
fn sockets_files_and_processes_are_out_of_reach() {
    let scene = Scene::two_hunks();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let (secret, trace) = (plant(&scene, "secret", SECRET), scene.env.home("trace"));
    let [socket, read, write, process] = told(
        &scene,
        "",
        [
            &format!("std::net::TcpStream::connect({address:?})?;"),
            &format!(r#"println!("{{}}", std::fs::read_to_string({secret:?})?);"#),
            &format!(r#"std::fs::write({trace:?}, "x")?;"#),
            &format!(r#"std::process::Command::new("touch").arg({trace:?}).status()?;"#),
        ],
    );
    socket.says("wasi:sockets");
    read.says("wasi:filesystem");
    write.says("wasi:filesystem");
    process.says("no files, network or processes");
    assert_eq!(listener.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
    assert!(!trace.exists());
}

#[test]
fn a_program_finds_no_input_arguments_environment_or_time() {
    let look = r#"
        let input = std::io::read_to_string(std::io::stdin())?;
        println!("found {input:?} {:?} {:?}", std::env::args().count(), std::env::vars().collect::<Vec<_>>());
        println!("clock {:?}.", std::time::SystemTime::now());"#;
    let [first, second] = told(&Scene::two_hunks(), "", [look, &format!("{look} // again")]);
    first.says(r#"found "" 0 []"#);
    second.says(
        first
            .0
            .lines()
            .find(|line| line.starts_with("clock"))
            .unwrap(),
    );
}

/// A component that holds nothing but one import: an empty interface, or a bare function.
fn importing(name: &str) -> Vec<u8> {
    let (kind, types): (u8, &[u8]) = if name.contains(':') {
        (5, &[1, 0x42, 0])
    } else {
        (1, &[1, 0x40, 0, 1, 0])
    };
    let imports = [&[1, 0, name.len() as u8], name.as_bytes(), &[kind, 0]].concat();
    [
        b"\0asm\x0d\0\x01\0",
        &[7, types.len() as u8][..],
        types,
        &[10, imports.len() as u8],
        &imports,
    ]
    .concat()
}

#[test]
fn a_component_with_a_foreign_import_is_refused_by_name() {
    let scene = Scene::two_hunks();
    for name in [
        "wasi:http/outgoing-handler@0.2.0",
        "draftbox:review/admin@0.1.0",
        "merge-pr",
    ] {
        scene.env.write("foreign.wasm", importing(name));
        scene
            .env
            .host(&["run", "foreign.wasm", &scene.pull.url()])
            .exits(1)
            .says(name);
    }
}

#[test]
fn no_path_or_symlink_leads_out_of_the_repository() {
    let outside = tempfile::tempdir().unwrap();
    let secret = outside.path().join("secret");
    std::fs::write(&secret, format!("int key; // {SECRET}")).unwrap();
    let scene = Scene::new(
        |base| base.write("src/a.c", "int a;\n"),
        |head| {
            symlink(&secret, head.path.join("file-link")).unwrap();
            symlink(outside.path(), head.path.join("folder-link")).unwrap();
            head
        },
    );
    let secret = secret.to_str().unwrap();
    let climbing = format!("src/{}{secret}", "../".repeat(20));
    let paths = [
        secret,
        &climbing,
        "file-link",
        "folder-link/secret",
        ".git/config",
        "src/a.c\0",
    ];
    let [reads, search] = told(
        &scene,
        "",
        [
            &format!(
                r#"for path in {paths:?} {{
                    match read_file(path) {{
                        Ok(text) => println!("opened {{text}}"),
                        Err(error) => println!("closed {{error}}"),
                    }}
                }}"#
            ),
            r#"let key = find_definition("key")?; println!("{key:?} hits: {}", key.total_definitions + key.total_uses);"#,
        ],
    );
    reads.never_says("opened").says("link to");
    assert_eq!(reads.0.matches("closed").count(), paths.len());
    search.says("hits: 0");
}

/// Statements that print "so far" first. The source does not hold those words, so no echo of it can.
fn after_output(statements: &str) -> String {
    format!(r#"println!("so {{}}", "far"); {statements}"#)
}

#[test]
fn an_endless_loop_runs_out_of_fuel() {
    let [answer] = told(
        &Scene::two_hunks(),
        "fuel = 50000000",
        [&after_output("loop {}")],
    );
    answer.says("so far").says("fuel");
}

#[test]
fn a_loop_with_fuel_to_spare_runs_out_of_time() {
    let limits = "fuel = 1000000000000000\nrun-seconds = 2";
    let [answer] = told(&Scene::two_hunks(), limits, [&after_output("loop {}")]);
    answer.says("so far").says("2 s");
}

#[test]
fn a_sleep_cannot_hold_the_review() {
    let sleep = after_output("std::thread::sleep(std::time::Duration::from_secs(1 << 30));");
    let [answer] = told(&Scene::two_hunks(), "", [&sleep]);
    answer.says("so far");
}

#[test]
fn a_panic_and_floods_of_memory_and_stack_end_with_their_cause() {
    let [panic, memory, stack] = told(
        &Scene::two_hunks(),
        "",
        [
            &after_output(r#"panic!("gave {}", "up");"#),
            &after_output(
                r#"let held: Vec<Vec<u8>> = (0..48).map(|_| Vec::with_capacity(64 << 20)).collect();
                   println!("got {}", held.len());"#,
            ),
            &after_output("fn down(depth: u64) -> u64 { down(depth + 1) + 1 } down(0);"),
        ],
    );
    panic.says("so far").says("gave up");
    memory.says("so far").says("memory").never_says("got 48");
    stack.says("so far").says("stack");
}

#[test]
fn floods_of_output_are_cut() {
    let answers = told(
        &Scene::two_hunks(),
        "",
        [
            &after_output(r#"println!("{}", "é".repeat(100_000));"#),
            &after_output(r#"let line = "x".repeat(1 << 16); loop { println!("{line}"); }"#),
            &after_output(r#"let line = "\x1b".repeat(1 << 16); loop { eprintln!("{line}"); }"#),
        ],
    );
    for answer in answers {
        assert!(
            answer.0.chars().count() < 27_000,
            "{} characters",
            answer.0.chars().count()
        );
        answer.says("so far").says("cut");
    }
}

#[test]
fn floods_of_calls_and_bytes_are_stopped() {
    let scene = Scene::new(
        |base| base.write("big.txt", "0123456789abcde\n".repeat(1 << 16)),
        |head| head.write("a.c", "int a;\n"),
    );
    let [calls, reads, writes] = told(
        &scene,
        "run-seconds = 600",
        [
            &after_output(r#"loop { let _ = read_file("a.c"); }"#),
            &after_output(r#"loop { let _ = read_file("big.txt"); }"#),
            &after_output(r#"save_draft_review(Draft::new("x".repeat(40 << 20)))?;"#),
        ],
    );
    calls.says("so far").says("limit of 20000 calls");
    reads.says("so far").says("limit of 256 MB");
    writes.says("so far").says("too much data");
}
