//! `get-pr`.

use super::Capabilities;
use anyhow::Result;
use serde_json::Value;
use std::sync::Arc;

impl Capabilities<'_> {
    pub(super) fn get_pr(&mut self) -> Result<Arc<Value>> {
        if let Some(pr) = &self.pr {
            return Ok(pr.clone());
        }
        let mut pr = serde_json::to_value(&self.bench.subject.pr)?;
        pr["open-findings"] = serde_json::to_value(&self.view.open_findings)?;
        Ok(self.pr.insert(pr.into()).clone())
    }
}
