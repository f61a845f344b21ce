//! A damaged cache is rebuilt, and a damaged run is set aside.

use crate::fake::model::{FakeModel, Reply};
use crate::scene::{Scene, finding, saving, script};
use crate::support::{Run, TestEnv};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use walkdir::WalkDir;

fn statements() -> String {
    r#"find_definition("imu")?;"#.to_owned() + &saving("One.", &[&finding("P1", 43, "Wraps")])
}

/// With an SDK of its own, which the other tests would otherwise share.
fn scene() -> Scene {
    let scene = Scene::two_hunks();
    fs::remove_file(scene.env.home(".cache/draftbox/sdk")).unwrap();
    scene
}

fn files_under(folder: &Path) -> Vec<PathBuf> {
    let entries = WalkDir::new(folder)
        .sort_by_file_name()
        .into_iter()
        .flatten();
    entries
        .filter(|entry| entry.file_type().is_file())
        .map(|entry| entry.into_path())
        .collect()
}

/// Git's packs are read-only.
fn overwrite(path: &Path, bytes: &[u8]) {
    fs::remove_file(path).unwrap();
    fs::write(path, bytes).unwrap();
}

#[test]
fn each_damaged_part_of_the_cache_is_rebuilt_with_one_line_of_notice() {
    let scene = scene();
    scene.review(&statements()).exits(0).never_says("damaged");
    for (number, part) in [
        ".pack", ".idx", "pull-17", "HEAD", "shallow", ".rlib", ".wasm", ".native", "-C.json",
    ]
    .into_iter()
    .enumerate()
    {
        // New source needs the SDK, and old source the cached programs.
        let source = statements()
            + &if part == ".rlib" {
                format!("// {number}")
            } else {
                String::new()
            };
        let mut files = files_under(&scene.env.home(".cache/draftbox"));
        files.retain(|path| path.to_str().unwrap().ends_with(part));
        files.sort_by_key(|path| path.metadata().unwrap().modified().unwrap());
        overwrite(&files[0], b"");
        if part != ".rlib" {
            scene.env.host(&["doctor"]).exits(0).says("damaged   cache");
        }
        let said = scene.review_again(&source).exits(0).stderr;
        assert_eq!(
            said.matches("was damaged, and is rebuilt").count(),
            1,
            "{part}: {said}"
        );
        scene.pull.pending().comment("Wraps");
    }
}

#[test]
fn a_damaged_run_is_set_aside_and_the_head_is_reviewed_afresh() {
    let (scene, model) = (Scene::two_hunks(), FakeModel::start(script(&[])));
    let damage = |name: &str, bytes: &[u8]| {
        let runs = scene.env.host(&["runs", "list", "--json"]).exits(0).json();
        let path = Path::new(runs[0]["folder"].as_str().unwrap()).join(name);
        overwrite(&path, bytes);
        scene.env.host(&["doctor"]).exits(0).says("damaged   runs");
        let summary = scene.by_panel(&model).exits(0).says("is set aside").json();
        assert!(summary["verdict"] == "no_findings" && summary["run"] != runs[0]["run"]);
        let kept = files_under(Path::new(runs[0]["folder"].as_str().unwrap()));
        assert!(
            kept.iter()
                .any(|path| path.ends_with(name) && fs::read(path).unwrap() == bytes)
        );
    };
    scene
        .by_panel(&FakeModel::start(|_| Reply::Status(400)))
        .exits(2);
    damage("record/primary/log.ndjson", b"\0\0\0\n");
    damage("summary.json", b"");
    damage("record/run.json", b"{");
}

#[test]
fn a_later_releases_run_is_not_taken_for_a_damaged_one() {
    let scene = Scene::two_hunks();
    scene.review(&statements()).exits(0);
    scene.env.write("run/summary.json", r#"{"format": 99}"#);
    scene
        .review(&statements())
        .exits(1)
        .says("upgrade Draftbox")
        .never_says("set aside");
}

fn damaged(bytes: &[u8], random: &mut fastrand::Rng) -> Option<Vec<u8>> {
    let (mut bytes, length) = (bytes.to_vec(), bytes.len());
    let start = random.usize(..=length);
    match random.u8(..5) {
        0 => return None,
        1 => bytes.clear(),
        2 => bytes.truncate(start),
        3 => bytes[start..length.min(start + 64)].fill(0),
        _ => random.fill(&mut bytes[start / 2..start]),
    }
    Some(bytes)
}

/// One round for each file. DAMAGE_SEED picks other damage.
#[test]
fn after_damage_to_any_one_file_a_review_is_whole_or_names_the_file_and_the_remedy() {
    let mut random = fastrand::Rng::with_seed(
        std::env::var("DAMAGE_SEED").map_or(12, |seed| seed.parse().unwrap()),
    );
    let scene = scene();
    let (home, saved) = (scene.env.home(""), scene.env.path("saved"));
    let review = |source: &str| {
        scene.env.write("p.rs", TestEnv::program(source));
        scene
            .env
            .host(&["review", &scene.pull.url(), "--program", "p.rs"])
    };
    review(&statements()).arg("--dry-run").exits(0);
    Command::new("cp").arg("-a").args([&home, &saved]).exits(0);

    let runs = files_under(&scene.env.home(".local/state/draftbox/runs"));
    for file in files_under(&scene.env.home(".cache/draftbox"))
        .iter()
        .chain(&runs)
    {
        Command::new("rsync")
            .args(["-a", "--delete", "--checksum"])
            .args([saved.join(""), home.clone()])
            .exits(0);
        match damaged(&fs::read(file).unwrap(), &mut random) {
            Some(bytes) => overwrite(file, &bytes),
            None => fs::remove_file(file).unwrap(),
        }
        let needs_the_sdk = file.to_str().unwrap().contains("/libdraftbox.");
        let mut command = review(&(statements() + if needs_the_sdk { "// New." } else { "" }));
        if !runs.contains(file) {
            command.arg("--force");
        }
        let output = command.output().unwrap();
        let said = String::from_utf8_lossy(&output.stderr);
        if !output.status.success() {
            let is_named = file
                .ancestors()
                .take(4)
                .any(|path| said.contains(&format!("{} is damaged", path.display())));
            assert!(
                is_named && said.contains("hint: "),
                "{}: {said}",
                file.display()
            );
            command.exits(0);
        }
        let pending = scene.pull.pending();
        assert!(
            pending.comments.len() == 1 && pending.comment("Wraps").line == Some(43),
            "{}",
            file.display()
        );
        scene.pull.discard();
    }
}
