//! A pull request and its changed files.
//!
//! The types here mirror wit/review.wit, and serialise to the JSON form of its values.

pub(crate) use super::case_name::{in_words, wit_name};
pub(crate) use super::comment::Comment;
pub(crate) use super::location::{LineRange, Revision};

use super::content::ChangeFacts;
use crate::domain::findings::draft::OpenFinding;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Change {
    Added,
    Modified,
    Removed,
    Renamed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum FileKind {
    Text,
    Binary,
    Symlink,
    Submodule,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct ChangedFile {
    pub path: String,
    pub previous_path: Option<String>,
    pub change: Change,
    pub kind: FileKind,
    pub additions: u32,
    pub deletions: u32,
    pub patch: String,
    #[serde(skip)]
    pub facts: ChangeFacts,
}

impl ChangedFile {
    pub fn path_at(&self, at: Revision) -> &str {
        match &self.previous_path {
            Some(previous) if at == Revision::Base => previous,
            _ => &self.path,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Commit {
    pub sha: String,
    pub author: String,
    pub message: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Check {
    pub name: String,
    pub state: String,
}

impl Check {
    /// The state of a job that failed, and that its project allows to fail.
    pub const ALLOWED_FAILURE: &str = "failure-allowed";

    /// Whether it has failed, or may still. One that passed, was not meant to run, or may fail says nothing against a change.
    pub fn is_outstanding(&self) -> bool {
        ![
            "success",
            "neutral",
            "skipped",
            "manual",
            Self::ALLOWED_FAILURE,
        ]
        .contains(&self.state.as_str())
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case", default, deny_unknown_fields)]
pub struct PullRequest {
    /// A recording's version, which is no part of the interface.
    #[serde(skip_serializing)]
    pub format: Option<u32>,
    pub repository: String,
    pub number: u64,
    pub title: String,
    pub body: String,
    pub author: String,
    pub state: String,
    pub labels: Vec<String>,
    pub base_branch: String,
    pub base_sha: String,
    pub head_branch: String,
    pub head_sha: String,
    pub from_fork: bool,
    pub sitl_targets: Vec<String>,
    pub files: Vec<ChangedFile>,
    pub commits: Vec<Commit>,
    pub discussion: Vec<Comment>,
    pub checks: Vec<Check>,
    pub open_findings: Vec<OpenFinding>,
}

impl PullRequest {
    /// The numbers after "closes", "fixes" or "resolves". Only this repository's count: the token may see others that the author cannot.
    pub fn closed_issues(&self) -> Vec<u64> {
        let own = regex::escape(&self.repository);
        let pattern = format!(
            r"(?i)\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):?\s+(?:#|{own}#|https?://[^/\s]+/{own}(?:/-)?/issues/)(\d+)"
        );
        let Ok(pattern) = regex::Regex::new(&pattern) else {
            return vec![];
        };
        let texts = [&self.title, &self.body]
            .into_iter()
            .chain(self.commits.iter().map(|commit| &commit.message));
        let mut seen = std::collections::HashSet::new();
        texts
            .flat_map(|text| pattern.captures_iter(text))
            .filter_map(|found| found[1].parse().ok())
            .filter(|number| seen.insert(*number))
            .collect()
    }

    /// What names the line of commits that the base is on. `HEAD~1` is on another line in each checkout.
    pub fn base_lineage(&self) -> &str {
        let is_relative =
            self.base_branch.contains("HEAD") || self.base_branch.contains(['~', '^', '@']);
        if is_relative {
            &self.base_sha
        } else {
            &self.base_branch
        }
    }

    /// The changed file at this path, or the one that was renamed from it.
    pub fn file(&self, path: &str) -> Option<&ChangedFile> {
        match self
            .files
            .binary_search_by(|file| file.path.as_str().cmp(path))
        {
            Ok(index) => Some(&self.files[index]),
            Err(_) => self
                .files
                .iter()
                .find(|file| file.previous_path.as_deref() == Some(path)),
        }
    }
}

/// `owner/repo#N`, or the title where there is no number.
pub(crate) fn pull_name(repository: &str, number: u64, title: &str) -> String {
    if number == 0 {
        title.into()
    } else {
        format!("{repository}#{number}")
    }
}

/// A pull request with its code, for the rules that look at the lines of a finding.
pub trait ReviewedCode {
    fn pr(&self) -> &PullRequest;
    /// None where there is no such text file.
    fn text(&self, path: &str, at: Revision) -> Option<String>;
}
