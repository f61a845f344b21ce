//! Inert WASI: captured output, empty input and environment, a fixed clock and seeded random.
//!
//! Written out here so that the host holds no code for files or sockets to be switched off.

use super::run::{Exited, State};
use wasmtime::component::{ComponentType, Linker, LinkerInstance, Lower, Resource, ResourceType, WasmList};
use wasmtime::{Result, StoreContextMut, bail};

#[rustfmt::skip]
const INERT: [&str; 18] = [
    "io/error", "io/poll", "io/streams", "cli/environment", "cli/exit", "cli/stdin", "cli/stdout", "cli/stderr",
    "cli/terminal-input", "cli/terminal-output", "cli/terminal-stdin", "cli/terminal-stdout", "cli/terminal-stderr",
    "clocks/monotonic-clock", "clocks/wall-clock", "random/random", "random/insecure", "random/insecure-seed",
];
/// 2026-01-01, midnight UTC.
const NOW: Datetime = Datetime { seconds: 1_767_225_600, nanoseconds: 0 };
const MAX_PRINTED_BYTES: usize = 64 << 20;
const MAX_RANDOM_BYTES: u64 = 1 << 20;

struct Error;
struct Pollable;
struct Input;
struct Output;
struct TerminalInput;
struct TerminalOutput;

#[derive(ComponentType, Lower, Clone, Copy)]
#[component(record)]
struct Datetime {
    seconds: u64,
    nanoseconds: u32,
}

#[derive(ComponentType, Lower)]
#[component(variant)]
enum StreamError {
    #[component(name = "last-operation-failed")]
    #[expect(dead_code, reason = "the type must match WASI's")]
    LastOperationFailed(Resource<Error>),
    #[component(name = "closed")]
    Closed,
}

type Store<'a> = StoreContextMut<'a, State>;
type Streamed<T> = Result<(Result<T, StreamError>,)>;

pub fn is_inert(import: &str) -> bool {
    let name = import.strip_prefix("wasi:").and_then(|name| name.split_once("@0.2."));
    name.is_some_and(|(name, _)| INERT.contains(&name))
}

pub fn define(linker: &mut Linker<State>) -> Result<()> {
    define_streams(linker)?;
    define_cli(linker)?;

    let mut clock = interface(linker, "clocks/monotonic-clock")?;
    clock.func_wrap("now", |_, ()| Ok((0u64,)))?;
    clock.func_wrap("resolution", |_, ()| Ok((1u64,)))?;
    for name in ["subscribe-duration", "subscribe-instant"] {
        clock.func_wrap(name, |_, _: (u64,)| handle::<Pollable>())?;
    }
    let mut clock = interface(linker, "clocks/wall-clock")?;
    clock.func_wrap("now", |_, ()| Ok((NOW,)))?;
    clock.func_wrap("resolution", |_, ()| Ok((Datetime { seconds: 1, nanoseconds: 0 },)))?;

    for (name, prefix) in [("random/random", "get-random"), ("random/insecure", "get-insecure-random")] {
        let mut random = interface(linker, name)?;
        random
            .func_wrap(&format!("{prefix}-u64"), |mut store: Store, ()| Ok((store.data_mut().random(),)))?;
        random.func_wrap(&format!("{prefix}-bytes"), |mut store: Store, (length,): (u64,)| {
            if length > MAX_RANDOM_BYTES {
                bail!("it asked for more than {MAX_RANDOM_BYTES} random bytes at once");
            }
            Ok(((0..length).map(|_| store.data_mut().random() as u8).collect::<Vec<_>>(),))
        })?;
    }
    let seed = |mut store: Store, ()| Ok(((store.data_mut().random(), store.data_mut().random()),));
    interface(linker, "random/insecure-seed")?.func_wrap("insecure-seed", seed)
}

fn define_streams(linker: &mut Linker<State>) -> Result<()> {
    let mut error = interface(linker, "io/error")?;
    resource::<Error>(&mut error, "error")?;
    error.func_wrap("[method]error.to-debug-string", |_, _: (Resource<Error>,)| Ok((String::new(),)))?;

    let mut poll = interface(linker, "io/poll")?;
    resource::<Pollable>(&mut poll, "pollable")?;
    poll.func_wrap("[method]pollable.block", |_, _: (Resource<Pollable>,)| Ok(()))?;
    poll.func_wrap("[method]pollable.ready", |_, _: (Resource<Pollable>,)| Ok((true,)))?;
    poll.func_wrap("poll", |_, (all,): (Vec<Resource<Pollable>>,)| {
        Ok(((0..all.len() as u32).collect::<Vec<_>>(),))
    })?;

    let mut streams = interface(linker, "io/streams")?;
    resource::<Input>(&mut streams, "input-stream")?;
    resource::<Output>(&mut streams, "output-stream")?;
    for name in ["read", "blocking-read"] {
        let closed =
            |_: Store, _: (Resource<Input>, u64)| -> Streamed<Vec<u8>> { Ok((Err(StreamError::Closed),)) };
        streams.func_wrap(&format!("[method]input-stream.{name}"), closed)?;
    }
    for name in ["write", "blocking-write-and-flush"] {
        streams.func_wrap(&format!("[method]output-stream.{name}"), print)?;
    }
    for name in ["flush", "blocking-flush"] {
        let done = |_: Store, _: (Resource<Output>,)| -> Streamed<()> { Ok((Ok(()),)) };
        streams.func_wrap(&format!("[method]output-stream.{name}"), done)?;
    }
    let room = |_: Store, _: (Resource<Output>,)| -> Streamed<u64> { Ok((Ok(1 << 20),)) };
    streams.func_wrap("[method]output-stream.check-write", room)?;
    streams.func_wrap("[method]input-stream.subscribe", |_, _: (Resource<Input>,)| handle::<Pollable>())?;
    streams.func_wrap("[method]output-stream.subscribe", |_, _: (Resource<Output>,)| handle::<Pollable>())
}

fn print(mut store: Store, (_, bytes): (Resource<Output>, WasmList<u8>)) -> Streamed<()> {
    if store.data().output.total + bytes.len() > MAX_PRINTED_BYTES {
        bail!("its output is over the limit of {} MB", MAX_PRINTED_BYTES >> 20);
    }
    let bytes = bytes.as_le_slice(&store).to_vec();
    store.data_mut().output.push(&bytes);
    Ok((Ok(()),))
}

fn define_cli(linker: &mut Linker<State>) -> Result<()> {
    let mut environment = interface(linker, "cli/environment")?;
    environment.func_wrap("get-environment", |_, ()| Ok((Vec::<(String, String)>::new(),)))?;
    environment.func_wrap("get-arguments", |_, ()| Ok((Vec::<String>::new(),)))?;
    environment.func_wrap("initial-cwd", |_, ()| Ok((None::<String>,)))?;
    let exit = |_: Store, (status,): (Result<(), ()>,)| -> Result<()> {
        Err(Exited { succeeded: status.is_ok() }.into())
    };
    interface(linker, "cli/exit")?.func_wrap("exit", exit)?;

    resource::<TerminalInput>(&mut interface(linker, "cli/terminal-input")?, "terminal-input")?;
    resource::<TerminalOutput>(&mut interface(linker, "cli/terminal-output")?, "terminal-output")?;
    interface(linker, "cli/stdin")?.func_wrap("get-stdin", |_, ()| handle::<Input>())?;
    interface(linker, "cli/terminal-stdin")?
        .func_wrap("get-terminal-stdin", |_, ()| Ok((None::<Resource<TerminalInput>>,)))?;
    for name in ["stdout", "stderr"] {
        interface(linker, &format!("cli/{name}"))?
            .func_wrap(&format!("get-{name}"), |_, ()| handle::<Output>())?;
        let none = |_: Store, ()| Ok((None::<Resource<TerminalOutput>>,));
        interface(linker, &format!("cli/terminal-{name}"))?
            .func_wrap(&format!("get-terminal-{name}"), none)?;
    }
    Ok(())
}

/// Wasmtime matches any 0.2 version to this one.
fn interface<'a>(linker: &'a mut Linker<State>, name: &str) -> Result<LinkerInstance<'a, State>> {
    linker.instance(&format!("wasi:{name}@0.2.6"))
}

fn resource<T: 'static>(instance: &mut LinkerInstance<State>, name: &str) -> Result<()> {
    instance.resource(name, ResourceType::host::<T>(), |_, _| Ok(()))
}

fn handle<T: 'static>() -> Result<(Resource<T>,)> {
    Ok((Resource::new_own(0),))
}
