//! `host approvals`.

use super::Session;
use crate::adapters::store::approvals::ApprovalQueue;
use crate::domain::policy::gate::Decision;
use anyhow::Result;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Show the calls that wait
    List,
    /// Let one call run, once
    Approve { id: String },
    /// Deny one call, for the rest of its run
    Deny { id: String },
}

pub(crate) fn run(session: &Session, command: Option<Command>) -> Result<u8> {
    let queue = ApprovalQueue::in_state(&session.state);
    let (id, decision) = match command.unwrap_or(Command::List) {
        Command::Approve { id } => (id, Decision::Approved),
        Command::Deny { id } => (id, Decision::DeniedByOperator),
        Command::List => {
            let waiting = queue.list()?;
            let each = waiting.iter().map(|one| {
                format!(
                    "Request {}, since {:.0}\n{}",
                    one.id,
                    one.asked_at,
                    one.question.shown()
                )
            });
            session.show(&waiting, || {
                if waiting.is_empty() {
                    "Nothing waits.".into()
                } else {
                    each.collect::<Vec<_>>().join("\n")
                }
            })?;
            return Ok(0);
        }
    };
    let answered = queue.answer(&id, decision)?;
    session.show(&answered, || {
        format!("{} is {decision}.", answered.question.function)
    })?;
    Ok(0)
}
