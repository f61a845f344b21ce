//! The host's own check, which runs beside the first passes, and what the passes hear of it.

use super::{Panel, PanelState, prompt};
use crate::app::check::EarlierFinding;
use crate::app::host_api;
use crate::app::review::passes::ProgramWriter;
use crate::app::review::presets::PassSpec;
use crate::domain::check::answers::Answers;
use crate::domain::findings::history::History;
use crate::domain::run::pass::{PassView, Role};
use crate::report;
use crate::util::error::copy_of;
use anyhow::Result;

const GUIDE: &str = include_str!("../../../../../prompts/check.md");

pub(super) fn findings_to_retest(history: &History) -> Vec<EarlierFinding> {
    history
        .findings
        .iter()
        .filter_map(EarlierFinding::of)
        .collect()
}

impl Panel<'_> {
    /// Runs the check, or waits for the thread that does. None where the repository has no tests to run.
    pub(super) fn check(&self) -> Result<Option<&Answers>> {
        let backends = self.runner.backends;
        let Some(testing) = backends.testing() else {
            return Ok(None);
        };
        let run = || {
            let mut answers =
                host_api::check_tests(&testing, &self.to_retest, testing.profile().check_time())?;
            answers.excuse_masks(backends.masked);
            Ok(answers)
        };
        let answers = backends
            .meter
            .while_waiting(|| self.answers.get_or_init(run));
        answers.as_ref().map(Some).map_err(copy_of)
    }

    /// Waits for the check, unless the review has failed.
    pub(super) fn take_check(&self, state: &mut PanelState) -> Result<()> {
        if state.failed.is_none()
            && let Some(answers) = self.check()?
        {
            state.ledger.take_retests(answers);
            state.check = Some(answers.clone());
        }
        Ok(())
    }

    /// Where no validator follows, a finding pass must rule on the check itself.
    pub(super) fn rules_on_the_check(&self, spec: &PassSpec) -> bool {
        let has_validator = self
            .request
            .passes
            .iter()
            .any(|spec| spec.role == Role::Validate);
        // A replay has only the turns that it stored.
        let is_a_model = matches!(spec.writers.first(), Some(ProgramWriter::Model(_)));
        let is_first = self
            .request
            .passes
            .first()
            .is_some_and(|first| first.name == spec.name);
        is_a_model
            && if has_validator {
                spec.role == Role::Validate
            } else {
                is_first && spec.view == PassView::Everything
            }
    }

    pub(super) fn facts_to_rule_on(&self) -> Result<Option<String>> {
        Ok(self
            .check()?
            .filter(|answers| answers.needs_a_ruling())
            .map(facts))
    }
}

pub(super) fn facts(answers: &Answers) -> String {
    format!(
        "\n{GUIDE}{}",
        prompt::untrusted(&report::check_lines(answers).text())
    )
}
