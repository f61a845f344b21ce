//! `host dismiss`: a finding that a person wants out of later reviews.

use super::ledger::{DismissalNote, LedgerEntry, Outcome};
use crate::domain::run::summary::Summary;
use serde::{Deserialize, Serialize};

#[derive(Clone, Serialize, Deserialize)]
pub struct Dismissal {
    /// As it was then.
    pub entry: LedgerEntry,
    pub reason: String,
}

impl LedgerEntry {
    /// Brings it in line with the dismissals that hold now.
    pub fn settle_dismissal(&mut self, dismissals: &[Dismissal]) {
        if let Some(note) = self.dismissal.take() {
            self.outcome = note.outcome_before;
        }
        if let Some(Dismissal { reason, .. }) = dismissals
            .iter()
            .find(|dismissal| dismissal.entry.id == self.id)
        {
            self.dismissal = Some(DismissalNote {
                reason: reason.clone(),
                outcome_before: self.outcome,
            });
            self.outcome = Outcome::Dismissed;
        }
    }
}

impl Summary {
    pub fn agrees_with(&self, dismissals: &[Dismissal]) -> bool {
        self.all_findings().all(|entry| {
            entry.dismissal.is_some()
                == dismissals
                    .iter()
                    .any(|dismissal| dismissal.entry.id == entry.id)
        })
    }

    /// As if nothing had been dismissed by the command.
    pub fn without_dismissals(mut self) -> Self {
        let mut all: Vec<_> = self.all_findings().cloned().collect();
        all.iter_mut().for_each(|entry| entry.settle_dismissal(&[]));
        self.set_findings(all);
        self
    }
}
