//! Waiting that a stop cuts short.

use anyhow::Result;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

/// The longest that a wait goes without asking whether to stop.
pub(crate) const POLL: Duration = Duration::from_millis(50);

#[derive(Debug, PartialEq)]
pub(crate) struct Stopped;

/// Asks at least once, however short the wait.
pub(crate) fn sleep(length: Duration, should_stop: impl Fn() -> bool) -> Result<(), Stopped> {
    let start = Instant::now();
    while !should_stop() {
        match length.saturating_sub(start.elapsed()) {
            Duration::ZERO => return Ok(()),
            left => std::thread::sleep(left.min(POLL)),
        }
    }
    Err(Stopped)
}

/// Set by SIGINT and SIGTERM. Clones share the flag.
#[derive(Clone, Default)]
pub struct Interrupt(Arc<AtomicBool>);

impl Interrupt {
    pub fn is_set(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }

    /// For a signal handler to set.
    pub fn flag(&self) -> Arc<AtomicBool> {
        self.0.clone()
    }
}
