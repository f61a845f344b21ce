//! Runs a compiled program on a thread of its own. Its calls come back to the caller's thread.

use super::compile::{Compiled, GuestRuntime};
use super::host_calls::{HostCall, HostCaller, HostFunctions, MAX_ARGUMENT_BYTES};
use super::memory::GuestMemory;
use super::output::{Output, Printed};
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
use wasmtime_wasi::{I32Exit, WasiCtxView, WasiView};

pub(super) const GUEST_STACK_BYTES: usize = 1 << 20;

const STOPPED: &str = "the run was stopped";
const OUT_OF_TIME: &str = "it ran out of time";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ProgramOutcome {
    pub output: String,
    /// Why the program did not succeed.
    pub failure: Option<String>,
    /// The output again, in pieces: before the first call, and after each call.
    #[serde(skip)]
    pub pieces: Vec<Printed>,
}

impl ProgramOutcome {
    /// Whether it ended by itself, or by fuel, and not by a clock.
    pub fn is_repeatable(&self) -> bool {
        !self
            .failure
            .as_deref()
            .is_some_and(|cause| cause == STOPPED || cause.starts_with(OUT_OF_TIME))
    }
}

pub(super) struct State {
    wasi: Wasi,
    memory: GuestMemory,
    pub host: HostCaller,
}

impl WasiView for State {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        self.wasi.view()
    }
}

impl AsMut<Wasi> for State {
    fn as_mut(&mut self) -> &mut Wasi {
        &mut self.wasi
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
        let failure = served?.or_else(|| result.err().and_then(|error| failure_of(&error)));
        Ok(ProgramOutcome {
            pieces: output.pieces(),
            output: output.into_text(),
            failure,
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
                return Ok(Some(STOPPED.into()));
            }
            if Instant::now() > deadline {
                return Ok(Some(format!("{OUT_OF_TIME}: the limit is {seconds} s")));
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
