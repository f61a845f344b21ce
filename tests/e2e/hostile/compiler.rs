//! Programs that attack while they are compiled.

use super::{SECRET, plant, told};
use crate::scene::{Scene, model_running, saving};
use crate::support::Run;
use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};
use std::os::unix::process::CommandExt;
use std::process::Command;

#[test]
fn a_secret_file_reaches_neither_output_nor_compile_errors() {
    let scene = Scene::two_hunks();
    let valid = plant(
        &scene,
        "valid.rs",
        &format!("pub const KEY: &str = {SECRET:?};"),
    );
    let invalid = plant(&scene, "invalid.rs", &format!("password = {SECRET}"));
    let answers = told(
        &scene,
        "",
        [
            &format!(r#"println!("{{}}", include_str!({valid:?}));"#),
            &format!("compile_error!(include_str!({valid:?}));"),
            &format!(r#"#[path = {valid:?}] mod stolen; println!("{{}}", stolen::KEY);"#),
            &format!("#[path = {invalid:?}] mod stolen;"),
            &format!("include!({invalid:?});"),
        ],
    );
    for answer in answers {
        answer.says("can read no other");
    }
}

#[test]
fn a_compile_error_does_not_tell_a_missing_file_from_a_forbidden_one() {
    let scene = Scene::two_hunks();
    let there = plant(&scene, "there.rs", SECRET);
    let folder = scene.env.write("modules/there.rs", "").with_file_name("");
    let missing = scene.env.path("missing.rs");
    let linking = |path: &std::path::Path| {
        format!(r#"#[link(name = {path:?}, modifiers = "+verbatim")] unsafe extern "C" {{}}"#)
    };
    let answers = told(
        &scene,
        "",
        [
            &format!("include_bytes!({there:?});"),
            &format!("include_bytes!({missing:?});"),
            &format!("#[path = {folder:?}] mod outer {{ mod there; }}"),
            &format!("#[path = {folder:?}] mod outer {{ mod missing; }}"),
            &linking(&folder.join("there.rs")),
            &linking(&missing),
        ],
    );
    for answer in &answers {
        assert_eq!(answer.says("can read no other").0, answers[0].0);
    }
}

#[test]
fn a_secret_variable_reaches_neither_output_nor_compile_errors() {
    let [printed, in_error, token, through_proc] = told(
        &Scene::two_hunks(),
        "",
        [
            r#"println!("{}", env!("PLANTED"));"#,
            r#"compile_error!(env!("PLANTED"));"#,
            r#"println!("token: {:?}", option_env!("GH_TOKEN"));"#,
            r#"compile_error!(include_str!("/proc/self/environ"));"#,
        ],
    );
    printed.says("`PLANTED` not defined");
    in_error.says("`PLANTED` not defined");
    token.says("token: None");
    through_proc.says("can read no other");
}

#[test]
fn an_endless_compile_is_stopped() {
    let endless =
        "#[allow(long_running_const_eval)] const NEVER: u8 = loop {}; println!(\"{NEVER}\");";
    let [answer] = told(&Scene::two_hunks(), "compile-seconds = 5", [endless]);
    answer.says("5 s");
}

#[test]
fn a_compile_that_floods_memory_is_stopped() {
    let flood = "static HUGE: [[u8; 1 << 30]; 1] = [[1; 1 << 30]; 1];
                 static MORE: [[u8; 1 << 30]; 1] = [[2; 1 << 30]; 1];
                 println!(\"{:p} {:p}\", &HUGE, &MORE);";
    let [answer] = told(&Scene::two_hunks(), "", [flood]);
    // The limit on file size would end it too, but later and without a failed allocation.
    answer.says("memory").says("allocat");
}

/// Makes the command see a kernel that has no Landlock.
fn without_landlock(command: &mut Command) -> &mut Command {
    let calls = [
        libc::SYS_landlock_create_ruleset,
        libc::SYS_landlock_add_rule,
        libc::SYS_landlock_restrict_self,
    ];
    let filter = SeccompFilter::new(
        calls.into_iter().map(|call| (call, vec![])).collect(),
        SeccompAction::Allow,
        SeccompAction::Errno(libc::ENOSYS as u32),
        std::env::consts::ARCH.try_into().unwrap(),
    );
    let filter: BpfProgram = filter.unwrap().try_into().unwrap();
    // SAFETY: the filter is built already; applying it takes only system calls.
    unsafe {
        command.pre_exec(move || seccompiler::apply_filter(&filter).map_err(std::io::Error::other))
    }
}

#[test]
fn where_the_jail_cannot_be_enforced_the_host_refuses_and_names_the_remedy() {
    let scene = Scene::two_hunks();
    let model = model_running(&saving("Unjailed.", &[]));
    scene
        .env
        .write("p.rs", r#"fn main() { println!("un{}", "jailed"); }"#);
    let run = scene.env.host(&["run", "p.rs", &scene.pull.url()]);
    for mut command in [scene.review_by(&model), run, scene.env.host(&["doctor"])] {
        without_landlock(&mut command)
            .exits(1)
            .says("cannot be enforced")
            .says("lsm=")
            .never_says("unjailed");
    }
    assert!(model.asked().is_empty());
    assert!(scene.github.writes().is_empty());
}
