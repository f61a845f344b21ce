//! The VERIFIED rule: two of the host's own runs between which one test, or the build, differs.

use super::receipt::{Receipt, SitlOutcome};
use crate::domain::change::pull_request::Revision;
use crate::domain::findings::draft::Finding;
use serde::{Deserialize, Serialize};

/// The most receipts that one finding may cite.
pub const MAX_RECEIPTS: usize = 6;

/// A test that fails at the head, and passes at the base or with a fix. Or a head that does not compile.
#[derive(Clone, Debug, PartialEq)]
pub struct Proof {
    /// None where it is the build that fails.
    pub test: Option<String>,
    pub fails_in: String,
    pub passes_in: String,
    /// Whether it passes at the head with a fix, and not at the base.
    pub by_fix: bool,
}

/// How far running the code took a finding.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ProofState {
    Verified,
    VerifiedWithFix,
    /// The test that was written for it passes.
    NotReproduced,
    NotTried,
}

/// The host's own trial of the fix that a finding delivers. With it, the finding's test passed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FixCheck {
    pub receipt: String,
    /// None where the fix is that receipt's patch.
    pub suggestion: Option<String>,
    /// The neighbouring test files that ran without the fix and with it.
    pub neighbours: Vec<String>,
    /// How many of their tests pass without it.
    pub passing: usize,
    /// Those of them that do not pass with it.
    pub broken: Vec<String>,
}

/// The receipts that a finding cites. With a proof among them, the finding is VERIFIED.
pub struct Evidence<'a> {
    /// The two that prove it come first, so that theirs are the log and the patches that are shown.
    pub receipts: Vec<&'a Receipt>,
    pub proof: Option<Proof>,
    /// The check of its fix, with that run.
    pub fix_check: Option<(&'a FixCheck, &'a Receipt)>,
}

impl<'a> Evidence<'a> {
    pub fn of(finding: &Finding, all: &'a [Receipt]) -> Self {
        let mut receipts: Vec<_> = all
            .iter()
            .filter(|receipt| finding.evidence.contains(&receipt.id))
            .collect();
        let proof = find_proof(&receipts)
            .ok()
            .or_else(|| find_broken_build(&receipts, finding));
        if let Some(proof) = &proof {
            receipts.sort_by_key(|receipt| {
                (receipt.id != proof.fails_in, receipt.id != proof.passes_in)
            });
        }
        Self {
            receipts,
            proof,
            fix_check: None,
        }
    }

    /// A check counts only while it is of this proof's test, and of the fix that the finding now delivers.
    pub fn with_check(finding: &Finding, check: Option<&'a FixCheck>, all: &'a [Receipt]) -> Self {
        let mut evidence = Self::of(finding, all);
        if let Some(check) = check
            && check.suggestion == finding.suggestion
            && let Some(run) = all.iter().find(|receipt| receipt.id == check.receipt)
            && evidence.is_mended_in(run)
        {
            evidence.fix_check = Some((check, run));
        }
        evidence
    }

    pub fn state(&self) -> ProofState {
        let at_head = || {
            self.receipts
                .iter()
                .filter(|receipt| receipt.at == Revision::Head && receipt.code_edits.is_empty())
        };
        let has_passed = at_head().any(|receipt| {
            receipt.outcome == SitlOutcome::Passed && !receipt.passed_tests.is_empty()
        });
        match (&self.proof, self.fix_check) {
            (Some(_), Some((check, _))) if check.broken.is_empty() => ProofState::VerifiedWithFix,
            (Some(_), _) => ProofState::Verified,
            _ if has_passed && at_head().all(|receipt| receipt.failed_tests.is_empty()) => {
                ProofState::NotReproduced
            }
            _ => ProofState::NotTried,
        }
    }

    /// Why they prove nothing. None where they do, or where nothing is cited.
    pub fn flaw(&self) -> Option<&'static str> {
        if self.receipts.is_empty() || self.proof.is_some() {
            return None;
        }
        if self
            .receipts
            .iter()
            .any(|receipt| is_rejected_head(receipt))
        {
            return Some(
                "a head that does not compile proves only the finding that its errors name, beside the same request at the base",
            );
        }
        find_proof(&self.receipts).err()
    }

    /// The run in which the proof's test, or the build, failed.
    pub fn failing(&self) -> Option<&'a Receipt> {
        self.proof.as_ref()?;
        Some(self.receipts[0])
    }

    /// The head on which it did.
    pub fn proven_at(&self) -> Option<&'a str> {
        Some(&self.failing()?.commit)
    }

    /// Whether this run is the failing one with a fix added, and the proof's test passes in it.
    pub fn is_mended_in(&self, run: &Receipt) -> bool {
        let (Some(failing), Some(Proof { test, .. })) = (self.failing(), &self.proof) else {
            return false;
        };
        let passes = match test {
            Some(test) => {
                run.passed_tests.contains(test) && flaw_between(failing, run, true).is_none()
            }
            None => {
                has_built(run) && asks_the_same(failing, run) && flaw_of_fix(failing, run).is_none()
            }
        };
        passes && run.at == Revision::Head && run.outcome != SitlOutcome::TimedOut
    }

    /// The run with the fix to show: the one that the host checked, else one that the finding cites.
    pub fn fixed(&self) -> Option<&'a Receipt> {
        let cited = || {
            self.receipts
                .iter()
                .copied()
                .find(|run| self.is_mended_in(run))
        };
        self.fix_check.map(|(_, run)| run).or_else(cited)
    }
}

/// A broken build is one defect. Of the findings that it would prove, one keeps the failing run: the first on the
/// lines of an error, else the first.
/// Says whether any lost it.
pub fn keep_one_broken_build<'a>(
    findings: impl Iterator<Item = &'a mut Finding>,
    all: &[Receipt],
) -> bool {
    let (mut broken_targets, mut has_dropped) = (Vec::new(), false);
    let mut findings: Vec<_> = findings.collect();
    findings.sort_by_cached_key(|finding| {
        !all.iter()
            .any(|run| is_rejected_head(run) && is_at_an_error(finding, &run.log))
    });
    for finding in findings {
        let evidence = Evidence::of(finding, all);
        let (Some(Proof { test: None, .. }), Some(failing)) = (&evidence.proof, evidence.failing())
        else {
            continue;
        };
        if broken_targets.contains(&&failing.target) {
            finding.evidence.retain(|id| {
                !all.iter()
                    .any(|receipt| receipt.id == *id && is_rejected_head(receipt))
            });
            has_dropped = true;
        }
        broken_targets.push(&failing.target);
    }
    has_dropped
}

fn is_rejected_head(run: &Receipt) -> bool {
    run.at == Revision::Head && run.is_compile_error && run.patch.is_none()
}

fn has_built(run: &Receipt) -> bool {
    matches!(run.outcome, SitlOutcome::Passed | SitlOutcome::Failed)
}

fn asks_the_same(one: &Receipt, other: &Receipt) -> bool {
    one.target == other.target && one.requested_tests == other.requested_tests
}

fn find_broken_build(receipts: &[&Receipt], finding: &Finding) -> Option<Proof> {
    let failing = receipts
        .iter()
        .find(|run| is_rejected_head(run) && is_named_by_errors(finding, &run.log))?;
    let is_its_base = |run: &&&Receipt| {
        run.at == Revision::Base
            && run.patch.is_none()
            && has_built(run)
            && asks_the_same(failing, run)
    };
    let passing = receipts.iter().find(is_its_base)?;
    Some(Proof {
        test: None,
        fails_in: failing.id.clone(),
        passes_in: passing.id.clone(),
        by_fix: false,
    })
}

/// A compiler's log, from the line of its first error.
fn errors_in(log: &str) -> &str {
    log.find("error")
        .map_or(log, |start| &log[log[..start].rfind('\n').unwrap_or(0)..])
}

fn is_at_an_error(finding: &Finding, log: &str) -> bool {
    errors_in(log).split_whitespace().any(|word| {
        let mut parts = word
            .trim_start_matches("/work/")
            .trim_start_matches("./")
            .split(':');
        let (Some(file), Some(Ok(line))) = (parts.next(), parts.next().map(str::parse)) else {
            return false;
        };
        // The compiler's paths start from the project's folder.
        let is_its_file = finding.path == file || finding.path.ends_with(&format!("/{file}"));
        is_its_file
            && finding
                .lines
                .is_none_or(|lines| (lines.first..=lines.last).contains(&line))
    })
}

/// Whether a compiler's errors point at the finding's lines, or quote a name that it quotes too.
fn is_named_by_errors(finding: &Finding, log: &str) -> bool {
    let is_not_a_letter = |sign: char| !sign.is_alphanumeric() && sign != '_';
    let names_in = |text: &str| -> Vec<String> {
        // Go quotes nothing.
        let text = text.replace("undefined: ", "`");
        let quoted = text.split(['`', '\'', '‘', '’']).skip(1).step_by(2);
        quoted
            .flat_map(|code| code.split(is_not_a_letter))
            .filter(|word| word.len() > 2)
            .map(Into::into)
            .collect()
    };
    let is_message = |line: &&str| {
        (line.contains("error") || line.contains(".go:")) && !line.contains("could not compile")
    };
    let by_compiler: Vec<_> = errors_in(log)
        .lines()
        .filter(is_message)
        .flat_map(names_in)
        .collect();
    let by_finding =
        names_in(&format!("{} {}", finding.title, finding.body).replace(['\'', '‘', '’'], " "));
    is_at_an_error(finding, log) || by_finding.iter().any(|name| by_compiler.contains(name))
}

/// The error is the flaw of the last pair that was tried.
fn find_proof(receipts: &[&Receipt]) -> Result<Proof, &'static str> {
    let mut flaw = "no test ran and failed at the head; an error, a failed build and a test that wavers do not count";
    let fails_at_head = |receipt: &&&Receipt| {
        receipt.at == Revision::Head
            && receipt.outcome == SitlOutcome::Failed
            && !receipt.failed_tests.is_empty()
    };
    // An earlier pass may have cited another test. The one that comes with a fix says more.
    let has_a_fix = |failing: &Receipt| {
        receipts.iter().any(|run| {
            run.at == Revision::Head
                && run.outcome == SitlOutcome::Passed
                && flaw_between(failing, run, true).is_none()
        })
    };
    let mut failing_runs: Vec<_> = receipts.iter().filter(fails_at_head).collect();
    failing_runs.sort_by_key(|failing| !has_a_fix(failing));
    for (failing, index) in failing_runs.into_iter().zip(0..) {
        if index == 0 {
            flaw = "no run shows the failing test passing, at the base or with a fix";
        }
        for passing in receipts
            .iter()
            .filter(|passing| passing.outcome != SitlOutcome::TimedOut)
        {
            let Some(test) = failing
                .failed_tests
                .iter()
                .find(|test| passing.passed_tests.contains(test))
            else {
                continue;
            };
            let by_fix = passing.at == Revision::Head;
            match flaw_between(failing, passing, by_fix) {
                Some(found) => flaw = found,
                None => {
                    return Ok(Proof {
                        test: Some(test.clone()),
                        fails_in: failing.id.clone(),
                        passes_in: passing.id.clone(),
                        by_fix,
                    });
                }
            }
        }
    }
    Err(flaw)
}

fn flaw_between(failing: &Receipt, passing: &Receipt, by_fix: bool) -> Option<&'static str> {
    // A test can fail only because of the tests that ran before it.
    if passing.target != failing.target || passing.tests() != failing.tests() {
        return Some("the two runs do not have the same target and tests");
    }
    if failing.has_test_paths && !failing.code_edits.is_empty() {
        return Some(
            "the failing run patches code outside the test harness, which could plant the bug; beside the code, it may only add test functions and modules",
        );
    }
    if by_fix {
        flaw_of_fix(failing, passing)
    } else {
        flaw_at_base(failing, passing)
    }
}

/// The patch may add a test. A patch to the code could be what breaks it, even one that the base survives.
fn flaw_at_base(failing: &Receipt, at_base: &Receipt) -> Option<&'static str> {
    if at_base.patch != failing.patch || at_base.code_edits != failing.code_edits {
        Some("the runs at the head and the base are not patched alike")
    } else if failing.is_by_exit_status && failing.pr_changes_harness {
        Some(
            "the pull request changes the tests, and an exit status cannot tell a failing test from a missing one; show a fix that makes it pass",
        )
    } else {
        None
    }
}

/// A fix changes the code, and leaves the tests and the build as the failing run had them.
fn flaw_of_fix(failing: &Receipt, fixed: &Receipt) -> Option<&'static str> {
    if !failing.has_test_paths {
        Some(
            "the profile has no `test-paths`, so a fix cannot be told from an edit to the test; compare with the base",
        )
    } else if fixed.code_edits.is_empty()
        || fixed.edits_build
        || fixed.test_edits != failing.test_edits
    {
        Some("a fix must change code, and neither a test nor a build script")
    } else {
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::findings::draft::Severity;
    use crate::domain::samples::{failing_at_head, finding, passing_at_base};
    use std::collections::BTreeMap;

    fn citing(receipts: &[Receipt]) -> Finding {
        Finding {
            evidence: receipts.iter().map(|receipt| receipt.id.clone()).collect(),
            ..finding(Severity::P1, "Wraps")
        }
    }

    fn proof(receipts: &[Receipt]) -> Option<Proof> {
        Evidence::of(&citing(receipts), receipts).proof
    }

    fn edit(path: &str) -> BTreeMap<String, String> {
        BTreeMap::from([(path.into(), "hash".into())])
    }

    fn fixed() -> Receipt {
        Receipt {
            at: Revision::Head,
            patch: Some("fix".into()),
            code_edits: edit("a.c"),
            ..passing_at_base()
        }
    }

    #[test]
    fn a_test_that_the_change_breaks_is_proof_and_its_receipts_come_first() {
        let other = Receipt {
            id: "r-other".into(),
            target: "other".into(),
            ..passing_at_base()
        };
        let receipts = [other, passing_at_base(), failing_at_head()];
        let evidence = Evidence::of(&citing(&receipts), &receipts);
        let ids: Vec<_> = evidence
            .receipts
            .iter()
            .map(|receipt| &receipt.id)
            .collect();
        assert_eq!(ids, ["r-fails", "r-passes", "r-other"]);
        assert_eq!(
            evidence.proof.map(|proof| (proof.test, proof.by_fix)),
            Some((Some("wraps".into()), false))
        );
    }

    #[test]
    fn a_receipt_that_is_not_cited_proves_nothing() {
        assert_eq!(
            Evidence::of(
                &citing(&[failing_at_head()]),
                &[failing_at_head(), passing_at_base()]
            )
            .proof,
            None
        );
    }

    #[test]
    fn runs_that_differ_in_more_than_the_revision_prove_nothing() {
        let base = passing_at_base;
        for passing in [
            Receipt {
                target: "other".into(),
                ..base()
            },
            Receipt {
                passed_tests: vec!["first".into(), "wraps".into()],
                ..base()
            },
            Receipt {
                patch: Some("another test".into()),
                ..base()
            },
            Receipt {
                outcome: SitlOutcome::TimedOut,
                ..base()
            },
            Receipt {
                passed_tests: vec![],
                failed_tests: vec!["wraps".into()],
                ..base()
            },
        ] {
            assert_eq!(
                proof(&[failing_at_head(), passing.clone()]),
                None,
                "{passing:?}"
            );
        }
    }

    #[test]
    fn only_a_test_that_fails_at_the_head_counts() {
        for failing in [
            Receipt {
                at: Revision::Base,
                ..failing_at_head()
            },
            Receipt {
                outcome: SitlOutcome::BuildFailed,
                ..failing_at_head()
            },
            Receipt {
                outcome: SitlOutcome::TimedOut,
                ..failing_at_head()
            },
        ] {
            assert_eq!(proof(&[failing, passing_at_base()]), None);
        }
    }

    #[test]
    fn an_exit_status_proves_nothing_against_the_base_where_the_tests_changed() {
        let failing = |is_by_exit_status, pr_changes_harness| Receipt {
            is_by_exit_status,
            pr_changes_harness,
            ..failing_at_head()
        };
        assert_eq!(proof(&[failing(true, true), passing_at_base()]), None);
        for pair in [
            [failing(true, false), passing_at_base()],
            [failing(false, true), passing_at_base()],
            [failing(true, true), fixed()],
        ] {
            assert!(proof(&pair).is_some());
        }
    }

    #[test]
    fn a_broken_build_proves_the_one_finding_that_its_errors_name() {
        let log = "a.c:5:3: error: no member named 'speed'".into();
        let rejected = Receipt {
            outcome: SitlOutcome::BuildFailed,
            is_compile_error: true,
            failed_tests: vec![],
            log,
            ..failing_at_head()
        };
        for other in [
            Receipt {
                patch: Some("a test".into()),
                ..rejected.clone()
            },
            Receipt {
                is_compile_error: false,
                ..rejected.clone()
            },
        ] {
            assert_eq!(proof(&[other, passing_at_base()]), None);
        }
        assert_eq!(
            proof(&[
                rejected.clone(),
                Receipt {
                    outcome: SitlOutcome::BuildFailed,
                    ..passing_at_base()
                }
            ]),
            None
        );
        let runs = [rejected, passing_at_base()];
        let elsewhere = |body: &str| Finding {
            path: "b.c".into(),
            body: body.into(),
            ..citing(&runs)
        };
        let mut findings = [
            elsewhere("A `member` leaks."),
            elsewhere("`speed` is gone."),
            citing(&runs),
        ];
        let proven = |findings: &[Finding; 3]| {
            findings
                .each_ref()
                .map(|finding| Evidence::of(finding, &runs).proof.is_some())
        };
        assert_eq!(proven(&findings), [false, true, true]);
        assert!(keep_one_broken_build(findings.iter_mut(), &runs));
        assert_eq!(proven(&findings), [false, false, true]);
        assert!(!is_at_an_error(&citing(&runs), "data.c:5:3: error: no"));
    }

    #[test]
    fn a_fix_is_checked_only_while_it_is_the_one_delivered_and_broke_nothing() {
        let runs = [failing_at_head(), fixed()];
        let check = FixCheck {
            receipt: fixed().id,
            suggestion: None,
            neighbours: vec![],
            passing: 2,
            broken: vec![],
        };
        let state = |finding: &Finding, check: &FixCheck| {
            Evidence::with_check(finding, Some(check), &runs).state()
        };
        assert_eq!(state(&citing(&runs), &check), ProofState::VerifiedWithFix);
        assert_eq!(
            state(
                &Finding {
                    suggestion: Some("other".into()),
                    ..citing(&runs)
                },
                &check
            ),
            ProofState::Verified
        );
        assert_eq!(
            state(
                &citing(&runs),
                &FixCheck {
                    broken: vec!["old".into()],
                    ..check
                }
            ),
            ProofState::Verified
        );
        let passes = [Receipt {
            at: Revision::Head,
            ..passing_at_base()
        }];
        assert_eq!(
            Evidence::of(&citing(&passes), &passes).state(),
            ProofState::NotReproduced
        );
    }

    #[test]
    fn of_two_failing_tests_the_one_with_a_fix_is_the_proof() {
        let earlier = |run: Receipt| Receipt {
            id: format!("{}-earlier", run.id),
            test_edits: edit("tests/earlier"),
            ..run
        };
        let runs = [
            earlier(failing_at_head()),
            earlier(passing_at_base()),
            failing_at_head(),
            fixed(),
        ];
        assert!(Evidence::of(&citing(&runs), &runs).fixed().is_some());
    }

    #[test]
    fn a_patch_cannot_plant_the_bug() {
        let planted = |receipt| Receipt {
            patch: Some("bug".into()),
            code_edits: edit("a.c"),
            ..receipt
        };
        assert_eq!(
            proof(&[planted(failing_at_head()), planted(passing_at_base())]),
            None
        );
        assert_eq!(proof(&[planted(failing_at_head()), fixed()]), None);
    }

    #[test]
    fn a_fix_counts_only_where_it_changes_the_code_and_nothing_else() {
        assert!(proof(&[failing_at_head(), fixed()]).unwrap().by_fix);
        for no_fix in [
            Receipt {
                code_edits: BTreeMap::new(),
                ..fixed()
            },
            Receipt {
                test_edits: edit("tests/wraps"),
                ..fixed()
            },
            Receipt {
                edits_build: true,
                ..fixed()
            },
        ] {
            assert_eq!(proof(&[failing_at_head(), no_fix]), None);
        }
        assert_eq!(
            proof(&[
                Receipt {
                    has_test_paths: false,
                    ..failing_at_head()
                },
                fixed()
            ]),
            None
        );
    }
}
