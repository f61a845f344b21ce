//! Runs a compiled program on a thread of its own. Its calls come back to the caller's thread.

use super::compile::{Compiled, GuestRuntime};
use super::host_calls::{HostCall, HostCaller, HostFunctions, MAX_ARGUMENT_BYTES};
use super::memory::GuestMemory;
use super::output::{Output, Printed};
use super::state::{GUEST_STACK_BYTES, State};
use super::wasi::Wasi;
use crate::domain::run::functions;
use crate::util::{text, wait};
use anyhow::{Context, Result, anyhow};
use serde::{Deserialize, Serialize};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::time::{Duration, Instant};
use wasmtime::{Store, Trap, UpdateDeadline};
use wasmtime_wasi::I32Exit;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "StoredOutcome")]
pub struct ProgramOutcome {
    pub output: String,
    /// Why the program did not succeed.
    pub failure: Option<String>,
    /// Whether a clock or a stop ended it. Another run may then get further.
    pub was_cut_short: bool,
    /// The output again, in pieces: before the first call, and after each call.
    #[serde(skip)]
    pub pieces: Vec<Printed>,
}

/// An outcome as a record holds it.
#[derive(Deserialize)]
struct StoredOutcome {
    output: String,
    failure: Option<String>,
    was_cut_short: Option<bool>,
}

impl From<StoredOutcome> for ProgramOutcome {
    fn from(stored: StoredOutcome) -> Self {
        // A record from before the key `was_cut_short` has it only in these words.
        let failure = stored.failure.as_deref().unwrap_or_default();
        let says_so = failure == "the run was stopped" || failure.starts_with("it ran out of time");
        Self {
            was_cut_short: stored.was_cut_short.unwrap_or(says_so),
            output: stored.output,
            failure: stored.failure,
            pieces: vec![],
        }
    }
}

impl GuestRuntime {
    pub fn run(
        &self,
        program: &Compiled,
        seed: u64,
        host: &mut dyn HostFunctions,
    ) -> Result<ProgramOutcome> {
        let (sender, calls) = channel();

        let output = Output::default();
        let state = State {
            wasi: Wasi::new(seed, &output),
            memory: GuestMemory::new(),
            host: HostCaller::new(sender),
        };
        let mut store = Store::new(&self.engine, state);
        store.limiter(|state| &mut state.memory);
        store.set_fuel(self.limits.fuel.get())?;
        store.set_hostcall_fuel(MAX_ARGUMENT_BYTES);
        store.set_max_component_handles(1000);
        // The engine's epoch is shared by all guests, so each checks whether the tick is for it.
        let ended = Arc::new(AtomicBool::new(false));
        let is_ended = ended.clone();
        store.set_epoch_deadline(1);
        store.epoch_deadline_callback(move |_| {
            if is_ended.load(Ordering::SeqCst) {
                Err(Trap::Interrupt.into())
            } else {
                Ok(UpdateDeadline::Continue(1))
            }
        });

        let linked = program.linked.clone();
        // A plain thread: wasmtime-wasi's blocking calls would panic inside an async task.
        let guest = std::thread::Builder::new()
            .stack_size(8 * GUEST_STACK_BYTES)
            .spawn(move || (start(&linked, &mut store), store.data().memory.check()))
            .context("cannot start a thread for a program")?;
        let served = self.serve(&calls, host, &output);
        ended.store(true, Ordering::SeqCst);
        while !matches!(
            calls.try_recv(),
            Err(std::sync::mpsc::TryRecvError::Disconnected)
        ) {
            self.engine.increment_epoch();
            std::thread::sleep(Duration::from_millis(1));
        }
        let (result, memory) = guest
            .join()
            .map_err(|_| anyhow!("the sandbox's thread failed"))?;
        memory?;
        let cut_short = served?;
        let was_cut_short = cut_short.is_some();
        let failure = cut_short.or_else(|| result.err().and_then(|error| failure_of(&error)));
        Ok(ProgramOutcome {
            pieces: output.pieces(),
            output: output.into_text(),
            failure,
            was_cut_short,
        })
    }

    /// Answers calls until the guest ends, or gives the reason to end it.
    fn serve(
        &self,
        calls: &Receiver<HostCall>,
        host: &mut dyn HostFunctions,
        output: &Output,
    ) -> Result<Option<String>> {
        let seconds = self.limits.run_seconds.get();
        let mut deadline = Instant::now() + Duration::from_secs(seconds.into());
        loop {
            match calls.recv_timeout(wait::POLL) {
                Err(RecvTimeoutError::Disconnected) => return Ok(None),
                Err(RecvTimeoutError::Timeout) => {}
                Ok(HostCall { function, answer }) => {
                    let started = Instant::now();
                    output.mark_call();
                    answer(host).with_context(|| format!("in {function}"))?;
                    tracing::trace!(function, elapsed = ?started.elapsed(), "host call");
                    // Waiting for a person or a build is not the guest's own time.
                    deadline += if functions::is_gated(&function) {
                        started.elapsed()
                    } else {
                        host.take_waited()
                    };
                }
            }
            if host.should_stop() {
                return Ok(Some("the run was stopped".into()));
            }
            if Instant::now() > deadline {
                return Ok(Some(format!(
                    "it ran out of time: the limit is {seconds} s"
                )));
            }
        }
    }
}

fn start(
    linked: &wasmtime::component::InstancePre<State>,
    store: &mut Store<State>,
) -> wasmtime::Result<()> {
    let instance = linked
        .instantiate(&mut *store)
        .inspect_err(|error| store.data_mut().memory.note(error))?;
    let command = instance.get_export_index(&mut *store, None, "wasi:cli/run@0.2.0");
    let Some(run) =
        command.and_then(|command| instance.get_export_index(&mut *store, Some(&command), "run"))
    else {
        wasmtime::bail!("it does not export wasi:cli/run; build it as a binary, with a `fn main`");
    };
    let (status,) = instance
        .get_typed_func::<(), (Result<(), ()>,)>(&mut *store, run)?
        .call(&mut *store, ())?;
    status.map_err(|()| I32Exit(1).into())
}

fn failure_of(error: &wasmtime::Error) -> Option<String> {
    Some(
        match (
            error.downcast_ref::<I32Exit>(),
            error.downcast_ref::<Trap>(),
        ) {
            (Some(I32Exit(0)), _) => return None,
            (Some(_), _) => "it ended with an error".into(),
            (_, Some(Trap::OutOfFuel)) => {
                "it ran out of fuel, which limits its computing; look for an endless loop".into()
            }
            (_, Some(Trap::UnreachableCodeReached)) => "it panicked, or ran out of memory".into(),
            (_, Some(Trap::StackOverflow)) => "it overflowed its stack".into(),
            (_, Some(Trap::MemoryOutOfBounds)) => {
                "it overflowed its stack, or reached outside its memory".into()
            }
            _ => text::shorten(&error.root_cause().to_string(), 500),
        },
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn only_a_record_without_the_key_is_judged_by_its_words() {
        let was_cut_short = |stored| ProgramOutcome::deserialize(&stored).unwrap().was_cut_short;
        let late = "it ran out of time: the limit is 5 s";
        assert!(was_cut_short(json!({"output": "", "failure": late})));
        assert!(was_cut_short(
            json!({"output": "", "failure": "the run was stopped"})
        ));
        assert!(!was_cut_short(json!({"output": "", "failure": null})));
        assert!(!was_cut_short(
            json!({"output": "", "failure": late, "was_cut_short": false})
        ));
    }
}
