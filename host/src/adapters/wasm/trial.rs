//! Proves that this toolchain makes programs that this host can run, before a model's time is spent.

use super::compile::{GuestRuntime, Program};
use super::host_calls::HostFunctions;
use super::interface::{Function, Interface};
use crate::config::Limits;
use crate::domain::draft::Draft;
use crate::domain::functions::{LookupRequest, ReadError, ReadRequest, SitlError, SitlRequest, SitlRun};
use crate::domain::pull_request::PullRequest;
use crate::domain::symbol::Symbol;
use crate::util::error::Hint;
use crate::util::{files, text};
use anyhow::{Context, Result, anyhow, bail, ensure};
use serde_json::Value;

/// It links what ordinary programs import: the SDK, output, random, both clocks and exit.
const SOURCE: &str = r#"
use draftbox::prelude::*;
use std::time::{Instant, SystemTime};

fn main() {
    if std::env::args().count() > 0 {
        println!("{}", get_pr().title);
    }
    let clocks = HashMap::from([(Instant::now(), SystemTime::now())]);
    println!("{}", clocks.len());
    std::process::exit(0);
}
"#;
const EXPECTED_OUTPUT: &str = "1\n";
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
    /// Runs the trial, unless it has passed with this toolchain, SDK, runtime and kernel.
    pub fn ensure_trial_passed(&self) -> Result<()> {
        let kernel = procfs::sys::kernel::Version::current().ok();
        let machine = text::digest([format!("{kernel:?} {}", self.engine_hash())]);
        // The SDK's folder is named after the toolchain and the SDK.
        let passed = self.sdk().hint(REMEDY)?.1.join(format!("trial-{}", &machine[..16]));
        if !passed.exists() {
            self.run_trial()?;
            files::write(&passed, "")?;
        }
        Ok(())
    }

    pub fn run_trial(&self) -> Result<()> {
        // The operator's limits are for the model's programs, and may be too tight for any.
        let runtime = Self::new(
            Interface::load(self.interface.files.clone())?,
            Limits::default(),
            &self.tools,
            &self.cache,
        )?;
        // New source each time, so that no cache can answer for the compiler.
        let program = Program::Source(format!("{SOURCE}// {}", fastrand::u64(..)));
        let attempt = || {
            let compiled = runtime.compile(&program)?.map_err(|errors| anyhow!(errors))?;
            let outcome = runtime.run(&compiled, 1, &mut NoCalls)?;
            if let Some(cause) = outcome.failure {
                bail!(cause);
            }
            ensure!(
                outcome.output == EXPECTED_OUTPUT,
                "it printed {:?}",
                text::shorten(&outcome.output, 200)
            );
            Ok(())
        };
        attempt().context("a trial program does not work with this Rust toolchain").hint(REMEDY)
    }
}
