//! How a delivery starts on every forge: it checks the stored draft, and waits for its turn on the pull request.

use super::journal::Journal;
use super::{Forge, Pull};
use crate::adapters::store::run_folder::{DRAFT_FILE, RunFolder};
use crate::domain::findings::marker;
use crate::domain::findings::outgoing::OutgoingReview;
use crate::util::error::refusal;
use crate::util::text;
use anyhow::{Result, ensure};
use std::collections::BTreeSet;
use std::fs::File;

/// While it lives, no other process delivers to this person's draft of the pull request.
pub(crate) struct Turn {
    pub outgoing: OutgoingReview,
    pub login: String,
    /// As it was when the turn began.
    pub pull: Pull,
    _lock: File,
}

impl Turn {
    /// `server_variable` is the variable that names the forge's server, for a hint.
    pub(crate) fn take(
        forge: &dyn Forge,
        journal: &Journal,
        run: &RunFolder,
        server_variable: &str,
    ) -> Result<Self> {
        let outgoing = run.outgoing()?;
        if outgoing.server.trim_end_matches('/') != forge.address() {
            let server = text::printable(&text::shorten(&text::one_line(&outgoing.server), 200));
            return Err(refusal(
                format!("the draft is for {server}, not {}", forge.address()),
                format!("set {server_variable} to the draft's server"),
            ));
        }
        check_ids(&outgoing)?;
        let login = forge.current_user()?;
        let mut pull = forge.pull(&outgoing.repository, outgoing.number)?;
        let lock = match journal.try_lock(&pull, &login)? {
            Some(lock) => lock,
            None => {
                let lock = journal.lock(&pull, &login)?;
                // A push may have come during the wait.
                pull = forge.pull(&outgoing.repository, outgoing.number)?;
                lock
            }
        };
        Ok(Self {
            outgoing,
            login,
            pull,
            _lock: lock,
        })
    }
}

/// Each id goes into a marker, and is how a later read knows that its comment has arrived.
fn check_ids(outgoing: &OutgoingReview) -> Result<()> {
    let ids: BTreeSet<_> = outgoing
        .comments
        .iter()
        .map(|comment| &comment.id)
        .collect();
    let are_distinct = ids.len() == outgoing.comments.len();
    let mut fields = ids.into_iter().chain([&outgoing.run, &outgoing.head]);
    ensure!(
        are_distinct && fields.all(|value| marker::can_hold(value)),
        "{DRAFT_FILE} is damaged: an id in it is repeated or malformed"
    );
    Ok(())
}
