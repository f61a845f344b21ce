//! What a model reads before its first turn.

use crate::scene::{REPOSITORY, Scene, model_running, saving};
use crate::support::Run;

fn first_message(scene: &Scene) -> String {
    let model = model_running(&saving("Fine.", &[]));
    scene.review_by(&model).exits(0);
    model.asked()[0].first.clone()
}

#[test]
fn code_comes_first_with_its_whole_function_and_its_unchanged_callers() {
    let code = |last: u32| {
        let steps: String = (1..=20)
            .map(|step| format!("    step({step});\n"))
            .collect();
        format!(
            "fn other() {{}}\nfn top_speed() -> u32 {{\n{steps}    {last}\n}}\nimpl A {{\n    fn new() {{ {last} }}\n}}\n"
        )
    };
    let scene = Scene::new(
        |base| {
            base.write("z.rs", code(1)).write(
                "nav.rs",
                "use z::top_speed;\nfn a() { top_speed(); B::new(); }\n",
            )
        },
        |head| {
            head.write("z.rs", code(2))
                .write("a.md", "Docs")
                .write("b.snap", "Snap")
                .write("tests/c.rs", "fn c() { top_speed(); }")
        },
    );
    let first = first_message(&scene);
    assert!(
        ["=== z.rs", "=== tests/c.rs", "=== b.snap", "=== a.md"]
            .map(|heading| first.find(heading).unwrap())
            .is_sorted()
    );
    assert!(
        first.contains("2  fn top_speed() -> u32 {\n3      step(1);")
            && !first.contains("fn other"),
        "{first}"
    );
    assert!(
        first.contains("top_speed (1 of 1):\n  nav.rs:2:") && !first.contains("A::new"),
        "{first}"
    );
}

#[test]
fn a_moved_block_and_a_repeated_edit_are_shown_once() {
    let block: String = (1..=8)
        .map(|line| format!("int moved_statement_{line};\n"))
        .collect();
    let each = |repo: &crate::support::Repo, text: &str| {
        ["c.c", "d.c", "e.c"].map(|path| _ = repo.write(path, text))
    };
    let scene = Scene::new(
        |base| {
            each(base, "old_call();\n");
            base.write("a.c", format!("int a;\n{block}"))
                .write("b.c", "int b;\n")
        },
        |head| {
            each(head, "new_call();\n");
            head.write("a.c", "int a;\n")
                .write("b.c", format!("int b;\n{block}"))
        },
    );
    let first = first_message(&scene);
    assert_eq!(
        ["moved_statement_3", "new_call", "the same edit as at c.c:1"]
            .map(|text| first.matches(text).count()),
        [1, 1, 2],
        "{first}"
    );
    assert!(first.contains("[a.c:2-9 of the base moved, unchanged, to b.c:2-9]"));
}

#[test]
fn closed_issues_and_the_last_commits_come_as_untrusted_text_and_deepen_no_fetch() {
    let scene = Scene::new(
        |base| {
            base.write("gps.c", "int a;\n")
                .commit("Guard against a wrap");
            base.write("gps.c", "int b;\n").commit("Rename");
            base.write("other", "")
        },
        |head| head.write("gps.c", "int c;\n"),
    );
    for (number, body, now_in) in [
        (3, "It wraps at night.", REPOSITORY),
        (4, "Moved and private.", "acme/secret"),
        (5, "Only mentioned.", REPOSITORY),
    ] {
        scene.github.open_issue(REPOSITORY, number, body, now_in);
    }
    scene.pull.edit(|json| {
        json["body"] = "Fixes #3, closes #4, closes #9, closes acme/secret#5. See #5.".into()
    });
    let first = first_message(&scene);
    for text in ["It wraps at night.", "Guard against a wrap"] {
        let before = &first[..first.find(text).expect(text)];
        assert!(before.rfind("<untrusted-") > before.rfind("</untrusted-"));
    }
    assert!(!first.contains("Moved and private") && !first.contains("Only mentioned"));
    assert_eq!(
        crate::scene::files_holding(&scene.env.home(".cache/draftbox/git"), "")
            .iter()
            .filter(|file| file.ends_with("shallow"))
            .count(),
        1
    );

    let model = model_running(&saving("Fine.", &[]));
    let mut local = scene.env.host(&[
        "review",
        "HEAD~1..HEAD",
        "--preset",
        "quick",
        "--model",
        "local/fake",
    ]);
    local
        .current_dir(&scene.repo.path)
        .env("LOCAL_MODEL_URL", model.base_url("local"))
        .exits(0);
    assert!(model.asked()[0].first.contains("Test: Rename"));
}

#[test]
fn only_the_target_branchs_attributes_make_a_file_generated() {
    let minified = |name: &str| format!("var {name}=1;").repeat(500);
    let scene = Scene::new(
        |base| {
            base.write(
                ".gitattributes",
                "gen/** linguist-generated\ngen/own.c -linguist-generated\r\n",
            )
            .write("lib/.gitattributes", "*.c linguist-vendored=true\n")
            .write("bundle.js", minified("a"))
        },
        |head| {
            head.write(".gitattributes", "* linguist-generated\n")
                .write("bundle.js", minified("b"));
            ["gen/a.c", "gen/own.c", "lib/deep/b.c", "main.c"]
                .iter()
                .fold(head, |repo, path| repo.write(path, format!("// {path}")))
        },
    );
    let first = first_message(&scene);
    let shown = [
        "gen/a.c",
        "lib/deep/b.c",
        "bundle.js",
        "gen/own.c",
        "main.c",
    ]
    .map(|path| first.contains(&format!("=== {path}")));
    assert_eq!(shown, [false, false, false, true, true]);
}

#[test]
fn a_full_review_asks_for_more_and_reuses_no_other() {
    let scene = Scene::two_hunks();
    let asks_for_more = |flags: &[&str]| {
        let model = model_running(&saving("Fine.", &[]));
        scene
            .by_panel(&model)
            .args(["--preset", "quick"])
            .args(flags)
            .exits(0);
        model
            .asked()
            .first()
            .map(|asked| asked.first.contains("asks for a full review"))
    };
    assert_eq!(
        [&[][..], &["--full"], &["--full"]].map(asks_for_more),
        [Some(false), Some(true), None]
    );
}
