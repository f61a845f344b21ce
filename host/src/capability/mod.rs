//! What a guest's calls do: one file for each WIT function.

mod extension;
mod find_definition;
mod get_pr;
mod read_file;
mod run_sitl;
mod save_draft;

use crate::events::Observer;
use crate::gate::{self, GatedCall, Gates, Journal, Passage, Question};
use crate::guest::Function;
use crate::meter::Meter;
use crate::pr::{Draft, OpenFinding};
use crate::setup::Setup;
use crate::snapshot::submodules::Trusted;
use crate::snapshot::symbols::Symbols;
use crate::snapshot::{Snapshot, Subject};
use crate::source::Loaded;
use crate::store::letter::Letter;
use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock};

pub use save_draft::MAX_RECEIPTS;

const WITHHELD: &str = "this pass has the diff alone";

/// What all the passes over one pull request share.
pub struct Bench<'a> {
    pub setup: &'a Setup,
    pub subject: &'a Subject,
    pub meter: &'a Meter,
    pub observer: &'a dyn Observer,
    pub symbols: Symbols<'a>,
    pub gates: Gates<'a>,
    pub target: Option<&'a Trusted>,
    origin: String,
    grafted: OnceLock<Result<Snapshot>>,
    flights: Mutex<HashMap<String, Arc<Mutex<()>>>>,
}

impl<'a> Bench<'a> {
    /// For where a record answers the gated calls.
    pub fn offline(
        setup: &'a Setup,
        subject: &'a Subject,
        meter: &'a Meter,
        observer: &'a dyn Observer,
    ) -> Self {
        Self {
            setup,
            subject,
            meter,
            observer,
            symbols: Symbols::new(subject, &setup.cache),
            gates: Gates::new("", Journal::default(), None, true),
            target: None,
            origin: String::new(),
            grafted: OnceLock::new(),
            flights: Mutex::default(),
        }
    }

    pub fn new(
        setup: &'a Setup,
        loaded: &'a Loaded,
        gates: Gates<'a>,
        meter: &'a Meter,
        observer: &'a dyn Observer,
    ) -> Self {
        Self {
            gates,
            target: loaded.target.as_ref(),
            origin: format!("{:?}", loaded.code),
            ..Self::offline(setup, &loaded.subject, meter, observer)
        }
    }

    /// The call that posted the review, or that may have.
    pub fn publication(&self) -> Option<GatedCall> {
        let publishes = |call: &&GatedCall| {
            self.setup.extensions.get(&call.function).is_some_and(|backing| backing.settings.publishes)
        };
        let took_effect = |call: &&GatedCall| {
            call.is_outcome_unknown() || call.answer.as_ref().is_some_and(|answer| answer.get("ok").is_some())
        };
        self.gates.journal.calls().iter().filter(publishes).find(took_effect).cloned()
    }
}

/// What one pass is shown.
#[derive(Clone, Default)]
pub struct View<'a> {
    /// The review as it would stand with this draft. Only the last pass has it.
    pub compose: Option<&'a (dyn Fn(&Draft) -> Letter + Sync)>,
    /// The host then withholds all but the diff.
    pub diff_only: bool,
    pub open_findings: Vec<OpenFinding>,
    /// The ids of findings from earlier reviews, and of those among them that a person rejected.
    pub earlier: Vec<String>,
    pub dismissed: Vec<String>,
    pub may_skip_earlier: bool,
}

/// The host's side of one pass.
pub struct Capabilities<'a> {
    pub bench: &'a Bench<'a>,
    pub view: View<'a>,
    /// The last draft that passed the checks, with their corrections.
    pub draft: Option<Draft>,
    pr: Option<Arc<Value>>,
    /// The running program, and how many gated calls it has made.
    position: (String, u32),
    recorded_receipts: Vec<String>,
}

impl<'a> Capabilities<'a> {
    pub fn new(bench: &'a Bench<'a>, view: View<'a>) -> Self {
        Self {
            bench,
            view,
            draft: None,
            pr: None,
            position: ("program".into(), 0),
            recorded_receipts: vec![],
        }
    }

    pub fn begin_program(&mut self, pass: &str, number: u32) {
        self.position = (format!("{pass}/{number}"), 0);
    }

    fn next_call_id(&mut self) -> String {
        self.position.1 += 1;
        format!("{}/{}", self.position.0, self.position.1)
    }

    fn question(&self, function: &str, arguments: &Value, details: Vec<(String, String)>) -> Question {
        let pr = &self.bench.subject.pr;
        let fork = if pr.from_fork { ", from a fork" } else { "" };
        let pr = format!("{}#{} at {}{fork}", pr.repository, pr.number, crate::text::short_sha(&pr.head_sha));
        Question { pr, function: function.into(), arguments: arguments.clone(), details }
    }

    fn enter(&self, request: &gate::Request) -> Result<Passage> {
        self.bench.gates.enter(request, self.bench.meter, &|text| self.bench.observer.warn(text))
    }

    /// Takes a gated call's answer from a record, as if the call had been made.
    pub fn take_recorded(&mut self, function: &Function, answer: Value) -> Arc<Value> {
        let receipt = answer["ok"]["receipt"].as_str().filter(|_| function.extension.is_none());
        self.recorded_receipts.extend(receipt.map(Into::into));
        answer.into()
    }

    pub fn answer(&mut self, function: &Function, arguments: &Value) -> Result<Arc<Value>> {
        Ok(Arc::new(match function.name.as_str() {
            "read-file" if self.view.diff_only => json!({"err": {"refused": WITHHELD}}),
            "run-sitl" if self.view.diff_only => json!({"err": {"denied": WITHHELD}}),
            name if self.view.diff_only && (function.extension.is_some() || name == "find-definition") => {
                json!({"err": WITHHELD})
            }
            _ if function.extension.is_some() => self.call_extension(function, arguments)?,
            "get-pr" => return self.get_pr(),
            "read-file" => as_json(self.read_file(Deserialize::deserialize(arguments)?)?),
            "find-definition" => as_json(self.find_definition(Deserialize::deserialize(arguments)?)?),
            "run-sitl" => self.run_sitl(arguments)?,
            "save-draft-review" => as_json(self.save_draft(Deserialize::deserialize(&arguments["draft"])?)?),
            other => bail!("nothing backs {other}"),
        }))
    }
}

impl crate::guest::Calls for Capabilities<'_> {
    fn call(&mut self, function: &Function, arguments: &Value) -> Result<Arc<Value>> {
        self.answer(function, arguments)
    }

    fn should_stop(&self) -> bool {
        self.bench.meter.stop().is_some()
    }
}

fn as_json(result: Result<impl Serialize, impl Serialize>) -> Value {
    result.map_or_else(|error| json!({"err": error}), |value| json!({"ok": value}))
}
