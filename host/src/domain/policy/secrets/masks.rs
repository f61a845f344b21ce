//! Masks: what stands in place of a secret's value in uncommitted text.
//!
//! A mask has only letters and digits, and the value's length where that leaves room. So the file still parses, and keeps its lines.

use crate::domain::change::pull_request::Revision;
use crate::domain::findings::draft::Finding;
use regex::Regex;
use serde::{Deserialize, Serialize};
use std::collections::HashMap;
use std::sync::LazyLock;

const MASK_START: &str = "MASKEDSECRET";

static MASK: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(&format!(r"{MASK_START}\d+x+")).expect("the pattern is valid"));

/// A line on which a secret is masked.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct MaskedLine {
    pub path: String,
    pub line: u32,
    /// The id of the rule that found the secret.
    pub rule: String,
}

/// The mask for a review's `number`th secret.
pub(crate) fn mask_for(value: &str, number: usize) -> String {
    format!("{:x<1$}", format!("{MASK_START}{number}x"), value.len())
}

/// It also knows a mask whose end a log has cut off.
pub(crate) fn holds_a_mask(text: &str) -> bool {
    text.contains(MASK_START)
}

/// Whether a change leaves a mask on any line but those that had it, once each. None is no file.
pub(crate) fn adds_a_mask(before: Option<&str>, after: Option<&str>) -> bool {
    let count = |text: Option<&str>, line: &str| {
        text.unwrap_or_default()
            .lines()
            .filter(|own| *own == line)
            .count()
    };
    let mut masked = after
        .unwrap_or_default()
        .lines()
        .filter(|line| holds_a_mask(line));
    masked.any(|line| count(after, line) > count(before, line))
}

/// Whether a finding lies on a masked line.
pub(crate) fn covers_a_mask(finding: &Finding, masked: &[MaskedLine]) -> bool {
    let is_within = |line| {
        finding
            .lines
            .is_none_or(|lines| (lines.first..=lines.last).contains(&line))
    };
    finding.at == Revision::Head
        && masked
            .iter()
            .any(|mask| mask.path == finding.path && is_within(mask.line))
}

/// The lines of a file on disk that hold a secret, each with the masked line that a review had in its place.
#[derive(Default)]
pub(crate) struct SecretLines(HashMap<String, String>);

impl SecretLines {
    /// `reviewed` is the file's masked text, and `real` its text now.
    pub(crate) fn add(&mut self, reviewed: &str, real: &str) {
        let mut real_lines: Vec<_> = real.lines().filter(|line| !holds_a_mask(line)).collect();
        // A line of a private key is all mask, and would fit any other line of its length.
        real_lines.retain(|line| !reviewed.lines().any(|known| known == *line));
        for masked in reviewed.lines().filter(|line| holds_a_mask(line)) {
            let between_masks: Vec<_> = MASK.split(masked).map(regex::escape).collect();
            let Ok(pattern) = Regex::new(&format!("^{}$", between_masks.join(".+"))) else {
                continue;
            };
            let fits = |line: &&str| line.len() <= masked.len() && pattern.is_match(line);
            let best = real_lines
                .iter()
                .copied()
                .filter(fits)
                .min_by_key(|line| masked.len() - line.len());
            if let Some(line) = best.filter(|_| !self.0.values().any(|known| known == masked)) {
                self.0.insert(line.into(), masked.into());
                real_lines.retain(|other| *other != line);
            }
        }
    }

    pub(crate) fn hide(&self, text: &str) -> String {
        replace_lines(text, |line| self.0.get(line).map(String::as_str))
    }

    pub(crate) fn restore(&self, text: &str) -> String {
        replace_lines(text, |line| {
            self.0
                .iter()
                .find(|(_, masked)| *masked == line)
                .map(|(real, _)| real.as_str())
        })
    }
}

fn replace_lines<'a>(text: &str, replacement: impl Fn(&str) -> Option<&'a str>) -> String {
    let mut replaced = String::new();
    for whole in text.split_inclusive('\n') {
        let line = whole.trim_end_matches(['\r', '\n']);
        replaced += replacement(line).unwrap_or(line);
        replaced += &whole[line.len()..];
    }
    replaced
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mask_keeps_the_length_and_its_line_can_be_known_again() {
        let value = "0123456789abcdefghij";
        let line = format!("key = \"{value}\" # (a+b)");
        let masked = line.replace(value, &mask_for(value, 3));
        assert_eq!(masked.len(), line.len());

        let real = format!("// Moved.\r\n{line}\r\nother = \"{value}\"\r\n");
        let mut lines = SecretLines::default();
        lines.add(&masked, &real);
        assert_eq!(lines.hide(&real), real.replace(&line, &masked));
        assert_eq!(lines.restore(&lines.hide(&real)), real);
    }
}
