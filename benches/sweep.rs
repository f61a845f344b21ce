//! A sweep of 10,000 unchanged pull requests against one of 1,000.

use crate::fake::github::Fault;
use crate::fake::http::Response;
use crate::fake::model::FakeModel;
use crate::measure::{milliseconds, row, side_by_side};
use crate::scene::{REPOSITORY, Scene, script};
use crate::support::Run;
use host::internals::Database;
use host::internals::{RunRow, pull_key};
use serde_json::{Value, json};

pub fn run() {
    let model = FakeModel::start(script(&[]));
    let scenes = [1000, 10_000].map(|pulls| reviewed(pulls, &model));
    let sweep = |scene: &Scene| {
        let mut sweep = scene.env.host(&[
            "sweep",
            "--repo",
            REPOSITORY,
            "--author",
            "contributor",
            "--model",
            "local/fake",
        ]);
        milliseconds(|| {
            sweep
                .env("LOCAL_MODEL_URL", model.base_url("local"))
                .exits(0)
                .says("0 taken, 0 waiting, 1000")
        })
    };
    let (asked, before) = (model.asked().len(), scenes[0].github.requests().len());
    scenes.iter().for_each(|scene| _ = sweep(scene));
    let (api, git): (Vec<_>, Vec<_>) = scenes[0]
        .github
        .requests()
        .split_off(before)
        .into_iter()
        .partition(|request| request.path.starts_with("/api/"));
    println!(
        "1,000 unchanged: {} model calls, {} git requests, {} API requests (at most 25)",
        model.asked().len() - asked,
        git.len(),
        api.len()
    );
    row(
        "10,000 unchanged / 1,000",
        side_by_side(7, |_| (sweep(&scenes[1]), sweep(&scenes[0]))),
        "ms",
        12.0,
    );
}

/// One pull request is reviewed for real. The others copy its row, and their pages are made here, so
/// that the fake's own time does not grow with their number.
fn reviewed(pulls: u64, model: &FakeModel) -> Scene {
    let scene = Scene::two_hunks();
    scene.by_panel(model).exits(0);
    let database = Database::open(&scene.env.home(".local/state/draftbox")).unwrap();
    let real = database.all().unwrap().remove(0);
    for number in (1..=pulls).filter(|number| *number != real.number) {
        database
            .note(&RunRow {
                id: format!("copy-{number}"),
                pull: pull_key(scene.github.url(), REPOSITORY, number),
                number,
                ..real.clone()
            })
            .unwrap();
    }
    let mut template = Value::Null;
    scene.pull.edit(|json| template = json.clone());
    template["base"]["sha"] = scene.pull.head().into();
    scene.github.intercept(move |request| {
        let page: u64 = request
            .query
            .rsplit_once("page=")
            .filter(|_| request.path.ends_with("/pulls"))?
            .1
            .parse()
            .ok()?;
        if request.header("if-none-match").is_some() {
            return Some(Fault::Before(Response::bytes(304, "application/json", "")));
        }
        let listed = (page * 100 - 99..=page * 100).map(|number| {
            let mut pull = template.clone();
            pull["number"] = json!(number);
            pull
        });
        let relation = if page * 100 < pulls { "next" } else { "prev" };
        Some(Fault::Before(
            Response::json(200, &listed.collect())
                .with_header("etag", "\"same\"")
                .with_header("link", format!("<>; rel=\"{relation}\"")),
        ))
    });
    scene
}
