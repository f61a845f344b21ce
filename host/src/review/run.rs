//! A review from end to end: whether it is needed, the folder that it gets, and its delivery.

use super::generation::Generation;
use super::reuse::Identity;
use super::{Seat, Selection, Status, Summary, history, hook, outbox, rules};
use crate::error::{describe, refusal};
use crate::events::{Event, Observer};
use crate::meter::Meter;
use crate::offline::export;
use crate::pr::wit_name;
use crate::settings::Budget;
use crate::setup::Setup;
use crate::source::{Loaded, Remote, Source};
use crate::store::database::{Database, Delivery, Row};
use crate::store::files;
use crate::store::live::Live;
use crate::store::run_folder::{RECORD, RunFolder};
use crate::text;
use anyhow::Result;
use std::fs::File;
use std::path::{Path, PathBuf};

pub struct Request {
    pub source: Source,
    pub preset: String,
    pub seats: Vec<Seat>,
    pub budget: Budget,
    pub within: Option<std::sync::Arc<Meter>>,
    pub selection: Selection,
    pub language: Option<String>,
    pub out: Option<PathBuf>,
    /// What is to become of the draft.
    pub delivery: Delivery,
    pub dry_run: bool,
    pub force: bool,
    pub include_closed: bool,
    /// For a trial: it knows no other run, and none will know it.
    pub is_isolated: bool,
}

pub enum Reviewed {
    Run(Box<Summary>, RunFolder),
    /// A run that this machine lacks has reviewed this head.
    OnGitHub {
        run: String,
        head: String,
    },
    /// Another run has this pull request.
    Busy,
}

/// The kernel ends the lock with its holder.
pub fn lock_pull(state: &Path, pull: &str) -> Result<Option<File>> {
    files::try_lock(&state.join("locks").join(format!("{}.lock", &text::digest([pull])[..32])))
}

/// An error is a refusal: no review was made.
pub fn review(setup: &Setup, request: Request, observer: &dyn Observer) -> Result<Reviewed> {
    let remote = request.source.remote();
    if let Some(pr) =
        remote.map(|remote| &remote.pull.pr).filter(|pr| pr.state != "open" && !request.include_closed)
    {
        return Err(refusal(
            format!("{}#{} is {}", pr.repository, pr.number, pr.state),
            "pass --include-closed to review it",
        ));
    }
    let login = match remote {
        Some(remote) if request.delivery.is_due() => Some(remote.github.person()?),
        // Without a person's token there are no comments of ours to know.
        _ => remote.and_then(|remote| remote.github.person().ok()),
    };
    let ours = remote.zip(login.as_deref());
    let database = Database::open(&setup.state)?;
    observer.phase("reading the pull request");
    setup.guests.check()?;
    let mut loaded = request.source.load_for_programs(setup, observer)?;
    let rules = rules::read(&setup.settings, &loaded)?;
    let mut identity = Identity::of(&request, &loaded, &rules, &setup.settings);
    if request.is_isolated {
        identity.pull = RunFolder::new_id();
    }
    let Some(_only_run) = lock_pull(&setup.state, &identity.pull)? else { return Ok(Reviewed::Busy) };
    let rows = database.runs_of(&identity.pull)?;
    let generations: Vec<_> = rows.iter().filter(|row| row.generation.is_some()).cloned().collect();
    let run = Run { setup, request: &request, database: &database, identity: &identity, observer };

    let head = loaded.subject.pr.head_sha.clone();
    let history = history::recall(
        &loaded.subject,
        if loaded.subject.pr.number > 0 { &generations } else { &[] },
        ours,
    )?;
    let stored = identity.reusable(&generations);
    let reusable = stored.filter(|_| !request.force).and_then(|row| Some((row, row.open()?)));
    let reusable = reusable
        .map(|(row, folder)| Summary::load(&folder).map(|summary| (row, folder, summary)))
        .transpose()?;
    match (&reusable, ours) {
        (Some((row, folder, summary)), _) => {
            let is_overtaken = row.delivery != Delivery::Done && history.overtakes(summary);
            if summary.head == head && summary.selection == request.selection && !is_overtaken {
                return run.reuse(row, folder.clone());
            }
        }
        (None, Some((Remote { github, pull }, login))) if !request.force => {
            let is_elsewhere = |run: &String| {
                run.ends_with(&identity.suffix())
                    && rows.iter().all(|row| row.id != *run || row.open().is_none())
            };
            if let Some(run) = github.runs_marked_at(pull, login, &head)?.into_iter().find(is_elsewhere) {
                return Ok(Reviewed::OnGitHub { run, head });
            }
        }
        _ => {}
    }
    // After a mere rebase, what reached GitHub is not sent again.
    let was_sent = reusable.as_ref().is_some_and(|(row, _, summary)| {
        row.delivery == Delivery::Done && summary.selection == request.selection
    });
    if let Some((remote, login)) = ours.filter(|_| request.delivery.is_due() && !was_sent) {
        remote.github.check_way(&remote.pull, login, request.delivery == Delivery::DueAppending)?;
    }
    if reusable.is_none() && request.seats.iter().any(|seat| seat.program().is_none()) {
        setup.guests.ensure_trial_passed()?;
    }
    loaded.add_previous(history.previous_head.as_deref(), setup);

    // Where only --force gets past a finished review, it is also the way to resume a forced one.
    let may_resume =
        |row: &&Row| if request.force { stored.is_some() && !row.is_worn_out() } else { reusable.is_none() };
    let unfinished = rows.last().filter(|row| identity.can_resume(row, &head)).filter(may_resume);
    let folder = run.folder(unfinished.and_then(Row::open), &loaded)?;
    let live = Live::begin(&setup.state, &folder.id)?;
    let log = folder.event_log(observer)?;
    let mut meter = Meter::new(request.budget, &setup.interrupted);
    (meter.stop_file, meter.within) = (Some(live.stop_file()), request.within.clone());
    let number = generations.last().and_then(|row| row.generation).unwrap_or(0) + 1;
    let generation = Generation {
        setup,
        request: &request,
        loaded: &loaded,
        history: &history,
        folder: &folder,
        number,
        meter: &meter,
        observer: &log,
    };

    let started = generation.starting();
    files::write_json(&folder.path.join(Summary::FILE), &started)?;
    run.note(&started, &folder, Delivery::NotWanted)?;
    hook::run(setup, "start", &started, Some(&folder.path), &log);
    let made = match reusable {
        Some((_, _, earlier)) => Ok(generation.derive(started.clone(), earlier)),
        None => generation.make(started.clone(), &rules),
    };
    let mut summary = match made.and_then(|summary| generation.store(&summary).map(|()| summary)) {
        Ok(summary) => summary,
        // As on a full disk, which may not take the summary either. The record is there to resume from.
        Err(error) => {
            let broken = Summary { status: Status::Incomplete, reason: Some(describe(&error)), ..started };
            let _ = (generation.store(&broken), run.note(&broken, &folder, Delivery::NotWanted));
            hook::run(setup, "end", &broken, Some(&folder.path), observer);
            return Ok(Reviewed::Run(broken.into(), folder.clone()));
        }
    };
    let delivery = match summary.verdict {
        None => Delivery::NotWanted,
        _ if was_sent || summary.published => Delivery::Done,
        _ => request.delivery,
    };
    run.note(&summary, &folder, delivery)?;
    if let Some(remote) = remote.filter(|_| delivery.is_due()) {
        summary = outbox::deliver(
            &remote.github,
            Some(&database),
            &folder,
            delivery == Delivery::DueAppending,
            &log,
        )?;
    }
    log.notice(Event::Ended { status: wit_name(summary.status) });
    hook::run(setup, "end", &summary, Some(&folder.path), observer);
    Ok(Reviewed::Run(summary.into(), folder.clone()))
}

struct Run<'a> {
    setup: &'a Setup,
    request: &'a Request,
    database: &'a Database,
    identity: &'a Identity,
    observer: &'a dyn Observer,
}

impl Run<'_> {
    fn reuse(&self, row: &Row, mut folder: RunFolder) -> Result<Reviewed> {
        self.observer.phase(&format!(
            "this head was reviewed by run {}, which is reused; --force reviews it again",
            row.id
        ));
        let mut summary = Summary::load(&folder)?;
        let delivery = self.request.delivery;
        if let Some(remote) =
            self.request.source.remote().filter(|_| delivery.is_due() && row.delivery != Delivery::Done)
        {
            self.database.set_delivery(&row.id, delivery)?;
            summary = outbox::deliver(
                &remote.github,
                Some(self.database),
                &folder,
                delivery == Delivery::DueAppending,
                self.observer,
            )?;
            hook::run(self.setup, "end", &summary, Some(&folder.path), self.observer);
        } else {
            (summary.status, summary.reason) = (Status::Complete, None);
        }
        if let Some(out) = self.other_out(&folder)? {
            self.make_room(&out)?;
            RunFolder::create(folder.id.clone(), &out, &self.setup.guests)?;
            export::copy_run(&folder, &out, &|_| true)?;
            folder.path = out;
        }
        summary.reused_from = summary.reused_from.or(Some(row.id.clone()));
        Ok(Reviewed::Run(summary.into(), folder))
    }

    /// `--out`, unless the run is there already.
    fn other_out(&self, folder: &RunFolder) -> Result<Option<PathBuf>> {
        let out = self.request.out.as_ref().map(std::path::absolute).transpose()?;
        Ok(out.filter(|out| out.canonicalize().ok() != folder.path.canonicalize().ok()))
    }

    fn make_room(&self, path: &Path) -> Result<()> {
        if !RunFolder::is_at(path) {
            return Ok(());
        }
        let earlier = RunFolder::open(path)?;
        if Live::is_alive(&self.setup.state, &earlier.id) {
            return Err(refusal(
                format!("a run is still writing in {}", path.display()),
                "give --out another folder",
            ));
        }
        let from = earlier.path.clone();
        self.database.note_move(&earlier.move_aside()?, &from)
    }

    fn folder(&self, unfinished: Option<RunFolder>, loaded: &Loaded) -> Result<RunFolder> {
        if let Some(folder) = &unfinished {
            self.observer.phase(&format!("resuming run {}", folder.id));
            if self.other_out(folder)?.is_none() {
                return Ok(folder.clone());
            }
        }
        let id = unfinished
            .as_ref()
            .map_or_else(|| RunFolder::new_id() + &self.identity.suffix(), |folder| folder.id.clone());
        let path = self.request.out.clone().unwrap_or_else(|| self.setup.state.join("runs").join(&id));
        self.make_room(&path)?;
        let folder = RunFolder::create(id, &path, &self.setup.guests)?;
        if let Some(earlier) = unfinished.filter(|earlier| earlier.path.join(RECORD).exists()) {
            export::copy_run(&earlier, &folder.path, &|_| true)?;
        }
        export::Origin::store(&folder, &loaded.subject.pr, loaded.code.clone())?;
        Ok(folder)
    }

    fn note(&self, summary: &Summary, folder: &RunFolder, delivery: Delivery) -> Result<()> {
        let Identity { pull, recipe, patch } = self.identity.clone();
        if self.request.is_isolated {
            Ok(())
        } else {
            self.database.note(&Row { pull, recipe, patch, delivery, ..Row::of(summary, folder) })
        }
    }
}
