//! Answers a program's calls from its record, and notes the first that differs.

use super::comparison::Comparison;
use crate::adapters::git::Snapshot;
use crate::adapters::store::record::{RecordEntry, RecordReader};
use crate::adapters::wasm::{Function, HostFunctions};
use crate::app::dependencies::Dependencies;
use crate::app::host_api::read_file;
use crate::domain::change::pull_request::{PullRequest, Revision};
use crate::domain::change::search::{Hits, SearchRequest};
use crate::domain::change::symbol::Symbol;
use crate::domain::findings::draft::Draft;
use crate::domain::run::functions::{
    FIND_DEFINITION, GET_PR, LookupRequest, READ_FILE, RUN_SITL, ReadError, ReadRequest,
    SAVE_DRAFT_REVIEW, SitlError, SitlRequest, SitlRun, result_from_json,
};
use anyhow::{Result, bail};
use serde_json::{Value, json};

pub(crate) struct RecordedCalls<'a> {
    record: &'a RecordReader,
    left: std::slice::Iter<'a, RecordEntry>,
    made: usize,
    /// The code that the run reviewed, where it has a recording. Reads are checked against it.
    snapshot: Option<(&'a Snapshot, &'a Dependencies<'a>)>,
    pub comparison: Comparison,
    pub difference: Option<String>,
}

impl<'a> RecordedCalls<'a> {
    pub(crate) fn new(
        record: &'a RecordReader,
        entries: &'a [RecordEntry],
        snapshot: Option<(&'a Snapshot, &'a Dependencies<'a>)>,
        comparison: Comparison,
    ) -> Self {
        Self {
            record,
            left: entries.iter(),
            made: 0,
            snapshot,
            comparison,
            difference: None,
        }
    }

    /// The number of the first recorded call that the program has not made.
    pub(crate) fn first_unmade(mut self) -> Option<usize> {
        self.next_call().map(|_| self.made + 1)
    }

    fn next_call(&mut self) -> Option<&'a RecordEntry> {
        self.left
            .find(|entry| matches!(entry, RecordEntry::Call { .. }))
    }

    fn answer(&mut self, called: &str, given: &Value) -> Result<Value> {
        self.made += 1;
        let Some(RecordEntry::Call {
            function,
            arguments,
            answer,
        }) = self.next_call()
        else {
            return self.differ(format!(
                "it now calls {called}, and the record has no more calls"
            ));
        };
        if function != called {
            return self.differ(format!("it called {function}, and now calls {called}"));
        }
        if let Some(difference) = self
            .comparison
            .first_difference(&format!("{arguments:#}"), &format!("{given:#}"))
        {
            return self.differ(format!("in the arguments of {called}, {difference}"));
        }
        self.record.answer(answer)
    }

    /// The error ends the program.
    fn differ<T>(&mut self, how: String) -> Result<T> {
        self.difference = Some(format!("at call {}, {how}", self.made));
        bail!("the replay differs")
    }
}

impl HostFunctions for RecordedCalls<'_> {
    fn get_pr(&mut self) -> Result<PullRequest> {
        Ok(serde_json::from_value(self.answer(GET_PR, &json!({}))?)?)
    }

    fn read_file(&mut self, request: ReadRequest) -> Result<Result<String, ReadError>> {
        let recorded = result_from_json(&self.answer(READ_FILE, &json!(request))?)?;
        // A recording holds neither an earlier head nor what lies in a submodule.
        if let Some((snapshot, dependencies)) = self.snapshot
            && recorded.is_ok()
            && request.at != Revision::Previous
        {
            let path = json!(request.path);
            let real = read_file::answer(snapshot, dependencies, request)?;
            if real != recorded && !matches!(real, Err(ReadError::Submodule(_))) {
                return self.differ(format!(
                    "the recorded answer for {path} is not what the recording holds"
                ));
            }
        }
        Ok(recorded)
    }

    fn find_definition(&mut self, request: LookupRequest) -> Result<Result<Symbol, String>> {
        result_from_json(&self.answer(FIND_DEFINITION, &json!(request))?)
    }

    fn search(&mut self, request: SearchRequest) -> Result<Result<Hits, String>> {
        result_from_json(&self.answer(FIND_DEFINITION, &json!(request))?)
    }

    fn run_sitl(&mut self, request: SitlRequest) -> Result<Result<SitlRun, SitlError>> {
        result_from_json(&self.answer(RUN_SITL, &json!({"request": request}))?)
    }

    fn save_draft_review(&mut self, draft: Draft) -> Result<Result<(), Vec<String>>> {
        result_from_json(&self.answer(SAVE_DRAFT_REVIEW, &json!({"draft": draft}))?)
    }

    fn call_extension(&mut self, function: &Function, arguments: Value) -> Result<Value> {
        self.answer(&function.id(), &arguments)
    }
}
