//! Which test a finding means, among those of the runs that it cites.

use super::receipt::Receipt;
use super::test_block::short_name;
use crate::domain::change::pull_request::Revision;
use crate::domain::findings::draft::{Draft, Finding, Judgement};
use crate::util::text;
use std::collections::BTreeSet;

const NAMED_TESTS: usize = 7;

/// A failure at the head that a finding points at. It is no proof until the host has tried it.
#[derive(Clone, Copy)]
pub(crate) struct Claim<'a> {
    /// None where it is the build that fails.
    pub test: Option<&'a str>,
    pub run: &'a Receipt,
}

#[derive(Debug, PartialEq)]
pub(crate) enum NoClaim {
    NothingCited,
    /// The finding's test ran to its end at the head, and passed.
    Passes(String),
    /// For the model and the reader: what is wrong with the citation.
    Flawed(String),
}

/// The runs that a finding cites, in its order.
pub(crate) fn cited<'a>(ids: &[String], all: &'a [Receipt]) -> Vec<&'a Receipt> {
    let mut seen = BTreeSet::new();
    let unique = ids.iter().filter(|id| seen.insert(*id));
    unique
        .filter_map(|id| all.iter().find(|run| run.id == *id))
        .collect()
}

pub(crate) fn of<'a>(finding: &Finding, all: &'a [Receipt]) -> Result<Claim<'a>, NoClaim> {
    among(&cited(&finding.evidence, all), finding.test.as_deref())
}

fn among<'a>(cited: &[&'a Receipt], named: Option<&str>) -> Result<Claim<'a>, NoClaim> {
    if cited.is_empty() {
        return Err(NoClaim::NothingCited);
    }
    let runs: Vec<_> = cited
        .iter()
        .copied()
        .filter(|run| run.why_no_witness().is_none())
        .collect();
    if runs.is_empty() {
        let at_head = cited.iter().filter(|run| run.at == Revision::Head);
        let reason = at_head.filter_map(|run| run.why_no_witness()).next();
        return Err(NoClaim::Flawed(
            reason.unwrap_or("none of them ran at the head").into(),
        ));
    }
    if let Some(run) = runs
        .iter()
        .find(|run| run.is_compile_error && run.patch.is_none())
    {
        return Ok(Claim { test: None, run });
    }
    let test = match named {
        Some(named) => named_test(&runs, named)?,
        None => only_test(&runs)?,
    };
    let failing: Vec<_> = runs
        .iter()
        .copied()
        .filter(|run| run.has_failed(test))
        .collect();
    // An earlier pass may have cited a namesake. The run that comes with a fix says more.
    let has_a_fix = |failing: &&&Receipt| {
        cited
            .iter()
            .any(|run| run.is_a_fix() && run.test_edits == failing.test_edits)
    };
    if let Some(run) = failing.iter().rfind(has_a_fix).or(failing.last()) {
        return Ok(Claim {
            test: Some(test),
            run,
        });
    }
    let mut holders = runs.iter().filter(|run| run.tests().contains(test));
    match holders.find(|run| !run.passed_tests.iter().any(|passed| passed == test)) {
        None => Err(NoClaim::Passes(test.into())),
        Some(run) => Err(NoClaim::Flawed(format!(
            "{} {}",
            text::shorten(test, 200),
            run.fate_of(test)
        ))),
    }
}

/// A name may leave out a test's file, class or parameters, while that leaves no doubt about the function.
fn named_test<'a>(runs: &[&'a Receipt], named: &str) -> Result<&'a str, NoClaim> {
    let all: BTreeSet<_> = runs.iter().flat_map(|run| run.tests()).collect();
    if let Some(test) = all.get(named) {
        return Ok(test);
    }
    let is_a_case_of = |test: &str| {
        test.strip_prefix(named)
            .is_some_and(|rest| rest.starts_with(['[', '/']))
    };
    let is_the_end_of = |test: &str| {
        ["::", " > "].iter().any(|mark| {
            test.ends_with(&format!("{mark}{named}")) || named.ends_with(&format!("{mark}{test}"))
        })
    };
    let fitting: Vec<_> = all
        .iter()
        .copied()
        .filter(|test| is_a_case_of(test) || is_the_end_of(test) || short_name(test) == named)
        .collect();
    let functions: BTreeSet<_> = fitting.iter().map(|test| function_of(test)).collect();
    if functions.len() == 1 {
        let failing = fitting
            .iter()
            .find(|test| runs.iter().any(|run| run.has_failed(test)));
        return Ok(failing.unwrap_or(&fitting[0]));
    }
    let near = text::nearest(named, all).join(", ");
    let named = text::shorten(named, 200);
    Err(NoClaim::Flawed(format!(
        "no cited run at the head has exactly one test {named}; the nearest names are {}",
        text::shorten(&near, 600)
    )))
}

/// A test without its parameters or its subtest.
pub(crate) fn function_of(test: &str) -> &str {
    // A title in JavaScript may hold any sign.
    if test.contains(" > ") && !test.contains(".py::") {
        return test;
    }
    let is_of_go = test.starts_with("Test") && !test.contains("::");
    test.split(if is_of_go { '/' } else { '[' })
        .next()
        .unwrap_or_default()
}

fn only_test<'a>(runs: &[&'a Receipt]) -> Result<&'a str, NoClaim> {
    let failing: BTreeSet<_> = runs
        .iter()
        .flat_map(|run| &run.failed_tests)
        .map(String::as_str)
        .collect();
    let mut candidates = if failing.is_empty() {
        runs.iter().flat_map(|run| run.tests()).collect()
    } else {
        failing
    };
    // Go reports a test that fails through a subtest under both names.
    let all = candidates.clone();
    candidates.retain(|test| {
        !all.iter()
            .any(|other| other.starts_with(&format!("{test}/")))
    });
    let names: Vec<_> = candidates.into_iter().collect();
    match names[..] {
        [test] => Ok(test),
        [] => Err(NoClaim::Flawed("no test ran at the head".into())),
        _ => {
            let shown = text::shorten(&names[..names.len().min(NAMED_TESTS)].join(", "), 600);
            Err(NoClaim::Flawed(format!(
                "they hold several tests, and the finding names none as its own: {shown}"
            )))
        }
    }
}

/// Names each finding's test where its own citation leaves no doubt. It then stays clear when findings are merged.
pub(crate) fn with_tests_named(draft: &Draft, all: &[Receipt]) -> Draft {
    let mut draft = draft.clone();
    for finding in &mut draft.findings {
        name_test(&finding.evidence, &mut finding.test, all);
    }
    for judgement in &mut draft.judgements {
        name_tests_of(judgement, all);
    }
    draft
}

/// The finding as a judgement would leave it.
pub(crate) fn as_judged(judgement: &Judgement, judged: &Finding, all: &[Receipt]) -> Finding {
    let mut judgement = judgement.clone();
    name_tests_of(&mut judgement, all);
    judgement.applied_to(judged)
}

fn name_tests_of(judgement: &mut Judgement, all: &[Receipt]) {
    name_test(&judgement.evidence, &mut judgement.test, all);
    if let Some(replacement) = &mut judgement.replacement {
        name_test(&replacement.evidence, &mut replacement.test, all);
    }
}

fn name_test(ids: &[String], named: &mut Option<String>, all: &[Receipt]) {
    match among(&cited(ids, all), named.as_deref()) {
        Ok(Claim {
            test: Some(test), ..
        }) => *named = Some(test.into()),
        Err(NoClaim::Passes(test)) => *named = Some(test),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::samples::{failing_at_head, passing_at_base};

    fn run(failed: &[&str], passed: &[&str]) -> Receipt {
        let owned = |names: &[&str]| names.iter().map(|name| name.to_string()).collect();
        Receipt {
            failed_tests: owned(failed),
            passed_tests: owned(passed),
            ..failing_at_head()
        }
    }

    fn test_of(runs: &[Receipt], named: Option<&str>) -> Result<String, NoClaim> {
        let claim = among(&Vec::from_iter(runs), named)?;
        Ok(claim.test.unwrap_or("the build").into())
    }

    fn is_flawed(claimed: Result<String, NoClaim>, words: &str) -> bool {
        matches!(claimed, Err(NoClaim::Flawed(flaw)) if flaw.contains(words))
    }

    #[test]
    fn a_finding_need_not_name_the_only_test_that_fails() {
        assert_eq!(
            test_of(&[run(&["a"], &["b"]), passing_at_base()], None).unwrap(),
            "a"
        );
        assert_eq!(
            test_of(&[run(&["TestA", "TestA/x"], &[])], None).unwrap(),
            "TestA/x"
        );
        assert!(is_flawed(
            test_of(&[run(&["a", "b"], &[])], None),
            "several tests"
        ));
    }

    #[test]
    fn a_name_picks_one_test_and_no_other_stands_in_for_it() {
        let runs = [run(
            &["t.py::a", "t.py::b[2]"],
            &["t.py::b[1]", "t.py::c", "u.py::c"],
        )];
        assert_eq!(test_of(&runs, Some("t.py::b")).unwrap(), "t.py::b[2]");
        assert_eq!(test_of(&runs, Some("a")).unwrap(), "t.py::a");
        assert_eq!(
            test_of(&runs, Some("t.py::c")),
            Err(NoClaim::Passes("t.py::c".into()))
        );
        assert!(is_flawed(test_of(&runs, Some("c")), "exactly one test"));
    }

    #[test]
    fn a_skipped_test_has_not_passed() {
        let runs = [Receipt {
            skipped_tests: vec!["a".into()],
            ..run(&[], &["b"])
        }];
        assert!(is_flawed(test_of(&runs, Some("a")), "a was skipped"));
        assert!(is_flawed(test_of(&runs, None), "several tests"));
    }

    #[test]
    fn a_run_that_patches_the_code_or_is_a_script_is_no_witness() {
        let planted = Receipt {
            code_edits: [("a.c".into(), "hash".into())].into(),
            ..failing_at_head()
        };
        assert!(is_flawed(test_of(&[planted], None), "could plant the bug"));
        let script = Receipt {
            script: Some("print(1)".into()),
            ..failing_at_head()
        };
        assert!(is_flawed(test_of(&[script], None), "script"));
        assert!(is_flawed(
            test_of(&[passing_at_base()], None),
            "none of them ran at the head"
        ));
    }
}
