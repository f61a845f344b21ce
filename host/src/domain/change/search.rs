//! A search for text, as wit/review.wit has it. A run's record holds these values as JSON.

use super::pull_request::Revision;
use serde::{Deserialize, Serialize};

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
