//! Step 6: sends a stored draft to its forge. A draft that is due and not yet sent waits in the outbox.

use super::store;
use crate::adapters::forge::{DeliveryOptions, Forge};
use crate::adapters::store::database::Database;
use crate::adapters::store::run_folder::RunFolder;
use crate::adapters::store::run_lock::lock_pull;
use crate::app::hook::Hook;
use crate::domain::findings::verdict::Status;
use crate::domain::run::events::Observer;
use crate::domain::run::run_row::Delivery;
use crate::domain::run::summary::Summary;
use crate::util::error::{Explanation, describe};
use anyhow::Result;
use std::path::Path;

/// Notes in the summary how it went. A failure to send is no error here: the summary's status tells it.
pub(crate) fn deliver(
    forge: &dyn Forge,
    database: Option<&Database>,
    folder: &RunFolder,
    options: DeliveryOptions,
    observer: &dyn Observer,
) -> Result<Summary> {
    let mut summary = folder.summary()?;
    observer.phase(&format!("delivering the draft for {}", summary.name()));
    match forge.deliver(folder, options) {
        Ok(delivered) => {
            if !delivered.sent {
                observer.phase(&format!(
                    "nothing was sent: {} has all of this draft that it can take",
                    forge.name()
                ));
            }
            summary.status = Status::Complete;
            summary.reason = None;
            summary.draft_url = Some(delivered.url);
        }
        Err(error) => {
            let hint = format!(
                "the draft is stored; later runs try again, and so does `host deliver {}`",
                folder.id
            );
            summary.status = Status::NotDelivered;
            let mut reason = Explanation::of(&error);
            reason.hints.push(hint);
            summary.reason = Some(reason.to_string());
        }
    }
    store::write_review(&summary, None, folder)?;
    if let Some(database) = database {
        database.note_attempt(&folder.id, summary.status)?;
    }
    Ok(summary)
}

/// Tries each draft in this forge's outbox whose time has come. Returns the summaries of those that it tried.
pub(crate) fn flush_outbox(
    forge: &dyn Forge,
    state: &Path,
    hook: &Hook,
    observer: &dyn Observer,
) -> Result<Vec<Summary>> {
    let database = Database::open(state)?;
    let server = format!("{}/", forge.address().to_lowercase());
    let mut tried = Vec::new();
    for waiting in database.outbox()? {
        if !waiting.pull.starts_with(&server) || !waiting.is_retry_due() {
            continue;
        }
        let Some(_only_run) = lock_pull(state, &waiting.pull)? else {
            continue;
        };
        // Another run may have got there first.
        let Some(row) = database.row(&waiting.id)? else {
            continue;
        };
        if !row.delivery.is_due() || !row.is_retry_due() {
            continue;
        }
        let Some(folder) = RunFolder::of_row(&row) else {
            observer.warn(&format!(
                "the draft of run {} cannot be sent, since {} is gone",
                row.id,
                row.folder.display()
            ));
            continue;
        };
        if forge
            .pull(&row.repository, row.number)
            .is_ok_and(|pull| pull.pr.state != "open")
        {
            observer.warn(&format!(
                "{} is closed, so its draft leaves the outbox; `host deliver {}` still sends it",
                row.name(),
                row.id
            ));
            database.set_delivery(&row.id, Delivery::NotWanted)?;
            continue;
        }
        let warn = |reason: &str| {
            observer.warn(&format!("{} is still not delivered: {reason}", row.name()))
        };
        match deliver(
            forge,
            Some(&database),
            &folder,
            row.delivery.into(),
            observer,
        ) {
            Ok(summary) => {
                if let Some(reason) = &summary.reason {
                    warn(reason);
                }
                hook.ended(&summary, &folder, observer);
                tried.push(summary);
            }
            Err(error) => warn(&describe(&error)),
        }
    }
    Ok(tried)
}
