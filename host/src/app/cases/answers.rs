//! In a test, a gated call runs nothing: it gets a recorded answer.

use super::case::Case;
use super::recorded::Recorded;
use crate::adapters::store::record::RecordEntry;
use crate::adapters::store::run_folder::RunFolder;
use crate::adapters::wasm::{Function, HostFunctions};
use crate::app::dependencies::Dependencies;
use crate::app::host_api::HostApi;
use crate::domain::change::pull_request::PullRequest;
use crate::domain::change::search::{Hits, SearchRequest};
use crate::domain::change::symbol::Symbol;
use crate::domain::findings::draft::Draft;
use crate::domain::run::functions::{
    self, LookupRequest, RUN_SITL, ReadError, ReadRequest, SitlError, SitlRequest, SitlRun,
    result_from_json,
};
use crate::util::error::refusal;
use crate::util::text;
use anyhow::Result;
use serde_json::{Value, json};

pub(crate) struct Answers<'a> {
    pub api: HostApi<'a>,
    unused: Vec<Recorded>,
}

impl<'a> Answers<'a> {
    pub(crate) fn new(api: HostApi<'a>, case: &Case) -> Result<Self> {
        let mut unused = case.answers.clone();
        let passes = case
            .answers_from
            .as_deref()
            .map(|run| RunFolder::open(run)?.passes())
            .transpose()?;
        for (_, record) in passes.iter().flatten() {
            for entry in &record.entries {
                if let RecordEntry::Call {
                    function,
                    arguments,
                    answer,
                } = entry
                    && (functions::is_gated(function)
                        || arguments["path"].as_str().is_some_and(Dependencies::holds))
                {
                    unused.push(Recorded {
                        function: function.clone(),
                        arguments: arguments.clone(),
                        answer: record.answer(answer)?,
                    });
                }
            }
        }
        Ok(Self { api, unused })
    }

    /// Uses up the first answer that fits.
    fn take(&mut self, function: &str, arguments: &Value) -> Option<Value> {
        let index = self.unused.iter().position(|recorded| {
            recorded.function == function
                && (recorded.arguments.is_null() || recorded.arguments == *arguments)
        })?;
        Some(self.unused.remove(index).answer)
    }
}

impl HostFunctions for Answers<'_> {
    fn get_pr(&mut self) -> Result<PullRequest> {
        self.api.get_pr()
    }

    fn read_file(&mut self, request: ReadRequest) -> Result<Result<String, ReadError>> {
        match Dependencies::holds(&request.path)
            .then(|| self.take(functions::READ_FILE, &json!(request)))
            .flatten()
        {
            Some(answer) => result_from_json(&answer),
            None => self.api.read_file(request),
        }
    }

    fn find_definition(&mut self, request: LookupRequest) -> Result<Result<Symbol, String>> {
        self.api.find_definition(request)
    }

    fn search(&mut self, request: SearchRequest) -> Result<Result<Hits, String>> {
        self.api.search(request)
    }

    fn run_sitl(&mut self, request: SitlRequest) -> Result<Result<SitlRun, SitlError>> {
        let Some(answer) = self.take(RUN_SITL, &json!({"request": request})) else {
            return Ok(Err(SitlError::NotConfigured));
        };
        let answer: Result<SitlRun, _> = result_from_json(&answer)?;
        if let Ok(run) = &answer {
            self.api.recorded_receipts.push(run.receipt.clone());
        }
        Ok(answer)
    }

    fn save_draft_review(&mut self, draft: Draft) -> Result<Result<(), Vec<String>>> {
        self.api.save_draft_review(draft)
    }

    fn call_extension(&mut self, function: &Function, arguments: Value) -> Result<Value> {
        let id = function.id();
        self.take(&id, &arguments).ok_or_else(|| {
            refusal(
                format!(
                    "the case holds no answer for {}",
                    text::shorten(&arguments.to_string(), 500)
                ),
                format!("a test runs no command; add [[answers]] with function = {id:?}"),
            )
        })
    }
}
