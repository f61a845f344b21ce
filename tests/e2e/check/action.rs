//! The script of action.yml, run as a runner would.

use crate::prove::{LIBRARY, a_crate};
use crate::support::{Repo, Run, TestEnv};
use std::path::Path;

#[test]
fn it_writes_the_summary_marks_the_lines_and_takes_no_command_from_the_pull_request() {
    assert!(
        include_str!("../../../action.yml").contains("$GITHUB_ACTION_PATH/scripts/action-check")
    );
    let mut env = TestEnv::new();
    let repo = Repo::init(&env.path("clone"));
    let base = a_crate(&repo).commit("Start");
    repo.git(&["update-ref", "refs/remotes/origin/main", &base]);
    let hostile = "#[test]\nfn loud() {\n    panic!(\"\\n::add-mask::x\\n##[group]y\");\n}\n#[test]\nfn idle() {}\n";
    let head = repo
        .write("src/lib.rs", LIBRARY.replace("100", "1"))
        .write("tests/new.rs", hostile);
    let head = head.commit("Change");

    let folder = Path::new(env!("CARGO_BIN_EXE_host")).parent().unwrap();
    env.set(
        "PATH",
        format!("{}:{}", folder.display(), std::env::var("PATH").unwrap()),
    );
    for (name, file) in [
        ("RUNNER_TEMP", ""),
        ("GITHUB_STEP_SUMMARY", "summary"),
        ("GITHUB_OUTPUT", "output"),
    ] {
        env.set(name, env.path(file).display());
    }
    let settings = [
        ("GITHUB_BASE_REF", "main"),
        ("GITHUB_REF_NAME", "main"),
        ("GITHUB_SHA", &base),
        ("HEAD_SHA", &head),
        ("BUDGET", "5m"),
    ];
    let job = |event: &str, fail: &str, status| {
        let mut script = env.command(concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/action-check"));
        script
            .current_dir(&repo.path)
            .envs(settings)
            .envs([("GITHUB_EVENT_NAME", event), ("FAIL", fail)])
            .exits(status)
    };
    job("pull_request_target", "true", 1).says("::error::Run this action on pull_request");
    job("push", "true", 0).says("trying src/lib.rs at the base");

    let printed = job("pull_request", "true", 7)
        .never_says("trying src/lib.rs at the base")
        .stdout;
    let marks: Vec<_> = printed
        .lines()
        .skip(2)
        .map(|line| line.split("%0A").next().unwrap())
        .collect();
    assert_eq!(
        marks,
        [
            "::error file=src/lib.rs,line=2::This breaks tests::small.",
            "::error file=tests/new.rs,line=1::loud fails.",
            "::warning file=tests/new.rs,line=5::idle also passes without this change.",
        ]
    );
    assert!(!printed.contains("##["));
    assert!(
        env.read("summary")
            .contains("| `tests::small` | passes | fails | broken |")
    );
    job("pull_request", "false", 0);
}
