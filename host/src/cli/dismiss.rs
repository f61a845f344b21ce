//! `host dismiss`.

use super::Session;
use crate::app::findings::{self, Holder};
use crate::util::text;
use anyhow::Result;
use serde_json::json;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// A finding's id, or enough of it to be unique
    finding: String,
    /// Why; later passes see it
    words: Vec<String>,
    /// The same, as a flag
    #[arg(long, conflicts_with = "words")]
    reason: Option<String>,
    /// Take the dismissal back
    #[arg(long, conflicts_with_all = ["words", "reason"])]
    undo: bool,
}

pub(crate) fn run(
    session: &Session,
    Arguments {
        finding,
        words,
        reason,
        undo,
    }: Arguments,
) -> Result<u8> {
    let (id, said) = if undo {
        let id = findings::undo_dismissal(&session.state, &finding)?;
        (id.clone(), format!("{id} is no longer dismissed."))
    } else {
        let found = findings::find(
            &session.state,
            &finding,
            Holder::Newest,
            session.branch_here().as_ref(),
        )?;
        let entry = findings::dismiss(&session.state, found, &reason.unwrap_or(words.join(" ")))?;
        let said = format!(
            "Dismissed {0}: {1}\nTo undo that: host dismiss --undo {0}",
            entry.id,
            text::one_line(&entry.finding.title)
        );
        (entry.id, said)
    };
    session.show(&json!({"finding": id, "dismissed": !undo}), || said)?;
    Ok(0)
}
