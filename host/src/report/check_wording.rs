//! A check's answers in the host's words, for every form of the report.

use crate::domain::check::answers::{
    Answers, Break, NotTried, OldTest, OwnTest, Question, RetestResult, Shown, TestEdit,
};
use crate::util::text::{self, count};
use serde::Serialize;

const NAMES_SHOWN: usize = 4;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Tone {
    Bad,
    Doubtful,
    Good,
    Plain,
}

/// One of the four questions.
#[derive(Serialize)]
pub(super) struct Answer {
    pub question: &'static str,
    pub answer: String,
    pub tone: Tone,
}

/// A further line, which may lead to some code or a log.
#[derive(Serialize)]
pub(super) struct Detail {
    pub text: String,
    pub code: String,
    pub tone: Tone,
}

pub(super) fn headline(answers: &Answers) -> &'static str {
    if answers.broken_build().is_some() {
        "The build breaks"
    } else if answers.has_failure() {
        "Tests fail"
    } else if !answers.unconfirmed.is_empty() {
        "Undecided, as the time ran out on a failing test"
    } else if answers.has_run_nothing() {
        "No test could run"
    } else if answers.counts.tests == 0 {
        "It builds, and no test ran"
    } else if answers
        .old_tests
        .iter()
        .any(|test| test.edit != TestEdit::None)
    {
        "Tests pass, but old ones were changed"
    } else if !answers.unfinished.is_empty() {
        "No test breaks, of those that ran"
    } else {
        "No test breaks"
    }
}

pub(super) fn what_ran(answers: &Answers) -> String {
    let counts = answers.counts;
    if answers.broken_build().is_some() {
        return "Draftbox built it: the head does not build, and the base does.".into();
    }
    let ran = match counts.tests {
        0 if answers.has_run_nothing() => return "No test could be run.".into(),
        0 => "Draftbox built the head, and ran no test".into(),
        all if all == counts.passed => format!(
            "Draftbox ran {} at the head, and {}",
            count(all, "test"),
            if all == 1 { "it passed" } else { "all passed" }
        ),
        all => {
            let failing = all - counts.passed;
            let is_no_news = failing == answers.failing_before.len();
            format!(
                "Draftbox ran {} at the head, and {failing} did not pass{}",
                count(all, "test"),
                if is_no_news { ", as at the base" } else { "" }
            )
        }
    };
    let rest = if answers.not_tried.is_empty() {
        ""
    } else {
        " It did not try everything."
    };
    format!("{ran}.{rest}")
}

/// Such as `2 fail without it`. Each pair is how many, and what they do, in the plural and the singular.
fn tally(parts: &[(usize, &str, &str)]) -> String {
    let present = parts.iter().filter(|(number, ..)| *number > 0);
    let words = present.map(|(number, plural, singular)| {
        format!("{number} {}", if *number == 1 { singular } else { plural })
    });
    Vec::from_iter(words).join("; ")
}

/// Empty where no test ran, since each answer would then read as good news.
pub(super) fn four_answers(answers: &Answers) -> Vec<Answer> {
    if answers.counts.tests == 0 {
        return vec![];
    }
    let as_far_as_tried = |question, mut answer: Answer| {
        if answers.unfinished.contains(&question) {
            answer.answer += "; some were not tried";
            answer.tone = answer.tone.min(Tone::Doubtful);
        }
        answer
    };
    vec![
        as_far_as_tried(Question::NewTests, new_tests(answers)),
        as_far_as_tried(Question::BrokenTests, broken_tests(answers)),
        as_far_as_tried(Question::WeakenedTests, weakened_tests(answers)),
        unnoticed_lines(answers),
    ]
}

fn new_tests(answers: &Answers) -> Answer {
    let with =
        |is_it: &dyn Fn(&OwnTest) -> bool| answers.own_tests().filter(|test| is_it(test)).count();
    let passing_with = |without: Shown| {
        with(&|test| {
            test.not_tried.is_none()
                && test.with_change == Shown::Passed
                && test.without_change == without
        })
    };
    let failing = with(&OwnTest::fails);
    let of_findings = with(&|test| test.passes_anyway() && answers.finding_of(test).is_some());
    let proving = passing_with(Shown::Failed) + passing_with(Shown::Error) + of_findings;
    let untried = with(&|test| test.not_tried.is_some() || test.with_change == Shown::Skipped)
        + passing_with(Shown::Skipped);
    let answer = tally(&[
        (failing, "fail with the change", "fails with the change"),
        (
            passing_with(Shown::Failed),
            "fail without the change",
            "fails without the change",
        ),
        (
            passing_with(Shown::Error),
            "do not build without the change",
            "does not build without the change",
        ),
        (
            of_findings,
            "guard earlier findings",
            "guards an earlier finding",
        ),
        (
            passing_with(Shown::Passed) - of_findings,
            "pass without the change",
            "passes without the change",
        ),
        (untried, "not tried", "not tried"),
    ]);
    let tone = if failing > 0 {
        Tone::Bad
    } else if answer.is_empty() {
        Tone::Plain
    } else if proving == 0 || answers.idle_tests().next().is_some() {
        Tone::Doubtful
    } else {
        Tone::Good
    };
    Answer {
        question: "New or edited tests",
        answer: if answer.is_empty() {
            "none that ran".into()
        } else {
            answer
        },
        tone,
    }
}

fn broken_tests(answers: &Answers) -> Answer {
    let broken = answers
        .old_tests
        .iter()
        .filter(|test| test.is_broken())
        .count();
    let (answer, tone) = match broken {
        0 => (
            format!("none of the {} that ran", answers.counts.tests),
            Tone::Good,
        ),
        _ => (
            tally(&[(
                broken,
                "passed at the base, and no longer do",
                "passed at the base, and no longer does",
            )]),
            Tone::Bad,
        ),
    };
    Answer {
        question: "Broken tests",
        answer,
        tone,
    }
}

fn weakened_tests(answers: &Answers) -> Answer {
    let with = |edit| {
        answers
            .old_tests
            .iter()
            .filter(|test: &&OldTest| test.edit == edit)
            .count()
    };
    let edits = tally(&[
        (with(TestEdit::Edited), "edited", "edited"),
        (with(TestEdit::Skipped), "skipped", "skipped"),
        (with(TestEdit::Removed), "removed", "removed"),
    ]);
    let (answer, tone) = match edits.as_str() {
        "" => ("none found".into(), Tone::Good),
        _ => (
            format!(
                "{}, whose old form does not pass on the new code",
                edits.replace(';', ",")
            ),
            Tone::Doubtful,
        ),
    };
    Answer {
        question: "Weakened tests",
        answer,
        tone,
    }
}

fn unnoticed_lines(answers: &Answers) -> Answer {
    let edits = count(answers.counts.trial_edits, "trial edit");
    let (answer, tone) = match (answers.unnoticed.len(), answers.counts.trial_edits) {
        (_, 0) => ("no trial edit ran".into(), Tone::Plain),
        (0, _) => (format!("none, in {edits}"), Tone::Good),
        (lines, _) => (format!("{lines}, in {edits}"), Tone::Doubtful),
    };
    Answer {
        question: "Unnoticed lines",
        answer,
        tone,
    }
}

/// All that the table and the four answers do not say. `code` sets off the pull request's own words.
pub(super) fn details(answers: &Answers, code: &dyn Fn(&str) -> String) -> Vec<Detail> {
    let detail = |tone, text, code: &str| Detail {
        text,
        code: text::printable(code),
        tone,
    };
    let mut all = Vec::new();
    for broken in &answers.breaks {
        all.push(detail(Tone::Bad, cause_of(broken, code), &broken.message));
    }
    for test in answers
        .own_tests()
        .filter(|test| test.fails())
        .take(NAMES_SHOWN)
    {
        let text = format!(
            "{} fails with the change.",
            names(std::slice::from_ref(&test.name), code)
        );
        all.push(detail(
            Tone::Bad,
            text,
            test.message.as_deref().unwrap_or_default(),
        ));
    }
    for line in &answers.unnoticed {
        let place = code(&format!("{}:{}", line.path, line.line));
        let mut text = format!(
            "{place}: {} still passed with this edit: {}",
            count(line.tests, "test"),
            code(&line.edit)
        );
        if let Some(unrun) = line.unrun_line {
            text += &format!(". That run never reached line {unrun}.");
        }
        all.push(detail(Tone::Doubtful, text, &line.code));
    }
    for retest in &answers.earlier_findings {
        let (tone, result) = match &retest.result {
            RetestResult::Resolved { .. } => (Tone::Good, "is resolved: its test passes".into()),
            RetestResult::StillFails { .. } => (Tone::Bad, "is still open: its test fails".into()),
            RetestResult::Undecided { reason } => {
                (Tone::Doubtful, format!("is not decided: {reason}"))
            }
        };
        all.push(detail(
            tone,
            format!(
                "{} ({}) {result}.",
                retest.id,
                code(&text::shorten(&retest.title, 200))
            ),
            "",
        ));
    }
    for (label, tests) in [
        ("Failed once, with no time to repeat", &answers.unconfirmed),
        ("Flaky, and not counted", &answers.flaky),
        ("Failing at the base too", &answers.failing_before),
    ] {
        if !tests.is_empty() {
            all.push(detail(
                Tone::Plain,
                format!("{label}: {}.", names(tests, code)),
                "",
            ));
        }
    }
    all.extend(
        answers
            .not_tried
            .iter()
            .take(20)
            .map(|left| detail(Tone::Plain, not_tried(left, code), "")),
    );
    all
}

pub(super) fn cause_of(broken: &Break, code: &dyn Fn(&str) -> String) -> String {
    let what = if broken.tests.is_empty() {
        "the build".into()
    } else {
        names(&broken.tests, code)
    };
    match broken.lines {
        Some(lines) => format!(
            "{} breaks {what}.",
            code(&format!("{}:{lines}", broken.path))
        ),
        None => format!("The change breaks {what}."),
    }
}

pub(super) fn not_tried(left: &NotTried, code: &dyn Fn(&str) -> String) -> String {
    let listed = if left.names.is_empty() {
        String::new()
    } else {
        format!(" ({})", names(&left.names, code))
    };
    // A target's name can hold a folder's.
    let what = match left.what.split_once(':') {
        Some((runner, folder)) => format!("{runner} in {}", code(folder)),
        None => left.what.clone(),
    };
    format!("Not tried: {what}{listed}, because {}.", left.why)
}

pub(super) fn names(all: &[String], code: &dyn Fn(&str) -> String) -> String {
    let shown: Vec<_> = all
        .iter()
        .take(NAMES_SHOWN)
        .map(|name| code(&text::shorten(name, 200)))
        .collect();
    match all.len() - shown.len() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}
