//! What a delivery has done so far. GitHub alone cannot tell a comment that never arrived from one
//! that a person deleted.

use super::GitHub;
use crate::util::error::Hint;
use crate::util::files;
use anyhow::Result;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeSet, HashSet};
use std::path::Path;

const FORMAT: u32 = 1;
const FILE: &str = "delivery.json";

/// First stored before the first write.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct DeliveryProgress {
    format: u32,
    run: String,
    login: String,
    /// The review that holds this run's comments.
    pub review: Option<u64>,
    /// The comments known to have reached that review.
    pub arrived: BTreeSet<String>,
    /// Those that were submitted before the rest could follow.
    pub submitted: BTreeSet<String>,
    pub whole: bool,
}

impl DeliveryProgress {
    pub(crate) fn new(run: &str, login: &str) -> Self {
        Self {
            format: FORMAT,
            run: run.into(),
            login: login.into(),
            ..Default::default()
        }
    }

    fn load(path: &Path) -> Result<Option<Self>> {
        if !path.exists() {
            return Ok(None);
        }
        files::read_json(path, FORMAT)
            .map(Some)
            .hint("if that file is damaged, move it aside: delivery then goes by what GitHub holds")
    }
}

/// The ids of the comments that a run sent, if the review that took them is among the `submitted`.
pub(crate) fn sent_in(run_folder: &Path, submitted: &HashSet<u64>) -> BTreeSet<String> {
    let progress = DeliveryProgress::load(&run_folder.join(FILE))
        .ok()
        .flatten();
    let progress =
        progress.filter(|progress| progress.review.is_some_and(|id| submitted.contains(&id)));
    progress
        .map(|progress| &progress.arrived | &progress.submitted)
        .unwrap_or_default()
}

impl GitHub {
    /// A delivery of any run that began and has not ended.
    pub(super) fn unfinished(&self, run: &str, login: &str) -> Result<Option<DeliveryProgress>> {
        DeliveryProgress::load(&self.journal.file(run, login, "json"))
    }

    pub(super) fn forget_unfinished(&self, run: &str, login: &str) -> Result<()> {
        self.journal.remove(run, login, "json")
    }

    pub(super) fn load_progress(
        &self,
        run_folder: &Path,
        run: &str,
        login: &str,
    ) -> Result<Option<DeliveryProgress>> {
        let own = DeliveryProgress::load(&run_folder.join(FILE))?
            .filter(|own| own.run == run && own.login == login);
        let Some(mut progress) = self.unfinished(run, login)?.or(own) else {
            return Ok(None);
        };
        // Another run began to replace this draft, and was cut short. What it took out is missing again.
        let withdrawn = self.journal.withdrawn(run, login)?;
        if !withdrawn.is_empty() {
            progress.arrived.retain(|id| !withdrawn.contains(id));
            progress.whole = false;
            self.store_progress(run_folder, &progress)?;
            self.journal.forget_withdrawn(run, login)?;
        }
        Ok(Some(progress))
    }

    pub(super) fn store_progress(
        &self,
        run_folder: &Path,
        progress: &DeliveryProgress,
    ) -> Result<()> {
        files::write_json(
            &self.journal.file(&progress.run, &progress.login, "json"),
            progress,
        )?;
        files::write_json(&run_folder.join(FILE), progress)?;
        if progress.whole {
            self.forget_unfinished(&progress.run, &progress.login)
        } else {
            Ok(())
        }
    }
}
