//! Checks each project that a pull request touches, within one budget of time.

use super::host_step::HostStep;
use super::testing_view::TestingView;
use crate::app::check::{self, CheckRequest, EarlierFinding};
use crate::config::Harness;
use crate::domain::check::answers::Answers;
use anyhow::Result;
use serde_json::json;
use std::time::Duration;

const CHECK_TESTS: &str = "check-tests";
const NOT_SET_UP: &str = "they could not be set up";

/// It waits for the set-up.
pub(crate) fn check_tests(
    view: &TestingView,
    earlier: &[EarlierFinding],
    budget: Duration,
) -> Result<Answers> {
    let mut answers = Answers::default();
    let Ok(ready) = view.wait_until_ready() else {
        answers.leave_out_a_suite("the tests", NOT_SET_UP, vec![]);
        answers.earlier_findings.extend(
            earlier
                .iter()
                .map(|finding| finding.undecided("the tests could not be set up")),
        );
        return Ok(answers);
    };
    let mut targets: Vec<_> = ready.iter().map(|(project, _)| project.target()).collect();
    if view.profile().harness != Harness::BuiltIn {
        // Each may need a long build of its own.
        targets.extend(view.subject.pr.sitl_targets.first().cloned());
    }
    let left_out = view
        .touched_targets()
        .into_iter()
        .filter(|target| !targets.contains(target));
    let left_out: Vec<_> = left_out.collect();
    if !left_out.is_empty() {
        answers.leave_out_a_suite(
            "the tests of other targets",
            "they were not set up",
            left_out,
        );
    }

    let share = budget / targets.len().max(1) as u32;
    let mut budgets: Vec<_> = targets.into_iter().map(|target| (target, share)).collect();
    for finding in earlier {
        if budgets
            .iter()
            .all(|(target, _)| *target != finding.stored.target)
        {
            budgets.push((finding.stored.target.clone(), Duration::ZERO));
        }
    }
    for (target, budget) in budgets {
        let earlier: Vec<_> = earlier
            .iter()
            .filter(|finding| finding.stored.target == target)
            .collect();
        answers.join(check_one(
            view,
            &target,
            &CheckRequest {
                budget,
                earlier: &earlier,
            },
        )?);
    }
    Ok(answers)
}

fn check_one(view: &TestingView, target: &str, request: &CheckRequest) -> Result<Answers> {
    let ids: Vec<_> = request.earlier.iter().map(|finding| &finding.id).collect();
    let seconds = request.budget.as_secs();
    let mut details = vec![(
        "The host runs".into(),
        format!("the tests of {target} at the head and the base, for up to {seconds} s"),
    )];
    for finding in request.earlier {
        details.extend(
            finding
                .stored
                .patch
                .clone()
                .map(|patch| (format!("It also adds the test of {}", finding.id), patch)),
        );
    }
    let step = HostStep {
        function: CHECK_TESTS,
        target,
        arguments: json!({"target": target, "seconds": seconds, "findings": ids}),
        details,
    };
    let checked = step.run(view, |setup, context, permit| {
        check::check_project(request, setup, context, permit)
    })?;
    Ok(checked.unwrap_or_else(|reason| {
        let mut answers = Answers::default();
        answers.earlier_findings.extend(
            request
                .earlier
                .iter()
                .map(|finding| finding.undecided(&reason)),
        );
        answers.leave_out_a_suite(format!("the tests of {target}"), reason, vec![]);
        answers
    }))
}
