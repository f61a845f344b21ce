//! From source text to a program's output, against cargo and Cranelift as they come.

use crate::measure::{milliseconds, row, side_by_side};
use crate::support::{Run, TestEnv};
use std::process::Command;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// About ten lines, with a map and a sort.
fn typical(round: usize) -> String {
    TestEnv::program(&format!(
        r#"let mut counts: HashMap<String, usize> = HashMap::new();
        for file in get_pr().files {{
            for word in read_file(&file.path)?.split_whitespace() {{
                *counts.entry(word.into()).or_default() += {round};
            }}
        }}
        let mut sorted: Vec<_> = counts.into_iter().collect();
        sorted.sort();
        println!("{{:?}} {{}}", &sorted[..3], read_lines("src/gps.c", 1..=3)?);"#
    ))
}

pub fn run(env: &TestEnv) {
    env.write("guest/Cargo.toml", format!("[package]\nname = 'guest'\nedition = '2024'\n[dependencies]\ndraftbox.path = '{ROOT}/guest-sdk'\n"));
    env.write("guest/Cargo.lock", include_str!("../Cargo.lock"));
    let (target, engine) = (
        concat!(env!("CARGO_TARGET_TMPDIR"), "/cargo-guest"),
        wasmtime::Engine::default(),
    );
    let baseline = |round| {
        env.write("guest/src/main.rs", typical(round));
        let mut cargo = Command::new(env!("CARGO"));
        cargo
            .args([
                "build",
                "--offline",
                "--release",
                "--target=wasm32-wasip2",
                "--target-dir",
                target,
            ])
            .current_dir(env.path("guest"));
        milliseconds(|| {
            cargo.exits(0);
            let component =
                std::fs::read(format!("{target}/wasm32-wasip2/release/guest.wasm")).unwrap();
            wasmtime::component::Component::new(&engine, component).unwrap()
        })
    };
    // The whole of `host run`, from the start of its process to the end.
    let ours = |round| {
        env.write("p.rs", typical(round));
        milliseconds(|| {
            env.host(&[
                "run",
                "p.rs",
                &format!("{ROOT}/examples/recordings/gps-timeout"),
            ])
            .exits(0)
        })
    };
    baseline(99);
    ours(99);
    let fresh = side_by_side(25, |round| (ours(round), baseline(round)));
    row(
        "Source to output / warm cargo and Cranelift",
        fresh,
        "ms",
        0.6,
    );
    row(
        "The same source again / that baseline",
        side_by_side(9, |round| (ours(round), fresh.1)),
        "ms",
        0.05,
    );
}
