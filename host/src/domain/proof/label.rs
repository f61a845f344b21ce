//! The labels: what a finding's trial, and the runs that it cites, allow the host to say.

use super::claim::{self, NoClaim};
use super::receipt::Receipt;
use super::trial::{Difference, FixCheck, Trial};
use crate::domain::findings::draft::Finding;
use serde::{Deserialize, Serialize};

/// The most receipts that one finding may cite.
pub(crate) const MAX_RECEIPTS: usize = 6;

/// How far running the code took a finding.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ProofState {
    Verified,
    VerifiedWithFix,
    /// Its test tells the head from the base, and the pull request's own tests ask for that difference.
    Changed,
    /// The test that was written for it passes.
    NotReproduced,
    NotTried,
}

impl ProofState {
    pub fn is_verified(self) -> bool {
        matches!(self, Self::Verified | Self::VerifiedWithFix)
    }
}

/// All that ran for one finding.
pub struct Evidence<'a> {
    pub state: ProofState,
    /// Where there is a difference, the run that failed comes first and the one that passed second.
    pub receipts: Vec<&'a Receipt>,
    pub difference: Option<&'a Difference>,
    /// The check of the fix that the finding now delivers.
    pub fix_check: Option<&'a FixCheck>,
    /// The run with the fix to show.
    pub fixed: Option<&'a Receipt>,
    /// The test that passes, where it is not reproduced.
    pub passing_test: Option<String>,
    /// Why the runs prove nothing.
    pub flaw: Option<String>,
}

impl<'a> Evidence<'a> {
    pub fn of(
        finding: &Finding,
        trial: Option<&'a Trial>,
        check: Option<&'a FixCheck>,
        all: &'a [Receipt],
    ) -> Self {
        let mut evidence = Self {
            state: ProofState::NotTried,
            receipts: claim::cited(&finding.evidence, all),
            difference: None,
            fix_check: None,
            fixed: None,
            passing_test: None,
            flaw: None,
        };
        let find = |id: &String| all.iter().find(|run| run.id == *id);
        match trial {
            Some(Trial::Difference(difference)) if find(&difference.fails_in).is_some() => {
                let own = [difference.fails_in.clone(), difference.passes_in.clone()];
                evidence.receipts = claim::cited(&[&own, &finding.evidence[..]].concat(), all);
                evidence.difference = Some(difference);
                evidence.fixed = difference.fixed_in.as_ref().and_then(find);
                evidence.fix_check = check.filter(|check| check.suggestion == finding.suggestion);
                evidence.state = if !difference.contradicted_by.is_empty() {
                    ProofState::Changed
                } else if evidence.fix_check.is_some_and(FixCheck::is_sound) {
                    ProofState::VerifiedWithFix
                } else {
                    ProofState::Verified
                };
            }
            Some(Trial::Inconclusive(reason)) => evidence.flaw = Some(reason.clone()),
            _ => match claim::of(finding, all) {
                Err(NoClaim::NothingCited) => {}
                Err(NoClaim::Flawed(flaw)) => evidence.flaw = Some(flaw),
                Err(NoClaim::Passes(test)) => {
                    evidence.state = ProofState::NotReproduced;
                    evidence.passing_test = Some(test);
                }
                Ok(_) => evidence.flaw = Some("the host did not get to repeat them".into()),
            },
        }
        evidence.receipts.truncate(MAX_RECEIPTS);
        evidence
    }

    /// The run in which the test, or the build, failed.
    pub fn failing(&self) -> Option<&'a Receipt> {
        self.difference.map(|_| self.receipts[0])
    }

    /// The head on which it did.
    pub fn proven_at(&self) -> Option<&'a str> {
        Some(&self.failing()?.commit)
    }
}

/// One test shows one defect. Of the findings that share a test, the one that is nearest to its remedy keeps it.
pub(crate) fn keep_one_finding_a_test<'a>(
    tried: impl Iterator<Item = (&'a Finding, &'a mut Trial)>,
) {
    let mut tried: Vec<_> = tried.collect();
    tried.sort_by_key(|(finding, trial)| {
        let Trial::Difference(difference) = trial else {
            return None;
        };
        let length = finding
            .lines
            .map_or(u32::MAX, |lines| lines.last.saturating_sub(lines.first));
        Some((
            difference.distance,
            difference.fixed_in.is_none(),
            length,
            finding.severity,
        ))
    });
    let mut owners: Vec<(String, String)> = Vec::new();
    for (finding, trial) in tried {
        let Trial::Difference(Difference { key, .. }) = trial else {
            continue;
        };
        match owners
            .iter()
            .find(|(taken, _)| taken == key && !key.is_empty())
        {
            Some((_, place)) => {
                *trial = Trial::Inconclusive(format!(
                    "the same failure is the proof of the finding at {place}"
                ))
            }
            None => owners.push((key.clone(), finding.place())),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::findings::draft::Severity;
    use crate::domain::samples::{difference, failing_at_head, finding, passing_at_base};

    fn citing() -> Finding {
        Finding {
            evidence: vec![failing_at_head().id, passing_at_base().id],
            ..finding(Severity::P1, "Wraps")
        }
    }

    fn state(
        finding: &Finding,
        difference: Option<Difference>,
        check: Option<&FixCheck>,
    ) -> ProofState {
        let trial = difference.map(Trial::Difference);
        Evidence::of(
            finding,
            trial.as_ref(),
            check,
            &[failing_at_head(), passing_at_base()],
        )
        .state
    }

    #[test]
    fn only_the_hosts_own_trial_verifies() {
        assert_eq!(state(&citing(), None, None), ProofState::NotTried);
        assert_eq!(
            state(&citing(), Some(difference()), None),
            ProofState::Verified
        );
        let intended = Difference {
            contradicted_by: vec!["new".into()],
            ..difference()
        };
        assert_eq!(state(&citing(), Some(intended), None), ProofState::Changed);
    }

    #[test]
    fn a_fix_is_checked_only_while_it_is_the_one_delivered_and_a_test_ran_and_none_broke() {
        let check = FixCheck {
            receipt: String::new(),
            suggestion: None,
            neighbours: vec![],
            passing: 2,
            broken: vec![],
            not_run: 0,
        };
        let with =
            |finding: &Finding, check: &FixCheck| state(finding, Some(difference()), Some(check));
        assert_eq!(with(&citing(), &check), ProofState::VerifiedWithFix);
        assert_eq!(
            with(
                &Finding {
                    suggestion: Some("other".into()),
                    ..citing()
                },
                &check
            ),
            ProofState::Verified
        );
        assert_eq!(
            with(
                &citing(),
                &FixCheck {
                    passing: 0,
                    ..check.clone()
                }
            ),
            ProofState::Verified
        );
        assert_eq!(
            with(
                &citing(),
                &FixCheck {
                    broken: vec!["old".into()],
                    ..check
                }
            ),
            ProofState::Verified
        );
    }

    #[test]
    fn a_shared_test_stays_with_the_nearest_finding() {
        let finding = citing();
        let mut trials = [("a", 2), ("a", 0), ("b", 1)].map(|(key, distance)| {
            Trial::Difference(Difference {
                key: key.into(),
                distance,
                ..difference()
            })
        });
        keep_one_finding_a_test(trials.iter_mut().map(|trial| (&finding, trial)));
        assert_eq!(
            trials.map(|trial| matches!(trial, Trial::Difference(_))),
            [false, true, true]
        );
    }
}
