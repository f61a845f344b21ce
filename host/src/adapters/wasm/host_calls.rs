//! A guest's calls to the host. They leave the guest's thread, are answered on the caller's, and are counted.

use super::interface::Function;
use crate::domain::change::pull_request::PullRequest;
use crate::domain::change::search::{Hits, SearchRequest};
use crate::domain::change::symbol::Symbol;
use crate::domain::findings::draft::Draft;
use crate::domain::run::functions::{
    LookupRequest, ReadError, ReadRequest, SitlError, SitlRequest, SitlRun,
};
use anyhow::Result;
use serde::Serialize;
use serde_json::{Value, json};
use std::sync::mpsc::{Sender, channel};
use std::time::Duration;
use wasmtime::Trap;

pub(crate) const MAX_ARGUMENT_BYTES: usize = 32 << 20;
const MAX_ANSWER_BYTES: usize = 256 << 20;
const MAX_CALLS: usize = 20_000;

/// What a guest can ask of the host: the five functions of wit/review.wit, and the operator's extensions.
///
/// An outer error is the host's own failure, and ends the run. An inner one is an answer for the guest.
pub trait HostFunctions {
    fn get_pr(&mut self) -> Result<PullRequest>;
    fn read_file(&mut self, request: ReadRequest) -> Result<Result<String, ReadError>>;
    fn find_definition(&mut self, request: LookupRequest) -> Result<Result<Symbol, String>>;
    /// `find-definition`, asked for text.
    fn search(&mut self, request: SearchRequest) -> Result<Result<Hits, String>>;
    fn run_sitl(&mut self, request: SitlRequest) -> Result<Result<SitlRun, SitlError>>;
    fn save_draft_review(&mut self, draft: Draft) -> Result<Result<(), Vec<String>>>;
    /// Their types are known only at run time, so they go as JSON. `arguments` is an object, by name.
    fn call_extension(&mut self, function: &Function, arguments: Value) -> Result<Value>;

    /// Says whether the draft that was just saved is meant as the last.
    fn set_finished(&mut self, _is_finished: bool) {}

    /// How long the calls have waited for downloads since it was last asked. That is not the guest's own time.
    fn take_waited(&mut self) -> Duration {
        Duration::ZERO
    }

    /// Asked several times a second.
    fn should_stop(&self) -> bool {
        false
    }
}

type Answerer = Box<dyn FnOnce(&mut dyn HostFunctions) -> Result<()> + Send>;

pub(crate) struct HostCall {
    pub function: String,
    /// Makes the call, and sends the answer to the guest. Dropping it ends the guest.
    pub answer: Answerer,
}

/// The guest's end of the channel.
pub(crate) struct HostCaller {
    sender: Sender<HostCall>,
    calls: usize,
    /// The record keeps every argument, so these have a limit of their own.
    argument_bytes: usize,
    answer_bytes: usize,
}

impl HostCaller {
    pub(crate) fn new(sender: Sender<HostCall>) -> Self {
        Self {
            sender,
            calls: 0,
            argument_bytes: 0,
            answer_bytes: 0,
        }
    }

    /// Has the caller's thread run `method` with `arguments`, and waits for the answer.
    pub(crate) fn call<A: Serialize + Send + 'static, T: Serialize + Send + 'static>(
        &mut self,
        function: &str,
        arguments: A,
        method: impl FnOnce(&mut dyn HostFunctions, A) -> Result<T> + Send + 'static,
    ) -> wasmtime::Result<T> {
        self.calls += 1;
        wasmtime::ensure!(
            self.calls <= MAX_CALLS,
            "it is over the limit of {MAX_CALLS} calls"
        );
        self.argument_bytes += size_of(&json!(arguments));
        wasmtime::ensure!(
            self.argument_bytes <= MAX_ARGUMENT_BYTES,
            "its calls' arguments are over the limit of {} MB",
            MAX_ARGUMENT_BYTES >> 20
        );

        let (answer_sender, answer_receiver) = channel();
        let answer: Answerer = Box::new(move |host| {
            let _ = answer_sender.send(method(host, arguments)?);
            Ok(())
        });
        self.sender
            .send(HostCall {
                function: function.into(),
                answer,
            })
            .map_err(|_| Trap::Interrupt)?;
        let answer = answer_receiver.recv().map_err(|_| Trap::Interrupt)?;

        self.answer_bytes += size_of(&json!(answer));
        wasmtime::ensure!(
            self.answer_bytes <= MAX_ANSWER_BYTES,
            "its calls are over the limit of {} MB",
            MAX_ANSWER_BYTES >> 20
        );
        Ok(answer)
    }
}

fn size_of(value: &Value) -> usize {
    8 + match value {
        Value::String(text) => text.len(),
        Value::Array(items) => items.iter().map(size_of).sum(),
        Value::Object(fields) => fields.values().map(size_of).sum(),
        _ => 0,
    }
}
