//! Inert WASI: captured output, empty input and environment, a fixed clock and seeded random.
//!
//! wasmtime-wasi is linked interface by interface, so files and sockets are absent, not switched off.

use super::output::Output;
use std::time::Duration;
use wasmtime::component::{HasData, HasSelf, Linker, Resource, ResourceTable};
use wasmtime::{Result, ensure};
use wasmtime_wasi::cli::{WasiCli, WasiCliView};
use wasmtime_wasi::clocks::{WasiClocks, WasiClocksView};
use wasmtime_wasi::p2::bindings::cli;
use wasmtime_wasi::p2::bindings::clocks::{monotonic_clock, wall_clock};
use wasmtime_wasi::p2::bindings::random::{insecure, insecure_seed, random};
use wasmtime_wasi::p2::bindings::sync::io;
use wasmtime_wasi::p2::{DynPollable, Pollable};
use wasmtime_wasi::{HostWallClock, WasiCtx, WasiCtxView, WasiView};

#[rustfmt::skip]
const ALLOWED: [&str; 18] = [
    "io/error", "io/poll", "io/streams", "cli/environment", "cli/exit", "cli/stdin", "cli/stdout", "cli/stderr",
    "cli/terminal-input", "cli/terminal-output", "cli/terminal-stdin", "cli/terminal-stdout", "cli/terminal-stderr",
    "clocks/monotonic-clock", "clocks/wall-clock", "random/random", "random/insecure", "random/insecure-seed",
];
/// 2026-01-01, midnight UTC.
const NOW: Duration = Duration::from_secs(1_767_225_600);
const MAX_RANDOM_BYTES: u64 = 1 << 20;

/// One guest's WASI state.
pub(crate) struct Wasi {
    context: WasiCtx,
    table: ResourceTable,
    random: SeededRandom,
}

impl Wasi {
    pub(crate) fn new(seed: u64, output: &Output) -> Self {
        let context = WasiCtx::builder()
            .stdout(output.clone())
            .stderr(output.clone())
            .wall_clock(FixedClock)
            .build();
        Self {
            context,
            table: ResourceTable::new(),
            random: SeededRandom(seed),
        }
    }

    pub(crate) fn view(&mut self) -> WasiCtxView<'_> {
        WasiCtxView {
            ctx: &mut self.context,
            table: &mut self.table,
        }
    }
}

pub(crate) fn is_allowed(import: &str) -> bool {
    let name = import
        .strip_prefix("wasi:")
        .and_then(|name| name.split_once("@0.2."));
    name.is_some_and(|(name, _)| ALLOWED.contains(&name))
}

/// Links each interface of [`ALLOWED`]. Wasmtime matches any 0.2 version of an import to these.
pub(crate) fn link<T: WasiView + AsMut<Wasi>>(linker: &mut Linker<T>) -> Result<()> {
    io::error::add_to_linker::<T, HasSelf<ResourceTable>>(linker, |state| state.ctx().table)?;
    io::poll::add_to_linker::<T, HasSelf<ResourceTable>>(linker, |state| state.ctx().table)?;
    io::streams::add_to_linker::<T, HasSelf<ResourceTable>>(linker, |state| state.ctx().table)?;

    cli::environment::add_to_linker::<T, WasiCli>(linker, T::cli)?;
    cli::exit::add_to_linker::<T, WasiCli>(linker, T::cli)?;
    cli::stdin::add_to_linker::<T, WasiCli>(linker, T::cli)?;
    cli::stdout::add_to_linker::<T, WasiCli>(linker, T::cli)?;
    cli::stderr::add_to_linker::<T, WasiCli>(linker, T::cli)?;
    cli::terminal_input::add_to_linker::<T, WasiCli>(linker, T::cli)?;
    cli::terminal_output::add_to_linker::<T, WasiCli>(linker, T::cli)?;
    cli::terminal_stdin::add_to_linker::<T, WasiCli>(linker, T::cli)?;
    cli::terminal_stdout::add_to_linker::<T, WasiCli>(linker, T::cli)?;
    cli::terminal_stderr::add_to_linker::<T, WasiCli>(linker, T::cli)?;

    wall_clock::add_to_linker::<T, WasiClocks>(linker, T::clocks)?;
    monotonic_clock::add_to_linker::<T, HasStoppedClock>(linker, |state| {
        StoppedClock(state.ctx().table)
    })?;

    random::add_to_linker::<T, HasSelf<SeededRandom>>(linker, |state| &mut state.as_mut().random)?;
    insecure::add_to_linker::<T, HasSelf<SeededRandom>>(linker, |state| {
        &mut state.as_mut().random
    })?;
    insecure_seed::add_to_linker::<T, HasSelf<SeededRandom>>(linker, |state| {
        &mut state.as_mut().random
    })
}

struct FixedClock;

impl HostWallClock for FixedClock {
    fn resolution(&self) -> Duration {
        Duration::from_secs(1)
    }

    fn now(&self) -> Duration {
        NOW
    }
}

/// A monotonic clock on which every sleep is over at once. wasmtime-wasi's own really sleeps, and no
/// limit could end that.
struct StoppedClock<'a>(&'a mut ResourceTable);

struct HasStoppedClock;

impl HasData for HasStoppedClock {
    type Data<'a> = StoppedClock<'a>;
}

struct AlwaysReady;

#[async_trait::async_trait]
impl Pollable for AlwaysReady {
    async fn ready(&mut self) {}
}

impl monotonic_clock::Host for StoppedClock<'_> {
    fn now(&mut self) -> Result<u64> {
        Ok(0)
    }

    fn resolution(&mut self) -> Result<u64> {
        Ok(1)
    }

    fn subscribe_instant(&mut self, _when: u64) -> Result<Resource<DynPollable>> {
        self.subscribe_duration(0)
    }

    fn subscribe_duration(&mut self, _duration: u64) -> Result<Resource<DynPollable>> {
        let ready = self.0.push(AlwaysReady)?;
        wasmtime_wasi::p2::subscribe(self.0, ready)
    }
}

/// One stream behind all three random interfaces. Stored runs replay only while it gives the same bytes.
struct SeededRandom(u64);

impl SeededRandom {
    /// SplitMix64, written out because a library's generator may change.
    fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ (mixed >> 31)
    }

    fn bytes(&mut self, length: u64) -> Result<Vec<u8>> {
        ensure!(
            length <= MAX_RANDOM_BYTES,
            "it asked for more than {MAX_RANDOM_BYTES} random bytes at once"
        );
        Ok((0..length).map(|_| self.next() as u8).collect())
    }
}

impl random::Host for SeededRandom {
    fn get_random_bytes(&mut self, length: u64) -> Result<Vec<u8>> {
        self.bytes(length)
    }

    fn get_random_u64(&mut self) -> Result<u64> {
        Ok(self.next())
    }
}

impl insecure::Host for SeededRandom {
    fn get_insecure_random_bytes(&mut self, length: u64) -> Result<Vec<u8>> {
        self.bytes(length)
    }

    fn get_insecure_random_u64(&mut self) -> Result<u64> {
        Ok(self.next())
    }
}

impl insecure_seed::Host for SeededRandom {
    fn insecure_seed(&mut self) -> Result<(u64, u64)> {
        Ok((self.next(), self.next()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use insecure::Host as _;
    use insecure_seed::Host as _;
    use random::Host as _;

    #[test]
    fn the_three_random_interfaces_share_one_fixed_stream() {
        // SplitMix64's first five values for the seed 0.
        let mut stream = SeededRandom(0);
        assert_eq!(stream.get_random_u64().unwrap(), 0xe220_a839_7b1d_cdaf);
        assert_eq!(
            stream.insecure_seed().unwrap(),
            (0x6e78_9e6a_a1b9_65f4, 0x06c4_5d18_8009_454f)
        );
        assert_eq!(stream.get_insecure_random_bytes(2).unwrap(), [0xec, 0x9b]);
        assert!(stream.get_random_bytes(MAX_RANDOM_BYTES + 1).is_err());
    }
}
