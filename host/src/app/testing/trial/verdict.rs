//! The steps of a trial in their order, and what follows from them.

use super::failure::{self, FLAKY, Failure};
use super::inquiry::Inquiry;
use super::remedies::{Cure, Remedies, Tried};
use super::side_effects::{OwnTests, SideEffects};
use crate::adapters::ecosystems::Permit;
use crate::app::testing::context::Context;
use crate::app::testing::lab::Lab;
use crate::app::testing::setup::ProjectSetup;
use crate::domain::proof::observation::TestResult;
use crate::domain::proof::receipt::Receipt;
use crate::domain::proof::trial::{Difference, FixCheck, Remedy, Trial, TrialReport};
use anyhow::Result;

const ELSEWHERE: &str = "the failure does not go away when the finding's own lines change, by its fix or by the base's code";
const AMONG_TESTS: &str =
    "the finding is in a test, and only a change to the code can show a defect";

/// A change at the finding's place that makes its test pass.
struct Witness {
    remedy: Remedy,
    receipt: Receipt,
    distance: u32,
    own_tests: OwnTests,
}

/// What the remedies have shown so far.
#[derive(Default)]
struct Outcomes {
    witnesses: Vec<Witness>,
    /// The best fix, with its run.
    fix: Option<(FixCheck, Receipt)>,
    suggestion_fails: bool,
    is_flaky: bool,
}

/// Returns the report, and the receipts that it names.
pub(crate) fn try_finding(
    inquiry: &Inquiry,
    setup: &ProjectSetup,
    context: &Context,
    permit: Permit,
) -> Result<(TrialReport, Vec<Receipt>)> {
    let lab = Lab::open(setup, context, permit)?;
    let failure = match failure::confirm(inquiry, &lab)? {
        Ok(failure) => failure,
        Err(reason) => return Ok((TrialReport::inconclusive(reason), vec![])),
    };
    let remedies = Remedies::new(inquiry, &failure.probe, &lab);
    if remedies.is_among_tests() {
        return Ok((TrialReport::inconclusive(AMONG_TESTS), vec![]));
    }
    let mut side_effects = SideEffects::new(inquiry, &failure, &lab)?;
    let is_untouched =
        |test| failure.probe.pieces.is_empty() && !side_effects.suite.may_be_own(test, &lab);
    // No author means a process to die, a build to break, or a test that they left alone to fail.
    let may_be_intended = failure.result == TestResult::Failed
        && inquiry.test.is_some_and(|test| !is_untouched(test));

    let mut found = Outcomes::default();
    let has_a_second_failure = inquiry
        .other_runs
        .iter()
        .flat_map(|cited| &cited.run.failed_tests)
        .any(|test| {
            Some(test.as_str()) != inquiry.test && !inquiry.taken_tests.contains(test.as_str())
        });
    let mut base_code = None;
    if has_a_second_failure {
        base_code = found.cure_of(remedies.base_code()?);
    }
    try_fixes(
        inquiry,
        &remedies,
        base_code.as_deref(),
        &mut side_effects,
        &mut found,
    )?;
    if !found
        .witnesses
        .iter()
        .any(|witness| witness.is_uncontradicted(may_be_intended))
    {
        if !has_a_second_failure {
            base_code = found.cure_of(remedies.base_code()?);
        }
        if let Some(cure) = base_code {
            let unasked = OwnTests {
                broken: vec![],
                too_slow: vec![],
            };
            let own_tests = if may_be_intended {
                side_effects.of_base_code(&cure)?
            } else {
                unasked
            };
            found.add_witness(Remedy::BaseCode, &cure, own_tests);
        }
    }
    Ok(found.into_report(&failure, may_be_intended))
}

/// Tries the suggestion and then each cited patch, until one breaks nothing.
fn try_fixes(
    inquiry: &Inquiry,
    remedies: &Remedies,
    base_code: Option<&Cure>,
    side_effects: &mut SideEffects,
    found: &mut Outcomes,
) -> Result<()> {
    let mut checked = Vec::new();
    let mut check = |tried: Tried, suggestion: Option<&str>, found: &mut Outcomes| -> Result<()> {
        let Some(cure) = found
            .cure_of(tried)
            .filter(|cure| !checked.contains(&cure.pieces))
        else {
            return Ok(());
        };
        let (own_tests, mut check) = side_effects.of_fix(&cure, base_code)?;
        check.suggestion = suggestion.map(str::to_owned);
        found.add_witness(Remedy::Fix, &cure, own_tests);
        if found.fix.is_none() || check.broken.is_empty() {
            found.fix = Some((check, cure.receipt));
        }
        checked.push(cure.pieces);
        Ok(())
    };
    if inquiry.suggestion.is_some() {
        let tried = remedies.suggestion(inquiry)?;
        found.suggestion_fails = matches!(tried, Tried::StillFails);
        check(tried, inquiry.suggestion, found)?;
    }
    for fix in &inquiry.fixes {
        if !found
            .fix
            .as_ref()
            .is_some_and(|(check, _)| check.broken.is_empty())
        {
            check(remedies.patch(fix)?, None, found)?;
        }
    }
    Ok(())
}

impl Witness {
    fn is_uncontradicted(&self, may_be_intended: bool) -> bool {
        !may_be_intended || (self.own_tests.broken.is_empty() && self.own_tests.too_slow.is_empty())
    }
}

impl Outcomes {
    fn cure_of(&mut self, tried: Tried) -> Option<Box<Cure>> {
        self.is_flaky |= matches!(tried, Tried::Flaky);
        match tried {
            Tried::Cures(cure) => Some(cure),
            _ => None,
        }
    }

    fn add_witness(&mut self, remedy: Remedy, cure: &Cure, own_tests: OwnTests) {
        if let Some(distance) = cure.distance {
            let receipt = Receipt {
                puts_back_base: remedy == Remedy::BaseCode,
                ..cure.receipt.clone()
            };
            self.witnesses.push(Witness {
                remedy,
                receipt,
                distance,
                own_tests,
            });
        }
    }

    fn into_report(self, failure: &Failure, may_be_intended: bool) -> (TrialReport, Vec<Receipt>) {
        let (fix_check, fixed) = self.fix.clone().unzip();
        // That a suggestion broke a test holds, whatever else the trial shows.
        let of_a_harmful_suggestion = fix_check
            .clone()
            .filter(|check| check.suggestion.is_some() && !check.broken.is_empty());
        let inconclusive = |reason: &str| {
            let report = TrialReport {
                fix_check: of_a_harmful_suggestion,
                suggestion_fails: self.suggestion_fails,
                ..TrialReport::inconclusive(reason)
            };
            (report, vec![])
        };
        let uncontradicted = self
            .witnesses
            .iter()
            .rfind(|witness| witness.is_uncontradicted(may_be_intended));
        let contradicted = self
            .witnesses
            .iter()
            .find(|witness| !witness.own_tests.broken.is_empty());
        let witness = match (uncontradicted.or(contradicted), self.witnesses.first()) {
            _ if self.is_flaky => return inconclusive(FLAKY),
            (Some(witness), _) => witness,
            (None, None) => return inconclusive(ELSEWHERE),
            (None, Some(witness)) => {
                let slow = witness.own_tests.too_slow.join(", ");
                return inconclusive(&format!(
                    "the change may be intended, and the pull request's own tests do not end in time: {slow}"
                ));
            }
        };
        let difference = Difference {
            test: failure.probe.test.clone(),
            key: failure.key.clone(),
            fails_in: failure.receipt.id.clone(),
            passes_in: witness.receipt.id.clone(),
            fixed_in: fixed.as_ref().map(|run| run.id.clone()),
            remedy: witness.remedy,
            distance: witness.distance,
            contradicted_by: if uncontradicted.is_some() {
                vec![]
            } else {
                witness.own_tests.broken.clone()
            },
        };
        let report = TrialReport {
            trial: Some(Trial::Difference(difference)),
            fix_check,
            suggestion_fails: self.suggestion_fails,
        };
        let receipts = [failure.receipt.clone()]
            .into_iter()
            .chain(fixed)
            .chain([witness.receipt.clone()]);
        (report, receipts.collect())
    }
}
