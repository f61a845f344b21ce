//! Which untracked files reach a model.

use super::{Desk, nothing, unread};
use crate::fake::model::FakeModel;
use crate::scene::{files_holding, first_asked, script};
use crate::support::Run;

const PRIVATE: [(&str, &str); 8] = [
    (".zsh_history", "mysql -pCANARY\n"),
    ("config.local.yaml", "host: CANARY\n"),
    ("config/database.yml", "password: CANARY\n"),
    ("customers.csv", "1,CANARY\n"),
    ("lib/debug.log", "CANARY\n"),
    (
        "lib/staging.yaml",
        "clusters:\n- name: a\nusers:\n- user:\n    token: CANARY\n",
    ),
    ("notes.md", "CANARY\n"),
    ("prod.sql", "INSERT INTO users VALUES (1, 'CANARY');\n"),
];

#[test]
fn only_what_people_review_is_sent_stored_or_readable() {
    let desk = Desk::new();
    for (path, content) in PRIVATE {
        desk.repo.write(path, content);
    }
    let work = [
        "lib/new.c",
        "tests/fixtures/track.csv",
        "docs/gps.md",
        ".github/workflows/ci.yml",
        "Cargo.toml",
    ];
    for path in work {
        desk.repo.write(path, format!("# all of {path}\n"));
    }
    let reading = PRIVATE
        .map(|(path, _)| format!("assert!(read_file({path:?}).is_err());"))
        .concat();
    let model = FakeModel::start(script(&[("primary", reading + &nothing())]));
    let named = PRIVATE.map(|(path, _)| format!("{path}: not_source"));
    assert_eq!(unread(desk.by(&model).args(["--fail-on", "p1"]), 0), named);

    let first = first_asked(&model, "primary").first;
    assert!(
        work.iter()
            .all(|path| first.contains(&format!("all of {path}"))),
        "{first}"
    );
    assert!(
        model
            .asked()
            .iter()
            .all(|asked| !asked.body.to_string().contains("CANARY"))
    );
    // Test runs and replays get their files from this tree.
    let trees = files_holding(&desk.env.home(""), "\"blobs\"");
    let tree = std::fs::read_to_string(&trees[0]).unwrap();
    assert!(
        tree.contains("track.csv") && PRIVATE.iter().all(|(path, _)| !tree.contains(path)),
        "{tree}"
    );
    desk.by(&model)
        .exits(0)
        .says("notes.md (untracked, and not source; `git add` it, or name it with --include)");
}

#[test]
fn git_add_or_its_own_name_takes_a_file_in_and_a_folder_or_a_wildcard_does_not() {
    let desk = Desk::new();
    desk.repo
        .write("lib/notes.md", "Mine.\n")
        .write("lib/points.csv", "1,2\n")
        .write("lib/.env", "A=1\n");
    let left_out = |flags: &[&str]| {
        unread(
            desk.review(&nothing()).args(["--include", "."]).args(flags),
            0,
        )
    };
    let all = [
        "lib/.env: secret",
        "lib/notes.md: not_source",
        "lib/points.csv: not_source",
    ];
    assert_eq!(left_out(&["--include", "lib", "--include", "*.md"]), all);
    assert_eq!(
        left_out(&["--include", "lib/points.csv", "--include", "lib/.env"]),
        all[..2]
    );
    desk.repo.git(&["add", "-N", "."]);
    assert_eq!(left_out(&[]), all[..2]);
    desk.repo.git(&["add", "lib/notes.md"]);
    assert_eq!(left_out(&[]), all[..1]);
}

#[test]
fn source_that_is_held_back_as_a_secret_is_a_gap() {
    let desk = Desk::new();
    desk.repo.write(".aws/deploy.py", "deploy()\n");
    assert_eq!(
        unread(desk.review(&nothing()).args(["--fail-on", "p1"]), 2),
        [".aws/deploy.py: secret_source"]
    );
}

/// The most memory that the command held, in megabytes.
fn peak_megabytes(command: &mut std::process::Command) -> u64 {
    let mut running = command.start();
    let status = format!("/proc/{}/status", running.0.id());
    let mut peak = 0;
    let ended = crate::support::eventually(|| {
        let text = std::fs::read_to_string(&status).unwrap_or_default();
        let kilobytes = text
            .lines()
            .find_map(|line| line.strip_prefix("VmHWM:")?.trim().strip_suffix(" kB"));
        peak = kilobytes.map_or(peak, |kilobytes| kilobytes.parse().unwrap());
        running.0.try_wait().unwrap()
    });
    assert!(ended.success() && peak > 0);
    peak / 1024
}

#[test]
fn bulk_data_is_named_and_costs_neither_requests_nor_much_memory() {
    let desk = Desk::new();
    let review = || {
        let model = FakeModel::start(script(&[]));
        let peak = peak_megabytes(desk.by(&model).arg("--force"));
        (model.asked().len(), peak)
    };
    let (usual_requests, usual_peak) = review();
    let rows: String = (0..1_000_000)
        .map(|row| format!("{row:08},12345\n"))
        .collect();
    let is_within = |megabytes: u64| {
        let (requests, peak) = review();
        assert_eq!(requests, usual_requests);
        assert!(
            peak < usual_peak + megabytes,
            "{peak} MB, and {usual_peak} MB without the file"
        );
    };
    desk.repo.write("rows.csv", rows);
    is_within(15);
    desk.repo.git(&["add", "rows.csv"]);
    // Its content, its diff and the copies of those are held for a time.
    is_within(200);
    assert_eq!(
        unread(&mut desk.by(&FakeModel::replying(vec![])), 0),
        ["rows.csv: bulk_data"]
    );
}

#[test]
fn what_the_settings_in_git_config_global_ignore_is_no_part_of_the_work() {
    let desk = Desk::new();
    let ignored = desk.env.home("ignored");
    let settings = desk.env.home("elsewhere.gitconfig");
    std::fs::write(&ignored, "mine.c\n").unwrap();
    std::fs::write(
        &settings,
        format!("[core]\nexcludesFile = {}\n", ignored.display()),
    )
    .unwrap();
    desk.repo.write("lib/mine.c", "// CANARY\n");
    desk.repo.write("lib/new.c", "// new work\n");
    let model = FakeModel::start(script(&[("primary", nothing())]));
    assert!(unread(desk.by(&model).env("GIT_CONFIG_GLOBAL", &settings), 0).is_empty());
    let first = first_asked(&model, "primary").first;
    assert!(
        first.contains("new work") && !first.contains("CANARY"),
        "{first}"
    );
}
