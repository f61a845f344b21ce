//! The five functions of wit/review.wit: their names, what they take, and what they answer.
//!
//! A run's record holds these values as JSON, so the names and the order of the fields are a stored format.

use crate::domain::change::pull_request::{LineRange, Revision};
use crate::domain::proof::receipt::{Receipt, SitlOutcome};
use anyhow::Context;
use anyhow::Result;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub(crate) const GET_PR: &str = "get-pr";
pub(crate) const READ_FILE: &str = "read-file";
pub(crate) const FIND_DEFINITION: &str = "find-definition";
pub(crate) const RUN_SITL: &str = "run-sitl";
pub(crate) const SAVE_DRAFT_REVIEW: &str = "save-draft-review";
/// `read-file` finds the whole log of a run here, under its receipt.
pub(crate) const LOGS: &str = "/logs/";

/// Whether a call passes a gate. An extension's function is named `INTERFACE.FUNCTION`.
pub(crate) fn is_gated(function: &str) -> bool {
    function == RUN_SITL || function.contains('.')
}

#[derive(Clone, Debug, Serialize)]
pub struct ReadRequest {
    pub path: String,
    pub at: Revision,
    pub lines: Option<LineRange>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ReadError {
    /// With the nearest paths.
    NotFound(Vec<String>),
    /// With its entries.
    Folder(Vec<String>),
    /// With its target.
    Symlink(String),
    /// With the commit that it pins.
    Submodule(String),
    Binary,
    Refused(String),
}

#[derive(Clone, Debug, Serialize)]
pub struct LookupRequest {
    pub identifier: String,
    pub at: Revision,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "kebab-case")]
pub struct SitlRequest {
    pub target: String,
    pub tests: Vec<String>,
    pub at: Revision,
    pub patch: Option<String>,
    /// A receipt. The request starts from that run's target, tests and patch, and its own come on top.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub builds_on: Option<String>,
    /// A few lines in the project's language, run in place of tests. Never proof.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub script: Option<String>,
}

/// What a program is told of a receipt.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub struct SitlRun {
    pub receipt: String,
    pub outcome: SitlOutcome,
    pub failed_tests: Vec<String>,
    pub log: String,
}

impl From<&Receipt> for SitlRun {
    fn from(receipt: &Receipt) -> Self {
        let notes: String = receipt
            .notes()
            .iter()
            .map(|note| format!("[{note}]\n"))
            .collect();
        Self {
            receipt: receipt.id.clone(),
            outcome: receipt.outcome,
            failed_tests: receipt.failed_tests.clone(),
            log: notes + &receipt.log,
        }
    }
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum SitlError {
    NotConfigured,
    Denied(String),
    Invalid(String),
    Unavailable(String),
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum WitResult<T, E> {
    Ok(T),
    Err(E),
}

/// As `{"ok": ..}` or `{"err": ..}`.
pub(crate) fn result_to_json<T: Serialize, E: Serialize>(result: &Result<T, E>) -> Value {
    match result {
        Ok(value) => json!(WitResult::<&T, &E>::Ok(value)),
        Err(error) => json!(WitResult::<&T, &E>::Err(error)),
    }
}

pub(crate) fn result_from_json<T: DeserializeOwned, E: DeserializeOwned>(
    json: &Value,
) -> Result<Result<T, E>> {
    match WitResult::deserialize(json).context("the stored answer has the wrong type")? {
        WitResult::Ok(value) => Ok(Ok(value)),
        WitResult::Err(error) => Ok(Err(error)),
    }
}
