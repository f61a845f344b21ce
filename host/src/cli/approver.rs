//! Who answers at a gate: the person at the terminal, `host approvals`, or nobody.

use super::terminal;
use crate::adapters::store::approvals::{ApprovalQueue, QueueApprover};
use crate::domain::policy::approver::Approver;
use crate::domain::policy::gate::Decision;
use crate::domain::policy::question::Question;
use anyhow::Result;
use std::io::IsTerminal;
use std::path::Path;
use std::time::Duration;

pub(crate) fn choose(
    wait: Option<Duration>,
    is_attended: bool,
    state: &Path,
) -> Option<Box<dyn Approver>> {
    let announce = |id: &str| {
        terminal::note(&format!(
            "A call waits for approval: see `host approvals list`, then approve or deny {id}"
        ))
    };
    match wait {
        Some(wait) => Some(Box::new(QueueApprover {
            queue: ApprovalQueue::in_state(state),
            wait,
            announce,
        })),
        None if is_attended
            && std::io::stdin().is_terminal()
            && std::io::stderr().is_terminal() =>
        {
            Some(Box::new(AtTerminal))
        }
        None => None,
    }
}

struct AtTerminal;

impl Approver for AtTerminal {
    fn ask(&self, question: &Question, should_stop: &dyn Fn() -> bool) -> Result<Decision> {
        let prompt = format!(
            "\n{}Run {} once? [y/N] ",
            question.shown(),
            question.function
        );
        let is_approved = terminal::confirm(&prompt, should_stop);
        Ok(if should_stop() {
            Decision::Interrupted
        } else if is_approved {
            Decision::Approved
        } else {
            Decision::DeniedByOperator
        })
    }
}
