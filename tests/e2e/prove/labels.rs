//! What each label means, from one body of tests for every runner.

use super::kits::{CARGO, CTEST, GO, JEST, Kit, PROFILE, PYTEST, VITEST};
use crate::scene::saving;
use crate::support::Run;

/// One review holds every case, since each runner's set-up is slow.
fn each_label_holds(kit: &Kit) {
    let scene = kit.scene();
    let run = |file, tests| {
        format!(
            "let {file} = run_sitl({})?.receipt;",
            kit.request(file, tests)
        )
    };
    let mending = |function| {
        format!(
            ".replace({:?}, {:?}, {:?})?",
            kit.source,
            kit.changed(function),
            kit.sound(function)
        )
    };
    let statements = [
        run("two", &[("caps", "cap(140)", 100), ("lows", "low(-5)", 0)]),
        format!(
            "let both_fixed = run_sitl(Sitl::again(&two){}{})?.receipt;",
            mending("cap"),
            mending("low")
        ),
        run("old", &[("old_fee", "fee(1)", 2)]),
        run("large", &[("very_large", "cap(900)", 100)]),
        run("sound", &[("keeps", "same(3)", 3)]),
        run("hangs", &[("ends", "spin(3)", 3)]),
        run("crashes", &[("lives", "boom(3)", 3)]),
        // A model can ask until chance gives it a failure.
        format!(
            "let mut toss = String::new(); for number in 0..40 {{ let run = run_sitl({}.add_file(format!(\"tests/__snapshots__/{{number}}.txt\"), \"x\"))?; \
             toss = run.receipt; if !run.failed_tests.is_empty() {{ break; }} }}",
            kit.request("toss", &[("heads", "coin(0)", 1)])
        ),
    ];
    let naming = |file, name| format!(".test({:?})", kit.test_name(file, name));
    let suggesting = |body: String| format!(".suggestion({:?})", kit.as_line(&body));
    let shared = ".evidence(&two).evidence(&both_fixed)";
    let cases = [
        (
            "No cap",
            "cap",
            naming("two", "caps") + shared,
            "verified_with_fix",
        ),
        (
            "No floor",
            "low",
            naming("two", "lows") + shared,
            "verified_with_fix",
        ),
        (
            "Unrelated",
            "same",
            naming("two", "caps") + shared,
            "not_tried",
        ),
        ("Names no test", "cap", shared.into(), "not_tried"),
        (
            "Intended",
            "fee",
            suggesting(kit.sound("fee")) + ".evidence(&old)",
            "changed",
        ),
        (
            "Breaks a test",
            "cap",
            suggesting(kit.returning("100")) + ".evidence(&large)",
            "verified",
        ),
        (
            "Passes",
            "same",
            ".evidence(&sound)".into(),
            "not_reproduced",
        ),
        (
            "Hangs",
            "spin",
            ".evidence(&hangs).evidence(&sound)".into(),
            "verified",
        ),
        (
            "Crashes",
            "boom",
            ".evidence(&crashes).evidence(&sound)".into(),
            "verified",
        ),
        ("By chance", "coin", ".evidence(&toss)".into(), "not_tried"),
    ];
    let findings = cases
        .each_ref()
        .map(|(title, function, more, _)| kit.finding(title, function) + more);
    let program = statements.concat() + &saving("Cases.", &findings.each_ref().map(String::as_str));
    scene.review(&program).arg("--prove").exits(0);

    let summary = scene.env.json("run/summary.json");
    let pending = scene.pull.pending();
    let body = |title| &pending.comment(title).body;
    for (title, _, _, proof) in cases {
        let entry = summary["findings"]
            .as_array()
            .unwrap()
            .iter()
            .find(|entry| entry["title"] == title)
            .unwrap();
        assert_eq!(entry["proof"], proof, "{}", body(title));
    }
    for (title, said, unsaid) in [
        ("No cap", "cap(140)", "low(-5)"),
        ("No floor", "a < 0", "a > 100"),
        ("Unrelated", "does not go away", "VERIFIED"),
        ("Names no test", "names none as its own", "VERIFIED"),
        ("Intended", "new_fee", "```suggestion"),
        ("Breaks a test", "small", "```suggestion"),
        ("Hangs", "it hangs at the head", "passes at the head"),
        ("Crashes", "it crashes at the head", "passes at the head"),
    ] {
        assert!(
            body(title).contains(said) && !body(title).contains(unsaid),
            "{}",
            body(title)
        );
    }
}

#[test]
fn with_pytest() {
    each_label_holds(&PYTEST);
}

#[test]
fn with_cargo() {
    each_label_holds(&CARGO);
}

#[test]
fn with_go() {
    each_label_holds(&GO);
}

#[test]
fn with_vitest() {
    each_label_holds(&VITEST);
}

#[test]
fn with_jest() {
    each_label_holds(&JEST);
}

#[test]
fn with_ctest() {
    each_label_holds(&CTEST);
}

#[test]
fn with_an_operators_profile() {
    each_label_holds(&PROFILE);
}
