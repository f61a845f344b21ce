//! `host deliver`.

use super::Session;
use crate::adapters::forge::DeliveryOptions;
use crate::adapters::store::database::Database;
use crate::adapters::store::run_folder::DRAFT_FILE;
use crate::app::review::deliver;
use crate::domain::policy::locator::authority;
use crate::util::error::refusal;
use crate::util::secret::server_url;
use anyhow::Result;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// A run's id or folder
    run: String,
    /// Add threads to your own pending review, and touch nothing else in it
    #[arg(long)]
    append: bool,
    /// On GitLab, send it though others will then see that you have started a review
    #[arg(long)]
    start_review: bool,
}

pub(crate) fn run(session: &Session, arguments: Arguments) -> Result<u8> {
    let folder = session.find_run(&arguments.run)?;
    if !folder.path.join(DRAFT_FILE).exists() {
        return Err(refusal(
            format!("run {} has no draft to send", folder.id),
            "only a finished review of a pull request on a forge has one",
        ));
    }
    let server = server_url(&folder.outgoing()?.server, "the draft's server")?;
    let options = DeliveryOptions {
        append: arguments.append,
        start_review: arguments.start_review,
    };
    let summary = deliver::deliver(
        &*session.forge(Some(&authority(&server)))?,
        Database::open(&session.state).ok().as_ref(),
        &folder,
        options,
        &super::progress::Progress::as_log(session),
    )?;
    super::review::conclude(session, &summary, &folder)
}
