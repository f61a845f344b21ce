//! A run of a new test through `run-sitl`, against the same test by hand in a checkout that is set up.

use crate::measure::{milliseconds, row, side_by_side};
use crate::support::{Repo, Run, TestEnv};

const RUNS: usize = 4;
/// The target is 1.2 times the baseline, and this much more.
const ALLOWANCE_MS: f64 = 300.0;

struct Case {
    runner: &'static str,
    files: &'static [(&'static str, &'static str)],
    set_up: &'static str,
    /// In these three, `N` stands for a number that makes each run a new one.
    test_file: &'static str,
    test: &'static str,
    by_hand: &'static str,
}

const CASES: [Case; 3] = [
    Case {
        runner: "pytest",
        files: &[
            ("requirements.txt", "requests\n"),
            ("test_old.py", "def test_old(): pass\n"),
        ],
        set_up: "python3 -m venv venv && venv/bin/pip install pytest requests",
        test_file: "test_N.py",
        test: "import requests\ndef test_it(): assert requests.codes.ok > N\n",
        by_hand: "venv/bin/python -m pytest test_N.py",
    },
    Case {
        runner: "cargo",
        files: &[
            (
                "Cargo.toml",
                "[package]\nname = 'it'\nedition = '2021'\n[dependencies]\nregex = '1'\nclap = '4'\n",
            ),
            ("src/lib.rs", "#[test]\nfn old() {}\n"),
        ],
        set_up: "cargo test",
        test_file: "tests/t_N.rs",
        test: "#[test]\nfn it() { assert!(regex::Regex::new(\"N\").is_ok()) }\n",
        by_hand: "cargo test --test t_N",
    },
    Case {
        runner: "vitest",
        files: &[
            (
                "package.json",
                r#"{"devDependencies": {"vitest": "2.1.9"}}"#,
            ),
            (
                "old.test.js",
                "import { test } from 'vitest'; test('old', () => {});",
            ),
        ],
        set_up: "npm install",
        test_file: "t_N.test.js",
        test: "import { test } from 'vitest'; test('N', () => {});",
        by_hand: "node_modules/.bin/vitest run t_N.test.js",
    },
];

pub fn run() {
    CASES.iter().for_each(measure);
}

fn measure(case: &Case) {
    let mut env = TestEnv::new();
    env.use_real_registries();
    let repo = Repo::init(&env.path(""));
    case.files
        .iter()
        .for_each(|(path, text)| _ = repo.write(path, text));
    repo.commit("Start");
    repo.write("NEWS", "").commit("Change");
    let shell = |script: &str| env.command("sh").args(["-c", script]).exits(0);
    shell(case.set_up);

    // The difference between a program with one run and one with more is what those more cost.
    let through_host = |runs: usize| {
        let Case {
            runner,
            test_file,
            test,
            ..
        } = case;
        let statements = format!(
            r#"for number in 0..{runs} {{
                let [file, test] = [{test_file:?}, {test:?}].map(|text| text.replace('N', &number.to_string()));
                assert_eq!(run_sitl(Sitl::new({runner:?}).test(&file).add_file(&file, test))?.outcome, SitlOutcome::Passed);
            }}"#
        );
        env.write("p.rs", TestEnv::program(&statements));
        milliseconds(|| {
            env.host(&["run", "p.rs", "HEAD~1..HEAD", "--prove"])
                .exits(0)
        })
    };
    let by_hand = |number: usize| {
        let [file, test, command] = [case.test_file, case.test, case.by_hand]
            .map(|text| text.replace('N', &number.to_string()));
        env.write(&file, test);
        milliseconds(|| shell(&command))
    };
    for runs in [1, RUNS + 1] {
        through_host(runs);
    }
    let (ours, baseline) = side_by_side(5, |round| {
        (
            (through_host(RUNS + 1) - through_host(1)) / RUNS as f64,
            by_hand(round),
        )
    });
    let target = ((1.2 + ALLOWANCE_MS / baseline) * 100.0).round() / 100.0;
    row(
        &format!("{}: a warm run / by hand", case.runner),
        (ours, baseline),
        "ms",
        target,
    );
    println!(
        "{}: all of `host run` with one run, once the base is kept: {:.0} ms",
        case.runner,
        through_host(1)
    );
}
