//! `get-pr`.

use super::Capabilities;
use crate::pr::PullRequest;
use anyhow::Result;
use serde_json::Value;
use std::sync::Arc;

impl Capabilities<'_> {
    pub(super) fn get_pr(&mut self) -> Result<Arc<Value>> {
        if let Some(pr) = &self.pr {
            return Ok(pr.clone());
        }
        let whole = &self.bench.subject.pr;
        let mut pr = match self.view.diff_only {
            true => serde_json::to_value(PullRequest { files: whole.files.clone(), ..Default::default() })?,
            false => serde_json::to_value(whole)?,
        };
        pr["open-findings"] = serde_json::to_value(&self.view.open_findings)?;
        Ok(self.pr.insert(pr.into()).clone())
    }
}
