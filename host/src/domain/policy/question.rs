//! What the operator is asked, and how it is shown.

use crate::util::text;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// Narrower than a terminal, so that no line wraps and starts a row without the gutter.
const COLUMNS: usize = 74;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Question {
    pub pr: String,
    pub function: String,
    pub arguments: Value,
    /// What else decides what would happen, under headings.
    pub details: Vec<(String, String)>,
}

impl Question {
    /// Only the host's own words start at the left edge.
    pub(crate) fn shown(&self) -> String {
        let mut shown = format!("A program asks to call {}.\n", self.function);
        let arguments = text::printable_json(&format!("{:#}", self.arguments));
        let parts = [("Pull request", &self.pr), ("Arguments", &arguments)];
        for (heading, text) in parts.into_iter().chain(
            self.details
                .iter()
                .map(|(heading, text)| (heading.as_str(), text)),
        ) {
            shown += &format!("{heading}:\n");
            for line in text.trim_end_matches('\n').split('\n') {
                shown += &behind_gutter(&text::printable(line).replace('\t', "\\t"));
            }
        }
        shown
    }
}

fn behind_gutter(line: &str) -> String {
    let mut shown = String::from("  | ");
    let mut used = 0;
    for character in line.chars() {
        if used >= COLUMNS {
            shown += "\n  + ";
            used = 0;
        }
        shown.push(character);
        used += if character.is_ascii() { 1 } else { 2 };
    }
    shown + "\n"
}
