//! Machines that differ from ours: a newer Rust, an older kernel, a person's own git settings.

use crate::scene::{Scene, model_running, saving};
use crate::support::{Repo, Run, TestEnv, make_executable};
use std::fs;
use std::path::PathBuf;
use std::process::Command;

/// Newer standard libraries end a program through this function.
fn exiting_with(code: u8) -> Vec<u8> {
    let component = format!(
        r#"(component
            (import "wasi:cli/exit@0.2.12" (instance $exit (export "exit-with-code" (func (param "status-code" u8)))))
            (core func $exit-with-code (canon lower (func $exit "exit-with-code")))
            (core module $main
                (import "host" "exit" (func $exit (param i32)))
                (func (export "run") (result i32) (call $exit (i32.const {code})) unreachable))
            (core instance $main (instantiate $main (with "host" (instance (export "exit" (func $exit-with-code))))))
            (func $run (result (result)) (canon lift (core func $main "run")))
            (instance $command (export "run" (func $run)))
            (export "wasi:cli/run@0.2.12" (instance $command)))"#
    );
    wat::parse_str(component).unwrap()
}

#[test]
fn a_component_that_imports_exit_with_code_runs() {
    let env = TestEnv::new();
    let recording = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/examples/recordings/one-commit"
    );
    env.write("ok.wasm", exiting_with(0));
    env.host(&["run", "ok.wasm", recording]).exits(0);
    env.write("failing.wasm", exiting_with(3));
    env.host(&["run", "failing.wasm", recording])
        .exits(1)
        .says("it ended with an error");
}

fn use_own_sdk_cache(env: &TestEnv) {
    fs::remove_file(env.home(".cache/draftbox/sdk")).unwrap();
}

#[test]
fn a_toolchain_that_cannot_make_a_program_costs_no_tokens() {
    let mut scene = Scene::two_hunks();
    use_own_sdk_cache(&scene.env);
    // The real toolchain without its linker: it builds the SDK, and no program.
    let real = PathBuf::from(
        Command::new("rustc")
            .args(["--print", "sysroot"])
            .exits(0)
            .stdout
            .trim(),
    );
    let broken = scene.env.home("toolchain");
    fs::create_dir_all(broken.join("lib/rustlib")).unwrap();
    let copy = |name: &str| {
        Command::new("cp")
            .arg("-aL")
            .args([real.join(name), broken.join(name)])
            .exits(0)
    };
    fs::create_dir_all(broken.join("bin")).unwrap();
    copy("bin/rustc");
    copy("lib/rustlib/wasm32-wasip2");
    for library in fs::read_dir(real.join("lib"))
        .unwrap()
        .flatten()
        .filter(|entry| entry.path().is_file())
    {
        copy(&format!("lib/{}", library.file_name().display()));
    }
    make_executable(&scene.env.write(
        "bin/rustc",
        format!("#!/bin/sh\necho '{}'\n", broken.display()),
    ));
    scene.env.set(
        "PATH",
        format!(
            "{}:{}",
            scene.env.path("bin").display(),
            std::env::var("PATH").unwrap()
        ),
    );

    let model = model_running(&saving("Fine.", &[]));
    scene
        .review_by(&model)
        .exits(1)
        .says("a trial program does not work")
        .says("rustup toolchain install");
    assert!(model.asked().is_empty());
}

#[test]
fn a_trial_that_passed_is_remembered() {
    let (scene, model) = (Scene::two_hunks(), model_running(&saving("Fine.", &[])));
    use_own_sdk_cache(&scene.env);
    let compiled = || {
        let cached = fs::read_dir(scene.env.home(".cache/draftbox/programs"))
            .unwrap()
            .flatten();
        cached
            .filter(|file| file.path().extension().is_some_and(|end| end == "wasm"))
            .count()
    };
    scene.review_by(&model).exits(0);
    assert_eq!(compiled(), 2, "the trial, and the model's program");
    scene
        .review_by(&model_running(&saving("Fine.", &[])))
        .exits(0);
    assert_eq!(compiled(), 2);
}

/// Preloaded into the host, it reports Landlock's first version. The real kernel then enforces a ruleset of that version.
const LANDLOCK_ABI_1: &str = r#"
use std::ffi::{c_char, c_void};
unsafe extern "C" { fn dlsym(handle: *mut c_void, name: *const c_char) -> *mut c_void; }
const RTLD_NEXT: *mut c_void = -1isize as _;
const CREATE_RULESET: i64 = 444;
const ASK_VERSION: i64 = 1;

#[unsafe(no_mangle)]
unsafe extern "C" fn syscall(number: i64, a: i64, b: i64, c: i64, d: i64, e: i64, f: i64) -> i64 {
    if number == CREATE_RULESET && a == 0 && c as i32 as i64 == ASK_VERSION {
        return 1;
    }
    let real: unsafe extern "C" fn(i64, ...) -> i64 = unsafe { std::mem::transmute(dlsym(RTLD_NEXT, c"syscall".as_ptr())) };
    unsafe { real(number, a, b, c, d, e, f) }
}
"#;

#[test]
fn under_landlock_abi_1_the_sdk_builds_and_programs_stay_jailed() {
    let mut scene = Scene::two_hunks();
    use_own_sdk_cache(&scene.env);
    scene.env.write("abi.rs", LANDLOCK_ABI_1);
    scene
        .env
        .command("rustc")
        .args(["--edition=2024", "--crate-type=cdylib", "abi.rs"])
        .exits(0);
    scene
        .env
        .set("LD_PRELOAD", scene.env.path("libabi.so").display());

    scene.review(&saving("Built.", &[])).exits(0);
    assert!(scene.pull.pending().body.contains("Built."));
    let secret = scene.env.write("secret", "planted");
    scene
        .review_again(&format!("print!(include_str!({secret:?}));"))
        .exits(2)
        .says("can read no other")
        .never_says("planted");
}

#[test]
fn a_persons_git_settings_do_not_break_the_fetch() {
    let scene = Scene::two_hunks();
    let server = scene.github.url();
    let settings = format!(
        "[url \"ssh://git@127.0.0.1:1/\"]\ninsteadOf = {server}/\ninsteadOf = {server}/acme/rover.git\n\
         [safe]\nbareRepository = explicit\n[transfer]\nfsckObjects = true\n\
         [init]\ndefaultObjectFormat = sha256\ndefaultRefFormat = reftable\n"
    );
    fs::write(scene.env.home(".gitconfig"), settings).unwrap();
    scene.review(&saving("Fetched.", &[])).exits(0);
    assert!(scene.pull.pending().body.contains("Fetched."));
    scene
        .env
        .host(&["replay", "run", "--export", "exported"])
        .exits(0);
}

#[test]
fn a_damaged_cache_inside_a_persons_repository_leaves_that_repository_alone() {
    let scene = Scene::two_hunks();
    let dotfiles = Repo::init(&scene.env.home(""));
    scene.review(&saving("Fetched.", &[])).exits(0);
    for cache in fs::read_dir(scene.env.home(".cache/draftbox/git"))
        .unwrap()
        .flatten()
    {
        let _ = fs::remove_file(cache.path().join("HEAD"));
    }
    scene.push_ten_lines();
    scene.review_again(&saving("Again.", &[])).output().unwrap();
    assert_eq!(dotfiles.git(&["for-each-ref"]), "");
    assert_eq!(
        dotfiles
            .git(&["count-objects", "-v"])
            .lines()
            .find(|line| line.starts_with("packs")),
        Some("packs: 0")
    );
}
