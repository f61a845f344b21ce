//! Which runs are alive, and the way to ask one to stop.

use crate::util::{files, text};
use anyhow::Result;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

pub(crate) struct RunLock {
    path: PathBuf,
    _lock: File,
}

fn lock_of(state: &Path, run: &str) -> PathBuf {
    state.join("live").join(run).with_extension("lock")
}

impl RunLock {
    pub(crate) fn begin(state: &Path, run: &str) -> Result<Self> {
        let path = lock_of(state, run);
        let _ = fs::remove_file(path.with_extension("stop"));
        Ok(Self {
            _lock: files::lock(&path)?,
            path,
        })
    }

    pub(crate) fn stop_file(&self) -> PathBuf {
        self.path.with_extension("stop")
    }

    pub(crate) fn is_alive(state: &Path, run: &str) -> bool {
        files::is_locked(&lock_of(state, run))
    }

    /// A signal would also stop the other reviews of a sweep.
    pub(crate) fn ask_to_stop(state: &Path, run: &str) -> Result<()> {
        files::write(&lock_of(state, run).with_extension("stop"), "")
    }
}

impl Drop for RunLock {
    fn drop(&mut self) {
        let _ = (
            fs::remove_file(self.stop_file()),
            fs::remove_file(&self.path),
        );
    }
}

/// Lets one run at a time work on a pull request. None while another holds it.
pub(crate) fn lock_pull(state: &Path, pull: &str) -> Result<Option<File>> {
    files::try_lock(
        &state
            .join("locks")
            .join(format!("{}.lock", &text::digest([pull])[..32])),
    )
}
