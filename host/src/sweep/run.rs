//! Carries out a plan. Any number of sweeps may do so at once.

use super::plan::activity;
use super::{Action, Item};
use crate::error::describe;
use crate::events::{Event, Observer};
use crate::github::GitHub;
use crate::meter::{Meter, Stop};
use crate::parallel;
use crate::review::{self, Request, Reviewed, Status, Summary, Verdict, hook, lock_pull, outbox};
use crate::setup::Setup;
use crate::source::Source;
use crate::store::database::{Database, Delivery};
use anyhow::Result;
use serde::Serialize;
use std::sync::Arc;

pub struct Sweep<'a> {
    pub setup: &'a Setup,
    pub github: &'a GitHub,
    pub meter: Arc<Meter>,
    pub dry_run: bool,
    pub request_for: &'a (dyn Fn(Source) -> Result<Request> + Sync),
    pub observer: &'a dyn Observer,
}

#[derive(Serialize)]
pub struct Done {
    pub pr: String,
    /// None where another run has it.
    pub status: Option<Status>,
    pub run: Option<String>,
    pub verdict: Option<Verdict>,
    pub reason: Option<String>,
}

impl Done {
    fn of(summary: &Summary) -> Self {
        Self {
            pr: summary.name(),
            status: Some(summary.status),
            run: Some(summary.run.clone()),
            verdict: summary.verdict,
            reason: summary.reason.clone(),
        }
    }

    fn without_run(item: &Item, status: Option<Status>, reason: String) -> Self {
        Self { pr: item.pr.clone(), status, run: None, verdict: None, reason: Some(reason) }
    }
}

impl Sweep<'_> {
    pub fn run(&self, items: &[Item]) -> Result<Vec<Done>> {
        let flushed =
            if self.dry_run { vec![] } else { outbox::flush(self.setup, self.github, self.observer)? };
        let due = items.iter().filter(|item| item.action == Action::Review);
        let done = parallel::map(due, self.setup.settings.sweep.jobs, |item| {
            match self.meter.stop_before_request() {
                Some(Stop::Interrupted) => Done::without_run(
                    item,
                    Some(Status::Incomplete),
                    "not begun: the sweep was interrupted".into(),
                ),
                Some(_) => Done::without_run(
                    item,
                    Some(Status::BudgetSpent),
                    "not begun: the sweep's budget is spent".into(),
                ),
                None => self.take(item).unwrap_or_else(|error| {
                    let error = error.context(item.pr.clone());
                    hook::refused(self.setup, &error, self.observer);
                    Done::without_run(item, Some(Status::Incomplete), describe(&error))
                }),
            }
        });
        Ok(flushed.iter().map(Done::of).chain(done).collect())
    }

    fn take(&self, item: &Item) -> Result<Done> {
        let (database, observer) = (Database::open(&self.setup.state)?, &Named(&item.pr, self.observer));
        let taken = Done::without_run(item, None, "another run has it".into());
        let Some(_only_sweep) = lock_pull(&self.setup.state, &format!("sweep {}", item.key))? else {
            return Ok(taken);
        };
        if activity(&database.runs_of(&item.key)?) != item.activity {
            return Ok(taken);
        }
        let request =
            (self.request_for)(Source::on_github(self.github.clone(), &item.repository, item.number)?)?;
        let delivery = if item.deliver { Delivery::Due } else { Delivery::NotWanted };
        let request =
            Request { delivery, dry_run: self.dry_run, within: Some(self.meter.clone()), ..request };
        Ok(match review::review(self.setup, request, observer)? {
            Reviewed::Run(summary, _) => Done::of(&summary),
            Reviewed::OnGitHub { .. } | Reviewed::Busy => taken,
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
