//! summary.json: all that a review came to.

use crate::gate::{Decision, GatedCall};
use crate::model::Usage;
use crate::pr::{Finding, Severity};
use crate::sitl::Receipt;
use crate::snapshot::symbols::Touched;
use crate::store::files;
use crate::store::run_folder::RunFolder;
use anyhow::Result;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Summary {
    pub format: u32,
    pub run: String,
    pub status: Status,
    /// Why the status is not `complete`.
    pub reason: Option<String>,
    pub repository: String,
    pub number: u64,
    pub title: String,
    pub url: Option<String>,
    pub base: String,
    pub head: String,
    pub preset: String,
    /// Who wrote the findings, in words for a reader.
    pub written_by: String,
    pub started_at: jiff::Timestamp,
    pub seconds: f64,
    /// Absent unless the review reached its end.
    pub verdict: Option<Verdict>,
    pub summary: String,
    pub findings: Vec<Booked>,
    pub coverage: Vec<Covered>,
    /// The most used of the definitions that the diff touches.
    pub blast_radius: Vec<Touched>,
    pub receipts: Vec<Receipt>,
    pub calls: Vec<CallSummary>,
    pub passes: Vec<PassSummary>,
    pub usage: Usage,
    /// The pending review, once it is delivered.
    pub draft_url: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Complete,
    Incomplete,
    Denied,
    BudgetSpent,
    Stalled,
    NotDelivered,
}

impl Status {
    pub fn exit_code(self) -> u8 {
        match self {
            Self::Complete => 0,
            Self::Incomplete => 2,
            Self::Denied => 3,
            Self::BudgetSpent => 4,
            Self::Stalled => 5,
            Self::NotDelivered => 6,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    RequestChanges,
    Comment,
    NoFindings,
}

impl Verdict {
    pub fn of(live: impl Iterator<Item = Severity>) -> Self {
        live.min().map_or(Self::NoFindings, |gravest| {
            if gravest.is_blocker() { Self::RequestChanges } else { Self::Comment }
        })
    }
}

/// A finding in the host's books.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Booked {
    pub id: String,
    #[serde(flatten)]
    pub finding: Finding,
    pub sources: Vec<String>,
    /// Whether its receipts show a difference.
    pub verified: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Covered {
    pub path: String,
    pub state: Coverage,
    /// Why it was not reviewed.
    pub reason: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Coverage {
    HasFindings,
    ReviewedClean,
    NotReviewed,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PassSummary {
    pub name: String,
    pub model: String,
    pub failure: Option<String>,
    pub turns: u32,
    pub programs: u32,
    pub programs_compiled: u32,
    pub usage: Usage,
    pub seconds: f64,
}

/// A gated call, without its answer.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CallSummary {
    pub id: String,
    pub function: String,
    pub arguments: serde_json::Value,
    pub decision: Option<Decision>,
    /// It was let through, and the run was cut short before it ended.
    pub outcome_unknown: bool,
    pub error: Option<serde_json::Value>,
}

impl From<&GatedCall> for CallSummary {
    fn from(call: &GatedCall) -> Self {
        Self {
            id: call.id.clone(),
            function: call.function.clone(),
            arguments: call.arguments.clone(),
            decision: call.decision,
            outcome_unknown: call.is_outcome_unknown(),
            error: call.answer.as_ref().and_then(|answer| answer.get("err")).cloned(),
        }
    }
}

impl std::fmt::Display for CallSummary {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let json = |value: &serde_json::Value| {
            crate::text::printable_json(&crate::text::shorten(&value.to_string(), 1000))
        };
        write!(
            out,
            "{} {}: {}",
            self.function,
            json(&self.arguments),
            self.decision.unwrap_or(Decision::Interrupted)
        )?;
        match &self.error {
            Some(error) => write!(out, "; it failed with {}", json(error)),
            None if self.outcome_unknown => write!(out, "; its outcome is unknown"),
            None => Ok(()),
        }
    }
}

impl Summary {
    pub const FORMAT: u32 = 1;
    pub const FILE: &str = "summary.json";

    pub fn load(run: &RunFolder) -> Result<Self> {
        files::read_json(&run.path.join(Self::FILE), Self::FORMAT)
    }

    /// `owner/repo#N`, or the title where there is no number.
    pub fn name(&self) -> String {
        if self.number == 0 { self.title.clone() } else { format!("{}#{}", self.repository, self.number) }
    }
}
