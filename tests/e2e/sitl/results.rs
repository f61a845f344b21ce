//! Results by test, with the real pytest in the real jail.

use crate::scene::{Scene, model_running, saving};
use crate::support::Run;

const BY_STATUS: &str = "repos.'*'.sitl = 'py'\n[sitl.py]\ntest = ['pytest-3', '-q', '--color=yes', '--junitxml=out.xml', '{test}']\n\
    env.PYTHONPATH = '.'\n";
const BY_JUNIT: &str = "junit = 'out.xml'\ntest-paths = ['test_*.py']\n";
const TESTS: &str = r#"import os, pytest
from speed import cap

@pytest.mark.parametrize("case", ["c d"])
def test_cap(case):
    print("printed by a test")
    assert cap(140) == 100

def test_wavers():
    seen = os.path.exists("seen")
    open("seen", "w")
    assert seen or cap(140) == 100

@pytest.mark.skip
def test_later(): pass
"#;

fn scene(settings: &str, path: &'static str, at_head: String) -> Scene {
    let scene = Scene::new(
        |base| {
            base.write("speed.py", "def cap(a):\n    return min(a, 100)\n")
                .write("tests/test_speed.py", TESTS)
        },
        |head| head.write(path, at_head),
    );
    scene.env.configure(&format!("{BY_STATUS}{settings}"));
    scene
}

fn regression(settings: &str) -> Scene {
    scene(settings, "speed.py", "def cap(a):\n    return a\n".into())
}

/// Statements that save a finding with the runs of one test at the head and the base.
fn comparing(test: &str) -> String {
    let finding = r#"Finding::on_file(Severity::P1, &get_pr().files[0].path, "Broken", "Why.").evidence(head.receipt).evidence(base.receipt)"#;
    format!(
        "let [head, base] = compare_sitl(Sitl::new(\"py\").test(\"tests/test_speed.py::{test}\"))?;{}",
        saving("One.", &[finding])
    )
}

#[test]
fn a_pull_request_that_only_renames_a_test_proves_nothing() {
    let renaming = |settings| {
        scene(
            settings,
            "tests/test_speed.py",
            TESTS.replace("test_cap", "test_limit"),
        )
    };
    let (scene, model) = (renaming(""), model_running(&comparing("test_cap")));
    scene.review_by(&model).exits(0).never_says("VERIFIED");
    assert!(model.asked()[1].last.contains("the finding is in a test"));
    renaming(BY_JUNIT)
        .run(r#"show(run_sitl(Sitl::new("py").test("tests/test_speed.py::test_cap")));"#)
        .says("there is no test");
}

#[test]
fn a_name_with_a_space_and_brackets_is_one_name_and_its_log_has_no_colours() {
    let listing = "list = ['pytest-3', '--collect-only', '-q']\n";
    for settings in [listing, BY_JUNIT] {
        let scene = regression(settings);
        scene
            .run(&comparing("test_cap[c d]"))
            .says("P1 VERIFIED")
            .says("assert 140 == 100")
            .says("1 passed")
            .never_says("\\u{1b}");
        scene
            .run(r#"show(run_sitl(Sitl::new("py").test("--help [a]")));"#)
            .says("not a test's name");
    }
    let in_a_shell = regression("");
    for command in ["'sh', '-c', 'pytest-3 {test}'", "'sh', '-ec', '{test}'"] {
        in_a_shell.env.configure(&format!(
            "repos.'*'.sitl = 'py'\n[sitl.py]\ntest = [{command}]\n{BY_JUNIT}"
        ));
        in_a_shell
            .run(r#"show(run_sitl(Sitl::new("py").test("a; id")));"#)
            .says("not a test's name");
    }
}

#[test]
fn an_error_a_skip_and_a_test_that_wavers_prove_nothing() {
    let broken = scene(BY_JUNIT, "speed.py", "import not_installed\n".into());
    broken
        .run(&comparing("test_cap"))
        .says("ended in an error")
        .says("prove nothing")
        .never_says("VERIFIED");
    let scene = regression(BY_JUNIT);
    scene
        .run(&comparing("test_wavers"))
        .says("its test is flaky")
        .never_says("VERIFIED");
    scene
        .run(r#"show(run_sitl(Sitl::new("py").test("tests/test_speed.py::test_later")));"#)
        .says("is skipped");
}

#[test]
fn a_whole_file_proves_nothing_by_a_test_that_the_base_lacks() {
    let scene = scene(
        BY_JUNIT,
        "tests/test_speed.py",
        format!("{TESTS}def test_new(): assert False\n"),
    );
    scene
        .run(&comparing("").replace("::\"", "\""))
        .says("test_new failed")
        .never_says("VERIFIED");
}

#[test]
fn a_new_test_and_its_fix_need_no_diff() {
    let statements = r#"let test = Sitl::new("py").test("test_new.py").add_file("test_new.py", "from speed import cap\n\ndef test_it():\n    assert cap(101) == 100\n");
        assert!(test.clone().replace("speed.py", "a", "b").is_err());
        let (failing, fixed) = (run_sitl(&test)?, run_sitl(test.replace("speed.py", "urn a", "urn min(a, 100)")?)?);"#;
    let finding = r#"Finding::new(Severity::P1, "speed.py", 2, "No cap", "Why.").evidence(failing.receipt).evidence(fixed.receipt)"#;
    regression(BY_JUNIT)
        .run(&(statements.to_owned() + &saving("One.", &[finding])))
        .says("P1 VERIFIED")
        .says("passes with the fix");
}

#[test]
fn the_operator_is_told_what_the_jail_or_the_settings_lack() {
    let scene = regression("");
    let asks = r#"show(run_sitl(Sitl::new("py").test("any")));"#;
    let with_runner = |runner: &str, more: &str| {
        scene.env.configure(&format!(
            "repos.'*'.sitl = 'py'\n[sitl.py]\ntest = ['{runner}', '{{test}}']\n{more}"
        ));
        scene.run(asks)
    };
    let runner = scene.env.home("tools/bin/runner");
    std::fs::create_dir_all(runner.parent().unwrap()).unwrap();
    for (script, said) in [
        ("#!/usr/bin/env no-such-python\n", "no-such-python"),
        ("#!/bin/sh\n", "Passed"),
    ] {
        std::fs::write(&runner, script).unwrap();
        crate::support::make_executable(&runner);
        with_runner("runner", "read-only = ['~/tools']")
            .says(said)
            .never_says("there is no test");
    }
    with_runner("runner", "")
        .says("is not in the jail")
        .says("`read-only`")
        .never_says("there is no test");
    scene.env.configure("");
    scene
        .run(asks)
        .says("no `sitl` under [repos.")
        .says(r#"/acme/rover"]"#);
}
