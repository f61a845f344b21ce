//! A guest's limits on memory, and the difference between reaching those and reaching the machine's.

use crate::util::error::refusal;
use wasmtime::{ResourceLimiter, StoreLimits, StoreLimitsBuilder};

const MAX_MEMORY_BYTES: usize = 512 << 20;

pub(crate) struct GuestMemory {
    limits: StoreLimits,
    refused_by_system: Option<String>,
}

impl GuestMemory {
    pub(crate) fn new() -> Self {
        let limits = StoreLimitsBuilder::new()
            .memory_size(MAX_MEMORY_BYTES)
            .table_elements(100_000);
        Self {
            limits: limits.memories(1).tables(8).instances(16).build(),
            refused_by_system: None,
        }
    }

    /// Keeps an error from setting memory up, if the system gave it.
    pub(crate) fn note(&mut self, error: &wasmtime::Error) {
        let cause = error.root_cause().to_string();
        if cause.contains("(os error ") {
            self.refused_by_system = Some(cause);
        }
    }

    /// Fails where the guest was denied memory that it had a right to.
    pub(crate) fn check(&self) -> anyhow::Result<()> {
        let Some(cause) = &self.refused_by_system else {
            return Ok(());
        };
        Err(refusal(
            format!("this machine refuses a program its memory: {cause}"),
            "each running program reserves 4 GB of addresses, and uses at most 512 MB; lift `ulimit -v` and `ulimit -d`",
        ))
    }
}

impl ResourceLimiter for GuestMemory {
    fn memory_growing(
        &mut self,
        current: usize,
        desired: usize,
        maximum: Option<usize>,
    ) -> wasmtime::Result<bool> {
        self.limits.memory_growing(current, desired, maximum)
    }

    fn memory_grow_failed(&mut self, error: wasmtime::Error) -> wasmtime::Result<()> {
        self.note(&error);
        Ok(())
    }

    fn table_growing(
        &mut self,
        current: usize,
        desired: usize,
        maximum: Option<usize>,
    ) -> wasmtime::Result<bool> {
        self.limits.table_growing(current, desired, maximum)
    }

    fn instances(&self) -> usize {
        self.limits.instances()
    }

    fn tables(&self) -> usize {
        self.limits.tables()
    }

    fn memories(&self) -> usize {
        self.limits.memories()
    }
}
