//! What deliveries that share a state folder know of each other: whose turn it is, and what they took out of a draft.

use super::Pull;
use crate::util::error::Hint;
use crate::util::wait::{self, Interrupt};
use crate::util::{files, text};
use anyhow::{Context, Result, anyhow};
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use std::fs::File;
use std::path::{Path, PathBuf};

const FORMAT: u32 = 1;
const WITHDRAWN: &str = "withdrawn.json";

/// The folder `deliveries/`, as the deliveries to one server use it.
pub(crate) struct Journal {
    folder: PathBuf,
    server: String,
    interrupt: Interrupt,
}

/// The comments that Draftbox itself deleted from a run's draft, while it replaced that draft.
/// The forge alone cannot tell them from those that a person deleted.
#[derive(Serialize, Deserialize)]
struct Withdrawn {
    format: u32,
    ids: BTreeSet<String>,
}

impl Journal {
    pub(crate) fn new(state: &Path, server: String, interrupt: Interrupt) -> Self {
        Self {
            folder: state.join("deliveries"),
            server,
            interrupt,
        }
    }

    /// The file about one person's run or pull request. Its name is a stored format.
    pub(crate) fn file(&self, subject: &str, login: &str, extension: &str) -> PathBuf {
        let name = text::digest([&self.server, subject, login]);
        self.folder.join(&name[..32]).with_extension(extension)
    }

    pub(crate) fn remove(&self, subject: &str, login: &str, extension: &str) -> Result<()> {
        let path = self.file(subject, login, extension);
        if path.exists() {
            std::fs::remove_file(&path)
                .with_context(|| format!("cannot remove {}", path.display()))?;
        }
        Ok(())
    }

    /// None while another process is delivering to this person's draft of the pull request.
    pub(crate) fn try_lock(&self, pull: &Pull, login: &str) -> Result<Option<File>> {
        files::try_lock(&self.file(&pull.id.to_string(), login, "lock"))
    }

    /// Waits until no other process is delivering to this person's draft of the pull request.
    pub(crate) fn lock(&self, pull: &Pull, login: &str) -> Result<File> {
        loop {
            if let Some(lock) = self.try_lock(pull, login)? {
                return Ok(lock);
            }
            wait::sleep(wait::POLL, || self.interrupt.is_set())
                .map_err(|_| anyhow!("stopped while waiting for another delivery"))?;
        }
    }

    pub(crate) fn withdrawn(&self, run: &str, login: &str) -> Result<BTreeSet<String>> {
        let path = self.file(run, login, WITHDRAWN);
        if !path.exists() {
            return Ok(BTreeSet::new());
        }
        let withdrawn: Withdrawn =
            files::read_json(&path, FORMAT).hint("if that file is damaged, move it aside")?;
        Ok(withdrawn.ids)
    }

    /// Call it before the delete is sent, since a kill may follow at once.
    pub(crate) fn note_withdrawn(&self, run: &str, login: &str, id: &str) -> Result<()> {
        let mut ids = self.withdrawn(run, login)?;
        ids.insert(id.into());
        files::write_json(
            &self.file(run, login, WITHDRAWN),
            &Withdrawn {
                format: FORMAT,
                ids,
            },
        )
    }

    pub(crate) fn forget_withdrawn(&self, run: &str, login: &str) -> Result<()> {
        self.remove(run, login, WITHDRAWN)
    }
}
