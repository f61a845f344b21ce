//! Gates: each call that runs the pull request's code or an operator's command passes one.

mod journal;
mod question;
pub mod queue;

pub use journal::{Decision, GatedCall, Journal};
pub use question::{Approver, Question};

use crate::meter::Meter;
use crate::settings::Policy;
use anyhow::Result;
use serde_json::Value;
use std::sync::Mutex;

pub struct Request {
    /// Its pass, its program and its place among that program's gated calls. A resumed run gives the same.
    pub id: String,
    pub question: Question,
    pub policy: Policy,
    /// The settings that would allow it.
    pub remedy: String,
    pub max_calls: usize,
    pub has_side_effects: bool,
}

pub enum Passage {
    Open(Box<GatedCall>),
    /// It ran before this run was resumed.
    Answered(Value),
    Shut(String),
}

pub struct Gates<'a> {
    pub run: String,
    pub journal: Journal,
    pub approver: Option<&'a dyn Approver>,
    pub dry_run: bool,
    /// A person gets one question at a time.
    turn: Mutex<()>,
}

impl<'a> Gates<'a> {
    pub fn new(run: &str, journal: Journal, approver: Option<&'a dyn Approver>, dry_run: bool) -> Self {
        Self { run: run.into(), journal, approver, dry_run, turn: Mutex::default() }
    }

    /// The call and the decision are both on disk before this returns.
    pub fn enter(&self, request: &Request, meter: &Meter, warn: &dyn Fn(&str)) -> Result<Passage> {
        let _turn = self.turn.lock().unwrap();
        let Question { function, arguments, .. } = &request.question;
        let (mut made, mut was_denied) = (0, false);
        for earlier in self.journal.calls().iter().filter(|call| call.function == *function) {
            let is_same = earlier.arguments == *arguments;
            match &earlier.answer {
                Some(answer) if is_same && earlier.id == request.id => {
                    return Ok(Passage::Answered(answer.clone()));
                }
                None if is_same && earlier.was_cut_short && request.has_side_effects => {
                    return Ok(Passage::Shut("it began before the run was cut short, so its outcome is unknown; it is not repeated".into()));
                }
                _ => {}
            }
            made += usize::from(earlier.id != request.id);
            was_denied |= is_same && earlier.decision.is_some_and(Decision::is_denial);
        }
        if made >= request.max_calls {
            return Ok(Passage::Shut(format!(
                "{function} is over its limit of {} calls a run",
                request.max_calls
            )));
        }
        let mut call = GatedCall::new(&request.id, function, arguments);
        self.journal.note(&call)?;
        let decision = match (request.policy, self.approver) {
            _ if self.dry_run && request.has_side_effects => Decision::DryRun,
            _ if was_denied => Decision::DeniedBefore,
            (Policy::Allow, _) => Decision::Allowed,
            (Policy::Deny, _) => Decision::DeniedBySettings,
            (Policy::Ask, None) => Decision::NobodyToAsk,
            (Policy::Ask, Some(approver)) => {
                meter.paused(|| approver.ask(&request.question, &|| meter.stop().is_some()))?
            }
        };
        call.decision = Some(decision);
        self.journal.note(&call)?;
        if decision.is_denial() && !was_denied {
            warn(&format!("{function} was {decision}. To allow it: {}", request.remedy));
        }
        Ok(if decision.lets_through() {
            Passage::Open(call.into())
        } else {
            Passage::Shut(format!("{function} was {decision}"))
        })
    }

    pub fn has_denied(&self) -> bool {
        self.journal.calls().iter().any(|call| call.decision.is_some_and(Decision::is_denial))
    }
}
