//! `[sweep]` and `[hook]`.

use super::limits::Budget;
use serde::Deserialize;
use std::num::NonZeroU32;

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "kebab-case", default, deny_unknown_fields)]
pub(crate) struct SweepSettings {
    /// The forge's host.
    pub server: Option<String>,
    /// Without any, those under `[repos]`.
    pub repos: Vec<String>,
    pub labels: Vec<String>,
    pub authors: Vec<String>,
    pub follow_ups: bool,
    pub deliver_labels: Vec<String>,
    pub wait_hours: f64,
    /// Reviews that one sweep runs at once.
    pub jobs: usize,
    pub budget: Budget,
}

impl Default for SweepSettings {
    fn default() -> Self {
        Self {
            server: None,
            repos: vec![],
            labels: vec![],
            authors: vec![],
            follow_ups: false,
            deliver_labels: vec![],
            wait_hours: 12.0,
            jobs: 2,
            budget: Budget::default(),
        }
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "kebab-case", default, deny_unknown_fields)]
pub(crate) struct HookSettings {
    pub command: Vec<String>,
    pub env: Vec<String>,
    pub timeout_seconds: Option<NonZeroU32>,
}
