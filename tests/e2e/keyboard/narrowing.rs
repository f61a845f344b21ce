//! `--include`, `--exclude` and the `exclude` setting.

use super::{Desk, with_a_fix};
use crate::fake::model::FakeModel;
use crate::scene::{Scene, first_asked, judging, saving, script, sixty_lines};
use crate::support::Run;

#[test]
fn coverage_names_what_was_left_out_and_no_model_gets_its_diff() {
    let ways = [
        ("", &["--include", "*.h", "--include", "gps.c"][..]),
        ("", &["--exclude", "lib/"]),
        ("repos.'*'.exclude = ['lib']", &[]),
    ];
    for (settings, flags) in ways {
        let (desk, model) = (Desk::new(), FakeModel::start(script(&[])));
        desk.env.configure(settings);
        desk.repo.write("lib/imu.c", "int unseen;\n");
        let summary = desk.by(&model).args(flags).arg("--json").exits(0).json();
        assert_eq!(summary["coverage"][1]["reason"], "excluded", "{summary:#}");
        let first = first_asked(&model, "primary").first;
        assert!(first.contains("new4") && !first.contains("unseen"));
    }
}

#[test]
fn a_finding_outside_the_paths_is_not_resolved() {
    let desk = Desk::new();
    let id = desk.found(&with_a_fix());
    desk.repo
        .write("gps.c", sixty_lines(&[4, 9]))
        .write("lib/imu.c", "int other;\n");
    let resolving = || {
        FakeModel::start(script(&[(
            "validate",
            judging(r#""Wrong name" => rule(Ruling::Resolved),"#),
        )]))
    };
    desk.by(&resolving())
        .args(["--include", "lib"])
        .exits(0)
        .never_says("Resolved");
    desk.by(&resolving())
        .exits(0)
        .says(&format!("Resolved: {id}"));
}

#[test]
fn a_review_narrowed_by_flags_is_not_the_heads_review() {
    let scene = Scene::new(
        |base| base.write("a.c", "int a;\n"),
        |head| {
            head.write("gps.c", sixty_lines(&[]))
                .write("b.c", "int b;\n")
        },
    );
    let model = FakeModel::start(script(&[("primary", saving("One.", &[&with_a_fix()]))]));
    scene.by_panel(&model).args(["--exclude", "b.c"]).exits(0);
    scene.pull.submit("");
    let model = FakeModel::start(script(&[]));
    scene.by_panel(&model).exits(0);
    assert!(first_asked(&model, "primary").first.contains("int b;"));
}
