//! A run through `run-sitl`, against the same test by hand in a clone that is set up.
//!
//! Each run first adds a comment to the test's file, so that neither side can answer from a cache.

use crate::measure::{milliseconds, row, shell, side_by_side};
use crate::support::{Run, TestEnv};
use std::cell::Cell;
use std::io::Write;
use std::path::Path;

const FURTHER_RUNS: usize = 4;
const ROUNDS: usize = 5;
const TARGET_BRANCH: &str = "draftbox-bench";

pub struct Case<'a> {
    /// The benchmark detaches its head, and leaves a branch in it.
    pub clone: &'a str,
    pub target: &'a str,
    /// From the repository's root.
    pub test_file: &'a str,
    /// A shell command that runs that file.
    pub by_hand: &'a str,
}

pub fn run(case: &Case) {
    let mut env = TestEnv::new();
    env.use_real_registries();
    let bench = Bench {
        case,
        env,
        comments: 0.into(),
    };
    let start = bench.shell("git rev-parse HEAD");
    let commit = |age: usize| format!("{}~{age}", start.trim());

    let first = bench.through_host(&commit(ROUNDS), 1);
    println!("The first review, to its first run: {first:.0} ms");
    bench.by_hand(&commit(ROUNDS));

    // Each is of the next commit, so its merge base is new too.
    let later = side_by_side(ROUNDS, |round| {
        let head = commit(ROUNDS - 1 - round);
        (bench.through_host(&head, 1), bench.by_hand(&head))
    });
    row(
        "A later review, to its first run / by hand",
        later,
        "ms",
        ratio_for(1.0, 3000.0, later.1),
    );

    // The difference between a program with one run and one with more is what those more cost.
    let head = commit(0);
    let further = side_by_side(ROUNDS, |_| {
        let more = bench.through_host(&head, FURTHER_RUNS + 1) - bench.through_host(&head, 1);
        (more / FURTHER_RUNS as f64, bench.by_hand(&head))
    });
    row(
        "A further run / by hand",
        further,
        "ms",
        ratio_for(1.2, 300.0, further.1),
    );
}

/// A target of `factor` times the baseline, plus `allowance`, as one ratio.
fn ratio_for(factor: f64, allowance: f64, baseline: f64) -> f64 {
    ((factor + allowance / baseline) * 100.0).round() / 100.0
}

struct Bench<'a> {
    case: &'a Case<'a>,
    env: TestEnv,
    comments: Cell<usize>,
}

impl Bench<'_> {
    fn new_comment(&self) -> String {
        let number = self.comments.replace(self.comments.get() + 1);
        let mark = if self.case.test_file.ends_with(".py") {
            "#"
        } else {
            "//"
        };
        format!("{mark} {number}\n")
    }

    fn shell(&self, script: &str) -> String {
        shell(self.case.clone, script)
    }

    /// All of `host run`, which includes compiling the program.
    fn through_host(&self, head: &str, runs: usize) -> f64 {
        let Case {
            target, test_file, ..
        } = self.case;
        let comments: Vec<_> = (0..runs).map(|_| self.new_comment()).collect();
        let statements = format!(
            "for comment in {comments:?} {{
                let request = Sitl::new({target:?}).test({test_file:?}).append({test_file:?}, comment);
                assert_eq!(run_sitl(request)?.outcome, SitlOutcome::Passed);
            }}"
        );
        let program = self.env.write("p.rs", TestEnv::program(&statements));
        // Builds are shared only along one target branch.
        self.shell(&format!("git branch --force {TARGET_BRANCH} {head}~1"));
        let range = format!("{TARGET_BRANCH}..{head}");
        let mut host = self
            .env
            .host(&["run", "--prove", program.to_str().unwrap(), &range]);
        milliseconds(|| host.current_dir(self.case.clone).exits(0))
    }

    fn by_hand(&self, head: &str) -> f64 {
        self.shell(&format!("git checkout --quiet --detach {head}"));
        let path = Path::new(self.case.clone).join(self.case.test_file);
        let original = std::fs::read(&path).unwrap();
        let mut file = std::fs::File::options().append(true).open(&path).unwrap();
        file.write_all(self.new_comment().as_bytes()).unwrap();
        let time = milliseconds(|| self.shell(self.case.by_hand));
        std::fs::write(&path, original).unwrap();
        time
    }
}
