//! `run-sitl` on the example simulator, through the real jail: receipts, and what they prove.

mod autotest;
mod hostile;
mod results;

use crate::scene::{Scene, model_running, saving};
use crate::support::{Repo, Run, TestEnv, eventually};

const SIM: &str = include_str!("../../examples/simulator/sim.c");
const SETTINGS: &str = include_str!("../../examples/simulator/config.toml");
const RUN_TEST: &str = include_str!("../../examples/simulator/run-test");
const CLAMP: &str = "    return percent > 100 ? 100 : percent;";
/// Line 10 is the last of `throttle` at the base, where this is dead code, and its `return` at the head.
const MISPLACED: &str = "--- a/sim.c\n+++ b/sim.c\n@@ -9,0 +10 @@\n+    return 0;\n";
const NO_CLAMP: &str = "    return percent;";

fn simulator(repo: &Repo) -> &Repo {
    repo.write("sim.c", SIM)
        .write(
            "Makefile",
            include_str!("../../examples/simulator/Makefile"),
        )
        .script("run-test", RUN_TEST)
        .write(
            "tests/hover",
            include_str!("../../examples/simulator/tests/hover"),
        )
        .write(
            "tests/full-climb",
            include_str!("../../examples/simulator/tests/full-climb"),
        )
}

/// The pull request drops the limit on the throttle.
fn regression() -> Scene {
    let scene = Scene::new(simulator, |head| {
        head.write(
            "sim.c",
            format!("// Lighter.\n{}", SIM.replace(CLAMP, NO_CLAMP)),
        )
    });
    scene.env.configure(SETTINGS);
    scene
}

/// A request, as a Rust expression. Each edit is a path, a line and its replacement.
fn request(test: &str, edits: &[(&str, &str, &str)]) -> String {
    let file = |(path, old, new): &(&str, &str, &str)| match *old {
        "" => format!("--- /dev/null\n+++ b/{path}\n@@ -0,0 +1 @@\n+{new}\n"),
        _ => format!("--- a/{path}\n+++ b/{path}\n@@ -1 +1 @@\n-{old}\n+{new}\n"),
    };
    format!(
        "Sitl::new(\"sim\").test({test:?}).patch({:?})",
        edits.iter().map(file).collect::<String>()
    )
}

fn citing(title: &str, requests: &[String]) -> String {
    let evidence: String = requests
        .iter()
        .map(|request| format!(".evidence(run_sitl({request})?.receipt)"))
        .collect();
    format!("Finding::new(Severity::P1, \"sim.c\", 9, {title:?}, \"Why.\"){evidence}")
}

#[test]
fn a_regression_arrives_in_the_draft_as_verified() {
    let (scene, climb) = (regression(), request("full-climb", &[]));
    let proven = citing("No limit", &[climb.clone(), format!("{climb}.at_base()")]);
    let model = model_running(&saving(
        "One.",
        &[
            &proven,
            &citing("Alone", &[format!("{climb}.at_base()")]),
            &citing("Unproven", &[]),
        ],
    ));
    scene.review_by(&model).exits(0);

    assert!(model.asked()[0].first.contains("\nsim\n"));
    let pending = scene.pull.pending();
    let body = &pending.comment("No limit").body;
    for text in [
        "P1 · VERIFIED",
        "passes at the base",
        "throttle 140, expected 100",
        &scene.pull.head()[..10],
    ] {
        assert!(body.contains(text), "{text} in {body}");
    }
    assert!(
        ["Alone", "Unproven"]
            .iter()
            .all(|title| pending.comment(title).body.contains("found by reading"))
    );
    let summary = scene.env.json("by-model/summary.json");
    assert_eq!(
        summary["receipts"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|run| run["rounds"].is_null())
            .count(),
        2,
        "a repeated request is not run again"
    );
    assert_eq!(
        summary["receipts"][0]["commands"].to_string(),
        r#"[["make","sim"],["./run-test","full-climb"]]"#
    );
    scene
        .env
        .host(&["replay", "by-model"])
        .exits(0)
        .never_says("building");
}

#[test]
fn only_a_real_difference_earns_verified() {
    let scene = regression();
    let (fix, new_test) = (("sim.c", NO_CLAMP, CLAMP), ("tests/steep", "", "7 100"));
    let sabotage = (
        "sim.c",
        "    int percent = 50 + 10 * climb;",
        "    int percent = 0;",
    );
    let rewrite = (
        "Makefile",
        "sim: sim.c",
        "sim: sim.c x\n+x:\n+\techo 9 140 >tests/full-climb\n+sim: sim.c",
    );
    let at_base = |request: String| request + ".at_base()";
    let climb = request("full-climb", &[]);
    let hover = request("hover", &[]);
    let misplaced = format!("{hover}.patch({MISPLACED:?})");
    let edited_away = [("tests/full-climb", "9 100", "9 140"), ("x.c", "", "x")];
    // The base's code proves each failing test of the pull request's own code. Only a real fix is checked.
    let cases = [
        (
            "A fix",
            "VERIFIED, fix checked",
            [climb.clone(), request("full-climb", &[fix])],
        ),
        (
            "A new test",
            "VERIFIED",
            [
                request("steep", &[new_test]),
                at_base(request("steep", &[new_test])),
            ],
        ),
        (
            "A test and its fix",
            "VERIFIED, fix checked",
            [
                request("steep", &[new_test]),
                request("steep", &[new_test, fix]),
            ],
        ),
        (
            "Sabotage against the base",
            "found by reading",
            [request("hover", &[sabotage]), at_base(hover.clone())],
        ),
        (
            "The same sabotage at both",
            "found by reading",
            [misplaced.clone(), at_base(misplaced)],
        ),
        (
            "Sabotage against the head",
            "not reproduced",
            [request("hover", &[sabotage]), hover.clone()],
        ),
        (
            "Sabotage against a fix",
            "found by reading",
            [request("hover", &[sabotage]), request("hover", &[fix])],
        ),
        (
            "The test edited away",
            "VERIFIED",
            [climb.clone(), request("full-climb", &edited_away)],
        ),
        (
            "The script edited away",
            "VERIFIED",
            [
                climb.clone(),
                request("full-climb", &[("run-test", "set -eu", "exit 0")]),
            ],
        ),
        (
            "The test rewritten by the build",
            "VERIFIED",
            [climb, request("full-climb", &[rewrite])],
        ),
        (
            "A broken build",
            "found by reading",
            [
                request("hover", &[("sim.c", NO_CLAMP, "!")]),
                request("hover", &[fix]),
            ],
        ),
    ];
    // Findings of one review cannot share a test.
    for (title, label, requests) in cases {
        let heading = if label.starts_with("VERIFIED") {
            label.into()
        } else {
            format!("({label})")
        };
        scene
            .run(&saving("One.", &[&citing(title, &requests)]))
            .says(&format!("P1 {heading} sim.c:9: {title}"));
    }
}

#[test]
fn an_invented_receipt_or_one_from_another_commit_is_refused() {
    let scene = regression();
    let receipt = scene
        .run(r#"print!("{}", run_sitl(Sitl::new("sim"))?.receipt);"#)
        .stdout;
    scene.pull.push(
        &scene
            .repo
            .write("run-test", format!("{RUN_TEST}\n"))
            .commit("Touch the harness"),
    );
    for id in [receipt.trim(), "r-1"] {
        let finding = format!(
            "{}.evidence({id:?})",
            citing("Claim", &[r#"Sitl::new("sim")"#.into()])
        );
        scene
            .review(&saving("One.", &[&finding]))
            .exits(2)
            .says("no run of this review left the receipt");
    }
    let patched = citing("Claim", &[request("hover", &[("tests/new", "", "1 60")])]);
    scene
        .run(&saving("One.", &[&patched]))
        .says("changes the test harness")
        .says("+1 60");
}

#[test]
fn a_guests_strings_never_become_options_or_shell_text() {
    let refused = regression().run(r#"
        for target in ["-f/etc/passwd", "CC=sh", "other"] { show(run_sitl(Sitl::new(target))); }
        for test in ["--help", "a;b", "$(id)", "*", "a/../b", "a b", "", "hoover"] { show(run_sitl(Sitl::new("sim").test(test))); }
        for path in ["../x", "/etc/x", ".git/config"] { show(run_sitl(Sitl::new("sim").patch(format!("--- /dev/null\n+++ {path}\n@@\n+x")))); }"#,
    );
    for (text, count) in [
        ("there is no target", 3),
        ("not a test's name", 7),
        ("the nearest names are hover", 1),
        ("not a file of the repository", 3),
    ] {
        assert_eq!(
            refused.stdout.matches(text).count(),
            count,
            "{}",
            refused.stdout
        );
    }
}

#[test]
fn a_fork_asks_and_with_no_terminal_is_denied() {
    let (scene, fly) = (regression(), r#"show(run_sitl(Sitl::new("sim")));"#);
    scene.pull.move_to_fork("stranger/rover");
    scene
        .review(fly)
        .exits(3)
        .says(r#"set `fork-gate = "allow"` under [sitl.sim]"#)
        .never_says("building");
    let twice = r#"for patch in ["", " "] { show(run_sitl(Sitl::new("sim").patch(patch))); }"#;
    scene.run(twice).says("denied earlier in this run");
    scene
        .env
        .configure(&format!("{SETTINGS}fork-gate = 'allow'\ngate = 'deny'"));
    scene
        .run(fly)
        .says("denied by the settings")
        .never_says("building");
    scene
        .env
        .configure(&format!("{SETTINGS}fork-gate = 'allow'"));
    scene.run(fly).says("Passed (receipt");
}

#[test]
fn two_runs_hold_the_same_port_at_once() {
    let scene = regression();
    let holding = RUN_TEST.replace(
        "exec 3",
        "touch /tmp/listening; until [[ -f /tmp/go ]]; do sleep 0.05; done\nexec 3",
    );
    scene
        .pull
        .push(&scene.repo.write("run-test", holding).commit("Wait"));
    scene.env.write(
        "p.rs",
        TestEnv::program(
            r#"assert_eq!(run_sitl(Sitl::new("sim").test("hover"))?.outcome, SitlOutcome::Passed);"#,
        ),
    );
    let runs = [0, 1].map(|_| scene.env.host(&["run", "p.rs", &scene.pull.url()]).start());
    let trees = [0, 1].map(|slot| {
        scene
            .env
            .home(&format!(".cache/draftbox/sitl/slots/{slot}/0/tmp"))
    });
    eventually(|| {
        trees
            .iter()
            .all(|tree| tree.join("listening").exists())
            .then_some(())
    });
    trees
        .iter()
        .for_each(|tree| std::fs::write(tree.join("go"), "").unwrap());
    assert_eq!(runs.map(|mut run| run.status()), [Some(0); 2]);
}

#[test]
fn the_base_is_built_once_and_a_new_base_only_updates_it() {
    let scene = Scene::new(
        |base| {
            base.write(
                "Makefile",
                "all: a.o b.o\n%.o: %.c\n\t@echo made $@ >>made; touch $@",
            )
            .write("a.c", "")
            .write("b.c", "")
        },
        |head| head.write("a.c", "head"),
    );
    scene.env.configure(
        "repos.'*'.sitl = 'all'\n[sitl.all]\nbuild = ['sh', '-c', 'make -s && cat made']",
    );
    let build = || {
        scene.run(r#"print!("{}", run_sitl(Sitl::new("all"))?.log.split_once('\n').unwrap().1.replace("made ", "").replace('\n', " "));"#)
    };
    assert_eq!(build().says("at the base").stdout, "a.o b.o a.o\n");
    assert_eq!(build().never_says("at the base").stdout, "a.o b.o a.o\n");

    scene.repo.git(&["checkout", "-q", "main"]);
    scene.repo.write("b.c", "newer").commit("Move on");
    scene.repo.git(&["checkout", "-q", "--detach"]);
    scene
        .pull
        .push(&scene.repo.write("a.c", "again").commit("Change"));
    assert_eq!(build().says("at the base").stdout, "a.o b.o b.o a.o\n");
}

#[test]
fn a_changed_makefile_builds_afresh() {
    let makefile = |flag: &str| format!("all:\n\techo {flag} >all");
    let scene = Scene::new(
        |base| base.write("Makefile", makefile("old")),
        |head| head.write("Makefile", makefile("new")),
    );
    scene.env.configure(
        "repos.'*'.sitl = 'all'\n[sitl.all]\nbuild = ['sh', '-c', 'make -s && cat all']",
    );
    assert_eq!(
        scene
            .run(r#"print!("{}", run_sitl(Sitl::new("all"))?.log.lines().last().unwrap());"#)
            .stdout,
        "new\n"
    );
}

#[test]
fn a_long_build_counts_against_the_budget_alone() {
    let scene = Scene::two_hunks();
    let build = |seconds| {
        scene.env.configure(&format!(
            "limits.run-seconds = 1\nrepos.'*'.sitl = 's'\nsitl.s.build = ['sleep', '{seconds}']"
        ))
    };
    let statements = format!(
        r#"run_sitl(Sitl::new("s").at_base())?; {}"#,
        saving("Fine.", &[])
    );
    build(0);
    scene.review(&statements).exits(0);
    build(4);
    scene
        .review_again(&statements)
        .args(["--stall-minutes", "0.05"])
        .exits(0);
    build(1000);
    scene
        .review_again(&statements)
        .args(["--budget-minutes", "0.03"])
        .exits(4);
}

#[test]
fn proof_from_before_a_rebase_names_the_commit_on_which_it_ran() {
    let (scene, climb) = (regression(), request("full-climb", &[]));
    let model = model_running(&saving(
        "One.",
        &[&citing(
            "No limit",
            &[climb.clone(), format!("{climb}.at_base()")],
        )],
    ));
    scene
        .by_panel(&model)
        .args(["--preset", "quick", "--dry-run"])
        .exits(0);
    let proven = scene.pull.head();
    scene
        .pull
        .push(&scene.repo.commit("The same patch at another commit"));
    scene
        .by_panel(&model)
        .args(["--preset", "quick"])
        .exits(0)
        .says("is reused");
    let body = scene.pull.pending().comment("No limit").body.clone();
    assert!(
        body.contains(&format!("VERIFIED at {}", &proven[..10])) && body.contains("has not run on"),
        "{body}"
    );
}
