//! Changes whose tests crash, hang, do not build, or share their names.

use super::{check, listed, new_tests, old_tests};
use crate::prove::kits::{GO, Kit, PYTEST};
use crate::prove::{LIBRARY, MANIFEST};
use crate::scene::Scene;
use crate::support::Run;

fn changing(kit: &Kit, function: &str) -> String {
    kit.code(|name| {
        if name == function {
            kit.changed(name)
        } else {
            kit.sound(name)
        }
    })
}

#[test]
fn a_hang_in_a_touched_file_is_a_break() {
    let kit = &PYTEST;
    let scene = kit.scene_with(
        |base| kit.write_tests(base, "a", &[("ends", "spin(3)", 3)]),
        |head| {
            kit.write_tests(
                head.write(kit.source, changing(kit, "spin")),
                "a",
                &[("ends", "spin(3)", 3), ("more", "cap(1)", 1)],
            )
        },
    );
    scene
        .env
        .configure("[sitl.auto]\nharness = 'built-in'\ntimeout-seconds = 8");
    let answers = check(&scene, 7);
    assert_eq!(old_tests(&answers), ["tests/test_a.py none failed"]);
    assert_eq!(listed(&answers, "breaks", &["path"]), [kit.source]);
}

#[test]
fn a_test_for_a_crash_fails_without_the_fix_and_hides_no_other() {
    let kit = &PYTEST;
    let scene = kit.scene_with(
        |base| {
            kit.write_tests(
                base.write(kit.source, changing(kit, "boom")),
                "a",
                &[("old", "cap(1)", 1)],
            )
        },
        |head| {
            kit.write_tests(
                head.write(kit.source, changing(kit, "")),
                "b",
                &[("lives", "boom(3)", 3), ("more", "cap(1)", 1)],
            )
        },
    );
    assert_eq!(
        new_tests(&check(&scene, 0)),
        [
            "tests/test_b.py::test_lives passed failed",
            "tests/test_b.py::test_more passed passed"
        ]
    );
}

#[test]
fn a_changed_import_hides_no_break_in_its_file() {
    let tests = |name: &str| {
        format!("from speed import {name}, low\n\ndef test_low():\n    assert low(-5) == 0\n")
    };
    let kit = &PYTEST;
    let scene = kit.scene_with(
        |base| base.write("tests/test_a.py", tests("fee")),
        |head| {
            head.write(
                kit.source,
                changing(kit, "low").replace("def fee", "def price"),
            )
            .write("tests/test_a.py", tests("price"))
        },
    );
    assert_eq!(
        old_tests(&check(&scene, 7)),
        ["tests/test_a.py::test_low none failed"]
    );
}

#[test]
fn a_new_go_test_that_does_not_compile_fails_and_a_namesake_hides_no_break() {
    let kit = &GO;
    let test = |package: &str, fee| {
        format!(
            "package {package}\n\nimport (\"speed\"; \"testing\")\n\nfunc TestNew(t *testing.T) {{\n\tif speed.Fee(1) != {fee} {{\n\t\tt.Fatal()\n\t}}\n}}\n"
        )
    };
    let exported = "\nfunc Fee(a int) int { return fee(a) }\n";
    let scene = kit.scene_with(
        |base| {
            base.write(kit.source, changing(kit, "") + exported)
                .write("a/a_test.go", test("a", 2))
                .write("b/b_test.go", test("b", 2))
        },
        |head| head.write("c/c_test.go", test("c", 2).replace("Fee", "Gone")),
    );
    assert_eq!(new_tests(&check(&scene, 7)), ["c/c_test.go error error"]);

    std::fs::remove_dir_all(scene.repo.path.join("c")).unwrap();
    scene.pull.push(
        &scene
            .repo
            .write(kit.source, changing(kit, "fee") + exported)
            .write("a/a_test.go", test("a", 3))
            .commit("Raise the fee"),
    );
    assert_eq!(
        old_tests(&check(&scene, 7)),
        ["TestNew edited failed", "TestNew none failed"]
    );
}

#[test]
fn a_crates_first_test_in_its_root_and_a_moved_module_make_no_old_test_new() {
    let root = "#[cfg(test)]\nmod tests {\n    #[test]\n    fn first() {}\n}\n";
    let scene = Scene::new(
        |base| {
            base.write("Cargo.toml", MANIFEST)
                .write("src/lib.rs", "pub mod a;\npub mod c;\n")
                .write("src/a.rs", LIBRARY)
                .write("src/c.rs", LIBRARY.replace("small", "other"))
        },
        |head| {
            head.git(&["mv", "src/a.rs", "src/b.rs"]);
            head.write("src/lib.rs", format!("pub mod b;\npub mod c;\n{root}"))
                .write(
                    "src/b.rs",
                    LIBRARY
                        .replace("min(100)", "min(5)")
                        .replace("), 7)", "), 5)"),
                )
        },
    );
    let answers = check(&scene, 0);
    assert_eq!(new_tests(&answers), ["tests::first passed passed"]);
    assert_eq!(old_tests(&answers), ["a::tests::small edited failed"]);
}

#[test]
fn under_a_profile_a_helper_is_no_test_and_a_binary_fixture_keeps_its_bytes() {
    let test = |fixture: &str| format!("[ $(wc -c <tests/data/{fixture}) -eq 2 ]\n");
    let scene = Scene::new(
        |base| {
            base.write("tests/test_a.sh", test("a"))
                .write("tests/data/a", [0xff, 0xfe])
        },
        |head| {
            head.write("tests/test_b.sh", test("b"))
                .write("tests/data/b", [0xff, 0])
                .write("tests/helper.sh", "exit 5\n")
        },
    );
    scene.env.configure(
        "repos.'*'.sitl = 'sh'\n[sitl.sh]\ntest = ['sh', '{test}']\ntest-paths = ['tests/']",
    );
    assert_eq!(
        new_tests(&check(&scene, 0)),
        ["tests/test_b.sh passed passed"]
    );
}

#[test]
fn a_line_is_not_unnoticed_because_the_test_that_reaches_it_is_slow() {
    let kit = &PYTEST;
    let slow = "import time\nfrom speed import *\n\ndef test_slow():\n    time.sleep(10)\n    assert fee(1) == 1\n";
    let scene = kit.scene_with(
        |base| base.write("tests/test_slow.py", slow),
        |head| {
            let code = kit.code(|name| match name {
                "fee" => kit.returning("a or 0"),
                _ => kit.sound(name),
            });
            kit.write_tests(head.write(kit.source, code), "a", &[("quick", "cap(1)", 1)])
        },
    );
    let url = scene.pull.url();
    let printed = scene.env.host(&["check", &url, "--budget", "34s"]).exits(0);
    printed.never_says("still passed");
}

#[test]
fn a_go_panic_without_the_change_leaves_the_later_tests_their_own_results() {
    let kit = &GO;
    let test = "package speed\n\nimport \"testing\"\n\nfunc TestFee(t *testing.T) {\n\
                \tt.Run(\"a\", func(t *testing.T) { _ = 1 / (fee(1) - 2) })\n\
                \tt.Run(\"b\", func(t *testing.T) { _ = 1 / (fee(2) - 3) })\n\
                \tt.Run(\"c\", func(t *testing.T) {})\n}\n";
    let scene = kit.scene_with(
        |base| base,
        |head| {
            head.write(kit.source, changing(kit, "fee"))
                .write("fee_test.go", test)
        },
    );
    assert_eq!(
        new_tests(&check(&scene, 0)),
        [
            "TestFee/a passed failed",
            "TestFee/b passed failed",
            "TestFee/c passed passed"
        ]
    );
}

#[test]
fn a_go_panic_hides_no_weakened_test_and_an_edited_table_is_listed_once() {
    let kit = &GO;
    let tests = |first: &str, wanted: u32, row: &str| {
        format!(
            "package speed\n\nimport \"testing\"\n\nfunc TestA(t *testing.T) {{\n\t_ = 1 / (fee(1) - {first})\n}}\n\n\
             func TestB(t *testing.T) {{\n\tif fee(1) != {wanted} {{\n\t\tt.Fatal()\n\t}}\n}}\n\n\
             func TestC(t *testing.T) {{\n\tt.Run(\"a\", func(t *testing.T) {{ cap({row}) }})\n\tt.Run(\"b\", func(t *testing.T) {{}})\n}}\n"
        )
    };
    let scene = kit.scene_with(
        |base| base.write("fee_test.go", tests("3", 2, "1")),
        |head| {
            head.write(kit.source, changing(kit, "fee"))
                .write("fee_test.go", tests("9", 3, "2"))
        },
    );
    let answers = check(&scene, 0);
    assert_eq!(
        old_tests(&answers),
        ["TestA edited failed", "TestB edited failed"]
    );
    assert_eq!(
        listed(&answers, "edited_tests", &["name"]),
        ["TestA", "TestB", "TestC"]
    );
}

#[test]
fn a_line_that_only_a_failing_program_runs_is_not_called_unreached() {
    let test = "import subprocess, sys\n\ndef test_refuses():\n    assert subprocess.run([sys.executable, 'tool.py']).returncode\n";
    let tool = "def refuse():\n    raise SystemExit(2)\n\n\ndef unused():\n    raise SystemExit(3)\n\nrefuse()\n";
    let scene = PYTEST.scene_with(
        |base| PYTEST.write_tests(base, "a", &[("small", "cap(1)", 1)]),
        |head| {
            head.write("tool.py", tool)
                .write("tests/test_tool.py", test)
        },
    );
    assert_eq!(
        listed(&check(&scene, 0), "unnoticed", &["line", "unrun_line"]),
        ["2 null", "6 6"]
    );
}

#[test]
fn a_new_test_that_passes_is_not_unconfirmed_when_the_time_runs_out() {
    let kit = &PYTEST;
    // Two runs of it fit into the budget, and the two repeats do not.
    let slow = "import time\nfrom speed import *\n\ndef test_slow():\n    time.sleep(8)\n    assert fee(1) == 7\n";
    let code = kit.code(|name| match name {
        "fee" => kit.returning("7"),
        _ => kit.sound(name),
    });
    let scene = kit.scene_with(
        |base| kit.write_tests(base, "a", &[("quick", "cap(1)", 1)]),
        |head| {
            head.write(kit.source, code)
                .write("tests/test_slow.py", slow)
        },
    );
    let arguments = ["check", &scene.pull.url(), "--budget=32s", "--json"];
    let answers = scene.env.host(&arguments).exits(0).json();
    let left_out = listed(&answers, "not_tried", &["what"]).join("\n");
    assert!(left_out.contains("the change's own tests") || left_out.contains("the change touches"));
    assert_eq!(answers["unconfirmed"], serde_json::json!([]));
}

#[test]
fn no_line_is_unnoticed_while_tests_that_may_reach_it_are_skipped() {
    let skipped = "import pytest, refunds\n\n@pytest.mark.skip\ndef test_refund():\n    assert refunds.refund(1) == 2\n";
    let refund = |value: &str| format!("def refund(a):\n    return {value}\n");
    // One new test among many others, and an old one among few.
    for (is_new, others) in [(true, 20), (false, 1)] {
        let rows = format!(
            "import pytest\n\n@pytest.mark.parametrize('a', range({others}))\ndef test_a(a):\n    pass\n"
        );
        let scene = PYTEST.scene_with(
            |base| {
                base.write("tests/test_rows.py", rows)
                    .write("refunds.py", refund("a"))
                    .write("tests/test_refunds.py", if is_new { "" } else { skipped })
            },
            |head| {
                head.write("refunds.py", refund("a * 2"))
                    .write("tests/test_refunds.py", skipped)
            },
        );
        let answers = check(&scene, 0);
        assert_eq!(listed(&answers, "unnoticed", &["line"]), [""; 0]);
        assert_eq!(
            listed(&answers, "not_tried", &["why"]),
            ["tests that might notice them do not run here"]
        );
    }
}

#[test]
fn a_go_test_is_told_from_its_namesakes_in_other_packages_and_behind_build_tags() {
    let file = |tag: &str, names: &[&str]| {
        let tests = names
            .iter()
            .map(|name| format!("func Test{name}(t *testing.T) {{}}\n"));
        format!(
            "//go:build {tag}\n\npackage twin\n\nimport \"testing\"\n\n{}",
            String::from_iter(tests)
        )
    };
    let scene = GO.scene_with(
        |base| {
            base.write("one/plain_test.go", file("!binary", &["A", "B"]))
                .write("one/binary_test.go", file("binary", &["A"]))
                .write("three/plain_test.go", file("!binary", &["D"]))
                .write("untagged/plain_test.go", file("!binary", &["A"]))
        },
        |head| {
            head.write("one/binary_test.go", file("binary", &["A", "B"]))
                .write("two/binary_test.go", file("binary", &["C"]))
                .write("two/plain_test.go", file("!binary", &["C"]))
                .write("three/binary_test.go", file("binary", &["D"]))
                // A new helper makes each file of its package a touched one.
                .write("three/helper_test.go", "package twin\n")
                // Its namesakes in another package come first, and are unchanged.
                .write(
                    "untagged/plain_test.go",
                    file("!binary", &["A"]).replace("{}", "{ t.Log() }"),
                )
        },
    );
    let answers = check(&scene, 0);
    assert_eq!(
        listed(&answers, "edited_tests", &["path"]),
        ["untagged/plain_test.go"]
    );
    assert_eq!(
        listed(&answers, "new_tests", &["name", "path"]),
        ["TestC two/plain_test.go"]
    );
    assert_eq!(
        listed(&answers, "not_tried", &["names"]),
        [
            r#"["one/binary_test.go::TestB","three/binary_test.go::TestD","two/binary_test.go::TestC"]"#
        ]
    );
}

#[test]
fn only_the_go_package_whose_old_tests_do_not_build_is_said_not_to() {
    let code = |name: &str| format!("package p\n\nfunc {name}() {{}}\n");
    let tests = |called: &str, more: &str| {
        format!(
            "package p\n\nimport \"testing\"\n\nfunc TestKept(t *testing.T) {{}}\n\nfunc Test{more}(t *testing.T) {{ {called}() }}\n"
        )
    };
    let scene = GO.scene_with(
        |base| {
            base.write("a/a.go", code("Old"))
                .write("a/a_test.go", tests("Old", "A"))
                .write("b/b.go", code("Same"))
                .write("b/b_test.go", tests("Same", "B"))
        },
        |head| {
            head.write("a/a.go", code("New"))
                .write("a/a_test.go", tests("New", "A"))
                .write("b/b_test.go", tests("Same", "Renamed"))
        },
    );
    assert_eq!(
        listed(&check(&scene, 0), "not_tried", &["names"]),
        [r#"["a/a_test.go"]"#]
    );
}
