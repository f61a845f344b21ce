//! Several fixes of one review.

use super::*;
use serde_json::json;

#[test]
fn two_fixes_within_three_lines_both_land_one_by_one_or_together() {
    let desk = Desk::new();
    let [four, five] = ids_of(
        &desk,
        [("gps.c", 4, "int right4;"), ("gps.c", 5, "int right5;")],
    );
    for commands in [
        vec![vec![&*five], vec![&*four]],
        vec![vec![&*four, &*five, &*four]],
        vec![vec!["--all"]],
    ] {
        desk.repo.write("gps.c", sixty_lines(&[4]));
        for ids in commands {
            desk.host(&["apply", "--yes"]).args(ids).exits(0);
        }
        assert_eq!(desk.read("gps.c"), mended().replace("old5;", "right5;"));
    }
}

#[test]
fn a_fix_that_adds_a_first_or_last_line_is_applied_once() {
    let desk = Desk::new();
    desk.repo.write("gps.c", sixty_lines(&[1, 60]));
    let ids = ids_of(
        &desk,
        [
            ("gps.c", 1, "#include <a.h>\nint new1;"),
            ("gps.c", 60, "int new60;\nint last;"),
        ],
    );
    desk.host(&["apply", "--all", "--yes"])
        .exits(0)
        .never_says("Applied already");
    let again = desk
        .host(&["apply", "--json"])
        .args(&ids)
        .exits(0)
        .says("Applied already")
        .json();
    assert_eq!(
        (&again["applied_already"], &again["files"]),
        (&json!(ids), &json!([]))
    );
    assert_eq!(
        desk.read("gps.c"),
        format!("#include <a.h>\n{}int last;\n", sixty_lines(&[1, 60]))
    );
}

#[test]
fn one_fix_that_does_not_fit_keeps_the_others_out() {
    let desk = Desk::new();
    desk.repo.write("lib/imu.c", "int gyro;\n");
    let [_, imu] = ids_of(
        &desk,
        [("gps.c", 4, "int right4;"), ("lib/imu.c", 1, "int imu;")],
    );
    desk.repo.write("lib/imu.c", "int mine;\n");
    desk.host(&["apply", "--all", "--yes"])
        .exits(1)
        .says(&format!("{imu} does not fit: lib/imu.c has changed"));
    assert_eq!(desk.read("gps.c"), sixty_lines(&[4]));
}

#[test]
fn a_dismissed_finding_is_left_out_of_all_and_comes_with_a_warning_by_its_id() {
    let desk = Desk::new();
    desk.host(&["apply", "--all"])
        .exits(1)
        .says("has no finished review");
    let [_, five] = ids_of(
        &desk,
        [("gps.c", 4, "int right4;"), ("gps.c", 5, "int right5;")],
    );
    desk.host(&["dismiss", &five]).exits(0);
    desk.host(&["apply", "--all", "--yes"])
        .exits(0)
        .says(&format!("{five} is left out. This finding was dismissed."));
    assert_eq!(desk.read("gps.c"), mended());
    desk.host(&["apply", &five])
        .exits(1)
        .says(&format!("{five}: This finding was dismissed."));
    desk.repo.git(&["checkout", "-q", "-b", "another"]);
    desk.host(&["apply", "--all"])
        .exits(1)
        .says("has no finished review");
}

#[test]
fn a_refuted_finding_is_left_out_of_all_and_comes_with_a_warning_by_its_id() {
    let desk = Desk::new();
    let model = FakeModel::start(script(&[
        ("primary", saving("One.", &[&with_a_fix()])),
        (
            "validate",
            judging(r#""Wrong name" => rule(Ruling::Refuted),"#),
        ),
    ]));
    let summary = desk.by(&model).arg("--json").exits(0).json();
    desk.host(&["apply", "--all", "--yes"])
        .exits(0)
        .says("There is no fix to apply");
    let id = summary["dropped"][0]["id"].as_str().unwrap();
    desk.host(&["apply", id])
        .exits(1)
        .says("This finding was refuted.");
    assert_eq!(desk.read("gps.c"), sixty_lines(&[4]));
}
