//! Tests with parameters or snapshots, beside the code, skipped, or in need of a network.

use super::{check, listed, new_tests, old_tests};
use crate::prove::kits::{GO, JEST, MOCHA, PYTEST, UNITTEST};
use crate::prove::{LIBRARY, MANIFEST, a_crate, prove, showing};
use crate::scene::Scene;
use serde_json::json;

#[test]
fn pytests_parameters_skips_imports_and_sockets() {
    let kit = &PYTEST;
    let fees = |rows: &str, mark: &str| {
        format!(
            "import pytest\nfrom speed import *\n\n@pytest.mark.parametrize('a', [{rows}])\ndef test_rises(a):\n    assert fee(a) >= min(a + 2, 2)\n\n\
             {mark}def test_exact():\n    assert fee(1) == 2\n"
        )
    };
    let scene = kit.scene_with(
        |base| base.write("tests/test_fees.py", fees("1", "")),
        |head| {
            let code = kit.code(|name| if name == "fee" { kit.changed(name) } else { kit.sound(name) });
            head.write(kit.source, code + "\nRATE = 2\n")
                .write("tests/test_fees.py", fees("1, 0", "@pytest.mark.skip\n"))
                .write("tests/test_rate.py", "from speed import RATE\n\ndef test_rate():\n    assert RATE == 2\n")
                .write("tests/test_db.py", "import socket\n\ndef test_db():\n    socket.create_connection(('localhost', 5432))\n")
        },
    );
    let answers = check(&scene, 0);
    assert_eq!(
        new_tests(&answers),
        [
            "tests/test_db.py::test_db skipped skipped",
            "tests/test_fees.py::test_rises[0] passed failed",
            "tests/test_rate.py::test_rate passed error"
        ]
    );
    assert!(listed(&answers, "new_tests", &["not_tried"]).contains(&"needs_network".into()));
    assert_eq!(
        old_tests(&answers),
        ["tests/test_fees.py::test_exact skipped failed"]
    );
}

#[test]
fn a_changed_snapshot_is_an_edit_to_its_test() {
    let kit = &JEST;
    let snapshot = |value| {
        format!("// Jest Snapshot v1, https://goo.gl/fbAQLP\n\nexports[`fee 1`] = `{value}`;\n")
    };
    let path = "test/__snapshots__/fee.test.js.snap";
    let test = "const speed = require('../speed.js');\ntest('fee', () => { expect(speed.fee(1)).toMatchSnapshot(); });\n";
    let scene = kit.scene_with(
        |base| {
            base.write("test/fee.test.js", test)
                .write(path, snapshot(2))
        },
        |head| {
            let code = kit.code(|name| {
                if name == "fee" {
                    kit.changed(name)
                } else {
                    kit.sound(name)
                }
            });
            head.write(kit.source, code).write(path, snapshot(3))
        },
    );
    let answers = check(&scene, 0);
    assert_eq!(
        old_tests(&answers),
        ["test/fee.test.js > fee edited failed"]
    );
    assert_eq!(new_tests(&answers), [""; 0]);
}

#[test]
fn tests_beside_the_code_run_on_the_other_revisions_code() {
    let head_code = LIBRARY
        .replace("a.min(100)", "a.clamp(10, 100)")
        .replace("cap(7), 7);", "cap(70), 70);\n    }\n\n    #[test]\n    fn floor() {\n        assert_eq!(super::cap(1), 10);");
    let answers = check(
        &Scene::new(a_crate, |head| head.write("src/lib.rs", head_code)),
        0,
    );
    assert_eq!(new_tests(&answers), ["tests::floor passed failed"]);
    assert_eq!(old_tests(&answers), ["tests::small edited failed"]);
    assert_eq!(listed(&answers, "unnoticed", &["line"]), [""; 0]);
}

#[test]
fn a_new_row_of_a_go_table_is_new_and_a_broken_row_is_untouched() {
    let kit = &GO;
    let table = |rows: &str| {
        format!(
            "package speed\n\nimport \"testing\"\n\nfunc TestCap(t *testing.T) {{\n\tfor name, row := range map[string][2]int{{{rows}}} {{\n\
             \t\tt.Run(name, func(t *testing.T) {{\n\t\t\tif cap(row[0]) != row[1] {{\n\t\t\t\tt.Fatal(\"wrong\")\n\t\t\t}}\n\t\t}})\n\t}}\n}}\n"
        )
    };
    let rows = r#""small": {7, 7}, "large": {140, 100},"#;
    let scene = kit.scene_with(
        |base| base.write("cap_test.go", table(rows)),
        |head| {
            let code = kit.code(|name| {
                if name == "cap" {
                    kit.changed(name)
                } else {
                    kit.sound(name)
                }
            });
            head.write(kit.source, code).write(
                "cap_test.go",
                table(&format!(r#"{rows} "free": {{200, 200}},"#)),
            )
        },
    );
    let answers = check(&scene, 7);
    assert_eq!(new_tests(&answers), ["TestCap/free passed failed"]);
    assert_eq!(old_tests(&answers), ["TestCap/large none failed"]);
}

#[test]
fn a_doctest_is_a_test_too() {
    let code = |examples: [&str; 2], most: u32| {
        let [cap, low] = examples.map(|example| match example {
            "" => String::new(),
            _ => format!("/// ```\n/// assert_eq!(speed::{example});\n/// ```\n"),
        });
        format!(
            "{cap}pub fn cap(a: u32) -> u32 {{\n    a.min({most})\n}}\n\n{low}pub fn low() -> u32 {{\n    cap(999)\n}}\n"
        )
    };
    let scene = Scene::new(
        |base| a_crate(base).write("src/lib.rs", code(["cap(140), 100", ""], 100)),
        |head| head.write("src/lib.rs", code(["cap(140), 90", "low(), 90"], 90)),
    );
    let answers = check(&scene, 0);
    assert_eq!(
        new_tests(&answers),
        ["src/lib.rs::doc::low passed failed"],
        "{answers:#}"
    );
    assert_eq!(old_tests(&answers), ["src/lib.rs::doc::cap edited failed"]);
}

#[test]
fn rows_whose_names_differ_in_each_run_are_neither_new_nor_removed() {
    let kit = &PYTEST;
    let tests = |more: &str| {
        format!(
            "import pytest, time\nfrom speed import *\n\n@pytest.mark.parametrize('now', [str(time.time())])\n\
             def test_now(now):\n    assert same(now) == now\n{more}"
        )
    };
    let scene = kit.scene_with(
        |base| base.write("tests/test_now.py", tests("")),
        |head| {
            head.write(
                kit.source,
                kit.code(|name| {
                    if name == "fee" {
                        kit.changed(name)
                    } else {
                        kit.sound(name)
                    }
                }),
            )
            .write(
                "tests/test_now.py",
                tests("\ndef test_fee():\n    assert fee(1) == 3\n"),
            )
        },
    );
    let answers = check(&scene, 0);
    assert_eq!(
        new_tests(&answers),
        ["tests/test_now.py::test_fee passed failed"],
        "{answers:#}"
    );
    assert_eq!(listed(&answers, "edited_tests", &["name"]), [""; 0]);
}

#[test]
fn a_doctest_that_moves_to_another_file_is_not_new() {
    let code = "/// ```\n/// speed::cap();\n/// ```\npub fn cap() {}\n";
    let scene = Scene::new(
        |base| a_crate(base).write("src/lib.rs", format!("{code}#[test]\nfn it() {{}}\n")),
        |head| {
            head.write(
                "src/lib.rs",
                "mod cap;\npub use cap::cap;\n#[test]\nfn it() {}\n",
            )
            .write("src/cap.rs", code)
        },
    );
    assert_eq!(new_tests(&check(&scene, 0)), [""; 0]);
}

#[test]
fn what_ts_jest_cached_at_the_base_hides_no_broken_type() {
    let packages = json!({"jest": "29.7.0", "ts-jest": "29.2.5", "typescript": "5.6.3", "@types/jest": "29.5.14"});
    let types = "export type Fee = { cents: number };\n";
    let mut scene = Scene::new(
        |base| {
            base.write(
                "package.json",
                json!({"jest": {"preset": "ts-jest"}, "devDependencies": packages}).to_string(),
            )
            .write(
                "tsconfig.json",
                r#"{"compilerOptions": {"types": ["jest"], "skipLibCheck": true}}"#,
            )
            .write("types.ts", types)
            .write(
                "fee.ts",
                "import { Fee } from './types';\nexport const pay = (fee: Fee) => fee;\n",
            )
            .write(
                "fee.test.ts",
                "import { pay } from './fee';\ntest('pays', () => { pay({ cents: 1 }); });\n",
            )
        },
        |head| head.write("types.ts", types.replace("number", "string")),
    );
    scene.env.use_real_registries();
    prove(&scene, &showing("jest", &["fee.test.ts"])).says("TS2322");
}

#[test]
fn a_branch_is_shown_only_if_no_test_takes_it() {
    let exits = "{\n    if a < 10 {\n        return a;\n    }\n    let a = a;\n    let a = a;\n    if a > 999 {\n        return 0;\n    }\n    a.min";
    let base = LIBRARY.replace(
        "{\n    a.min",
        "{\n    let a = a;\n    let a = a;\n    a.min",
    );
    let scene = Scene::new(
        |repo| a_crate(repo).write("src/lib.rs", base),
        |head| head.write("src/lib.rs", LIBRARY.replace("{\n    a.min", exits)),
    );
    assert_eq!(listed(&check(&scene, 0), "unnoticed", &["line"]), ["7"]);
}

#[test]
fn a_new_function_is_shown_unless_a_test_runs_it_or_no_build_has_it() {
    let new = "pub fn unused() -> u32 {\n    cap(1)\n}\npub fn refuses() {\n    assert_eq!(cap(1), 0);\n}\n\
               #[cfg(windows)]\nmod other {\n    fn left_out() {\n        super::cap(1);\n    }\n}\n";
    // A panic would pass for what this test expects.
    let test = "#[test]\n#[should_panic]\nfn refused() {\n    refuses();\n}\n";
    let scene = Scene::new(a_crate, |head| {
        head.write("src/lib.rs", format!("{new}{LIBRARY}\n{test}"))
    });
    let answers = check(&scene, 0);
    assert_eq!(
        listed(&answers, "unnoticed", &["line", "edit"]),
        ["2 a crash put before this line"]
    );
    assert_eq!(
        listed(&answers, "not_tried", &["why", "names"]),
        [r#"the tests that ran do not compile or load them ["src/lib.rs:10"]"#]
    );
}

#[test]
fn a_test_meets_neither_the_hosts_flags_nor_a_ban_on_colours() {
    let javascript = "it('bare', () => { require('assert').equal(process.argv.slice(2) + process.env.NO_COLOR, 'undefined'); });\n";
    let python = "import sys, unittest\n\nclass T(unittest.TestCase):\n    def test_bare(self):\n        assert sys.argv[1:] == []\n";
    for (kit, file, text, test) in [
        (&JEST, "test/bare.test.js", javascript, " > bare"),
        (&MOCHA, "test/bare.test.js", javascript, " > bare"),
        (&PYTEST, "tests/test_bare.py", python, "::T::test_bare"),
        (&UNITTEST, "tests/test_bare.py", python, "::T::test_bare"),
    ] {
        let scene = kit.scene_with(|base| base, |head| head.write(file, text));
        assert_eq!(
            new_tests(&check(&scene, 0)),
            [format!("{file}{test} passed passed")]
        );
    }
}

#[test]
fn a_file_that_conftest_ignores_is_skipped_and_hides_no_break() {
    let ignoring = |names: &str| {
        format!("import pytest\n\ncollect_ignore = [{names}]\ncollect_ignore_glob = ['*_py9.py']\n")
    };
    let too_new = "def test_a():\n    a ?= 1\n";
    let scene = PYTEST.scene_with(
        |base| {
            PYTEST
                .write_tests(base, "fee", &[("exact", "fee(1)", 2)])
                .write("tests/test_other.py", "def test_b():\n    assert 1\n")
                .write("tests/conftest.py", ignoring("'later'"))
        },
        |head| {
            head.write("speed.py", "def fee(a):\n    return 9\n")
                .write("tests/conftest.py", ignoring("'later', 'test_fee.py'"))
                .write("tests/test_py9.py", too_new)
                .write("tests/later/test_later.py", too_new)
        },
    );
    let answers = check(&scene, 0);
    assert_eq!(
        old_tests(&answers),
        ["tests/test_fee.py::test_exact skipped failed"]
    );
}

#[test]
fn a_test_that_is_only_reformatted_is_not_listed_as_edited() {
    let tests = "def test_a():\n    assert 'a'+'b'\n\ndef test_b():\n    assert 1\n";
    let edited = tests.replace("'a'+'b'", "\"a\" + \"b\"").replace('1', "2");
    let scene = PYTEST.scene_with(
        |base| base.write("tests/test_a.py", tests),
        |head| head.write("tests/test_a.py", edited),
    );
    assert_eq!(
        listed(&check(&scene, 0), "edited_tests", &["name"]),
        ["tests/test_a.py::test_b"]
    );
}

#[test]
fn a_tests_py_that_asserts_nothing_is_the_product() {
    let test =
        "from lang.tests import test_odd as is_odd\n\ndef test_one():\n    assert is_odd(1)\n";
    let scene = PYTEST.scene_with(
        |base| {
            base.write("lang/tests.py", "def test_odd(a):\n    return a % 2 == 1\n")
                .write("tests/test_lang.py", test)
        },
        |head| head.write("lang/tests.py", "def test_odd(a):\n    return a % 2 == 0\n"),
    );
    let answers = check(&scene, 7);
    assert_eq!(answers["breaks"][0]["path"], "lang/tests.py");
    assert_eq!(answers["counts"]["tests"], 1);
}

#[test]
fn of_a_file_that_no_test_loads_only_a_function_is_shown() {
    let scene = PYTEST.scene_with(
        |base| {
            PYTEST
                .write_tests(base, "a", &[("small", "cap(1)", 1)])
                .write("release.py", "TRIES = 2\n")
        },
        |head| {
            head.write("release.py", "TRIES = 3\n")
                .write("refunds.py", "def refund(a):\n    return a * 2\n")
        },
    );
    let answers = check(&scene, 0);
    assert_eq!(
        listed(&answers, "unnoticed", &["path", "unrun_line"]),
        ["refunds.py 2"]
    );
    assert_eq!(
        listed(&answers, "not_tried", &["names"]),
        [r#"["release.py:1"]"#]
    );
}

#[test]
fn a_test_with_its_own_harness_and_one_behind_a_feature_can_break() {
    let tables = "\n[features]\nextra = []\n\n[[test]]\nname = 'program'\nharness = false\n";
    let assertion = "{\n    assert_eq!(speed::cap(140), 100);\n}\n";
    let scene = Scene::new(
        |base| {
            a_crate(base)
                .write("Cargo.toml", format!("{MANIFEST}{tables}"))
                .write("tests/program.rs", format!("fn main() {assertion}"))
                .write(
                    "tests/gated.rs",
                    format!("#![cfg(feature = \"extra\")]\n#[test]\nfn gated() {assertion}"),
                )
        },
        |head| head.write("src/lib.rs", LIBRARY.replace("a.min(100)", "a")),
    );
    assert_eq!(
        old_tests(&check(&scene, 7)),
        ["gated none failed", "tests/program.rs none failed"]
    );
}

#[test]
fn a_function_that_moves_to_another_file_gets_no_trial_edit() {
    let moved = "def refund(a):\n    return a * 2\n";
    let kept = "def kept():\n    pass\n";
    let scene = PYTEST.scene_with(
        |base| {
            PYTEST
                .write_tests(base, "a", &[("small", "cap(1)", 1)])
                .write("sales.py", format!("{kept}{moved}"))
        },
        |head| {
            head.write("sales.py", kept).write(
                "refunds.py",
                format!("{moved}\n\ndef new(a):\n    return a\n"),
            )
        },
    );
    assert_eq!(listed(&check(&scene, 0), "unnoticed", &["line"]), ["6"]);
}
