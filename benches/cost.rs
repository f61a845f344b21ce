//! Cost that grows with the change, and not with the repository.

use crate::fake::model::cache::PromptCache;
use crate::fake::model::{FakeModel, Reply};
use crate::measure::{median, milliseconds, row, side_by_side};
use crate::scene::{Scene, finding, saving, script, sixty_lines};
use crate::support::{Repo, Run, TestEnv};
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

pub fn run(repository: &str) {
    fetched_bytes(repository);
    run_folder();
    diff_time();
    first_request();
    cache_share();
}

fn megabytes_in(folder: &Path) -> f64 {
    let files = walkdir::WalkDir::new(folder)
        .into_iter()
        .flatten()
        .filter(|entry| entry.file_type().is_file());
    files
        .map(|entry| entry.metadata().unwrap().len() as f64 / 1e6)
        .sum()
}

/// The pull request starts at the target's tip, and then 200 commits before it.
fn fetched_bytes(repository: &str) {
    for start in ["main", "main~200"] {
        let scene = Scene::two_hunks();
        let source = std::fs::canonicalize(repository).unwrap();
        scene
            .repo
            .git(&["fetch", "-q", source.to_str().unwrap(), "+HEAD:main"]);
        scene.repo.git(&["checkout", "-q", "-f", "--detach", start]);
        scene.pull.push(
            &scene
                .repo
                .write("one-line.txt", "One line.\n")
                .commit("One line"),
        );
        scene
            .review(&saving("Fine.", &[]))
            .arg("--dry-run")
            .exits(0);
        scene
            .env
            .command("git")
            .args([
                "clone",
                "-q",
                "--bare",
                "--depth=1",
                &format!("file://{}", scene.repo.path.display()),
                "tree",
            ])
            .exits(0);
        let sizes = (
            megabytes_in(&scene.env.home(".cache/draftbox/git")),
            megabytes_in(&scene.env.path("tree/objects")),
        );
        row(
            &format!("Fetched for one line on {start} / the packed tree"),
            sizes,
            "MB",
            1.5,
        );
    }
}

fn run_folder() {
    let scene = Scene::new(
        |base| base.write("yarn.lock", "# yarn lockfile v1\n"),
        |head| {
            (0..9).for_each(|file| {
                _ = head.write(&format!("src/{file}.c"), sixty_lines(&[]).repeat(100))
            });
            head.write("gps.c", sixty_lines(&[]).repeat(100)).write(
                "yarn.lock",
                "# checksum 0123456789abcdef01\n".repeat(170_000),
            )
        },
    );
    let model = FakeModel::start(script(&[(
        "primary",
        saving("Found.", &[&finding("P1", 43, "Wraps")]),
    )]));
    let summary = scene
        .by_panel(&model)
        .args(["--out", "run"])
        .exits(0)
        .json();
    let diff = scene.repo.git(&["diff", "main", "HEAD"]).len() as f64 / 1e6;
    let passes = summary["passes"].as_array().unwrap().len();
    row(
        &format!("A run's folder, with {passes} passes / its diff"),
        (megabytes_in(&scene.env.path("run")), diff),
        "MB",
        5.0,
    );
}

type MakeLine = fn(u32) -> String;

/// The whole of `host run` against the whole of `git diff`.
fn diff_time() {
    let random = |seed, line: MakeLine| {
        let mut random = fastrand::Rng::with_seed(seed);
        (0..100_000)
            .map(|_| line(random.u32(..)))
            .collect::<String>()
    };
    let kinds: [(&str, MakeLine); 4] = [
        ("all new", |number| format!("row {number}\n")),
        ("like code", |number| {
            [
                "}\n".into(),
                "\n".into(),
                format!("call({number});\n"),
                format!("x = {};\n", number % 5000),
            ][number as usize % 4]
                .clone()
        }),
        ("20 distinct", |number| format!("row {}\n", number % 20)),
        ("1,000 distinct", |number| {
            format!("row {}\n", number % 1000)
        }),
    ];
    for (kind, line) in kinds {
        let env = TestEnv::new();
        let repo = Repo::init(&env.path("clone"));
        repo.write("data.txt", random(1, line)).commit("Start");
        repo.write("data.txt", random(2, line)).commit("Rewrite");
        env.write("p.rs", TestEnv::program(""));
        let ours = || {
            env.host(&["run", "../p.rs", "HEAD~1..HEAD"])
                .current_dir(&repo.path)
                .exits(0)
        };
        ours();
        let times = side_by_side(5, |_| {
            (
                milliseconds(ours),
                milliseconds(|| repo.git(&["diff", "HEAD~1", "HEAD"])),
            )
        });
        row(
            &format!("100,000 lines rewritten, {kind} / git diff"),
            times,
            "ms",
            3.0,
        );
    }
}

fn first_request() {
    let [without, with] = [0, 40].map(|headers| {
        let scene = Scene::new(
            |base| base.write("gps.c", "int update(void) { return 0; }\n"),
            |head| {
                for header in 0..headers {
                    let line = |number| {
                        format!("static inline int f{header}_{number}(int x) {{ return x + {number}; }}\n")
                    };
                    head.write(&format!("third_party/{header}.h"), (0..21_500).map(line).collect::<String>());
                }
                head.write("gps.c", "int update(void) { return 1; }\n")
            },
        );
        let asked_at = Arc::new(Mutex::new(Instant::now()));
        let noted = asked_at.clone();
        let model = FakeModel::start(move |_| {
            *noted.lock().unwrap() = Instant::now();
            Reply::Status(400)
        });
        // The first run fetches and builds the SDK. Only the parser's cache is dropped after it.
        let times = (0..4).map(|_| {
            let _ = std::fs::remove_dir_all(scene.env.home(".cache/draftbox/symbols"));
            let started = Instant::now();
            scene.review_by(&model).exits(2);
            (*asked_at.lock().unwrap() - started).as_secs_f64() * 1000.0
        });
        median(times.collect::<Vec<_>>().into_iter().skip(1))
    });
    row(
        "More time to the first request with 40 headers / 2 s",
        (with - without, 2000.0),
        "ms",
        1.0,
    );
}

fn cache_share() {
    for provider in ["anthropic", "openai", "openrouter"] {
        let mut scene = Scene::new(
            |base| base,
            |head| head.write("gps.c", format!("// {}\n", "word ".repeat(19)).repeat(1000)),
        );
        let cache = Arc::new(PromptCache::default());
        let (served, usual) = (
            cache.clone(),
            script(&[("primary", saving("Found.", &[&finding("P1", 43, "Wraps")]))]),
        );
        let model = FakeModel::start(move |asked| {
            served.take(asked, Duration::from_millis(500));
            usual(asked)
        });
        model.connect(&mut scene.env, provider);
        scene.env.host(&["review", &scene.pull.url()]).exits(0);
        row(
            &format!("Input not read from the cache, {provider} / all"),
            (100.0 * (1.0 - cache.share_read()), 100.0),
            "% ",
            0.4,
        );
    }
}
