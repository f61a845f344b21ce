//! Proves that this toolchain makes programs that this host can run, before a model's time is spent.

use super::compile::{Compiled, GuestRuntime, Program};
use super::host_calls::HostFunctions;
use super::imports;
use super::interface::Function;
use super::trial_program::{self, EXPECTED_OUTPUT};
use crate::domain::change::search::{Hits, SearchRequest};

use crate::domain::change::pull_request::PullRequest;
use crate::domain::change::symbol::Symbol;
use crate::domain::findings::draft::Draft;
use crate::domain::run::functions::{
    LookupRequest, ReadError, ReadRequest, SitlError, SitlRequest, SitlRun,
};
use crate::util::error::Hint;
use crate::util::{files, text};
use anyhow::{Context, Result, anyhow, bail};
use serde_json::Value;

const REMEDY: &str = "no model was asked. Draftbox is tested with Rust 1.95: run `rustup toolchain install 1.95 \
    --target wasm32-wasip2` and set RUSTUP_TOOLCHAIN=1.95, or upgrade Draftbox";

const NO_CALL: &str = "the trial program makes no call";

struct NoCalls;

impl HostFunctions for NoCalls {
    fn get_pr(&mut self) -> Result<PullRequest> {
        bail!(NO_CALL)
    }

    fn read_file(&mut self, _: ReadRequest) -> Result<Result<String, ReadError>> {
        bail!(NO_CALL)
    }

    fn find_definition(&mut self, _: LookupRequest) -> Result<Result<Symbol, String>> {
        bail!(NO_CALL)
    }

    fn search(&mut self, _: SearchRequest) -> Result<Result<Hits, String>> {
        bail!(NO_CALL)
    }

    fn run_sitl(&mut self, _: SitlRequest) -> Result<Result<SitlRun, SitlError>> {
        bail!(NO_CALL)
    }

    fn save_draft_review(&mut self, _: Draft) -> Result<Result<(), Vec<String>>> {
        bail!(NO_CALL)
    }

    fn call_extension(&mut self, _: &Function, _: Value) -> Result<Value> {
        bail!(NO_CALL)
    }
}

impl GuestRuntime {
    /// Runs the trial, unless it has passed with this toolchain, SDK, runtime, kernel and limits on memory.
    pub fn ensure_trial_passed(&self) -> Result<()> {
        let kernel = procfs::sys::kernel::Version::current().ok();
        let limits = procfs::process::Process::myself()
            .and_then(|host| host.limits())
            .ok();
        let memory = limits.map(|limits| {
            (
                limits.max_address_space.soft_limit,
                limits.max_data_size.soft_limit,
            )
        });
        let machine = text::digest([format!("{kernel:?} {memory:?} {}", self.engine_hash())]);
        // The SDK's folder is named after the toolchain and the SDK.
        let passed = self
            .sdk()
            .hint(REMEDY)?
            .1
            .join(format!("trial-{}", &machine[..16]));
        if !passed.exists() {
            self.run_trial()?;
            files::write(&passed, "")?;
        }
        Ok(())
    }

    pub fn run_trial(&self) -> Result<()> {
        let runtime = self.with_default_limits()?;
        let failed = |cause: String| {
            Err(anyhow!(cause))
                .context("a trial program does not work with this Rust toolchain")
                .hint(REMEDY)
        };
        let program = Program::Source(trial_program::source());
        let linked = runtime.build(&program)?.and_then(|(component, native)| {
            Ok(Compiled {
                component,
                linked: imports::link(&runtime.engine, &native, &runtime.interface)?,
            })
        });
        let outcome = match linked {
            Ok(compiled) => runtime.run(&compiled, 1, &mut NoCalls)?,
            Err(errors) => return failed(errors),
        };
        match outcome.failure {
            Some(cause) => failed(cause),
            None if outcome.output != EXPECTED_OUTPUT => failed(format!(
                "it printed {:?}",
                text::shorten(&outcome.output, 200)
            )),
            None => Ok(()),
        }
    }
}
