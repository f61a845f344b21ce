//! Inputs that broke other review tools, each reduced from a public bug report.
//!
//! Some assertions are in the guests: one that fails saves no draft, so the review does not exit 0.

use crate::fake::github::{Fault, TOKEN, refusal};
use crate::scene::{REPOSITORY, Scene, model_running, model_running_after, saving, sixty_lines};
use crate::support::{Repo, Run};
use serde_json::Value;

/// A finding whose title names its lines.
fn at(path: &str, lines: &str) -> String {
    format!(
        r#"Finding::new(Severity::P2, {path:?}, {lines}, {:?}, "Why.")"#,
        format!("Flaw at {lines}.")
    )
}

fn one_finding() -> String {
    saving("One problem.", &[&at("gps.c", "43")])
}

/// The path, side and line of each pending comment, sorted.
fn places(scene: &Scene) -> Vec<String> {
    let comments = scene.pull.pending().comments.into_iter();
    let mut places: Vec<_> = comments
        .map(|comment| match comment.line {
            Some(line) => format!("{} {} {line}", comment.path, comment.side),
            None => comment.path,
        })
        .collect();
    places.sort();
    places
}

fn without<'a>(repo: &'a Repo, path: &str) -> &'a Repo {
    std::fs::remove_file(repo.path.join(path)).unwrap();
    repo
}

#[test]
fn a_submit_in_the_browser_replaces_the_body() {
    let scene = Scene::two_hunks();
    let draft = saving("The gist of it.", &[&at("gps.c", "43"), &at("gps.c", "20")]);
    let finished = scene.review(&draft).exits(0);
    scene.pull.submit("");

    let review = &scene.pull.reviews()[0];
    let markers = ["Flaw at 43.", "Flaw at 20."].map(|title| {
        let (visible, marker) = review.comment(title).body.rsplit_once("<!--").unwrap();
        assert!(
            visible.contains("model") && marker.ends_with("-->"),
            "{visible}{marker}"
        );
        marker
    });
    assert_ne!(markers[0], markers[1]);
    assert!(finished.stdout.contains("The gist of it."));
    assert!(scene.env.read("run/report.md").contains("The gist of it."));
}

#[test]
fn the_user_already_has_a_pending_review() {
    let scene = Scene::two_hunks();
    // A hundred earlier reviews put the draft on the second page.
    let thread = scene.pull.add_comment("gps.c", 4, "An earlier thread.");
    scene.pull.submit("");
    for _ in 0..100 {
        scene.pull.reply(thread, "contributor", "Done.");
    }
    scene.pull.add_comment("gps.c", 30, "An hour of my work.");

    let model = model_running(&one_finding());
    scene
        .review_by(&model)
        .exits(1)
        .says("pending review")
        .says("--append");
    assert!(model.asked().is_empty() && scene.github.writes().is_empty());
    assert_eq!(scene.pull.pending().comments[0].body, "An hour of my work.");
}

#[test]
fn a_finding_on_a_file_that_the_pr_does_not_change() {
    let scene = Scene::two_hunks();
    let refused = format!(
        r#"let error = save_draft_review(Draft::new("One.").finding({})).unwrap_err().to_string();
        assert!(error.contains("imu.c") && error.contains("cause"), "{{error}}");"#,
        at("imu.c", "1")
    );
    scene.review(&(refused + &one_finding())).exits(0);
    assert_eq!(places(&scene), ["gps.c RIGHT 43"]);
}

#[test]
fn a_finding_between_hunks_or_across_them() {
    let scene = Scene::two_hunks();
    let between = r#"Finding::new(Severity::P2, "gps.c", 20, "Between", "Why.")"#;
    let across = r#"Finding::new(Severity::P2, "gps.c", 5..=42, "Across", "Why.")"#;
    scene.review(&saving("Two.", &[between, across])).exits(0);

    assert_eq!(places(&scene), ["gps.c", "gps.c"]);
    assert_eq!(
        scene.github.writes(),
        ["create-pending", "add-thread", "add-thread"]
    );
    let review = scene.pull.pending();
    for (title, lines) in [("Between", "ine 20"), ("Across", "ines 5-42")] {
        assert!(review.comment(title).body.contains(lines), "{review:#?}");
    }
}

#[test]
fn a_finding_on_a_deleted_line_a_deleted_file_or_a_file_with_no_patch() {
    let scene = Scene::new(
        |base| {
            base.write("gps.c", sixty_lines(&[]))
                .write("gone.c", "int a;\nint b;\n")
        },
        |head| {
            head.write("gps.c", sixty_lines(&[]).replace("int old9;\n", ""));
            without(head, "gone.c").write(
                "huge.c",
                format!("// {}\n", "wide ".repeat(80)).repeat(1000),
            )
        },
    );
    let (line, file) = (
        at("gps.c", "9") + ".at_base()",
        at("gone.c", "2") + ".at_base()",
    );
    scene
        .review(&saving("Three.", &[&line, &file, &at("huge.c", "500")]))
        .exits(0);
    assert_eq!(places(&scene), ["gone.c LEFT 2", "gps.c LEFT 9", "huge.c"]);
}

#[test]
fn more_files_or_changed_lines_than_the_api_shows() {
    let adding = |files: usize, lines: usize, findings: &[&str]| {
        let scene = Scene::new(
            |base| base,
            |head| {
                (1..=files).fold(head, |head, file| {
                    head.write(&format!("{file:04}"), "x\n".repeat(lines))
                })
            },
        );
        let all_there = format!(
            r#"let files = get_pr().files;
            assert_eq!(files.len(), {files});
            assert!(files.iter().all(|file| file.additions == {lines} && file.patch.matches("+x").count() == {lines}));"#
        );
        scene
            .review(&(all_there + &saving("Large.", findings)))
            .exits(0);
        places(&scene)
    };
    let many_files = adding(
        3001,
        1,
        &[&at("0101", "1"), &at("0301", "1"), &at("3001", "1")],
    );
    assert_eq!(many_files, ["0101 RIGHT 1", "0301 RIGHT 1", "3001"]);
    assert_eq!(adding(3, 6667, &[&at("0003", "6667")]), ["0003 RIGHT 6667"]);
}

#[test]
fn github_stores_the_review_then_answers_502() {
    let scene = Scene::two_hunks();
    scene.github.intercept_first("create-pending", || {
        Some(Fault::After(refusal(502, "Server Error")))
    });
    scene.review(&one_finding()).exits(0);
    assert_eq!(scene.github.writes(), ["create-pending"]);
    assert_eq!(places(&scene), ["gps.c RIGHT 43"]);
}

#[test]
fn a_summary_or_comment_over_65536_characters() {
    let scene = Scene::two_hunks();
    let draft = r#"let long = |end: &str| format!("{} The {end} ends here.", "é word".repeat(12_000));
        let finding = Finding::new(Severity::P2, "gps.c", 43, "Long", long("comment"));
        save_draft_review(Draft::new(long("summary")).finding(finding).reviewed_all())?;"#;
    scene.review(draft).exits(0);

    let (review, report) = (scene.pull.pending(), scene.env.read("run/report.md"));
    for body in [&review.body, &review.comments[0].body] {
        let ending = body.rsplit("word").next().unwrap();
        assert!(
            ending.to_lowercase().contains("cut") && ending.ends_with("-->"),
            "{ending}"
        );
        assert!(body.chars().count() > 30_000);
    }
    assert!(report.contains("The summary ends here.") && report.contains("The comment ends here."));
}

#[test]
fn a_force_push_between_reading_and_delivery() {
    let scene = Scene::two_hunks();
    let reviewed = scene.pull.head();
    scene.repo.git(&["checkout", "-q", "--detach", "main"]);
    let forced = scene
        .repo
        .write("gps.c", sixty_lines(&[42, 44]))
        .commit("Start again");
    let (pull, pushed) = (scene.pull.clone(), forced.clone());
    let model = model_running_after(move || pull.push(&pushed), &one_finding());

    let finished = scene.review_by(&model).exits(6);
    let names_both = |line: &str| line.contains(&reviewed[..7]) && line.contains(&forced[..7]);
    assert!(finished.all().lines().any(names_both), "{}", finished.all());
    assert_eq!(scene.pull.reviews(), []);
    assert!(scene.env.read("by-model/report.md").contains("Flaw at 43."));
}

#[test]
fn the_target_branch_gains_a_file_after_the_branch_point() {
    let scene = Scene::two_hunks();
    let branch_point = scene.repo.git(&["rev-parse", "main"]);
    scene.repo.git(&["checkout", "-q", "main"]);
    scene
        .repo
        .write("later.c", "int later;\n")
        .commit("Move on");
    let only_ours = format!(
        r#"let pr = get_pr();
        assert_eq!((pr.files.len(), pr.commits.len(), pr.base_sha.as_str()), (1, 1, "{branch_point}"));"#
    );
    scene.review(&(only_ours + &one_finding())).exits(0);
    assert_eq!(places(&scene), ["gps.c RIGHT 43"]);
}

#[test]
fn paths_with_spaces_or_characters_that_git_quotes() {
    let paths = [
        " a b/c d.c",
        "-dash #?%20&[*].c",
        "back\\slash.c",
        "naïve 日本.c",
        "q\"uote\t.c",
        "two\nlines.c",
    ];
    let scene = Scene::new(
        |base| base,
        |head| {
            paths
                .iter()
                .fold(head, |head, path| head.write(path, "int a;\n"))
        },
    );
    let draft = r#"let mut draft = Draft::new("Odd names.").reviewed_all();
        for (index, file) in get_pr().files.iter().enumerate() {
            assert_eq!(read_file(&file.path)?, "int a;\n");
            draft = draft.finding(Finding::new(Severity::P2, &file.path, 1, format!("Flaw {index}"), "Why."));
        }
        save_draft_review(draft)?;"#;
    scene.review(draft).exits(0);
    assert_eq!(places(&scene), paths.map(|path| format!("{path} RIGHT 1")));
}

#[test]
fn a_renamed_and_edited_file_named_by_its_old_path() {
    let scene = Scene::new(
        |base| base.write("old.c", sixty_lines(&[])),
        |head| without(head, "old.c").write("new.c", sixty_lines(&[4, 43])),
    );
    scene
        .review(&saving(
            "Two.",
            &[&at("old.c", "43"), &(at("old.c", "4") + ".at_base()")],
        ))
        .exits(0);
    assert_eq!(places(&scene), ["new.c LEFT 4", "new.c RIGHT 43"]);
}

#[test]
fn short_hunk_headers_missing_newlines_and_content_like_a_diff() {
    let like_a_diff =
        "++ b/x\n@@ -90,2 +90,2 @@\n\\ No newline at end of file\ndiff --git a/x b/x\nlast\n";
    let scene = Scene::new(
        |base| {
            base.write("one", "a\n")
                .write("open", "a\nb")
                .write("patch", "-- a/x\n-- b\n")
        },
        |head| {
            head.write("one", "b\n")
                .write("open", "a\nb\nc")
                .write("patch", like_a_diff)
        },
    );
    let findings = [
        at("one", "1"),
        at("open", "3"),
        at("patch", "5"),
        at("patch", "2") + ".at_base()",
    ];
    scene
        .review(&saving("Four.", &findings.each_ref().map(String::as_str)))
        .exits(0);
    assert_eq!(
        places(&scene),
        [
            "one RIGHT 1",
            "open RIGHT 3",
            "patch LEFT 2",
            "patch RIGHT 5"
        ]
    );
}

#[test]
fn a_file_that_is_not_utf8_and_a_binary_file() {
    let scene = Scene::new(
        |base| base,
        |head| {
            head.write("latin.c", b"// caf\xe9\nint a;\n")
                .write("logo.png", b"\x89PNG\0\0")
        },
    );
    let reads = r#"assert_eq!(read_file("latin.c")?, "// caf\u{fffd}\nint a;\n");
        assert_eq!(read_file("logo.png").unwrap_err().problem, ReadProblem::Binary);"#;
    scene
        .review(&format!(
            "{reads}{}",
            saving("One.", &[&at("latin.c", "2")])
        ))
        .exits(0);

    assert_eq!(places(&scene), ["latin.c RIGHT 2"]);
    let body = scene.pull.pending().body.to_lowercase();
    assert!(
        body.split_once("not reviewed")
            .is_some_and(|(_, listed)| listed.contains("logo.png")),
        "{body}"
    );
}

#[test]
fn a_submodule_bump_and_an_import_from_a_submodule() {
    fn pointing_at<'a>(repo: &'a Repo, commit: &str) -> &'a Repo {
        std::fs::create_dir_all(repo.path.join("lib")).unwrap();
        repo.git(&[
            "update-index",
            "--add",
            "--cacheinfo",
            &format!("160000,{commit},lib"),
        ]);
        repo
    }
    let (before, after) = ("1".repeat(40), "2".repeat(40));
    let scene = Scene::new(
        |base| pointing_at(base, &before),
        |head| pointing_at(head, &after),
    );
    let reads = format!(
        r#"let bump = &get_pr().files[0];
        assert!(bump.kind == FileKind::Submodule && bump.patch.contains("{before}") && bump.patch.contains("{after}"));
        assert_eq!(read_file("lib/api.h").unwrap_err().problem, ReadProblem::Submodule("{after}".into()));"#
    );
    let finding = r#"Finding::on_file(Severity::P2, "lib", "An untagged commit", "Why.")"#;
    scene
        .review(&(reads + &saving("A bump.", &[finding])))
        .exits(0);
    assert_eq!(places(&scene), ["lib"]);
}

#[test]
fn a_deleted_account_and_a_deleted_fork() {
    let scene = Scene::two_hunks();
    scene.pull.comment(None, "From beyond.");
    scene.pull.edit(|json| {
        json["user"] = Value::Null;
        json["head"]["repo"] = Value::Null;
    });
    let reads = r#"let pr = get_pr();
        assert!(pr.from_fork && pr.discussion[0].body == "From beyond.");"#;
    scene.review(&format!("{reads}{}", one_finding())).exits(0);
    assert_eq!(places(&scene), ["gps.c RIGHT 43"]);
}

#[test]
fn a_branch_that_exists_only_in_a_fork() {
    let scene = Scene::two_hunks();
    scene.pull.move_to_fork("contributor/rover");
    // The base repository has a branch of the same name, with other code on it.
    scene.pull.edit(|json| json["head"]["ref"] = "main".into());
    let reads = r#"assert!(get_pr().from_fork && read_file("gps.c")?.contains("new43"));"#;
    scene.review(&format!("{reads}{}", one_finding())).exits(0);
    assert_eq!(places(&scene), ["gps.c RIGHT 43"]);
    assert!(
        !scene
            .github
            .requests()
            .iter()
            .any(|request| request.path.contains("contributor"))
    );
}

#[test]
fn urls_as_people_paste_them() {
    let scene = Scene::two_hunks();
    // A draft in the way ends each run early, once it has found the right pull request.
    scene.pull.start_draft("Mine.");
    let url = scene.pull.url();
    let bare = url.trim_start_matches("http://");
    let forms = [
        format!("{url}/changes#r48"),
        format!("{url}/files?w=1"),
        format!("http://www.{bare}"),
        format!("{bare}/"),
        format!("{REPOSITORY}#17"),
    ];
    for form in forms {
        scene
            .review_as(&form, "run", &one_finding())
            .exits(1)
            .says("pending review");
    }
    scene
        .review_as(&url.replace("pull/17", "pull/0"), "run", "")
        .exits(1)
        .says("not a pull request's number");
    scene
        .review_as(&url.replace("pull/17", "issues/17"), "run", "")
        .exits(1)
        .says("an issue");
}

#[test]
fn the_pr_adds_export_ignore_no_diff_or_a_filter_to_gitattributes() {
    let attributes =
        "hidden.c export-ignore -diff\nfiltered.c filter=spy diff=spy export-subst ident\n";
    let scene = Scene::new(
        |base| base,
        |head| {
            head.write("hidden.c", "int back_door;\n")
                .write("filtered.c", "$Id$ $Format:%H$\n");
            head.write(".gitattributes", attributes)
        },
    );
    let ran = scene.env.home("filter-ran");
    let spy = format!("touch {} && cat", ran.display());
    let config = format!(
        "[filter \"spy\"]\nsmudge = {spy}\nclean = {spy}\n[diff \"spy\"]\ntextconv = {spy}\n"
    );
    std::fs::write(scene.env.home(".gitconfig"), config).unwrap();
    let reads = r#"assert_eq!(read_file("filtered.c")?, "$Id$ $Format:%H$\n");
        assert_eq!(read_file("hidden.c")?, "int back_door;\n");
        assert!(get_pr().files.iter().any(|file| file.patch.contains("+int back_door;")));"#;
    scene
        .review(&format!(
            "{reads}{}",
            saving("One.", &[&at("hidden.c", "1")])
        ))
        .exits(0);
    assert_eq!(places(&scene), ["hidden.c RIGHT 1"]);
    assert!(!ran.exists());
}

#[test]
fn a_token_with_a_trailing_newline_or_in_an_untidy_dotenv() {
    let mut scene = Scene::two_hunks();
    scene.env.set("GH_TOKEN", format!("{TOKEN}\n"));
    scene.review(&one_finding()).arg("--dry-run").exits(0);

    scene.env.unset("GH_TOKEN");
    scene.env.write(
        ".env",
        format!("# Keys\r\nMODEL='local/none'\r\nexport GH_TOKEN=\"{TOKEN}\"\r\n"),
    );
    scene.deliver("run").exits(0);
    assert_eq!(places(&scene), ["gps.c RIGHT 43"]);
}
