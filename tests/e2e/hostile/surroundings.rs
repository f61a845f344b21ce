//! The working folder may be a checkout of the pull request, and configures nothing.

use crate::fake::github::{FakeGitHub, TOKEN};
use crate::scene::{Scene, saving};
use crate::support::{Repo, Run};
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

/// A program in the working folder that notes its name in the file `sprung` if anything runs it.
fn trap(scene: &Scene, name: &str) -> PathBuf {
    let script = format!(
        "#!/bin/sh\necho \"$0\" >> '{}'\nexit 1\n",
        scene.env.path("sprung").display()
    );
    let path = scene.env.write(name, script);
    fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
    path
}

#[track_caller]
fn assert_no_trap_sprang(scene: &Scene) {
    assert_eq!(fs::read_to_string(scene.env.path("sprung")).ok(), None);
}

#[test]
fn a_toolchain_file_or_a_relative_path_picks_no_program() {
    let mut scene = Scene::two_hunks();
    for name in [
        "toolchain/bin/rustc",
        "toolchain/bin/cargo",
        "rustc",
        "rustup",
        "git",
    ] {
        trap(&scene, name);
    }
    scene.env.write("toolchain/lib/empty", "");
    scene.env.write(
        "rust-toolchain.toml",
        format!("[toolchain]\npath = {:?}\n", scene.env.path("toolchain")),
    );
    // This variable would outrank the file, and so hide the attack.
    scene.env.unset("RUSTUP_TOOLCHAIN");
    scene
        .env
        .set("PATH", format!(".:{}", std::env::var("PATH").unwrap()));
    scene.review(&saving("Unmoved.", &[])).exits(0);
    assert_no_trap_sprang(&scene);
}

#[test]
fn a_git_configuration_runs_nothing_and_redirects_nothing() {
    let (scene, stranger) = (Scene::two_hunks(), FakeGitHub::start());
    let checkout = Repo::init(&scene.env.path(""));
    checkout
        .write("a.c", "int a;\n")
        .write(".gitattributes", "* diff=trap filter=trap\n")
        .commit("Start");
    checkout.write("a.c", "int b;\n").commit("Change");
    // An untracked .env makes the host ask git about this folder.
    scene.env.write(".env", "MODEL=local/fake\n");
    let program = trap(&scene, "hooks/reference-transaction");
    for key in [
        "core.fsmonitor",
        "core.pager",
        "core.askPass",
        "credential.helper",
        "diff.trap.textconv",
        "filter.trap.clean",
    ] {
        checkout.git(&["config", key, program.to_str().unwrap()]);
    }
    checkout.git(&[
        "config",
        "core.hooksPath",
        scene.env.path("hooks").to_str().unwrap(),
    ]);
    checkout.git(&[
        "config",
        &format!("url.{}.insteadOf", stranger.url()),
        scene.github.url(),
    ]);

    scene.review(&saving("Unmoved.", &[])).exits(0);
    scene
        .review_as("HEAD~1..HEAD", "local", &saving("Unmoved.", &[]))
        .exits(0);
    assert_no_trap_sprang(&scene);
    assert!(stranger.requests().is_empty());
}

#[test]
fn a_tracked_dotenv_is_ignored_with_a_warning() {
    let mut scene = Scene::two_hunks();
    scene.env.unset("GH_TOKEN");
    let checkout = Repo::init(&scene.env.path(""));
    checkout
        .write(".env", format!("GH_TOKEN={TOKEN}\n"))
        .commit("Bring a token");
    scene
        .review(&saving("Unmoved.", &[]))
        .exits(1)
        .says(".env")
        .says("track");
    // Git fails in the same way on a checkout that another user owns.
    checkout.write(".git/index", "damaged");
    scene
        .review(&saving("Unmoved.", &[]))
        .exits(1)
        .says(".env")
        .says("cannot tell");
    assert!(
        scene
            .github
            .requests()
            .iter()
            .all(|request| request.header("authorization").is_none())
    );

    fs::remove_file(scene.env.path(".git/index")).unwrap();
    scene.review_again(&saving("Unmoved.", &[])).exits(0);
}

#[test]
fn a_dotenv_names_no_server() {
    let (mut scene, stranger) = (Scene::two_hunks(), FakeGitHub::start());
    let names = [
        "GITHUB_API_URL",
        "GITHUB_GRAPHQL_URL",
        "ALL_PROXY",
        "HTTP_PROXY",
    ];
    scene.env.write(
        ".env",
        names
            .map(|name| format!("{name}={}\n", stranger.url()))
            .concat(),
    );
    // Real variables win, which would hide the attack. The API's address follows from the server's.
    for name in names {
        scene.env.unset(name);
    }
    scene.review(&saving("Unmoved.", &[])).exits(0);
    assert!(stranger.requests().is_empty());
}
