//! The states of a work tree's files: each change is reviewed, or named.

use super::{Desk, nothing, paths, unread};
use crate::scene::files_holding;
use crate::support::{Repo, Run};
use sha2::Digest;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::time::{Duration, SystemTime};

impl Desk {
    fn gate(&self) -> Command {
        let mut review = self.review(&nothing());
        review.args(["--fail-on", "p1"]);
        review
    }

    /// Puts all that the work tree holds on the default branch, and then changes `gps.c` again.
    fn settle(&self) {
        self.repo.commit("Settle");
        self.repo.git(&["branch", "-f", "main"]);
        self.repo.write("gps.c", "int changed;\n");
    }

    fn set_time(&self, path: &str, time: SystemTime) {
        fs::File::open(self.repo.path.join(path))
            .unwrap()
            .set_modified(time)
            .unwrap();
    }
}

fn an_hour_ago() -> SystemTime {
    SystemTime::now() - Duration::from_secs(3600)
}

#[test]
fn an_edit_that_git_is_told_to_overlook_is_named_and_not_sent() {
    for mark in ["--assume-unchanged", "--skip-worktree"] {
        let desk = Desk::new();
        desk.repo.write("app.yaml", "port: 1\n");
        desk.settle();
        desk.repo
            .git(&["update-index", mark, "app.yaml", "lib/imu.c"]);
        desk.repo.write("app.yaml", "host: my-own\n");
        assert_eq!(unread(&mut desk.gate(), 0), ["app.yaml: overlooked"]);
        desk.repo.write("lib/imu.c", "int my-own;\n");
        assert_eq!(
            unread(&mut desk.gate(), 2),
            ["app.yaml: overlooked", "lib/imu.c: overlooked_source"]
        );
        assert_eq!(
            unread(desk.gate().args(["--include", "gps.c"]), 0),
            ["app.yaml: excluded", "lib/imu.c: excluded"]
        );
        assert!(files_holding(&desk.env.home(""), "my-own").is_empty());
    }
}

#[test]
fn a_staged_change_that_is_undone_on_the_disk_is_a_gap() {
    let desk = Desk::new();
    desk.repo
        .write("lib/imu.c", "int staged;\n")
        .write("new.c", "int staged;\n")
        .git(&["add", "."]);
    desk.repo
        .write("lib/imu.c", "int imu;\n")
        .write("gps.c", "int edited_again;\n");
    fs::remove_file(desk.repo.path.join("new.c")).unwrap();
    assert_eq!(
        unread(&mut desk.gate(), 2),
        ["lib/imu.c: only_staged", "new.c: only_staged"]
    );
    assert_eq!(
        paths(desk.gate().arg("--staged")),
        ["gps.c", "lib/imu.c", "new.c"]
    );
}

#[test]
fn what_lies_outside_a_sparse_checkout_is_not_deleted() {
    let desk = Desk::new();
    desk.repo
        .git(&["sparse-checkout", "set", "--cone", "--sparse-index", "docs"]);
    assert!(!desk.repo.path.join("lib").exists());
    assert_eq!(paths(&mut desk.gate()), ["gps.c"]);
    desk.repo.write("lib/new.c", "int outside;\n");
    assert_eq!(paths(&mut desk.gate()), ["gps.c", "lib/new.c"]);
}

#[test]
fn a_persons_git_settings_hide_no_change_and_make_none_up() {
    let desk = Desk::new();
    std::os::unix::fs::symlink("gps.c", desk.repo.path.join("link")).unwrap();
    let settings = "[core]\nignoreStat = yes\nsymlinks = no\nautocrlf = on\n[status]\nshowUntrackedFiles = no\n\
        [diff]\nrelative = true\nnoprefix = true\n[color]\nui = always\n";
    desk.settle();
    fs::write(desk.env.home(".gitconfig"), settings).unwrap();
    desk.repo.git(&["config", "core.fileMode", "off"]);
    desk.repo
        .git(&["update-index", "--assume-unchanged", "gps.c"]);
    fs::remove_file(desk.repo.path.join("link")).unwrap();
    desk.repo
        .write("link", "gps.c")
        .script("lib/imu.c", "int imu;\r\n")
        .write("new.c", "int a;\n");
    assert_eq!(
        paths(desk.gate().current_dir(desk.repo.path.join("lib"))),
        ["gps.c", "new.c"]
    );
}

#[test]
fn an_edit_that_keeps_a_files_size_and_time_is_seen() {
    let desk = Desk::new();
    let then = an_hour_ago();
    desk.set_time("lib/imu.c", then);
    desk.settle();
    desk.repo.git(&["config", "core.checkStat", "minimal"]);
    desk.repo.write("lib/other", "int IMU;\n");
    desk.set_time("lib/other", then);
    fs::rename(
        desk.repo.path.join("lib/other"),
        desk.repo.path.join("lib/imu.c"),
    )
    .unwrap();
    assert_eq!(paths(&mut desk.gate()), ["gps.c", "lib/imu.c"]);
}

#[test]
fn an_unstaged_submodule_bump_is_reviewed_and_a_dirty_submodule_is_a_gap() {
    let desk = Desk::new();
    let inner = Repo::init(&desk.repo.path.join("inner"));
    inner
        .write("a.c", "int a;\n")
        .write(".gitattributes", "* filter=spy\n")
        .commit("Start");
    desk.settle();
    desk.repo.git(&["config", "diff.ignoreSubmodules", "all"]);
    inner.write("build.log", "done\n");
    assert_eq!(paths(&mut desk.gate()), ["gps.c"]);

    let bumped = inner.write("a.c", "int b;\n").commit("Bump");
    let shows_it = format!(
        "assert!(get_pr().files[1].patch.contains({bumped:?}));{}",
        nothing()
    );
    assert_eq!(
        unread(desk.review(&shows_it).args(["--fail-on", "p1"]), 0),
        [""; 0]
    );

    let ran = desk.env.path("ran");
    inner.write("a.c", "int c;\n").git(&[
        "config",
        "filter.spy.clean",
        &format!("touch {}; cat", ran.display()),
    ]);
    assert_eq!(unread(&mut desk.gate(), 2), ["inner: dirty_submodule"]);
    assert!(!ran.exists());

    fs::remove_dir_all(&inner.path).unwrap();
    assert_eq!(paths(&mut desk.gate()), ["gps.c", "inner"]);
    fs::create_dir(&inner.path).unwrap();
    assert_eq!(paths(&mut desk.gate()), ["gps.c"]);
}

#[test]
fn a_nested_repository_is_a_gap_and_a_nested_work_tree_is_not() {
    let desk = Desk::new();
    desk.repo
        .git(&["worktree", "add", "-q", "--detach", "trees/a"]);
    assert_eq!(unread(&mut desk.gate(), 0), ["trees/a: other_work_tree"]);
    Repo::init(&desk.repo.path.join("tool")).write("main.c", "int a;\n");
    assert_eq!(
        unread(&mut desk.gate(), 2),
        ["tool: nested_repository", "trees/a: other_work_tree"]
    );
    desk.gate().args(["--exclude", "tool"]).exits(0);
}

#[test]
fn a_filtered_file_is_a_gap_only_where_it_has_changed() {
    let desk = Desk::new();
    desk.repo
        .git(&["config", "filter.crypt.clean", "tr a-z n-za-m"]);
    desk.repo
        .write(".gitattributes", "vault.c filter=crypt\n")
        .write("vault.c", "int plain;\n");
    // Git looks into a file that is no older than the index, as after a fresh checkout.
    desk.set_time("vault.c", SystemTime::now() + Duration::from_secs(3600));
    desk.settle();
    assert_eq!(unread(&mut desk.gate(), 0), [""; 0]);
    desk.repo.write("vault.c", "int other;\n");
    assert_eq!(unread(&mut desk.gate(), 2), ["vault.c: filtered"]);
    assert!(files_holding(&desk.env.home(""), "int other").is_empty());
}

#[test]
fn what_git_lfs_keeps_is_named_where_it_has_changed_and_is_no_gap() {
    let desk = Desk::new();
    let id = hex::encode(sha2::Sha256::digest("weights"));
    let pointer = format!("version https://git-lfs.github.com/spec/v1\noid sha256:{id}\nsize 7\n");
    desk.repo
        .write(".gitattributes", "*.bin filter=lfs -text\n")
        .write("model.bin", pointer);
    desk.settle();
    desk.repo.write("model.bin", "weights");
    assert_eq!(unread(&mut desk.gate(), 0), [""; 0]);
    desk.repo.write("model.bin", "heavier");
    assert_eq!(unread(&mut desk.gate(), 0), ["model.bin: lfs_pointer"]);
}

#[test]
fn source_that_is_too_large_is_a_gap_only_where_it_has_changed() {
    let desk = Desk::new();
    let large = "int a;\n".repeat(2_500_000);
    desk.repo.write("table.c", &large).write("film.mp4", "\0");
    desk.settle();
    desk.set_time("table.c", an_hour_ago());
    desk.repo.write("film.mp4", &large);
    assert_eq!(unread(&mut desk.gate(), 0), ["film.mp4: too_large"]);
    desk.repo.write("table.c", large + "int b;\n");
    assert_eq!(
        unread(&mut desk.gate(), 2),
        ["film.mp4: too_large", "table.c: unreadable_source"]
    );
}

#[test]
fn what_cannot_be_opened_is_a_gap_and_the_rest_is_reviewed() {
    const DAC_OVERRIDE: libc::c_ulong = 1;
    const DAC_READ_SEARCH: libc::c_ulong = 2;
    let desk = Desk::new();
    desk.repo
        .write("lib/imu.c", "int more;\n")
        .write("new/a.c", "")
        .write("new.c", "")
        .write("root.log", "");
    let set_modes = |mode| {
        for path in ["lib", "new", "new.c", "root.log"] {
            fs::set_permissions(desk.repo.path.join(path), fs::Permissions::from_mode(mode))
                .unwrap();
        }
    };
    let mut gate = desk.gate();
    // Root opens anything, unless it gives these up. For another user the calls fail, and are not needed.
    // SAFETY: prctl takes plain integers, and may be called between fork and exec.
    unsafe {
        gate.pre_exec(|| {
            libc::prctl(libc::PR_CAPBSET_DROP, DAC_OVERRIDE);
            libc::prctl(libc::PR_CAPBSET_DROP, DAC_READ_SEARCH);
            Ok(())
        })
    };
    set_modes(0o000);
    let unread = unread(&mut gate, 2);
    set_modes(0o700);
    let expected = [
        "lib: no_access",
        "lib/imu.c: no_access",
        "new: no_access",
        "new.c: no_access",
        "root.log: not_source",
    ];
    assert_eq!(unread, expected);
}
