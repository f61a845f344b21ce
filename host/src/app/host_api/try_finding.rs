//! Takes the host's own trial of a finding through the gate, and keeps its report in the journal.

use super::backends::Backends;
use super::gates::Admission;
use crate::app::testing::{self, Inquiry};
use crate::domain::findings::draft::Finding;
use crate::domain::policy::gate::GateRequest;
use crate::domain::proof::label;
use crate::domain::proof::trial::TrialReport;
use crate::util::error::describe;
use anyhow::Result;
use serde_json::json;

const TRY_FINDING: &str = "try-finding";

/// Tries each of `findings`. `others` are the rest of the review's. A finding that is tried again as it was runs nothing.
pub fn try_findings(
    backends: &Backends,
    findings: &[&Finding],
    others: &[&Finding],
) -> Result<Vec<TrialReport>> {
    let mut reports = Vec::new();
    for (index, finding) in findings.iter().enumerate() {
        let rest = [&findings[..index], &findings[index + 1..], others].concat();
        reports.push(try_one(backends, finding, &rest)?);
    }
    let tried = findings.iter().zip(&mut reports);
    label::keep_one_finding_a_test(
        tried.filter_map(|(finding, report)| Some((*finding, report.trial.as_mut()?))),
    );
    Ok(reports)
}

fn try_one(backends: &Backends, finding: &Finding, others: &[&Finding]) -> Result<TrialReport> {
    let Some(sitl) = backends
        .sitl
        .as_ref()
        .filter(|_| !finding.evidence.is_empty())
    else {
        return Ok(TrialReport::default());
    };
    let journal = &backends.gates.journal;
    let receipts = journal.receipts();
    let Some(inquiry) = Inquiry::about(finding, others, &receipts) else {
        return Ok(TrialReport::default());
    };
    let arguments = json!(inquiry);
    let lock = sitl.lock_for(&arguments.to_string());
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
    let question = backends.question(TRY_FINDING, arguments, details);
    // The journal tells calls apart by their id and their arguments together.
    let request = sitl.gate_request(
        format!("host/{TRY_FINDING}/1"),
        question,
        backends.subject.pr.from_fork,
    );
    let mut call = match backends.enter_gate(&GateRequest {
        max_calls: usize::MAX,
        ..request
    })? {
        Admission::Allowed(call) => call,
        Admission::Answered(answer) => return Ok(serde_json::from_value(answer["ok"].clone())?),
        Admission::Refused(reason) => return Ok(TrialReport::inconclusive(reason)),
    };
    let tried = backends.meter.while_waiting(|| {
        sitl.with_project(
            &inquiry.failing.target,
            &backends.testing(),
            |setup, context, permit| testing::try_finding(&inquiry, setup, context, permit),
        )
    });
    let (report, receipts) = tried.unwrap_or_else(|error| {
        sitl.warn_once(
            &backends.testing(),
            "a finding cannot be tried",
            &describe(&error),
        );
        (
            TrialReport::inconclusive("the host could not repeat them"),
            vec![],
        )
    });
    // A trial that was stopped is made again on resuming.
    if !receipts.is_empty() || backends.meter.stop().is_none() {
        call.answer = Some(json!({"ok": report}));
        call.trial_receipts = receipts;
        journal.note(&call)?;
    }
    Ok(report)
}
