//! A pass is one conversation with a model, or one run of the operator's program.

use super::usage::Usage;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Role {
    /// Looks for defects.
    Find,
    /// Checks the findings of other passes.
    Validate,
    /// Writes a test for each finding, and tries a fix.
    Prove,
    /// Merges and words the findings.
    Reconcile,
    /// Applies the operator's notes on the author.
    Tailor,
}

impl Role {
    /// Such a pass checks nothing, so it may not raise, drop, move or prove a finding.
    pub(crate) fn only_words(self) -> bool {
        matches!(self, Self::Reconcile | Self::Tailor)
    }
}

/// How much of the pull request a pass can read.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum PassView {
    Everything,
    Diff,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct PassSummary {
    pub name: String,
    /// The last one that was asked.
    pub model: String,
    pub failure: Option<String>,
    pub turns: u32,
    pub programs: u32,
    /// The programs that did not follow a compile error, and how many of those compiled.
    pub first_tries: u32,
    pub first_tries_compiled: u32,
    pub usage: Usage,
    /// None where a model has no price.
    pub usd: Option<f64>,
    pub seconds: f64,
}
