//! gates.ndjson: each gated call, written again whenever more is known of it.

use crate::sitl::Receipt;
use crate::store::files;
use crate::store::log::{self, Log};
use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard};

const FORMAT: u32 = 1;
const FILE: &str = "gates.ndjson";

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Decision {
    Allowed,
    Approved,
    DeniedByOperator,
    DeniedBySettings,
    DeniedBefore,
    NobodyToAsk,
    TimedOut,
    Interrupted,
    DryRun,
}

impl Decision {
    pub fn lets_through(self) -> bool {
        matches!(self, Self::Allowed | Self::Approved)
    }

    pub fn is_denial(self) -> bool {
        !self.lets_through() && !matches!(self, Self::Interrupted | Self::DryRun)
    }
}

impl std::fmt::Display for Decision {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str(match self {
            Self::Allowed => "allowed by the settings",
            Self::Approved => "approved by the operator",
            Self::DeniedByOperator => "denied by the operator",
            Self::DeniedBySettings => "denied by the settings",
            Self::DeniedBefore => "denied earlier in this run",
            Self::NobodyToAsk => "denied, since nobody is there to approve it",
            Self::TimedOut => "denied, since nobody approved it in time",
            Self::Interrupted => "not run, since the run was stopped",
            Self::DryRun => "not run, since this is a dry run",
        })
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GatedCall {
    format: u32,
    pub id: String,
    pub at: jiff::Timestamp,
    pub function: String,
    pub arguments: Value,
    pub decision: Option<Decision>,
    pub answer: Option<Value>,
    pub receipt: Option<Receipt>,
    /// It was let through, and the process that made it is gone.
    #[serde(skip)]
    pub was_cut_short: bool,
}

impl GatedCall {
    pub(super) fn new(id: &str, function: &str, arguments: &Value) -> Self {
        Self {
            format: FORMAT,
            id: id.into(),
            at: jiff::Timestamp::now(),
            function: function.into(),
            arguments: arguments.clone(),
            decision: None,
            answer: None,
            receipt: None,
            was_cut_short: false,
        }
    }

    /// Whether the same program makes it later: a resumed program comes to its calls again.
    pub fn is_after(&self, (program, calls_made): &(String, u32)) -> bool {
        self.id.rsplit_once('/').is_some_and(|(own, number)| {
            own == program && number.parse().is_ok_and(|number: u32| number > *calls_made)
        })
    }

    pub fn is_outcome_unknown(&self) -> bool {
        self.decision.is_some_and(Decision::lets_through) && self.answer.is_none()
    }
}

/// The default one has no folder, and is for where no gated call is made.
#[derive(Default)]
pub struct Journal {
    pub folder: PathBuf,
    calls: Mutex<Vec<GatedCall>>,
    log: Mutex<Option<Log>>,
}

impl Journal {
    /// Nothing is made until the first call.
    pub fn open(folder: &Path) -> Result<Self> {
        let journal = Self { folder: folder.into(), ..Self::default() };
        for call in log::read::<GatedCall>(&folder.join(FILE))? {
            files::check_format(call.format.into(), FORMAT)?;
            journal.remember(GatedCall { was_cut_short: call.is_outcome_unknown(), ..call });
        }
        Ok(journal)
    }

    pub fn note(&self, call: &GatedCall) -> Result<()> {
        let mut log = self.log.lock().unwrap();
        let log = match &mut *log {
            Some(log) => log,
            none => none.insert(Log::open(&self.folder.join(FILE))?),
        };
        log.add_durably(call)?;
        self.remember(call.clone());
        Ok(())
    }

    fn remember(&self, call: GatedCall) {
        let mut calls = self.calls();
        calls.retain(|other| (&other.id, &other.arguments) != (&call.id, &call.arguments));
        calls.push(call);
    }

    pub fn calls(&self) -> MutexGuard<'_, Vec<GatedCall>> {
        self.calls.lock().unwrap()
    }

    pub fn receipts(&self) -> Vec<Receipt> {
        self.calls().iter().filter_map(|call| call.receipt.clone()).collect()
    }
}
