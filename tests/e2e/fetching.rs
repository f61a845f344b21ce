//! What is fetched grows with the change, and not with the repository's history.

use crate::fake::github::{Fault, refusal};
use crate::scene::{Scene, finding, saving, sixty_lines};
use crate::support::{Repo, Run, TestEnv};
use std::fs;

fn cache_of(scene: &Scene) -> Repo {
    let mut folders = fs::read_dir(scene.env.home(".cache/draftbox/git"))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    Repo {
        path: folders.find(|path| path.is_dir()).unwrap(),
    }
}

fn holds(scene: &Scene, commit: &str) -> bool {
    cache_of(scene)
        .command()
        .args(["cat-file", "-e", commit])
        .output()
        .unwrap()
        .status
        .success()
}

/// The pull request has three commits, one of them a merge, and its target has moved on. Returns the first commit.
fn with_history() -> (Scene, String) {
    let scene = Scene::two_hunks();
    let first = scene.repo.git(&["rev-parse", "main"]);
    scene.repo.git(&["checkout", "-q", "main"]);
    let merged = scene.repo.write("imu.c", "int gyro;\n").commit("Rename");
    scene
        .repo
        .write("later.c", "int later;\n")
        .commit("Move on");
    scene
        .repo
        .git(&["checkout", "-q", "--detach", &scene.pull.head()]);
    scene.repo.git(&["merge", "-q", "-m", "Merge", &merged]);
    scene.pull.push(
        &scene
            .repo
            .write("gps.c", sixty_lines(&[43]))
            .commit("Again"),
    );
    (scene, first)
}

const CHECKS_THE_CHANGE: &str = r#"let pr = get_pr();
    assert!(pr.files.len() == 1 && read_base_file("imu.c")? == "int gyro;\n");
    assert!(pr.commits.iter().map(|commit| commit.message.as_str()).eq(["Change\n", "Merge\n", "Again\n"]));"#;

#[test]
fn history_is_fetched_only_when_a_program_asks_for_it() {
    let (scene, first) = with_history();
    scene
        .review(&(CHECKS_THE_CHANGE.to_owned() + &saving("Fine.", &[])))
        .exits(0);
    assert!(!holds(&scene, &first));

    scene.env.configure("extensions.search.gate = 'allow'");
    let asks = r#"assert_eq!(draftbox::ext::search::history("imu.c")?.len(), 2);"#;
    scene
        .review_again(&(asks.to_owned() + &saving("Fine.", &[])))
        .exits(0);
    assert!(holds(&scene, &first));
}

#[test]
fn where_github_cannot_make_the_diff_git_does() {
    let (scene, _) = with_history();
    scene.github.intercept(|request| {
        let needs_the_diff = request.path.contains("/compare/") || request.path.ends_with("/files");
        needs_the_diff.then(|| {
            Fault::Before(refusal(
                422,
                "Sorry, this diff is taking too long to generate.",
            ))
        })
    });
    scene
        .review(&(CHECKS_THE_CHANGE.to_owned() + &saving("One.", &[&finding("P1", 43, "Wraps")])))
        .exits(0)
        .says("cannot make this diff");
    assert_eq!(scene.pull.pending().comment("Wraps").line, None);
}

#[test]
fn a_partial_clone_is_reviewed_and_left_as_it_was() {
    for filter in ["--filter=blob:none", "--filter=tree:0"] {
        let env = TestEnv::new();
        let origin = Repo::init(&env.home("origin"));
        origin.write("src/a.c", "int old;\n").commit("Start");
        origin.write("src/a.c", "int new;\n").commit("Change");
        origin.git(&["config", "uploadpack.allowFilter", "true"]);
        let clone = Repo { path: env.path("") };
        clone.git(&[
            "clone",
            "-q",
            filter,
            &format!("file://{}", origin.path.display()),
            ".",
        ]);
        clone.git(&["config", "remote.origin.url", "../home/origin"]);
        let objects = clone.git(&["count-objects", "-v"]);
        let reads = r#"assert_eq!(read_base_file("src/a.c")?, "int old;\n");"#;
        env.write(
            "p.rs",
            TestEnv::program(&(reads.to_owned() + &saving("Fine.", &[]))),
        );
        env.host(&[
            "review",
            "HEAD~1..HEAD",
            "--program",
            "p.rs",
            "--out",
            "run",
        ])
        .exits(0)
        .says("No findings");
        let caches = fs::read_dir(env.home(".cache/draftbox/git"))
            .unwrap()
            .map(|entry| entry.unwrap().path());
        caches
            .filter(|path| path.is_dir())
            .for_each(|cache| fs::write(cache.join("config"), "[garbage").unwrap());
        env.host(&[
            "review",
            "HEAD~1..HEAD",
            "--program",
            "p.rs",
            "--out",
            "run",
        ])
        .exits(0)
        .says("is rebuilt");
        fs::remove_dir_all(&origin.path).unwrap();
        env.host(&["replay", "run", "--export", "exported"])
            .exits(0);
        assert_eq!(clone.git(&["count-objects", "-v"]), objects);
    }
}

#[test]
fn what_a_killed_process_left_in_the_cache_is_removed() {
    let scene = Scene::two_hunks();
    scene.review(&saving("Fine.", &[])).exits(0);
    let cache = cache_of(&scene);
    let litter = ["objects/pack/tmp_pack_a1", "shallow.lock"];
    let is_gone = || litter.iter().all(|name| !cache.path.join(name).exists());

    litter
        .iter()
        .chain(&["../.fresh-a1/HEAD"])
        .for_each(|name| _ = cache.write(name, "partial"));
    scene.env.host(&["gc"]).exits(0);
    assert!(
        is_gone()
            && !cache.path.with_file_name(".fresh-a1").exists()
            && holds(&scene, &scene.pull.head())
    );

    litter
        .iter()
        .for_each(|name| _ = cache.write(name, "partial"));
    scene.push_ten_lines();
    scene.review_again(&saving("Fine.", &[])).exits(0);
    assert!(is_gone());
}

#[test]
fn a_pending_comment_is_neither_discussion_nor_taken_for_submitted() {
    let scene = Scene::two_hunks();
    scene.pull.add_comment("gps.c", 4, "Submitted long ago.");
    scene.pull.submit("");
    let statements = r#"assert_eq!(get_pr().discussion.len(), 1);"#.to_owned()
        + &saving("One.", &[&finding("P1", 43, "Wraps")]);
    scene.review(&statements).exits(0);
    scene.review_again(&statements).exits(0);
    scene.pull.pending().comment("Wraps");
}
