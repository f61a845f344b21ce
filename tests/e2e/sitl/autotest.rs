//! The `ardupilot` harness, against a stand-in that exits and prints as autotest does.

use crate::scene::Scene;
use crate::support::Finished;

const STAND_IN: &str = r#"#!/bin/bash
[[ $1 == --list-subtests-for-vehicle ]] && { echo "Hover Crash Locked Slow Disabled "; exit; }
[[ $1 == --junit && $2 == test.Copter.* && -d .git/objects && -d .git/refs ]] || exit 9
grep -qE '^[0-9a-f]{40}$' .git/HEAD && grep -q localhost /etc/hosts && mkdir -p "$BUILDLOGS" && test -f arducopter || exit 9
status=0 cases= names=${2##*.}
for name in ${names//,/ }; do
    case $name in
        Hover) echo 'PASSED: "Hover (stays up)"'; cases+='<testcase name="Hover"/>' ;;
        Crash) echo 'PANIC: flow of control'; seq 5000; echo 'FAILED: "Crash (dives)"'; status=1
               cases+='<testcase name="Crash"><failure type="Timeout"/></testcase>' ;;
        Disabled) cases+='<testcase name="Disabled"><skipped/></testcase>' ;;
        Locked) echo 'autotest is locked - exiting'; exit 0 ;;
        Slow) echo 'Alarm handler called'; kill -9 0 ;;
    esac
done
echo "<testsuites><testsuite>$cases</testsuite></testsuites>" >"autotest_result_Copter_${2}_junit.xml"
((status)) || echo '>>>> PASSED STEP'
exit $status
"#;

fn fly(tests: &[&str]) -> Finished {
    let planted = r#"<testsuite><testcase name="Locked"/><testcase name="Hoover"/></testsuite>"#;
    let scene = Scene::new(
        |base| base.script("Tools/autotest/autotest.py", STAND_IN),
        |head| head.write("autotest_result_old_junit.xml", planted),
    );
    scene.env.configure(
        "repos.'*'.sitl = 'ap'\n[sitl.ap]\nharness = 'ardupilot'\nbuild = ['touch', '{binary}']",
    );
    let tests: String = tests
        .iter()
        .map(|test| format!(".test({test:?})"))
        .collect();
    scene.run(&format!(
            r#"show(run_sitl(Sitl::new("Copter"){tests}).map(|run| format!("{{:?}} {{run}}", run.failed_tests)));"#
        ),
    )
}

#[test]
fn a_pass_needs_its_testcase() {
    fly(&["Hover"]).says("[] Passed (");
}

#[test]
fn a_failure_brings_its_panic_line() {
    fly(&["Hover", "Crash"])
        .says(r#"["Crash"] Failed ("#)
        .says("PANIC: flow of control");
}

#[test]
fn an_unknown_name_is_an_error_with_near_names() {
    fly(&["Hoover"]).says("no test Hoover; the nearest names are Hover");
}

#[test]
fn an_unknown_name_among_good_ones_is_an_error() {
    fly(&["Hover", "Typo"])
        .says("no test Typo")
        .never_says("Passed (");
}

#[test]
fn a_held_lock_is_no_pass_and_fails_no_test() {
    fly(&["Locked"])
        .says("[] Failed (")
        .says("autotest is locked");
}

#[test]
fn its_own_alarm_is_a_timeout() {
    fly(&["Slow"]).says("[] TimedOut (");
}

#[test]
fn a_disabled_test_and_a_glob_are_errors() {
    fly(&["Disabled"]).says("it is disabled");
    fly(&["Hover,Crash"]).says("not a test's name");
}
