//! A search for text, as wit/review.wit has it. A run's record holds these values as JSON.

use super::pull_request::Revision;
use regex::bytes::{Regex, RegexBuilder};
use serde::{Deserialize, Serialize};

const MAX_PATTERN_BYTES: usize = 1000;

#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "kebab-case")]
pub struct TextQuery {
    pub pattern: String,
    pub is_regex: bool,
    pub ignore_case: bool,
    pub paths: Vec<String>,
    pub context: u32,
    pub page: u32,
}

impl TextQuery {
    /// What it looks for, as a regular expression.
    pub fn regex(&self) -> Result<Regex, String> {
        if self.pattern.is_empty() || self.pattern.len() > MAX_PATTERN_BYTES {
            return Err(format!("give a text of 1 to {MAX_PATTERN_BYTES} bytes"));
        }
        if self.is_regex {
            build_regex(&self.pattern, self.ignore_case)
        } else {
            build_regex(&regex::escape(&self.pattern), self.ignore_case)
        }
    }
}

/// Compiles a program's regular expression. An empty one matches everything.
pub(crate) fn regex_of(pattern: &str) -> Result<Regex, String> {
    if pattern.len() > MAX_PATTERN_BYTES {
        return Err(format!("a pattern may have {MAX_PATTERN_BYTES} bytes"));
    }
    build_regex(pattern, false)
}

/// `^` and `$` stand for the ends of a line.
fn build_regex(source: &str, ignore_case: bool) -> Result<Regex, String> {
    RegexBuilder::new(source)
        .case_insensitive(ignore_case)
        .multi_line(true)
        .crlf(true)
        .size_limit(2 << 20)
        .build()
        .map_err(|error| error.to_string())
}

#[derive(Clone, Debug, Serialize)]
pub struct SearchRequest {
    pub query: TextQuery,
    pub at: Revision,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Hit {
    pub path: String,
    pub line: u32,
    pub text: String,
    pub before: Vec<String>,
    pub after: Vec<String>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct Hits {
    pub hits: Vec<Hit>,
    pub total: u32,
    pub next_page: Option<u32>,
}
