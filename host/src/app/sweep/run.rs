//! Carries out a plan. Any number of sweeps may do so at once.

use super::plan::{SweepItem, activity};
use crate::adapters::forge::Forge;
use crate::adapters::store::database::Database;
use crate::adapters::store::run_lock::lock_pull;
use crate::app::meter::{Meter, Stop};
use crate::app::review::{ReviewRequest, Reviewed, Reviewer, deliver};
use crate::app::source::Source;
use crate::domain::findings::verdict::{Status, Verdict};
use crate::domain::policy::sweep::SweepAction;
use crate::domain::run::events::{Event, Observer};
use crate::domain::run::run_row::Delivery;
use crate::domain::run::summary::Summary;
use crate::util::error::describe;
use crate::util::parallel;
use anyhow::Result;
use serde::Serialize;
use std::sync::Arc;

pub(crate) struct Sweep<'a> {
    pub reviewer: &'a Reviewer<'a>,
    pub forge: Arc<dyn Forge>,
    pub meter: Arc<Meter>,
    pub dry_run: bool,
    pub request_for: &'a (dyn Fn(Source) -> Result<ReviewRequest> + Sync),
    pub observer: &'a dyn Observer,
}

#[derive(Serialize)]
pub(crate) struct SweepResult {
    pub pr: String,
    /// None where another run has it.
    pub status: Option<Status>,
    pub run: Option<String>,
    pub verdict: Option<Verdict>,
    pub reason: Option<String>,
}

impl SweepResult {
    fn of(summary: &Summary) -> Self {
        Self {
            pr: summary.name(),
            status: Some(summary.status),
            run: Some(summary.run.clone()),
            verdict: summary.verdict,
            reason: summary.reason.clone(),
        }
    }

    fn without_run(item: &SweepItem, status: Option<Status>, reason: String) -> Self {
        Self {
            pr: item.pr.clone(),
            status,
            run: None,
            verdict: None,
            reason: Some(reason),
        }
    }
}

impl Sweep<'_> {
    pub(crate) fn run(&self, items: &[SweepItem]) -> Result<Vec<SweepResult>> {
        let Reviewer {
            settings,
            state,
            hook,
            ..
        } = self.reviewer;
        let flushed = if self.dry_run {
            vec![]
        } else {
            deliver::flush_outbox(&*self.forge, state, hook, self.observer)?
        };
        let due = items
            .iter()
            .filter(|item| item.action == SweepAction::Review);
        let done = parallel::map(due, settings.sweep.jobs, |item| {
            match self.meter.stop_before_request() {
                Some(Stop::Interrupted) => SweepResult::without_run(
                    item,
                    Some(Status::Incomplete),
                    "not begun: the sweep was interrupted".into(),
                ),
                Some(_) => SweepResult::without_run(
                    item,
                    Some(Status::BudgetSpent),
                    "not begun: the sweep's budget is spent".into(),
                ),
                None => self.take(item).unwrap_or_else(|error| {
                    let error = error.context(item.pr.clone());
                    hook.refused(&error, self.observer);
                    SweepResult::without_run(item, Some(Status::Incomplete), describe(&error))
                }),
            }
        });
        Ok(flushed.iter().map(SweepResult::of).chain(done).collect())
    }

    fn take(&self, item: &SweepItem) -> Result<SweepResult> {
        let (database, observer) = (
            Database::open(self.reviewer.state)?,
            &Named(&item.pr, self.observer),
        );
        let taken = SweepResult::without_run(item, None, "another run has it".into());
        let Some(_only_sweep) = lock_pull(self.reviewer.state, &format!("sweep {}", item.key))?
        else {
            return Ok(taken);
        };
        if activity(&database.runs_of(&item.key)?) != item.activity {
            return Ok(taken);
        }
        let request = (self.request_for)(Source::on_forge(
            self.forge.clone(),
            &item.repository,
            item.number,
        )?)?;
        let delivery = if item.deliver {
            Delivery::Due
        } else {
            Delivery::NotWanted
        };
        let request = ReviewRequest {
            delivery,
            dry_run: self.dry_run,
            within: Some(self.meter.clone()),
            ..request
        };
        Ok(match self.reviewer.review(&request, observer)? {
            Reviewed::Run(summary, _) => SweepResult::of(&summary),
            Reviewed::Elsewhere { .. } | Reviewed::Busy => taken,
        })
    }
}

/// Keeps a sweep's log short, and says which pull request each line is of. A run's own log has the rest.
struct Named<'a>(&'a str, &'a dyn Observer);

impl Observer for Named<'_> {
    fn notice(&self, event: Event) {
        match event {
            Event::Phase { text } => self.1.phase(&format!("{}: {text}", self.0)),
            Event::Warning { text } => self.1.warn(&format!("{}: {text}", self.0)),
            _ => {}
        }
    }
}
