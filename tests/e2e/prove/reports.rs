//! A runner's report counts only where its exit status agrees.

use super::kits::{CARGO, CTEST, GO, JEST, Kit, PYTEST, VITEST};
use super::prove;
use crate::scene::saving;
use crate::support::Finished;

/// Runs the test `one`, in a new file that holds `text`.
fn run_one(kit: &Kit, path: &str, text: &str) -> Finished {
    let test = kit.test_name("new", "one");
    let request = format!(
        "Sitl::new({:?}).test({test:?}).add_file({path:?}, {text:?})",
        kit.target
    );
    prove(&kit.scene(), &format!("show(run_sitl({request}));")).never_says("Passed (receipt")
}

#[test]
fn an_unhandled_rejection_under_vitest_is_no_pass() {
    let text = "import { test } from 'vitest';\ntest('one', async () => { Promise.reject(new Error('lost')); await new Promise((done) => setTimeout(done, 50)); });\n";
    run_one(&VITEST, "test/new.test.js", text).says("ended in an error");
}

#[test]
fn a_throw_in_jests_after_all_is_no_pass() {
    let text = "test('one', () => {});\nafterAll(() => { throw new Error('late'); });\n";
    run_one(&JEST, "test/new.test.js", text).says("ended in an error");
}

#[test]
fn code_that_prints_ok_and_exits_is_no_pass() {
    let text = "#[test]\nfn one() {\n    std::io::Write::write_all(&mut std::io::stdout(), b\"ok\\n\").unwrap();\n    std::process::exit(101);\n}\n";
    run_one(&CARGO, "tests/new.rs", text).says("one crashed");
}

#[test]
fn a_test_that_ctest_disables_is_no_pass() {
    let request = r#"Sitl::new("ctest").test("small").append("CMakeLists.txt", "set_tests_properties(small PROPERTIES DISABLED ON)")"#;
    prove(&CTEST.scene(), &format!("show(run_sitl({request}));"))
        .says("small is skipped")
        .never_says("Passed (receipt");
}

#[test]
fn with_reruns_the_last_try_counts() {
    let kit = &PYTEST;
    let scene = kit.scene();
    scene.env.configure("[sitl.auto]\nharness = 'built-in'\noptions.pytest = { packages = ['pytest-rerunfailures'], arguments = ['--reruns=2'] }");
    let run = format!(
        "let run = run_sitl({})?; show(&run);",
        kit.request("new", &[("caps", "cap(140)", 100)])
    );
    let finding = kit.finding("No cap", "cap") + ".evidence(run.receipt)";
    prove(&scene, &(run + &saving("One.", &[&finding])))
        .says("2 rerun")
        .says("P1 VERIFIED")
        .never_says("(number ");
}

#[test]
fn a_stack_overflow_in_go_is_proof() {
    let kit = &GO;
    let scene = kit.scene();
    let code = scene
        .repo
        .git(&["show", "HEAD:speed.go"])
        .replace("a * 1", "cap(a) + 1");
    scene
        .pull
        .push(&scene.repo.write("speed.go", code + "\n").commit("Recurse"));
    // The default limit of 1 GB takes seconds to fill.
    let test = "package speed\n\nimport (\n\t\"runtime/debug\"\n\t\"testing\"\n)\n\nfunc TestEnds(t *testing.T) {\n\tdebug.SetMaxStack(1 << 20)\n\tcap(1)\n}\n";
    let run = format!(
        r#"let run = run_sitl(Sitl::new("go").test("TestEnds").add_file("new_test.go", {test:?}))?;"#
    );
    let finding = kit.finding("Never returns", "cap") + ".evidence(run.receipt)";
    prove(&scene, &(run + &saving("One.", &[&finding])))
        .says("P1 VERIFIED")
        .says("it crashes at the head");
}
