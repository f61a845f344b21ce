//! `standard` against its critical path, with a model that takes a fixed time for each turn.

use crate::fake::model::{FakeModel, Reply};
use crate::measure::{milliseconds, row};
use crate::scene::{Scene, finding, pass_of, saving, script, sixty_lines};
use crate::support::Run;
use std::time::Duration;

const TURN: Duration = Duration::from_secs(3);
/// The finding passes, `validate` and `reconcile`, with two turns each.
const TURNS_IN_A_ROW: f64 = 6.0;

pub fn run() {
    for files in [1, 300] {
        let scene = Scene::new(
            |base| base.write("gps.c", sixty_lines(&[])),
            |head| {
                (1..files).for_each(|file| {
                    _ = head.write(&format!("src/{file}.c"), sixty_lines(&[]).repeat(2))
                });
                head.write("gps.c", sixty_lines(&[43]))
            },
        );
        scene.env.host(&["doctor"]).exits(0);
        let usual = script(&[("primary", saving("Found.", &[&finding("P1", 43, "Wraps")]))]);
        let model = FakeModel::start(move |asked| {
            std::thread::sleep(TURN);
            match usual(asked) {
                // As a model's are, each program is new to the cache.
                Reply::Program(source) => Reply::Program(source.replace(
                    "Ok(())",
                    &format!(
                        "println!(\"{} {}\"); Ok(())",
                        pass_of(asked),
                        fastrand::u64(..)
                    ),
                )),
                other => other,
            }
        });
        let mut summary = serde_json::Value::Null;
        let time = milliseconds(|| summary = scene.by_panel(&model).exits(0).json());
        row(
            &format!("standard on {files} files / its critical path"),
            (time, TURNS_IN_A_ROW * TURN.as_secs_f64() * 1000.0),
            "ms",
            1.15,
        );
        let reviewed = summary["coverage"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|file| file["state"] != "not_reviewed")
            .count();
        println!(
            "  {reviewed} of {files} files reviewed, by {} passes",
            summary["passes"].as_array().unwrap().len()
        );
    }
}
