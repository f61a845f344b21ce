//! What a guest's calls do: one file for each WIT function.

mod find_definition;
mod get_pr;
mod read_file;
mod save_draft;

use crate::events::Observer;
use crate::guest::Function;
use crate::meter::Meter;
use crate::pr::{Draft, OpenFinding};
use crate::setup::Setup;
use crate::snapshot::Subject;
use crate::snapshot::symbols::Symbols;
use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use std::sync::Arc;

/// What all the passes over one pull request share.
pub struct Bench<'a> {
    pub setup: &'a Setup,
    pub subject: &'a Subject,
    pub meter: &'a Meter,
    pub observer: &'a dyn Observer,
    pub symbols: Symbols<'a>,
}

impl<'a> Bench<'a> {
    pub fn new(setup: &'a Setup, subject: &'a Subject, meter: &'a Meter, observer: &'a dyn Observer) -> Self {
        Self { setup, subject, meter, observer, symbols: Symbols::new(subject, &setup.cache) }
    }
}

/// What one pass is shown.
#[derive(Clone, Debug, Default)]
pub struct View {
    pub open_findings: Vec<OpenFinding>,
}

/// The host's side of one pass.
pub struct Capabilities<'a> {
    pub bench: &'a Bench<'a>,
    pub view: View,
    /// The last draft that passed the checks, with their corrections.
    pub draft: Option<Draft>,
    pr: Option<Arc<Value>>,
}

impl<'a> Capabilities<'a> {
    pub fn new(bench: &'a Bench<'a>, view: View) -> Self {
        Self { bench, view, draft: None, pr: None }
    }

    /// Takes a gated call's answer from a record, as if the call had been made.
    pub fn take_recorded(&mut self, _function: &Function, answer: Value) -> Arc<Value> {
        answer.into()
    }

    pub fn answer(&mut self, function: &Function, arguments: &Value) -> Result<Arc<Value>> {
        Ok(Arc::new(match function.name.as_str() {
            "get-pr" => return self.get_pr(),
            "read-file" => as_json(self.read_file(Deserialize::deserialize(arguments)?)?),
            "find-definition" => as_json(self.find_definition(Deserialize::deserialize(arguments)?)?),
            "run-sitl" => json!({"err": "not-configured"}),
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
