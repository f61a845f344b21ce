//! `host check` of one commit, against the runs that give its answers by hand in a clone that is set up.

use crate::measure::{median, milliseconds, row, shell};
use crate::support::{Run, TestEnv};
use serde_json::Value;
use std::io::{BufRead, BufReader};
use std::process::Stdio;
use std::time::Instant;

const ROUNDS: usize = 3;
const STEP: &str = "check: ";
const TRIAL_EDIT: &str = "a trial edit to ";

pub struct Case<'a> {
    /// Its head is the commit to check, which must edit `test_file` and leave a line unnoticed.
    pub clone: &'a str,
    pub test_file: &'a str,
    /// Shell commands that run that file, and all tests.
    pub run_file: &'a str,
    pub run_all: &'a str,
}

/// In milliseconds.
struct Times {
    answers: f64,
    /// Of one trial edit against which every test runs.
    trial_edit: f64,
}

pub fn run(case: &Case) {
    let mut env = TestEnv::new();
    env.use_real_registries();
    let mut set_up = env.host(&["check", "HEAD~1..HEAD", "--budget=0"]);
    set_up.current_dir(case.clone).exits(2);

    let rounds = Vec::from_iter((0..ROUNDS).map(|_| (through_host(case, &env), by_hand(case))));
    let medians = |time: fn(&Times) -> f64| {
        let ours = median(rounds.iter().map(|(ours, _)| time(ours)));
        (ours, median(rounds.iter().map(|(_, theirs)| time(theirs))))
    };
    row(
        "Answers 1 to 3 / by hand",
        medians(|times| times.answers),
        "ms",
        1.3,
    );
    row(
        "An unnoticed trial edit / all tests by hand",
        medians(|times| times.trial_edit),
        "ms",
        1.2,
    );
}

/// All tests at the head, and the edited file at the base and in each form on the other revision's code.
fn by_hand(case: &Case) -> Times {
    let head = shell(case.clone, "git rev-parse HEAD").trim().to_owned();
    let base = format!("{head}~1");
    let timed = |code: &str, tests: &str, command: &str| {
        let file = case.test_file;
        shell(
            case.clone,
            &format!("git checkout -qf {code} && git checkout -q {tests} -- {file}"),
        );
        milliseconds(|| shell(case.clone, &format!("{command} || true")))
    };
    let of_the_file = timed(&base, &base, case.run_file)
        + timed(&base, &head, case.run_file)
        + timed(&head, &base, case.run_file);
    let all = timed(&head, &head, case.run_all);
    Times {
        answers: of_the_file + all,
        trial_edit: all,
    }
}

/// The set-up is left out, on this side as on the other.
fn through_host(case: &Case, env: &TestEnv) -> Times {
    let mut check = env.host(&["check", "HEAD~1..HEAD", "--json", "--budget=30m"]);
    let output = std::fs::File::create(env.path("answers.json")).unwrap();
    check
        .current_dir(case.clone)
        .stdout(output)
        .stderr(Stdio::piped());
    let mut child = check.spawn().unwrap();
    let mut starts = Vec::new();
    for line in BufReader::new(child.stderr.take().unwrap()).lines() {
        if let Some((_, step)) = line.unwrap().split_once(STEP) {
            starts.push((step.to_owned(), Instant::now()));
        }
    }
    assert!(child.wait().unwrap().success());
    starts.push((String::new(), Instant::now()));
    let steps = starts
        .windows(2)
        .map(|pair| (&pair[0].0, (pair[1].1 - pair[0].1).as_secs_f64() * 1000.0));
    let (edits, others): (Vec<_>, Vec<_>) =
        steps.partition(|(step, _)| step.starts_with(TRIAL_EDIT));

    // The last edit to an unnoticed line is the one that no test noticed.
    let answers: Value = env.json("answers.json");
    let unnoticed = answers["unnoticed"].as_array().unwrap().iter().map(|line| {
        let place = format!(
            "{TRIAL_EDIT}{}:{} ",
            line["path"].as_str().unwrap(),
            line["line"]
        );
        edits
            .iter()
            .rfind(|(step, _)| step.starts_with(&place))
            .unwrap()
            .1
    });
    Times {
        answers: others.iter().map(|(_, time)| time).sum(),
        trial_edit: median(unnoticed),
    }
}
