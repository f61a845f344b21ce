//! What a model is shown, and what the review then claims.

use crate::fake::model::{FakeModel, Reply};
use crate::scene::{Scene, first_asked, pass_of, saving, script, sixty_lines};
use crate::support::{Repo, Run, TestEnv, make_executable};

fn lfs_pointer(size: u32) -> String {
    format!("version https://git-lfs.github.com/spec/v1\noid sha256:{size:064}\nsize {size}\n")
}

#[test]
fn every_pass_knows_each_change_that_has_no_lines_or_is_held_back() {
    let scene = Scene::new(
        |base| {
            base.write("model.bin", lfs_pointer(1))
                .write("run.sh", "ls\n")
                .write("dos.txt", "a\n")
                .write("go.sum", "a.io/a v1.0.0 h1:a\n")
        },
        |head| {
            head.write("model.bin", lfs_pointer(2))
                .script("run.sh", "ls\n")
                .write("dos.txt", "a\r\n")
                .write("go.sum", "a.io/a v1.1.0 h1:b\n");
            head.write("__init__.py", "")
                .write("logo.png", "\0")
                .write("gps.c", "int a;\n")
        },
    );
    let model = FakeModel::start(script(&[]));
    let printed = scene
        .env
        .host(&["review", &scene.pull.url(), "--model", "local/fake"])
        .env("LOCAL_MODEL_URL", model.base_url("local"))
        .exits(0)
        .stdout;
    assert!(
        printed.starts_with("No findings (4 of 7 changed files reviewed)"),
        "{printed}"
    );
    for first in ["primary", "cold"].map(|pass| first_asked(&model, pass).first) {
        for (path, fact) in [
            ("model.bin", "held back, Git LFS pointer"),
            ("go.sum", "held back, lock file"),
            ("logo.png", "held back, binary"),
            ("run.sh", "to 100755 (executable)"),
            ("dos.txt", "line ends LF to CRLF"),
            ("__init__.py", "empty"),
        ] {
            assert!(
                first
                    .lines()
                    .any(|line| line.contains(path) && line.contains(fact)),
                "{path} in {first}"
            );
        }
        assert!(!first.contains("oid sha256"));
    }
    assert!(
        scene
            .pull
            .pending()
            .body
            .lines()
            .next()
            .unwrap()
            .contains("4 of 7 changed files")
    );
}

#[test]
fn source_that_does_not_look_like_text_is_shown_and_can_be_read_and_quoted() {
    let utf_16: Vec<_> = "\u{feff}Remove-Item C:\\\r\n"
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let notebook = |code: &str| {
        format!(
            "{{\n \"outputs\": [{{\"image/png\": \"{}\"}}],\n \"source\": [\"{code}\"]\n}}\n",
            code.replace(' ', "").repeat(60_000)
        )
    };
    let scene = Scene::new(
        |base| base.write("plot.ipynb", notebook("old code")),
        |head| {
            head.write("run.js", "// \0\nsteal();\n")
                .write("wipe.ps1", &utf_16)
                .write("plot.ipynb", notebook("new code"));
            head.write(
                "padded.py",
                ["#".as_bytes(), &[0; 9000], b"\nhidden()\n"].concat(),
            )
            .write("turned.c", "/* \u{202e} */ admin();\n")
        },
    );
    let quoting = r#"Finding::new(Severity::P1, "run.js", 2, "Hides", "Why.").quote(r"// \u{0}")"#;
    let reads = r#"assert!(read_file("wipe.ps1")?.starts_with("Remove-Item") && read_file("run.js")?.contains("steal"));"#;
    let model = FakeModel::start(script(&[(
        "primary",
        reads.to_owned() + &saving("One.", &[quoting]),
    )]));
    let summary = scene
        .by_panel(&model)
        .args(["--preset", "quick"])
        .exits(0)
        .json();

    let first = first_asked(&model, "primary").first;
    for shown in [
        r"+// \u{0}",
        "+steal();",
        r"+Remove-Item C:\",
        "+hidden()",
        r"\u{202e}",
        "new code",
        "base64 left out",
    ] {
        assert!(first.contains(shown), "{shown}");
    }
    assert!(!first.contains("newcodenewcode") && summary["findings"][0]["lines"]["first"] == 1);
    assert!(
        summary["coverage"]
            .as_array()
            .unwrap()
            .iter()
            .all(|file| file["reason"].is_null())
    );
}

#[test]
fn a_long_diff_is_split_and_its_file_counts_only_when_every_part_was_read() {
    let lines: String = (1..=900).map(|line| format!("int line{line};\n")).collect();
    let scene = Scene::new(
        |base| base,
        |head| head.write("big.c", &lines).write("gps.c", "int a;\n"),
    );
    scene
        .env
        .configure("[limits]\nshard-characters = 6000\nprompt-characters = 8000");
    let coverage = |model: &FakeModel| {
        scene
            .by_panel(model)
            .args(["--preset", "quick", "--force"])
            .exits(0)
            .json()["coverage"][0]
            .clone()
    };

    let model = FakeModel::start(script(&[]));
    assert_eq!(coverage(&model)["state"], "reviewed_clean");
    let firsts: String = model
        .asked()
        .into_iter()
        .filter(|asked| asked.turn == 0)
        .map(|asked| asked.first)
        .collect();
    assert!((1..=900).all(|line| {
        firsts
            .matches(&format!("\n{line} +int line{line};\n"))
            .count()
            == 1
    }));
    assert!(firsts.contains("gps.c (added, text, +1 -0): given to another pass"));

    let (usual, skipping) = (
        script(&[]),
        script(&[(
            "primary",
            r#"save_draft_review(Draft::new("Skipped."))?;"#.into(),
        )]),
    );
    let model = FakeModel::start(move |asked| {
        if asked.first.contains("line900;") {
            skipping(asked)
        } else {
            usual(asked)
        }
    });
    assert_eq!(
        coverage(&model)["reason"],
        "only a part of its diff was read"
    );
}

#[test]
fn a_change_that_no_pass_read_is_incomplete_and_is_asked_afresh() {
    let scene = Scene::two_hunks();
    let naming_nothing = r#"save_draft_review(Draft::new("Fine."))?;"#;
    let model = FakeModel::start(script(&[
        ("primary", naming_nothing.into()),
        ("cold", naming_nothing.into()),
    ]));
    let summary = scene
        .by_panel(&model)
        .exits(2)
        .says("no changed file was read")
        .json();
    assert!(
        summary["verdict"].is_null()
            && model
                .asked()
                .last()
                .unwrap()
                .last
                .contains("names no file as reviewed")
    );
    scene
        .review(naming_nothing)
        .exits(2)
        .never_says("No findings");
    assert!(scene.github.writes().is_empty());

    let model = FakeModel::start(script(&[]));
    assert_eq!(
        scene.by_panel(&model).exits(0).json()["verdict"],
        "no_findings"
    );
    assert!(
        model
            .asked()
            .iter()
            .any(|asked| pass_of(asked) == "primary" && asked.turn == 0)
    );
}

#[test]
fn source_that_is_too_large_to_read_is_not_nothing_to_review() {
    let scene = Scene::new(
        |base| base,
        |head| head.write("run.js", "steal();\n".repeat(2_000_000)),
    );
    let model = FakeModel::start(|_| Reply::Drop);
    assert!(
        scene.by_panel(&model).exits(2).json()["coverage"][0]["reason"]
            .as_str()
            .unwrap()
            .contains("too large")
    );
    assert!(model.asked().is_empty());
}

#[test]
fn a_change_with_nothing_to_review_has_no_verdict_and_asks_no_model() {
    let scene = Scene::new(
        |base| base.write("model.bin", lfs_pointer(1)),
        |head| {
            head.write("model.bin", lfs_pointer(2))
                .write("logo.png", "\0")
        },
    );
    let model = FakeModel::start(|_| Reply::Drop);
    for _ in 0..2 {
        let summary = scene.by_panel(&model).exits(0).json();
        assert!(
            summary["verdict"].is_null()
                && summary["status"] == "complete"
                && summary["generation"] == 1
        );
    }
    scene
        .review(&saving("Fine.", &[]))
        .exits(0)
        .says("Nothing to review")
        .says("1 program,");
    assert!(model.asked().is_empty() && scene.github.writes().is_empty());
}

#[test]
fn an_empty_range_points_out_uncommitted_work_and_runs_no_filter() {
    let env = TestEnv::new();
    let repo = Repo::init(&env.path("clone"));
    repo.write("a.c", "int a;\n")
        .write(".gitattributes", "* filter=trap\n")
        .commit("Start");
    let review = || {
        env.host(&["review", "HEAD..HEAD", "--model", "local/none", "--force"])
            .current_dir(&repo.path)
            .exits(0)
    };
    review().says("Nothing to review").never_says("uncommitted");

    let trap = env.write(
        "trap",
        format!("#!/bin/sh\ntouch '{}'\ncat\n", env.path("sprung").display()),
    );
    make_executable(&trap);
    repo.write("a.c", "int b;\n")
        .git(&["config", "filter.trap.clean", trap.to_str().unwrap()]);
    review().says("uncommitted work").never_says("No findings");
    assert!(!env.path("sprung").exists());
}

#[test]
fn a_lone_file_that_is_over_all_the_shards_gets_a_verdict_that_says_so() {
    let scene = Scene::new(
        |base| base,
        |head| head.write("gps.c", sixty_lines(&[]).repeat(30)),
    );
    scene
        .env
        .configure("[limits]\nshard-characters = 6000\nprompt-characters = 8000\nshards = 2");
    scene
        .review_by(&FakeModel::start(script(&[])))
        .exits(0)
        .says("No findings (0 of 1 changed file reviewed, and a part of 1)");
}
