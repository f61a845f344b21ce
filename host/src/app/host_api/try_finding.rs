//! Takes the host's own trial of a finding through the gate, and keeps its report in the journal.

use super::gates::Admission;
use super::testing_view::TestingView;
use crate::app::testing::{self, Inquiry};
use crate::domain::findings::draft::Finding;
use crate::domain::policy::gate::GateRequest;
use crate::domain::proof::label;
use crate::domain::proof::trial::TrialReport;
use crate::util::error::describe;
use anyhow::Result;
use serde_json::json;

const TRY_FINDING: &str = "try-finding";

/// Tries each of a review's findings. One that is tried again as it was runs nothing.
pub(crate) fn try_findings(view: &TestingView, findings: &[&Finding]) -> Result<Vec<TrialReport>> {
    let mut reports = Vec::new();
    for (index, finding) in findings.iter().enumerate() {
        let rest = [&findings[..index], &findings[index + 1..]].concat();
        reports.push(try_one(view, finding, &rest)?);
    }
    let tried = findings.iter().zip(&mut reports);
    label::keep_one_finding_a_test(
        tried.filter_map(|(finding, report)| Some((*finding, report.trial.as_mut()?))),
    );
    Ok(reports)
}

fn try_one(view: &TestingView, finding: &Finding, others: &[&Finding]) -> Result<TrialReport> {
    let journal = &view.keeper.gates.journal;
    let receipts = journal.receipts();
    let Some(inquiry) = Inquiry::about(finding, others, &receipts) else {
        return Ok(TrialReport::default());
    };
    let arguments = json!(inquiry);
    let lock = view.backend.lock_for(&arguments.to_string());
    let _only_trial = lock.lock().unwrap();

    let mut details = vec![(
        "The host repeats".into(),
        inquiry.failing.statement(str::to_owned),
    )];
    details.extend(
        finding
            .suggestion
            .clone()
            .map(|code| (format!("It also tries, at {}", finding.place()), code)),
    );
    let question = view.keeper.question(TRY_FINDING, arguments, details);
    // The journal tells calls apart by their id and their arguments together.
    let request = view.gate_request(
        format!("host/{TRY_FINDING}/1"),
        question,
        view.subject.pr.from_fork,
    );
    let mut call = match view.keeper.enter(&GateRequest {
        max_calls: usize::MAX,
        ..request
    })? {
        Admission::Allowed(call) => call,
        Admission::Answered(answer) => return Ok(serde_json::from_value(answer["ok"].clone())?),
        Admission::Refused(reason) => return Ok(TrialReport::inconclusive(reason)),
    };
    let tried = view.keeper.meter.while_waiting(|| {
        view.with_project(&inquiry.failing.target, |setup, context, permit| {
            testing::try_finding(&inquiry, setup, context, permit)
        })
    });
    let (report, receipts) = tried.unwrap_or_else(|error| {
        view.warn_once("a finding cannot be tried", &describe(&error));
        (
            TrialReport::inconclusive("the host could not repeat them"),
            vec![],
        )
    });
    // A trial that was stopped is made again on resuming.
    if !receipts.is_empty() || view.keeper.meter.stop().is_none() {
        call.answer = Some(json!({"ok": report}));
        call.trial_receipts = receipts;
        journal.note(&call)?;
    }
    Ok(report)
}
