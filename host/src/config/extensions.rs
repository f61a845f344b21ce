//! `[extensions.NAME]`: functions that the operator adds to the interface.

use crate::domain::policy::gate::Policy;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::path::PathBuf;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case", default, deny_unknown_fields)]
pub(crate) struct ExtensionSettings {
    /// None for the built-in `search`.
    pub wit: Option<PathBuf>,
    /// For each function that sets none.
    pub gate: Policy,
    pub functions: BTreeMap<String, FunctionSettings>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case", default, deny_unknown_fields)]
pub(crate) struct FunctionSettings {
    pub command: Vec<String>,
    pub gate: Option<Policy>,
    /// A command that answers `ask`.
    pub arbiter: Vec<String>,
    pub arbiter_env: Vec<String>,
    pub arbiter_seconds: Option<NonZeroU32>,
    /// By argument: the values that `allow` covers.
    pub allow_only: BTreeMap<String, Vec<Value>>,
    pub env: Vec<String>,
    pub timeout_seconds: NonZeroU32,
    pub output_kilobytes: u32,
    pub max_calls: Option<usize>,
    pub side_effects: bool,
    /// It posts the draft, so its question shows the draft, and no pending copy follows.
    pub publishes: bool,
}

impl Default for FunctionSettings {
    fn default() -> Self {
        Self {
            command: vec![],
            gate: None,
            arbiter: vec![],
            arbiter_env: vec![],
            arbiter_seconds: None,
            allow_only: BTreeMap::new(),
            env: vec![],
            timeout_seconds: const { NonZeroU32::new(60).unwrap() },
            output_kilobytes: 1024,
            max_calls: None,
            side_effects: true,
            publishes: false,
        }
    }
}
