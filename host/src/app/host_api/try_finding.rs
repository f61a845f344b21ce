//! Takes the host's own trial of a finding through the gate, and keeps its report in the journal.

use super::host_step::HostStep;
use super::testing_view::TestingView;
use crate::app::testing::{self, Inquiry};
use crate::domain::findings::draft::Finding;
use crate::domain::proof::label;
use crate::domain::proof::trial::TrialReport;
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
    let receipts = view.keeper.gates.journal.receipts();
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
    let step = HostStep {
        function: TRY_FINDING,
        target: &inquiry.failing.target,
        arguments,
        details,
    };
    let report = step.run(view, |setup, context, permit| {
        testing::try_finding(&inquiry, setup, context, permit)
    })?;
    Ok(report.unwrap_or_else(TrialReport::inconclusive))
}
