//! Waiting that a stop cuts short.

use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

/// The longest that a wait goes without asking whether to stop.
pub const POLL: Duration = Duration::from_millis(50);

#[derive(Debug, PartialEq)]
pub struct Stopped;

/// Asks at least once, however short the wait.
pub fn sleep(length: Duration, should_stop: impl Fn() -> bool) -> Result<(), Stopped> {
    let start = Instant::now();
    while !should_stop() {
        match length.saturating_sub(start.elapsed()) {
            Duration::ZERO => return Ok(()),
            left => std::thread::sleep(left.min(POLL)),
        }
    }
    Err(Stopped)
}

/// None once the sender is gone. What has arrived is handed over even after a stop.
pub fn receive<T>(receiver: &Receiver<T>, should_stop: impl Fn() -> bool) -> Result<Option<T>, Stopped> {
    loop {
        match receiver.recv_timeout(POLL) {
            Err(RecvTimeoutError::Timeout) if should_stop() => return Err(Stopped),
            Err(RecvTimeoutError::Timeout) => {}
            received => return Ok(received.ok()),
        }
    }
}
