//! What the sandbox keeps for one running program.

use super::host_calls::HostCaller;
use super::memory::GuestMemory;
use super::wasi::Wasi;
use wasmtime_wasi::{WasiCtxView, WasiView};

pub(super) const GUEST_STACK_BYTES: usize = 1 << 20;

pub(super) struct State {
    pub(super) wasi: Wasi,
    pub(super) memory: GuestMemory,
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
