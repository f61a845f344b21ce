//! What a guest's calls do. Each of the five functions has a file of its name.

mod arbiter;
mod backends;
mod call_extension;
mod download_gate;
pub mod extensions;
mod find_definition;
mod fix_check;
mod gates;
mod get_pr;
mod placement;
pub mod read_file;
mod run_sitl;
mod save_draft_review;
mod sitl_backend;

pub use backends::{BackendFactory, Backends};

use crate::adapters::wasm::{Function, HostFunctions};
use crate::domain::change::pull_request::PullRequest;
use crate::domain::change::search::{Hits, SearchRequest};
use crate::domain::findings::draft::{Draft, OpenFinding};
use crate::domain::run::functions::{
    LookupRequest, ReadError, ReadRequest, SitlError, SitlRequest, SitlRun,
};
use std::time::Duration;

use crate::domain::change::symbol::Symbol;

use anyhow::Result;
use serde_json::{Value, json};

/// The answer to every call that a pass with only the diff may not make.
const WITHHELD: &str = "this pass has the diff alone";

/// The review as it would be sent with this draft, in the forge's JSON form.
pub type Preview<'a> = &'a (dyn Fn(&Draft) -> Value + Sync);

/// What one pass is shown, and what it may do.
#[derive(Clone, Default)]
pub struct PassScope<'a> {
    /// Only the last pass of a review on a forge has it, and so may publish.
    pub preview: Option<Preview<'a>>,
    /// The host then withholds all but the diff.
    pub diff_only: bool,
    /// The paths whose diffs `get-pr` leaves empty, since each call copies and records them.
    pub bulk_data: Vec<String>,
    pub open_findings: Vec<OpenFinding>,
    /// The ids of findings from earlier reviews.
    pub earlier: Vec<String>,
    /// The ids of the findings that a person rejected.
    pub dismissed: Vec<String>,
    /// The operator's program need not judge earlier findings.
    pub is_by_program: bool,
    /// Its role is to word findings, so it runs no tests.
    pub only_words: bool,
    /// It is to show each grave finding with a test.
    pub must_prove: bool,
    /// It answers a question in words, and saves no draft.
    pub is_a_question: bool,
}

/// The host's side of one pass.
pub struct HostApi<'a> {
    pub backends: &'a Backends<'a>,
    pub scope: PassScope<'a>,
    /// The last draft that passed the checks, with their corrections.
    pub draft: Option<Draft>,
    /// What the writer should know about that draft, though it is saved.
    pub draft_remarks: Vec<String>,
    /// The running program, as `PASS/NUMBER`.
    program: String,
    /// How many gated calls that program has made.
    gated_calls: u32,
    /// Receipts that a test case took from a record. A draft may cite them.
    pub recorded_receipts: Vec<String>,
}

impl<'a> HostApi<'a> {
    pub fn new(backends: &'a Backends<'a>, scope: PassScope<'a>) -> Self {
        Self {
            backends,
            scope,
            draft: None,
            draft_remarks: vec![],
            program: "program".into(),
            gated_calls: 0,
            recorded_receipts: vec![],
        }
    }

    pub fn begin_program(&mut self, pass: &str, number: u32) {
        self.program = format!("{pass}/{number}");
        self.gated_calls = 0;
    }

    fn next_call_id(&mut self) -> String {
        self.gated_calls += 1;
        format!("{}/{}", self.program, self.gated_calls)
    }
}

impl HostFunctions for HostApi<'_> {
    fn get_pr(&mut self) -> Result<PullRequest> {
        Ok(get_pr::answer(&self.backends.subject.pr, &self.scope))
    }

    fn read_file(&mut self, request: ReadRequest) -> Result<Result<String, ReadError>> {
        if self.scope.diff_only {
            return Ok(Err(ReadError::Refused(WITHHELD.into())));
        }
        read_file::answer(
            &self.backends.subject.snapshot,
            &self.backends.dependencies,
            request,
        )
    }

    fn find_definition(&mut self, request: LookupRequest) -> Result<Result<Symbol, String>> {
        if self.scope.diff_only {
            return Ok(Err(WITHHELD.into()));
        }
        find_definition::of_name(self.backends, request)
    }

    fn search(&mut self, request: SearchRequest) -> Result<Result<Hits, String>> {
        if self.scope.diff_only {
            return Ok(Err(WITHHELD.into()));
        }
        find_definition::of_text(self.backends, request)
    }

    fn run_sitl(&mut self, request: SitlRequest) -> Result<Result<SitlRun, SitlError>> {
        if self.scope.diff_only {
            return Ok(Err(SitlError::Denied(WITHHELD.into())));
        }
        if self.scope.only_words {
            return Ok(Err(SitlError::Denied(
                "this pass only words findings".into(),
            )));
        }
        run_sitl::answer(self, request)
    }

    fn save_draft_review(&mut self, draft: Draft) -> Result<Result<(), Vec<String>>> {
        if self.scope.is_a_question {
            return Ok(Err(vec![
                "no draft can change now; answer in plain text".into(),
            ]));
        }
        if let Err(problem) = draft.check_test_names() {
            return Ok(Err(vec![problem]));
        }
        self.check_and_save(draft)
    }

    fn call_extension(&mut self, function: &Function, arguments: Value) -> Result<Value> {
        if self.scope.diff_only {
            return Ok(json!({"err": WITHHELD}));
        }
        call_extension::answer(self, function, arguments)
    }

    fn take_waited(&mut self) -> Duration {
        self.backends.dependencies.take_waited()
    }

    fn should_stop(&self) -> bool {
        self.backends.meter.stop().is_some()
    }
}
