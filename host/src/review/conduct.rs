//! Runs the panel: the finding passes side by side, then each judging pass in turn.

use super::books::{Booked, Books, Outcome, Ruled};
use super::history::History;
use super::pass::{self, Failure, Plan};
use super::shards::{self, Shards};
use super::{PassSummary, Seat, prompt};
use crate::capability::{Bench, View};
use crate::parallel;
use crate::pr::{ChangedFile, Draft, FileKind, Ruling};
use crate::settings::{Role, Sight};
use crate::store::letter::Letter;
use crate::store::run_folder::RunFolder;
use anyhow::Result;
use std::collections::HashSet;

/// More than this would not each get a careful look from one validator.
const FINDINGS_A_VALIDATOR: usize = 25;

pub struct Panel<'a> {
    pub bench: &'a Bench<'a>,
    pub folder: &'a RunFolder,
    pub seats: &'a [Seat],
    pub shards: &'a Shards<'a>,
    pub history: &'a History,
    /// The part of the first message that all passes with full sight share.
    pub context: String,
    pub language: Option<&'a str>,
    /// The review as it would be sent. None where it has no place on GitHub.
    pub compose: Option<&'a (dyn Fn(Standing) -> Letter + Sync)>,
}

/// What the passes so far have come to.
#[derive(Clone, Default)]
pub struct Standing {
    pub books: Books,
    pub summary: String,
    pub reviewed: HashSet<String>,
    pub passes: Vec<PassSummary>,
    /// Of the first needed pass that failed, and whether it left a draft.
    pub failure: Option<(String, Failure, bool)>,
}

struct Job<'a> {
    name: String,
    seat: &'a Seat,
    files: Vec<&'a ChangedFile>,
    open: Vec<Booked>,
}

impl<'a> Panel<'a> {
    pub fn conduct(&self) -> Result<Standing> {
        let mut standing =
            Standing { books: Books { findings: self.history.findings.clone() }, ..Standing::default() };
        let (finders, judges) =
            self.seats.split_at(self.seats.partition_point(|seat| seat.role == Role::Find));
        let has_notes = self.bench.setup.settings.notes_on(&self.bench.subject.pr.author).is_some();
        let judges: Vec<_> = judges.iter().filter(|seat| seat.role != Role::Tailor || has_notes).collect();
        // With no judge, the first pass rules on what earlier reviews found.
        let earlier = standing.books.live().filter(|_| judges.is_empty()).cloned().collect();
        self.run_stage(self.finding_jobs(finders, earlier), judges.is_empty(), &mut standing)?;
        for (seat, number) in judges.iter().zip(1..) {
            if standing.failure.is_none() {
                self.run_stage(
                    self.judging_jobs(seat, &standing.books),
                    number == judges.len(),
                    &mut standing,
                )?;
            }
        }
        Ok(self.settled(standing))
    }

    fn finding_jobs(&self, finders: &'a [Seat], mut earlier: Vec<Booked>) -> Vec<Job<'a>> {
        let mut jobs = Vec::new();
        for seat in finders {
            // A program has every diff from get-pr.
            let whole =
                [self.bench.subject.pr.files.iter().filter(|file| file.kind != FileKind::Binary).collect()];
            let parts = if seat.program().is_some() { &whole[..] } else { &self.shards.parts };
            for (files, number) in parts.iter().zip(1..) {
                let is_here = |booked: &mut Booked| {
                    number == parts.len() || files.iter().any(|file| file.path == booked.finding.path)
                };
                let open = earlier.extract_if(.., is_here).collect();
                jobs.push(Job {
                    name: numbered(&seat.name, number, parts.len()),
                    seat,
                    files: files.clone(),
                    open,
                });
            }
        }
        jobs
    }

    fn judging_jobs(&self, seat: &'a Seat, books: &Books) -> Vec<Job<'a>> {
        let is_open = |booked: &&Booked| {
            seat.role != Role::Tailor || !(booked.finding.severity.is_blocker() || booked.posted)
        };
        let mut open: Vec<_> = books.live().filter(is_open).cloned().collect();
        open.sort_by(|a, b| a.finding.path.cmp(&b.finding.path));
        let groups: Vec<_> = open
            .chunks(if seat.role == Role::Validate { FINDINGS_A_VALIDATOR } else { usize::MAX })
            .collect();
        let job = |(group, number): (&&[Booked], usize)| Job {
            name: numbered(&seat.name, number, groups.len()),
            seat,
            files: self.diffs_for(group),
            open: group.to_vec(),
        };
        groups.iter().zip(1..).map(job).collect()
    }

    /// The whole diff where it is one shard, since that is cached already. Else the files that the findings are on.
    fn diffs_for(&self, findings: &[Booked]) -> Vec<&'a ChangedFile> {
        if let [whole] = &self.shards.parts[..] {
            return whole.clone();
        }
        let mut room = self.bench.setup.settings.limits.prompt_characters;
        let named = self
            .shards
            .parts
            .iter()
            .flatten()
            .filter(|file| findings.iter().any(|booked| booked.finding.path == file.path));
        named
            .filter(|file| room.checked_sub(shards::size_of(file)).map(|left| room = left).is_some())
            .copied()
            .collect()
    }

    fn run_stage(&self, jobs: Vec<Job>, is_last: bool, standing: &mut Standing) -> Result<()> {
        let (before, can_publish) = (standing.clone(), is_last && jobs.len() == 1);
        let passed = parallel::map(&jobs, self.bench.setup.settings.machine.models.get() as usize, |job| {
            let with_draft = |compose: &(dyn Fn(Standing) -> Letter + Sync), draft: &Draft| {
                let mut after = Standing { summary: draft.summary.clone(), ..before.clone() };
                self.enter(job, draft, &mut after);
                compose(self.settled(after))
            };
            let compose = self
                .compose
                .filter(|_| can_publish)
                .map(|compose| move |draft: &Draft| with_draft(compose, draft));
            let view =
                View { compose: compose.as_ref().map(|compose| compose as _), ..self.view(job, &before) };
            let first_message = self.first_message(job, &before);
            pass::run(
                self.bench,
                self.folder,
                Plan { name: job.name.clone(), writers: &job.seat.writers, view, first_message },
            )
        });
        let mut summaries: Vec<String> = Vec::new();
        for (job, passed) in jobs.iter().zip(passed) {
            let passed = passed?;
            if let Some(draft) = &passed.draft {
                self.enter(job, draft, standing);
                let speaks = job.seat.name == jobs[0].seat.name && job.seat.role != Role::Tailor;
                summaries
                    .extend((speaks && !summaries.contains(&draft.summary)).then(|| draft.summary.clone()));
            }
            let failure =
                passed.failure.filter(|failure| !job.seat.optional || matches!(failure, Failure::Stopped(_)));
            standing.failure = standing
                .failure
                .take()
                .or(failure.map(|failure| (job.name.clone(), failure, passed.draft.is_some())));
            standing.passes.push(passed.summary);
        }
        if !summaries.is_empty() {
            standing.summary = summaries.join("\n\n");
        }
        Ok(())
    }

    fn view(&self, job: &Job, before: &Standing) -> View<'a> {
        let ids = |wanted: &dyn Fn(&Booked) -> bool| {
            before
                .books
                .findings
                .iter()
                .filter(|booked| wanted(booked))
                .map(|booked| booked.id.clone())
                .collect()
        };
        View {
            compose: None,
            diff_only: job.seat.sight == Sight::Diff,
            open_findings: job.open.iter().map(Booked::as_open).collect(),
            earlier: ids(&|booked| booked.earlier),
            dismissed: ids(&|booked| booked.outcome == Outcome::Dismissed),
            may_skip_earlier: job.seat.program().is_some(),
        }
    }

    /// What passes share comes first, so that a provider caches it once.
    fn first_message(&self, job: &Job, before: &Standing) -> Vec<String> {
        let (mut task, has_full_sight) = (job.seat.prompt.clone(), job.seat.sight == Sight::Everything);
        if job.seat.role == Role::Find && self.shards.parts.len() > 1 {
            task += "The diff above is one part of a larger one. Other passes have the rest; review only these files.\n";
        }
        if job.seat.role == Role::Tailor {
            task += &format!(
                "\n# The notes\n{}\n",
                self.bench.setup.settings.notes_on(&self.bench.subject.pr.author).unwrap_or_default()
            );
        }
        if has_full_sight {
            let is_known =
                |booked: &&Booked| booked.earlier && job.open.iter().all(|open| open.id != booked.id);
            task += &prompt::known(before.books.findings.iter().filter(is_known));
        }
        task += &prompt::open_findings(
            &job.open,
            &before.summary,
            self.bench.setup.settings.limits.prompt_characters,
        );
        task.extend(self.language.map(|language| {
            format!("\nWrite the summary, the findings and your reasons in this language: {language}.\n")
        }));
        [prompt::diff(&job.files)]
            .into_iter()
            .chain(has_full_sight.then(|| self.context.clone()))
            .chain([task])
            .collect()
    }

    fn enter(&self, job: &Job, draft: &Draft, standing: &mut Standing) {
        standing.books.enter(job.seat, draft, self.bench.subject);
        let named: HashSet<_> =
            draft.reviewed.iter().chain(draft.findings.iter().map(|finding| &finding.path)).collect();
        let given = job.files.iter().filter(|file| job.seat.role == Role::Find && named.contains(&file.path));
        standing.reviewed.extend(given.map(|file| file.path.clone()));
    }

    /// Gives an outcome to each earlier finding that no pass judged, which only a program may leave so.
    fn settled(&self, mut standing: Standing) -> Standing {
        let is_complete = standing.failure.is_none();
        for booked in standing
            .books
            .findings
            .iter_mut()
            .filter(|booked| is_complete && booked.earlier && booked.outcome == Outcome::Raised)
        {
            let (outcome, ruling, reason) = match (
                booked.sources.len() > 1,
                booked.program.is_some() && booked.program == self.seats[0].program(),
            ) {
                (true, _) => (Outcome::StillOpen, Ruling::StillOpen, "It was raised again."),
                (false, true) => (Outcome::Resolved, Ruling::Resolved, "The program no longer raises it."),
                (false, false) => (Outcome::StillOpen, Ruling::StillOpen, "No pass judged it, so it stands."),
            };
            booked.outcome = outcome;
            booked.rulings.push(Ruled {
                pass: "host".into(),
                ruling,
                reason: reason.into(),
                same_as: None,
                before: None,
                by_notes: false,
            });
        }
        standing
    }
}

fn numbered(name: &str, number: usize, of: usize) -> String {
    if of == 1 { name.into() } else { format!("{name}.{number}") }
}
