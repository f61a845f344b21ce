//! summary.json: all that a review came to.

use crate::model::Usage;
use crate::pr::{Finding, Severity};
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
    BudgetSpent,
    Stalled,
    NotDelivered,
}

impl Status {
    pub fn exit_code(self) -> u8 {
        match self {
            Self::Complete => 0,
            Self::Incomplete => 2,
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
