//! Drafts that are due on GitHub, and their delivery.

use super::{Status, Summary, hook, lock_pull};
use crate::error::describe;
use crate::events::Observer;
use crate::github::GitHub;
use crate::report;
use crate::setup::Setup;
use crate::store::database::{Database, Delivery};
use crate::store::run_folder::RunFolder;
use anyhow::Result;

/// Sends a stored draft, and notes in the summary how that went.
pub fn deliver(
    github: &GitHub,
    database: Option<&Database>,
    folder: &RunFolder,
    append: bool,
    observer: &dyn Observer,
) -> Result<Summary> {
    let mut summary = Summary::load(folder)?;
    observer.phase(&format!("delivering the draft for {}", summary.name()));
    match github.deliver(&folder.path, append) {
        Ok(delivered) => {
            if !delivered.sent {
                observer.phase("nothing was sent: GitHub has all of this draft that it can take");
            }
            (summary.status, summary.reason, summary.draft_url) =
                (Status::Complete, None, Some(delivered.url))
        }
        Err(error) => {
            let reason = format!(
                "{}\nhint: the draft is stored; later runs try again, and so does `host deliver {}`",
                describe(&error),
                folder.id
            );
            (summary.status, summary.reason) = (Status::NotDelivered, Some(reason));
        }
    }
    report::store(&summary, folder)?;
    database.map(|database| database.note_attempt(&folder.id, summary.status)).transpose()?;
    Ok(summary)
}

/// Tries each due draft on this server whose time has come. Returns the summaries of those that it tried.
pub fn flush(setup: &Setup, github: &GitHub, observer: &dyn Observer) -> Result<Vec<Summary>> {
    let (database, mut tried) = (Database::open(&setup.state)?, Vec::new());
    let server = format!("{}/", github.server.address().to_lowercase());
    for waiting in database.outbox()?.into_iter().filter(|row| row.pull.starts_with(&server) && row.is_ripe())
    {
        let Some(_only_run) = lock_pull(&setup.state, &waiting.pull)? else { continue };
        // Another run may have got there first.
        let Some(row) = database
            .runs_of(&waiting.pull)?
            .into_iter()
            .find(|row| row.id == waiting.id && row.delivery.is_due() && row.is_ripe())
        else {
            continue;
        };
        let Some(folder) = row.open() else {
            observer.warn(&format!(
                "the draft of run {} cannot be sent, since {} is gone",
                row.id,
                row.folder.display()
            ));
            continue;
        };
        if github.pull(&row.repository, row.number).is_ok_and(|pull| pull.pr.state != "open") {
            observer.warn(&format!(
                "{} is closed, so its draft leaves the outbox; `host deliver {}` still sends it",
                row.name(),
                row.id
            ));
            database.set_delivery(&row.id, Delivery::NotWanted)?;
            continue;
        }
        match deliver(github, Some(&database), &folder, row.delivery == Delivery::DueAppending, observer) {
            Ok(summary) => {
                summary.reason.iter().for_each(|reason| {
                    observer.warn(&format!("{} is still not delivered: {reason}", row.name()))
                });
                hook::run(setup, "end", &summary, Some(&folder.path), observer);
                tried.push(summary);
            }
            Err(error) => {
                observer.warn(&format!("{} is still not delivered: {}", row.name(), describe(&error)))
            }
        }
    }
    Ok(tried)
}
