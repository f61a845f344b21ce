//! Slots that every run on this machine shares. Each is a kernel lock, so it dies with its holder.

use super::{files, wait};
use anyhow::Result;
use std::fs::File;
use std::path::Path;

pub(crate) struct Slot {
    pub number: u32,
    _lock: File,
}

/// None once `keep_waiting` says no.
pub(crate) fn take(
    folder: &Path,
    size: u32,
    keep_waiting: &dyn Fn() -> bool,
) -> Result<Option<Slot>> {
    loop {
        for number in 0..size {
            if let Some(lock) = files::try_lock(&folder.join(format!("{number}.lock")))? {
                return Ok(Some(Slot {
                    number,
                    _lock: lock,
                }));
            }
        }
        if !keep_waiting() {
            return Ok(None);
        }
        std::thread::sleep(wait::POLL);
    }
}
