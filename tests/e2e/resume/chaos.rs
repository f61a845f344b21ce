//! SIGKILL at random moments, while both services fail at random. `CHAOS_SEEDS=0..200` runs more rounds.

use crate::fake::github::{Fault, refusal};
use crate::fake::http::Response;
use crate::fake::model::{FakeModel, Reply};
use crate::scene::{Scene, finding, pass_of, saving, script};
use crate::support::Run;
use fastrand::Rng;
use std::fs;
use std::sync::Mutex;
use std::time::Duration;

const KILLS: usize = 6;

#[test]
fn after_kills_and_faults_there_is_one_whole_draft_and_no_turn_was_paid_for_twice() {
    let seeds = std::env::var("CHAOS_SEEDS").unwrap_or("0..3".into());
    let (first, end) = seeds.split_once("..").unwrap();
    (first.parse().unwrap()..end.parse().unwrap()).for_each(round);
}

fn round(seed: u64) {
    let (scene, mut random) = (Scene::two_hunks(), Rng::with_seed(seed));
    let dice = Mutex::new(random.fork());
    scene.github.intercept(move |_| {
        Some(match dice.lock().unwrap().u8(..100) {
            0..3 => Fault::Before(refusal(502, "Bad Gateway")),
            3..6 => Fault::After(refusal(502, "Bad Gateway")),
            6..8 => Fault::Before(Response::Drop),
            8..11 => Fault::After(Response::Drop),
            11 => Fault::Before(refusal(429, "Slow down").with_header("retry-after", 1)),
            _ => return None,
        })
    });
    let on_file = r#"Finding::on_file(Severity::P2, "gps.c", "Untested", "Why.")"#;
    let usual = script(&[
        (
            "primary",
            saving(
                "Found.",
                &[
                    &finding("P1", 43, "Wraps"),
                    on_file,
                    &finding("P2", 20, "Outside the hunks"),
                ],
            ),
        ),
        ("cold", saving("Cold.", &[&finding("P2", 4, "Flipped")])),
    ]);
    let dice = Mutex::new(random.fork());
    let model = FakeModel::start(move |asked| {
        let faults = [
            Reply::Status(500),
            Reply::Status(429),
            Reply::Drop,
            Reply::CutStream,
        ];
        faults
            .get(dice.lock().unwrap().usize(..24))
            .cloned()
            .unwrap_or_else(|| usual(asked))
    });
    let stored_turns = |pass: &str| {
        let log = fs::read_to_string(scene.env.path(&format!("run/record/{pass}/log.ndjson")))
            .unwrap_or_default();
        log.split_inclusive('\n')
            .filter(|line| {
                line.ends_with('\n')
                    && line.starts_with(r#"{"entry":"message","message":{"assistant""#)
            })
            .count()
    };

    let (mut killed, mut is_done) = (0, false);
    for attempt in 0..KILLS + 10 {
        let stored =
            ["primary", "cold", "validate", "reconcile"].map(|pass| (pass, stored_turns(pass)));
        let (asked, requests) = (model.asked().len(), scene.github.requests().len());
        let mut host = scene.by_panel(&model).args(["--out", "run"]).start();
        if attempt < KILLS {
            // Counted in requests, so that the kills spread over the run however fast the machine is.
            let target = asked + requests + random.usize(1..40);
            while model.asked().len() + scene.github.requests().len() < target
                && host.0.try_wait().unwrap().is_none()
            {
                std::thread::sleep(Duration::from_millis(2));
            }
            std::thread::sleep(Duration::from_micros(random.u64(..1000) << random.u32(..9)));
            let _ = host.0.kill();
        }
        let status = host.status();
        (killed, is_done) = (killed + usize::from(status.is_none()), status == Some(0));
        std::thread::sleep(Duration::from_millis(30));
        scene.github.settle();
        for asked in &model.asked()[asked..] {
            assert!(
                stored
                    .iter()
                    .all(|&(pass, turns)| pass != pass_of(asked) || asked.turn >= turns),
                "seed {seed}: a stored turn was asked for again"
            );
        }
        if is_done {
            break;
        }
    }
    scene.github.intercept(|_| None);
    let last = scene.by_panel(&model).args(["--out", "run"]).exits(0);
    println!("seed {seed}: {killed} kills");
    assert!(
        is_done && last.json()["generation"] == 1 && scene.pull.reviews().len() == 1,
        "seed {seed}: {}",
        last.all()
    );
    let pending = scene.pull.pending();
    assert_eq!(
        (pending.comments.len(), stored_turns("validate")),
        (4, 2),
        "seed {seed}"
    );
    ["Wraps", "Untested", "Outside the hunks", "Flipped"]
        .iter()
        .for_each(|title| _ = pending.comment(title));
}
