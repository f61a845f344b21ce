//! `host deliver`.

use super::Session;
use anyhow::Result;
use host::error::refusal;
use host::pr::locator::authority;
use host::secret::server_url;
use host::store::database::Database;
use host::store::letter::Letter;

#[derive(clap::Args)]
pub struct Arguments {
    /// A run's id or folder
    run: String,
    /// Add threads to your own pending review, and touch nothing else in it
    #[arg(long)]
    append: bool,
}

pub fn run(session: &Session, arguments: Arguments) -> Result<u8> {
    let folder = session.find_run(&arguments.run)?;
    if !folder.path.join(Letter::FILE).exists() {
        return Err(refusal(
            format!("run {} has no draft to send", folder.id),
            "only a finished review of a pull request on GitHub has one",
        ));
    }
    let server = server_url(&Letter::load(&folder.path)?.server, "the draft's server")?;
    let summary = host::review::outbox::deliver(
        &session.github(Some(&authority(&server)))?,
        Database::open(&session.setup.state).ok().as_ref(),
        &folder,
        arguments.append,
        &super::progress::Progress::start(),
    )?;
    super::review::conclude(session, &summary, &folder)
}
