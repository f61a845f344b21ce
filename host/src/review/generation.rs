//! Makes one review of one head: by the panel, or from an earlier review of the same patch.

use super::books::{Books, Outcome};
use super::conduct::{Panel, Standing};
use super::history::History;
use super::pass::Failure;
use super::shards::{self, Shards};
use super::{Request, Status, Summary, Writer, coverage, prompt};
use crate::capability::Bench;
use crate::events::Observer;
use crate::gate::{Gates, Journal};
use crate::meter::{Meter, Stop};
use crate::pr::Revision;
use crate::settings::Role;
use crate::setup::Setup;
use crate::source::Loaded;
use crate::store::letter::Letter;
use crate::store::run_folder::{RECORD, RunFolder};
use crate::{extension, report, text};
use anyhow::Result;
use std::collections::BTreeSet;

const MAX_TOUCHED: usize = 60;
const LOOKED_UP_AHEAD: usize = 20;

pub struct Generation<'a> {
    pub setup: &'a Setup,
    pub request: &'a Request,
    pub loaded: &'a Loaded,
    pub history: &'a History,
    pub folder: &'a RunFolder,
    pub number: u32,
    pub meter: &'a Meter,
    pub observer: &'a dyn Observer,
}

impl Generation<'_> {
    pub fn starting(&self) -> Summary {
        let pr = &self.loaded.subject.pr;
        let first = self.request.seats.iter().filter_map(|seat| seat.writers.first());
        Summary {
            format: Summary::FORMAT,
            run: self.folder.id.clone(),
            repository: pr.repository.clone(),
            number: pr.number,
            title: pr.title.clone(),
            url: self.request.source.remote().map(|remote| remote.pull.url.clone()),
            base: pr.base_sha.clone(),
            head: pr.head_sha.clone(),
            previous_head: self.history.previous_head.clone(),
            preset: self.request.preset.clone(),
            written_by: self.written_by(first.map(Writer::label).collect()),
            by_program: self.request.seats.iter().all(|seat| seat.program().is_some()),
            selection: self.request.selection,
            started_at: jiff::Timestamp::now(),
            ..Summary::default()
        }
    }

    fn written_by(&self, models: BTreeSet<String>) -> String {
        match self.request.seats.first().and_then(|seat| seat.writers.first()) {
            Some(Writer::Program { name, .. }) => format!("the program {name}; no model took part"),
            Some(Writer::Stored(run)) => format!(
                "a model, earlier: this is a replay of the turns of run {}, whose programs ran afresh",
                run.id
            ),
            _ => format!("a model ({})", Vec::from_iter(models).join(", ")),
        }
    }

    pub fn make(&self, mut started: Summary, rules: &str) -> Result<Summary> {
        let Self { setup, request, loaded, folder, .. } = *self;
        let (pr, limits) = (&loaded.subject.pr, &setup.settings.limits);
        self.observer.phase(&format!("reviewing {}: {}", text::count(pr.files.len(), "file"), pr.title));
        let gates = Gates::new(
            &folder.id,
            Journal::open(&folder.path.join(RECORD))?,
            setup.approver.as_deref(),
            request.dry_run,
        );
        let bench = Bench::new(setup, loaded, gates, self.meter, self.observer);
        started.blast_radius = bench.symbols.blast_radius()?;
        started.blast_radius.truncate(MAX_TOUCHED);
        let shards = shards::split(&loaded.subject, limits);
        let context = [
            prompt::pull_request(pr, limits.prompt_characters),
            prompt::blast_radius(&started.blast_radius),
            rules.into(),
            prompt::sitl(pr, &setup.settings),
            extension::reference(&setup.guests.interface)?,
        ];
        let remote = request.source.remote();
        let compose = |standing| self.letter(&self.summarise(started.clone(), standing, &bench, &shards));
        let panel = Panel {
            bench: &bench,
            folder,
            seats: &request.seats,
            shards: &shards,
            history: self.history,
            context: context.concat(),
            language: request.language.as_deref(),
            compose: remote.map(|_| &compose as _),
        };
        let standing = std::thread::scope(|scope| {
            // While the model thinks: the names that it is most likely to look up.
            scope.spawn(|| {
                let likely = started
                    .blast_radius
                    .iter()
                    .take(LOOKED_UP_AHEAD)
                    .take_while(|_| !started.by_program && !bench.symbols.is_closed());
                likely.for_each(|touched| _ = bench.symbols.find(&touched.name, Revision::Head));
            });
            let standing = panel.conduct();
            bench.symbols.close();
            standing
        })?;
        Ok(self.summarise(started.clone(), standing, &bench, &shards))
    }

    fn summarise(&self, mut summary: Summary, standing: Standing, bench: &Bench, shards: &Shards) -> Summary {
        summary.status = match &standing.failure {
            None => Status::Complete,
            Some((_, Failure::Stopped(Stop::Minutes | Stop::Tokens | Stop::Dollars), _)) => {
                Status::BudgetSpent
            }
            Some((_, Failure::Stopped(Stop::Stalled), _)) => Status::Stalled,
            Some((_, Failure::Incomplete(_), false)) if bench.gates.has_denied() => Status::Denied,
            Some(_) => Status::Incomplete,
        };
        summary.reason = standing
            .failure
            .as_ref()
            .map(|(pass, failure, _)| format!("pass {pass} did not finish: {failure}"));
        if standing.failure.is_some() {
            let has_run =
                |name: &str| standing.passes.iter().any(|pass| pass.name.split('.').next() == Some(name));
            let failed =
                standing.passes.iter().filter(|pass| pass.failure.is_some()).map(|pass| pass.name.clone());
            let waiting =
                self.request.seats.iter().filter(|seat| seat.role != Role::Tailor && !has_run(&seat.name));
            summary.remaining = failed.chain(waiting.map(|seat| seat.name.clone())).collect();
        }
        summary.receipts = bench.gates.journal.receipts();
        summary.calls = bench.gates.journal.calls().iter().map(Into::into).collect();
        summary.published = bench.publication().is_some();
        summary.set_findings(standing.books.close(&summary.receipts, summary.selection));
        let otherwise = match summary.status {
            Status::Complete => "no pass named it",
            Status::BudgetSpent => "budget",
            _ => "its pass did not finish",
        };
        summary.coverage = coverage::account(
            &self.loaded.subject.pr,
            &summary.findings,
            &standing.reviewed,
            &shards.excuses,
            otherwise,
        );
        if !standing.passes.is_empty() {
            summary.written_by =
                self.written_by(standing.passes.iter().map(|pass| pass.model.clone()).collect());
        }
        standing.passes.iter().for_each(|pass| summary.usage += pass.usage);
        summary.usd = standing.passes.iter().map(|pass| pass.usd).sum();
        summary.seconds = jiff::Timestamp::now().duration_since(summary.started_at).as_secs_f64();
        Summary {
            generation: summary.verdict.map(|_| self.number),
            summary: standing.summary,
            passes: standing.passes,
            ..summary
        }
    }

    /// The earlier review's findings at this head's lines. No pass runs.
    pub fn derive(&self, started: Summary, earlier: Summary) -> Summary {
        self.observer.phase(&format!(
            "run {} reviewed this same patch, and is reused; --force reviews it again",
            earlier.run
        ));
        let mut books = Books { findings: earlier.all_findings().cloned().collect() };
        for booked in &mut books.findings {
            booked.relocate(&self.loaded.subject);
            booked.posted |= self.history.posted.contains(&booked.id);
            if self.history.dismissed.contains(&booked.id) {
                booked.outcome = Outcome::Dismissed;
            }
        }
        let mut derived = Summary {
            run: started.run,
            generation: Some(self.number),
            reused_from: earlier.reused_from.clone().or(Some(earlier.run.clone())),
            status: Status::Complete,
            reason: None,
            title: started.title,
            base: started.base,
            head: started.head,
            previous_head: started.previous_head,
            selection: started.selection,
            started_at: started.started_at,
            seconds: 0.0,
            calls: vec![],
            passes: vec![],
            usage: started.usage,
            usd: Some(0.0),
            ..earlier
        };
        derived.set_findings(books.close(&derived.receipts, derived.selection));
        derived
    }

    fn letter(&self, summary: &Summary) -> Letter {
        let server = self.request.source.remote().map(|remote| remote.github.server.address());
        let mut letter = report::letter(
            summary,
            &server.unwrap_or_default(),
            &self.loaded.subject.pr,
            &self.loaded.listed,
        );
        let was_told =
            summary.reused_from.as_ref().is_some_and(|run| self.history.rulings_posted.contains(run));
        letter.comments.retain(|comment| !(was_told && comment.id == report::RULINGS_ID));
        letter
    }

    pub fn store(&self, summary: &Summary) -> Result<()> {
        if summary.verdict.is_some() && summary.url.is_some() && !summary.published {
            self.letter(summary).store(&self.folder.path)?;
        }
        report::store(summary, self.folder)
    }
}
