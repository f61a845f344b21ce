//! A review from end to end: the checks before it, its passes, the store, and delivery.

use super::pass::{self, Failure, Plan, Writer};
use super::{Status, Summary, Verdict, books, prompt};
use crate::capability::{Bench, View};
use crate::error::describe;
use crate::events::{Event, Observer};
use crate::gate::{Gates, Journal};
use crate::github::GitHub;
use crate::meter::{Meter, Stop};
use crate::offline::export::Origin;
use crate::report;
use crate::settings::Budget;
use crate::setup::Setup;
use crate::source::Source;
use crate::store::database::Database;
use crate::store::run_folder::{RECORD, RunFolder};
use crate::text;
use anyhow::Result;
use std::path::PathBuf;
use std::time::Instant;

const MAX_TOUCHED: usize = 60;

pub struct Request {
    pub source: Source,
    pub writer: Writer,
    pub preset: String,
    pub budget: Budget,
    pub out: Option<PathBuf>,
    pub dry_run: bool,
    pub append: bool,
}

/// An error is a refusal: no review was made.
pub fn review(setup: &Setup, request: Request, observer: &dyn Observer) -> Result<(Summary, RunFolder)> {
    let (started, started_at) = (Instant::now(), jiff::Timestamp::now());
    let remote = request.source.remote();
    let destination = remote.filter(|_| !request.dry_run);
    if let Some(remote) = destination {
        remote.github.check_way(&remote.pull, &remote.github.person()?, request.append)?;
    }
    let database = Database::open(&setup.state)?;
    observer.phase("reading the pull request");
    let (loaded, prepared) = std::thread::scope(|scope| {
        let preparing = scope.spawn(|| setup.guests.prepare());
        (
            request.source.load_for_programs(setup, observer),
            preparing.join().expect("building the SDK does not panic"),
        )
    });
    let loaded = prepared.and(loaded)?;
    let pr = &loaded.subject.pr;

    let id = RunFolder::new_id();
    let path = request.out.clone().unwrap_or_else(|| setup.state.join("runs").join(&id));
    if RunFolder::is_at(&path) {
        database.note_folder(&RunFolder::open(&path)?.move_aside()?)?;
    }
    let folder = RunFolder::create(id, &path, &setup.guests)?;
    Origin::store(&folder, pr, loaded.code.clone())?;
    database.note_folder(&folder)?;
    let observer = &folder.event_log(observer)?;
    observer.phase(&format!("reviewing {}: {}", text::count(pr.files.len(), "file"), pr.title));

    let meter = Meter::new(request.budget, &setup.interrupted);
    let gates = Gates::new(
        &folder.id,
        Journal::open(&folder.path.join(RECORD))?,
        setup.approver.as_deref(),
        request.dry_run,
    );
    let bench = Bench::new(setup, &loaded, gates, &meter, observer);
    let mut blast_radius = bench.symbols.blast_radius()?;
    blast_radius.truncate(MAX_TOUCHED);
    let about = prompt::pull_request(pr, setup.settings.limits.prompt_characters)
        + &prompt::blast_radius(&blast_radius)
        + &prompt::sitl(pr, &setup.settings)
        + &crate::extension::reference(&setup.guests.interface)?;
    let first_message = vec![about, prompt::PRIMARY.into()];
    let plan =
        Plan { name: "primary".into(), writer: request.writer.clone(), view: View::default(), first_message };
    let passed = pass::run(&bench, &folder, plan)?;

    let was_denied = passed.draft.is_none() && bench.gates.has_denied();
    let (draft, receipts) = (passed.draft.unwrap_or_default(), bench.gates.journal.receipts());
    let mut summary = Summary {
        format: Summary::FORMAT,
        run: folder.id.clone(),
        status: match passed.failure {
            None => Status::Complete,
            Some(Failure::Stopped(Stop::Minutes | Stop::Tokens)) => Status::BudgetSpent,
            Some(Failure::Stopped(Stop::Stalled)) => Status::Stalled,
            Some(Failure::Incomplete(_)) if was_denied => Status::Denied,
            Some(_) => Status::Incomplete,
        },
        reason: passed.summary.failure.clone(),
        repository: pr.repository.clone(),
        number: pr.number,
        title: pr.title.clone(),
        url: remote.map(|remote| remote.pull.url.clone()),
        base: pr.base_sha.clone(),
        head: pr.head_sha.clone(),
        preset: request.preset.clone(),
        written_by: match &request.writer {
            Writer::Model(model) => format!("a model ({})", model.label()),
            Writer::Stored(run) => format!(
                "a model, earlier: this is a replay of the turns of run {}, whose programs ran afresh",
                run.id
            ),
            Writer::Program { name, .. } => format!("the program {name}; no model took part"),
        },
        started_at,
        seconds: started.elapsed().as_secs_f64(),
        verdict: passed
            .failure
            .is_none()
            .then(|| Verdict::of(draft.findings.iter().map(|finding| finding.severity))),
        findings: books::findings("primary", &draft, &receipts),
        receipts,
        calls: bench.gates.journal.calls().iter().map(Into::into).collect(),
        coverage: books::coverage(pr, &draft),
        blast_radius,
        summary: draft.summary,
        usage: passed.summary.usage,
        passes: vec![passed.summary],
        draft_url: None,
    };
    if let Some(remote) = remote.filter(|_| summary.verdict.is_some()) {
        report::letter(&summary, &remote.github.server.address(), pr, &loaded.listed).store(&folder.path)?;
    }
    report::store(&summary, &folder)?;
    if let Some(remote) = destination.filter(|_| summary.verdict.is_some()) {
        observer.phase("delivering the draft");
        summary = deliver(&remote.github, &folder, request.append, observer)?;
    }
    observer.notice(Event::Ended { status: crate::pr::wit_name(summary.status) });
    Ok((summary, folder))
}

/// Sends a stored draft, and notes in the summary how that went.
pub fn deliver(
    github: &GitHub,
    folder: &RunFolder,
    append: bool,
    observer: &dyn Observer,
) -> Result<Summary> {
    let mut summary = Summary::load(folder)?;
    match github.deliver(&folder.path, append) {
        Ok(delivered) => {
            if !delivered.sent {
                observer.phase("nothing was sent: GitHub has all of this draft that it can take");
            }
            (summary.status, summary.reason, summary.draft_url) =
                (Status::Complete, None, Some(delivered.url))
        }
        Err(error) => {
            let reason = format!(
                "{}\nhint: the draft is stored; `host deliver {}` sends it",
                describe(&error),
                folder.id
            );
            (summary.status, summary.reason) = (Status::NotDelivered, Some(reason));
        }
    }
    report::store(&summary, folder)?;
    Ok(summary)
}
