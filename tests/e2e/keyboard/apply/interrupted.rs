//! A signal or a fault at each step of writing two files. strace injects them.

use super::*;
use std::process::{Command, Output};

const CHANGED: [&str; 2] = ["int right4;", "int right;"];

fn with_fixes_in_two_files() -> Desk {
    let desk = Desk::new();
    desk.repo.write("lib/imu.c", "int wrong;\n");
    ids_of(
        &desk,
        [("gps.c", 4, CHANGED[0]), ("lib/imu.c", 1, CHANGED[1])],
    );
    desk.repo.git(&["add", "-A"]);
    desk
}

/// `host apply --all` on the reviewed files, with `fault` at its rename of this number.
fn apply_with(desk: &Desk, fault: &str, rename: u32) -> Output {
    desk.repo.git(&["checkout", "-q", "."]);
    let mut strace: Command = desk.env.command("strace");
    strace.args([
        "-o",
        "/dev/null",
        "-e",
        &format!("inject=/^rename:{fault}:when={rename}"),
    ]);
    strace
        .args([env!("CARGO_BIN_EXE_host"), "apply", "--all", "--yes"])
        .current_dir(&desk.repo.path)
        .output()
        .unwrap()
}

fn changed_files(desk: &Desk) -> usize {
    ["gps.c", "lib/imu.c"]
        .into_iter()
        .zip(CHANGED)
        .filter(|(file, line)| desk.read(file).contains(line))
        .count()
}

fn stray_files(desk: &Desk) -> String {
    desk.repo.git(&["ls-files", "--others"])
}

#[test]
fn ctrl_c_or_a_failed_move_between_two_files_leaves_all_or_none() {
    let desk = with_fixes_in_two_files();
    for rename in 1..=4 {
        for signal in ["INT", "TERM", "HUP"] {
            assert!(
                apply_with(&desk, &format!("signal={signal}"), rename)
                    .status
                    .success()
            );
            assert_eq!(
                (changed_files(&desk), stray_files(&desk)),
                (2, String::new()),
                "{signal} at {rename}"
            );
        }
        assert_eq!(
            apply_with(&desk, "error=EIO", rename).status.code(),
            Some(1)
        );
        assert_eq!(
            (changed_files(&desk), stray_files(&desk)),
            (0, String::new()),
            "a fault at {rename}"
        );
    }
}

#[test]
fn after_a_kill_the_next_command_leaves_all_or_none() {
    let desk = with_fixes_in_two_files();
    // The journal is written twice, and then the two files are moved in.
    for (rename, at_the_kill, in_the_end) in [(2, 0, 0), (3, 0, 2), (4, 1, 2)] {
        apply_with(&desk, "signal=KILL", rename);
        assert!(
            changed_files(&desk) == at_the_kill && !stray_files(&desk).is_empty(),
            "{rename}"
        );
        desk.host(&["runs", "list"])
            .current_dir(desk.repo.path.join("lib"))
            .exits(0)
            .says("was cut short");
        assert_eq!(
            (changed_files(&desk), stray_files(&desk)),
            (in_the_end, String::new()),
            "{rename}"
        );
    }

    apply_with(&desk, "signal=KILL", 4);
    desk.repo.write("lib/imu.c", "int mine;\n");
    desk.host(&["runs", "list"])
        .exits(0)
        .says("You have changed lib/imu.c since");
    assert_eq!(
        (desk.read("lib/imu.c"), stray_files(&desk)),
        ("int mine;\n".into(), String::new())
    );
}
