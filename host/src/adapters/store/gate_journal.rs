//! gates.ndjson: each gated call, written again whenever more is known of it.

use crate::domain::policy::gate::GatedCall;
use crate::domain::proof::receipt::Receipt;
use crate::util::files;
use crate::util::json_lines::{self, JsonLines};
use anyhow::Result;

use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard};

const FILE: &str = "gates.ndjson";

/// The default one has no folder, and keeps its calls only in memory.
#[derive(Default)]
pub(crate) struct GateJournal {
    pub folder: PathBuf,
    calls: Mutex<Vec<GatedCall>>,
    log: Mutex<Option<JsonLines>>,
}

impl GateJournal {
    /// Nothing is made until the first call.
    pub(crate) fn open(folder: &Path) -> Result<Self> {
        let journal = Self {
            folder: folder.into(),
            ..Self::default()
        };
        for call in json_lines::read::<GatedCall>(&folder.join(FILE))? {
            files::check_format(call.format.into(), GatedCall::FORMAT)?;
            journal.remember(GatedCall {
                was_cut_short: call.is_outcome_unknown(),
                ..call
            });
        }
        Ok(journal)
    }

    pub(crate) fn note(&self, call: &GatedCall) -> Result<()> {
        let mut log = self.log.lock().unwrap();
        if log.is_none() && !self.folder.as_os_str().is_empty() {
            *log = Some(JsonLines::open(&self.folder.join(FILE))?);
        }
        if let Some(log) = &mut *log {
            log.add_durably(call)?;
        }
        self.remember(call.clone());
        Ok(())
    }

    fn remember(&self, call: GatedCall) {
        let mut calls = self.calls();
        calls.retain(|other| (&other.id, &other.arguments) != (&call.id, &call.arguments));
        calls.push(call);
    }

    pub(crate) fn calls(&self) -> MutexGuard<'_, Vec<GatedCall>> {
        self.calls.lock().unwrap()
    }

    pub(crate) fn keep_log(&self, receipt: &Receipt, log: &str) -> Result<()> {
        files::write(&self.log_path(receipt), log)
    }

    /// None unless a program's run has this id. The id is the program's own text, so it never becomes a path.
    pub(crate) fn log_of(&self, id: &str) -> Option<String> {
        let calls = self.calls();
        let receipt = calls
            .iter()
            .filter_map(|call| call.receipt.as_ref())
            .find(|receipt| receipt.id == id)?;
        std::fs::read_to_string(self.log_path(receipt)).ok()
    }

    fn log_path(&self, receipt: &Receipt) -> PathBuf {
        self.folder.join(format!("{}.log", receipt.id))
    }

    pub(crate) fn receipts(&self) -> Vec<Receipt> {
        let calls = self.calls();
        let all = calls
            .iter()
            .flat_map(|call| call.receipt.iter().chain(&call.trial_receipts));
        // Two trials may have made the same run.
        let mut seen = std::collections::HashSet::new();
        all.filter(|receipt| seen.insert(&receipt.id))
            .cloned()
            .collect()
    }
}
