//! `host deliver`.

use super::Session;
use anyhow::Result;
use host::adapters::forge::DeliveryOptions;
use host::adapters::store::database::Database;
use host::adapters::store::run_folder::DRAFT_FILE;
use host::app::review::deliver;
use host::domain::policy::locator::authority;
use host::util::error::refusal;
use host::util::secret::server_url;

#[derive(clap::Args)]
pub struct Arguments {
    /// A run's id or folder
    run: String,
    /// Add threads to your own pending review, and touch nothing else in it
    #[arg(long)]
    append: bool,
    /// On GitLab, send it though others will then see that you have started a review
    #[arg(long)]
    start_review: bool,
}

pub fn run(session: &Session, arguments: Arguments) -> Result<u8> {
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
