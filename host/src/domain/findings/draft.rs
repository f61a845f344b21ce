//! What a program hands to `save-draft-review`.

use crate::domain::change::case_name::wit_name;
use crate::domain::change::comment::Comment;
use crate::domain::change::location::{LineRange, Revision};
use serde::{Deserialize, Serialize};

const NEAR_LINES: u32 = 10;
const MAX_TEST_NAME_BYTES: usize = 1000;

/// The gravest sorts first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Severity {
    #[serde(alias = "P0")]
    P0,
    #[serde(alias = "P1")]
    P1,
    #[serde(alias = "P2")]
    P2,
    #[serde(alias = "P3")]
    P3,
    #[serde(alias = "Nit", alias = "NIT")]
    Nit,
}

impl Severity {
    pub fn is_blocker(self) -> bool {
        self <= Self::P1
    }
}

impl std::fmt::Display for Severity {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.pad(&wit_name(self).to_uppercase())
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    pub severity: Severity,
    pub confidence: Option<u8>,
    pub path: String,
    pub at: Revision,
    pub lines: Option<LineRange>,
    pub quote: Option<String>,
    pub title: String,
    pub body: String,
    pub suggestion: Option<String>,
    pub evidence: Vec<String>,
    /// The one test that shows the finding, as a run reports it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub test: Option<String>,
}

impl Ruling {
    /// Whether the finding stands after it.
    pub fn keeps_alive(self) -> bool {
        !matches!(self, Self::Refuted | Self::Duplicate | Self::Resolved)
    }
}

impl Finding {
    /// In the same file, and within a few lines where both have lines.
    pub fn is_near(&self, other: &Self) -> bool {
        let is_close = match (self.lines, other.lines) {
            (Some(own), Some(others)) => own.first.abs_diff(others.first) <= NEAR_LINES,
            _ => true,
        };
        self.path == other.path && is_close
    }

    pub fn place(&self) -> String {
        let lines = self
            .lines
            .map(|lines| format!(":{lines}"))
            .unwrap_or_default();
        format!(
            "{}{lines}{}",
            self.path,
            if self.at == Revision::Base {
                " (base)"
            } else {
                ""
            }
        )
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Ruling {
    Confirmed,
    Adjusted,
    Refuted,
    Duplicate,
    Resolved,
    Partial,
    StillOpen,
    Disputed,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct Judgement {
    pub id: String,
    pub ruling: Ruling,
    pub reason: String,
    pub replacement: Option<Finding>,
    pub same_as: Option<String>,
    pub evidence: Vec<String>,
    /// The one test that shows the finding, as a run reports it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub test: Option<String>,
}

impl Judgement {
    /// The finding as this would leave it, with all the receipts that it then has.
    pub fn applied_to(&self, judged: &Finding) -> Finding {
        let mut finding = self.replacement.clone().unwrap_or_else(|| judged.clone());
        // The order is that of the ledger, where the newest citation counts most.
        finding.evidence = [&judged.evidence[..], &self.evidence, &finding.evidence].concat();
        finding.test = self.test.clone().or(finding.test).or(judged.test.clone());
        finding
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct OpenFinding {
    pub id: String,
    pub finding: Finding,
    pub head_sha: String,
    pub sources: Vec<String>,
    pub judgements: Vec<Judgement>,
    pub replies: Vec<Comment>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Draft {
    pub summary: String,
    pub findings: Vec<Finding>,
    pub judgements: Vec<Judgement>,
    pub reviewed: Vec<String>,
}

impl Draft {
    /// Refuses a draft in which a test's name is over the limit.
    pub fn check_test_names(&self) -> Result<(), String> {
        let replacements = self
            .judgements
            .iter()
            .flat_map(|judgement| &judgement.replacement);
        let of_findings = self
            .findings
            .iter()
            .chain(replacements)
            .flat_map(|finding| &finding.test);
        let of_judgements = self.judgements.iter().flat_map(|judgement| &judgement.test);
        if of_findings
            .chain(of_judgements)
            .any(|name| name.len() > MAX_TEST_NAME_BYTES)
        {
            return Err(format!(
                "a test's name is over the limit of {MAX_TEST_NAME_BYTES} bytes; give .test(..) one name, as a run reports it"
            ));
        }
        Ok(())
    }
}
