//! The VERIFIED rule: two of the host's own test runs between which one test differs.

use super::pull_request::Revision;
use super::receipt::{Receipt, SitlOutcome};

/// The most receipts that one finding may cite.
pub const MAX_RECEIPTS: usize = 6;

/// A test that fails at the head, and passes at the base or with a fix.
#[derive(Clone, Debug, PartialEq)]
pub struct Proof {
    pub test: String,
    pub fails_in: String,
    pub passes_in: String,
    /// Whether it passes at the head with a fix, and not at the base.
    pub by_fix: bool,
}

/// The receipts that a finding cites. With a proof among them, the finding is VERIFIED.
pub struct Evidence<'a> {
    /// The two that prove it come first, so that theirs are the log and the patches that are shown.
    pub receipts: Vec<&'a Receipt>,
    pub proof: Option<Proof>,
}

impl<'a> Evidence<'a> {
    pub fn new(cited: &[String], all: &'a [Receipt]) -> Self {
        let mut receipts: Vec<_> = all.iter().filter(|receipt| cited.contains(&receipt.id)).collect();
        let proof = find_proof(&receipts).ok();
        if let Some(proof) = &proof {
            receipts.sort_by_key(|receipt| (receipt.id != proof.fails_in, receipt.id != proof.passes_in));
        }
        Self { receipts, proof }
    }

    /// Why they prove nothing. None where they do, or where nothing is cited.
    pub fn flaw(&self) -> Option<&'static str> {
        if self.receipts.is_empty() { None } else { find_proof(&self.receipts).err() }
    }

    /// The head on which the proof's test failed.
    pub fn proven_at(&self) -> Option<&'a str> {
        self.proof.as_ref()?;
        Some(&self.receipts[0].commit)
    }
}

/// The error is the flaw of the last pair that was tried.
fn find_proof(receipts: &[&Receipt]) -> Result<Proof, &'static str> {
    let mut flaw =
        "no test ran and failed at the head; an error, a failed build and a test that wavers do not count";
    let fails_at_head = |receipt: &&&Receipt| {
        receipt.at == Revision::Head
            && receipt.outcome == SitlOutcome::Failed
            && !receipt.failed_tests.is_empty()
    };
    for (failing, index) in receipts.iter().filter(fails_at_head).zip(0..) {
        if index == 0 {
            flaw = "no run shows the failing test passing, at the base or with a fix";
        }
        for passing in receipts.iter().filter(|passing| passing.outcome != SitlOutcome::TimedOut) {
            let Some(test) = failing.failed_tests.iter().find(|test| passing.passed_tests.contains(test))
            else {
                continue;
            };
            let by_fix = passing.at == Revision::Head;
            match flaw_between(failing, passing, by_fix) {
                Some(found) => flaw = found,
                None => {
                    return Ok(Proof {
                        test: test.clone(),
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
        return Some("the failing run patches code outside the test harness, which could plant the bug");
    }
    if by_fix { flaw_of_fix(failing, passing) } else { flaw_at_base(failing, passing) }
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
    } else if fixed.code_edits.is_empty() || fixed.edits_build || fixed.test_edits != failing.test_edits {
        Some("a fix must change code, and neither a test nor a build script")
    } else {
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::samples::{failing_at_head, passing_at_base};
    use std::collections::BTreeMap;

    fn proof(receipts: &[Receipt]) -> Option<Proof> {
        let cited: Vec<_> = receipts.iter().map(|receipt| receipt.id.clone()).collect();
        Evidence::new(&cited, receipts).proof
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
        let other = Receipt { id: "r-other".into(), target: "other".into(), ..passing_at_base() };
        let receipts = [other, passing_at_base(), failing_at_head()];
        let evidence = Evidence::new(&receipts.clone().map(|receipt| receipt.id), &receipts);
        let ids: Vec<_> = evidence.receipts.iter().map(|receipt| &receipt.id).collect();
        assert_eq!(ids, ["r-fails", "r-passes", "r-other"]);
        assert_eq!(evidence.proof.map(|proof| (proof.test, proof.by_fix)), Some(("wraps".into(), false)));
    }

    #[test]
    fn a_receipt_that_is_not_cited_proves_nothing() {
        assert_eq!(Evidence::new(&["r-fails".into()], &[failing_at_head(), passing_at_base()]).proof, None);
    }

    #[test]
    fn runs_that_differ_in_more_than_the_revision_prove_nothing() {
        let base = passing_at_base;
        for passing in [
            Receipt { target: "other".into(), ..base() },
            Receipt { passed_tests: vec!["first".into(), "wraps".into()], ..base() },
            Receipt { patch: Some("another test".into()), ..base() },
            Receipt { outcome: SitlOutcome::TimedOut, ..base() },
            Receipt { passed_tests: vec![], failed_tests: vec!["wraps".into()], ..base() },
        ] {
            assert_eq!(proof(&[failing_at_head(), passing.clone()]), None, "{passing:?}");
        }
    }

    #[test]
    fn only_a_test_that_fails_at_the_head_counts() {
        for failing in [
            Receipt { at: Revision::Base, ..failing_at_head() },
            Receipt { outcome: SitlOutcome::BuildFailed, ..failing_at_head() },
            Receipt { outcome: SitlOutcome::TimedOut, ..failing_at_head() },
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
    fn a_patch_cannot_plant_the_bug() {
        let planted = |receipt| Receipt { patch: Some("bug".into()), code_edits: edit("a.c"), ..receipt };
        assert_eq!(proof(&[planted(failing_at_head()), planted(passing_at_base())]), None);
        assert_eq!(proof(&[planted(failing_at_head()), fixed()]), None);
    }

    #[test]
    fn a_fix_counts_only_where_it_changes_the_code_and_nothing_else() {
        assert!(proof(&[failing_at_head(), fixed()]).unwrap().by_fix);
        for no_fix in [
            Receipt { code_edits: BTreeMap::new(), ..fixed() },
            Receipt { test_edits: edit("tests/wraps"), ..fixed() },
            Receipt { edits_build: true, ..fixed() },
        ] {
            assert_eq!(proof(&[failing_at_head(), no_fix]), None);
        }
        assert_eq!(proof(&[Receipt { has_test_paths: false, ..failing_at_head() }, fixed()]), None);
    }
}
