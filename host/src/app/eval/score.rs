//! Precision, recall and F1, a round at a time.

use super::labels::LabelledCase;
use crate::domain::run::pass::PassSummary;
use crate::domain::run::summary::Summary;
use crate::util::text;
use serde::Serialize;
use std::collections::BTreeSet;

#[derive(Serialize)]
pub(crate) struct Scores {
    pub cases: usize,
    pub rounds: usize,
    pub labelled_by: BTreeSet<String>,
    /// Runs with no verdict. Their defects count as missed.
    pub unfinished: usize,
    /// None where there is nothing to divide by.
    pub precision: Option<Spread>,
    pub recall: Option<Spread>,
    pub f1: Option<Spread>,
    /// Means for one review.
    pub tokens: f64,
    pub turns: f64,
    pub compiled_at_first_try: Option<f64>,
    pub matches: Vec<Match>,
}

#[derive(Serialize)]
pub(crate) struct Spread {
    pub mean: f64,
    pub least: f64,
    pub most: f64,
}

/// With only a label it is a miss; with only a finding, a false alarm.
#[derive(Serialize)]
pub(crate) struct Match {
    pub case: String,
    pub round: usize,
    pub label: Option<String>,
    pub finding: Option<String>,
}

/// A case's first run belongs to round 1, and so on.
pub(crate) fn score(cases: &[(&LabelledCase, Vec<Summary>)]) -> Scores {
    let runs = || cases.iter().flat_map(|(_, runs)| runs);
    let matches: Vec<_> = cases
        .iter()
        .flat_map(|(case, runs)| {
            runs.iter()
                .zip(1..)
                .flat_map(|(run, round)| matches(case, run, round))
        })
        .collect();
    let rounds = cases.iter().map(|(_, runs)| runs.len()).max().unwrap_or(0);
    let spread = |ratio: fn(f64, f64, f64) -> f64| {
        let of_round = |round| {
            let count = |kind| {
                matches
                    .iter()
                    .filter(|one| {
                        one.round == round && (one.label.is_some(), one.finding.is_some()) == kind
                    })
                    .count() as f64
            };
            ratio(
                count((true, true)),
                count((false, true)),
                count((true, false)),
            )
        };
        let values: Vec<_> = (1..=rounds)
            .map(of_round)
            .filter(|value| value.is_finite())
            .collect();
        let (least, most) = (
            values.iter().copied().reduce(f64::min)?,
            values.iter().copied().reduce(f64::max)?,
        );
        Some(Spread {
            mean: values.iter().sum::<f64>() / values.len() as f64,
            least,
            most,
        })
    };
    let total = |of: fn(&PassSummary) -> u64| {
        runs().flat_map(|run| &run.passes).map(of).sum::<u64>() as f64
    };
    let (reviews, first_tries) = (
        runs().count().max(1) as f64,
        total(|pass| pass.first_tries.into()),
    );
    Scores {
        cases: cases.len(),
        rounds,
        labelled_by: cases
            .iter()
            .map(|(case, _)| case.labelled_by.clone())
            .collect(),
        unfinished: runs().filter(|run| run.verdict.is_none()).count(),
        precision: spread(|found, false_alarms, _| found / (found + false_alarms)),
        recall: spread(|found, _, missed| found / (found + missed)),
        f1: spread(|found, false_alarms, missed| {
            2.0 * found / (2.0 * found + false_alarms + missed)
        }),
        tokens: total(|pass| pass.usage.total()) / reviews,
        turns: total(|pass| pass.turns.into()) / reviews,
        compiled_at_first_try: if first_tries > 0.0 {
            Some(total(|pass| pass.first_tries_compiled.into()) / first_tries)
        } else {
            None
        },
        matches,
    }
}

/// Gives a label a finding, moving other labels to their next choice if it must.
fn assign(
    label: usize,
    choices: &[Vec<usize>],
    holders: &mut [Option<usize>],
    tried: &mut BTreeSet<usize>,
) -> bool {
    for &finding in &choices[label] {
        if tried.insert(finding)
            && holders[finding].is_none_or(|other| assign(other, choices, holders, tried))
        {
            holders[finding] = Some(label);
            return true;
        }
    }
    false
}

/// Only what the draft holds counts, and each finding matches at most one label.
fn matches(case: &LabelledCase, run: &Summary, round: usize) -> Vec<Match> {
    let found: Vec<_> = run
        .findings
        .iter()
        .filter(|entry| entry.in_draft && run.verdict.is_some())
        .map(|entry| &entry.finding)
        .collect();
    let nearest_first = |defect: &super::labels::Defect| {
        let mut near: Vec<_> = (0..found.len())
            .filter(|&index| defect.is_at(found[index]))
            .collect();
        near.sort_by_key(|&index| {
            found[index]
                .lines
                .map(|lines| lines.first.abs_diff(defect.line))
        });
        near
    };
    let (choices, mut holders): (Vec<_>, _) = (
        case.defects.iter().map(nearest_first).collect(),
        vec![None; found.len()],
    );
    (0..choices.len())
        .for_each(|label| _ = assign(label, &choices, &mut holders, &mut BTreeSet::new()));
    let held_by = |label| {
        found
            .iter()
            .zip(&holders)
            .filter(move |(_, holder)| **holder == label)
            .map(|(finding, _)| *finding)
    };
    let pairs = case.defects.iter().enumerate().map(|(index, defect)| {
        (
            Some(format!("{}:{} {}", defect.path, defect.line, defect.title)),
            held_by(Some(index)).next(),
        )
    });
    let all = pairs.chain(held_by(None).map(|finding| (None, Some(finding))));
    all.map(|(label, finding)| Match {
        case: case.name(),
        round,
        label,
        finding: finding.map(|it| format!("{} {} {}", it.severity, it.place(), it.title)),
    })
    .collect()
}

impl std::fmt::Display for Scores {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        for Match {
            case,
            round,
            label,
            finding,
        } in &self.matches
        {
            let kind = if label.is_none() {
                "extra"
            } else if finding.is_none() {
                "missed"
            } else {
                "match"
            };
            writeln!(out, "{kind:7}{case}, round {round}")?;
            for (name, text) in [("label", label), ("finding", finding)] {
                text.iter()
                    .try_for_each(|text| writeln!(out, "  {name:9}{}", text::one_line(text)))?;
            }
        }
        let labellers = Vec::from_iter(self.labelled_by.iter().cloned()).join(", ");
        writeln!(
            out,
            "\nCases: {}, labelled by {labellers}. Rounds: {}. Unfinished runs: {}.",
            self.cases, self.rounds, self.unfinished
        )?;
        for (name, spread) in [
            ("Precision", &self.precision),
            ("Recall", &self.recall),
            ("F1", &self.f1),
        ] {
            let shown = spread
                .as_ref()
                .map(|Spread { mean, least, most }| format!("{mean:.2} ({least:.2} to {most:.2})"));
            writeln!(out, "{name:11}{}", shown.unwrap_or("none".into()))?;
        }
        let compiled = self
            .compiled_at_first_try
            .map_or("none".into(), |share| format!("{:.0}%", share * 100.0));
        write!(
            out,
            "A review took {:.0} tokens and {:.1} turns. Programs that compiled at the first try: {compiled}.",
            self.tokens, self.turns
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_label_gives_way_where_both_can_then_match() {
        let (choices, mut holders) = ([vec![1, 0], vec![1]], [None; 2]);
        assert!((0..2).all(|label| assign(label, &choices, &mut holders, &mut BTreeSet::new())));
        assert_eq!(holders, [Some(0), Some(1)]);
    }
}
