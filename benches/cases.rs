//! One program over 100 recordings, against the same program over one.

use crate::measure::{milliseconds, row, side_by_side};
use crate::support::{Run, TestEnv};
use std::fs;

pub fn run() {
    let env = TestEnv::new();
    env.write("p.rs", include_str!("../examples/guests/stale_callers.rs"));
    for number in 0..100 {
        let example = concat!(
            env!("CARGO_MANIFEST_DIR"),
            "/examples/recordings/gps-timeout"
        );
        env.write(
            &format!("{number}/it.case.toml"),
            "program = '../p.rs'\nrecording = 'pr'\nfindings = [{ path = 'src/gps.c' }]",
        );
        env.command("cp")
            .args(["-r", example, &format!("{number}/pr")])
            .exits(0);
        env.write(
            &format!("{number}/pr/head/src/own.c"),
            format!("int recording_{number};\n"),
        );
    }
    env.host(&["test", "0"]).exits(0);

    let programs = env.home(".cache/draftbox/programs");
    let cold = |folder: &str| {
        fs::remove_dir_all(&programs).unwrap();
        milliseconds(|| env.host(&["test", folder]).exits(0))
    };
    let (one, hundred) = side_by_side(7, |_| (cold("0"), cold(".")));
    row(
        "100 recordings / 1, compile included",
        (hundred, one),
        "ms",
        5.0,
    );
    let compiled = env.host(&["test", ".", "--json"]).exits(0).json()["programs_compiled"].clone();
    println!("programs compiled for the 100: {compiled}");
}
