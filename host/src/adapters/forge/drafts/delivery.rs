//! Brings a person's drafts to those of one run. After any failure it reads them again, and goes on from what it finds.
//!
//! The summary is written last and deleted first. So where it stands, all comments of its run have arrived.

use super::{DraftApi, DraftForge, PrivateComment};
use crate::adapters::forge::journal::Journal;
use crate::adapters::forge::turn::Turn;
use crate::adapters::forge::{
    Delivered, DeliveryOptions, Forge, PendingReviewConflict, Pull, posted,
};
use crate::adapters::store::database::Database;
use crate::adapters::store::run_folder::RunFolder;
use crate::domain::findings::marker::{self, Marker, SUMMARY_ID};
use crate::domain::findings::outgoing::{OutgoingComment, OutgoingReview};
use crate::util::error::{Hint, refusal};
use crate::util::{files, text};
use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::json;
use std::collections::BTreeSet;

const FORMAT: u32 = 1;
const FILE: &str = "drafts.json";

/// The forge alone cannot tell a comment that never arrived from one that a person deleted.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Progress {
    format: u32,
    login: String,
    pub arrived: BTreeSet<String>,
    pub whole: bool,
    /// The comment whose write is under way, or got no answer.
    unanswered: Option<String>,
}

impl Progress {
    pub(crate) fn load(run: &RunFolder, login: &str) -> Result<Option<Self>> {
        let path = run.path.join(FILE);
        let stored = path
            .exists()
            .then(|| files::read_json::<Self>(&path, FORMAT))
            .transpose();
        Ok(stored
            .hint("if that file is damaged, move it aside")?
            .filter(|progress| progress.login == login))
    }
}

pub(crate) fn marker_of(draft: &PrivateComment) -> Option<Marker> {
    Some(marker::find(&draft.body)?.marker)
}

pub(crate) fn ids_in(drafts: &[PrivateComment], run: &str) -> BTreeSet<String> {
    drafts
        .iter()
        .filter_map(marker_of)
        .filter(|marker| marker.run == run)
        .map(|marker| marker.id)
        .collect()
}

/// Only drafts that Draftbox wrote, and of which a person has changed or deleted none.
pub(crate) fn check_replaceable<Api: DraftApi>(
    forge: &DraftForge<Api>,
    pull: &Pull,
    login: &str,
    drafts: &[PrivateComment],
) -> Result<()> {
    let is_untouched = |draft: &PrivateComment| {
        marker::parse(&draft.body).is_some_and(|marked| {
            let beside = || ids_in(drafts, &marked.marker.run).len() - 1;
            marked.is_unedited(&draft.path)
                && marked.marker.comments.is_none_or(|count| count == beside())
        })
    };
    if drafts.iter().all(is_untouched) && !is_trimmed(forge, login, drafts)? {
        return Ok(());
    }
    let problem = format!("you have drafts on {} that you wrote or changed", pull.url);
    Err(PendingReviewConflict(problem)).hint("submit or discard them, or pass --append")
}

/// Whether a person has deleted a run's summary, which holds the count of its comments, or any draft of a run that
/// never got one. What was sent is then known only from the run's folder, if this machine has it.
fn is_trimmed<Api: DraftApi>(
    forge: &DraftForge<Api>,
    login: &str,
    drafts: &[PrivateComment],
) -> Result<bool> {
    let markers = drafts.iter().filter_map(marker_of);
    for run in BTreeSet::from_iter(markers.map(|marker| marker.run)) {
        let present = ids_in(drafts, &run);
        if present.contains(SUMMARY_ID) {
            continue;
        }
        let row = Database::open(&forge.state)?.row(&run)?;
        let Some(folder) = row.and_then(|row| RunFolder::of_row(&row)) else {
            continue;
        };
        let Some(progress) = Progress::load(&folder, login)? else {
            continue;
        };
        let mut sent = progress.arrived;
        if progress.whole {
            sent.insert(SUMMARY_ID.into());
        }
        let withdrawn = forge.journal().withdrawn(&run, login)?;
        if !(&sent - &withdrawn).is_subset(&present) {
            return Ok(true);
        }
    }
    Ok(false)
}

pub(crate) fn deliver<Api: DraftApi>(
    forge: &DraftForge<Api>,
    run: &RunFolder,
    options: DeliveryOptions,
) -> Result<Delivered> {
    let journal = forge.journal();
    let turn = Turn::take(forge, &journal, run, Api::SERVER_VARIABLE)?;
    let mut attempt = Attempt {
        forge,
        journal,
        run,
        review: &turn.outgoing,
        login: &turn.login,
        pull: turn.pull.clone(),
        append: options.append,
        may_start_review: options.start_review,
        writes: 0,
    };
    let mut tries = 0;
    loop {
        let writes = attempt.writes;
        let Err(error) = attempt.send_the_rest() else {
            return Ok(Delivered {
                url: attempt.pull.url,
                sent: attempt.writes + tries > 0,
            });
        };
        tries = if attempt.writes > writes {
            1
        } else {
            tries + 1
        };
        forge.api.rest().wait_or_fail(error, tries)?;
        attempt.read_pull()?;
    }
}

struct Attempt<'a, Api> {
    forge: &'a DraftForge<Api>,
    journal: Journal,
    run: &'a RunFolder,
    review: &'a OutgoingReview,
    login: &'a str,
    /// As it was last read.
    pull: Pull,
    append: bool,
    /// Whether the person has agreed to it, or their state as a reviewer was found not to be at stake.
    may_start_review: bool,
    /// Those that succeeded.
    writes: u32,
}

impl<Api: DraftApi> Attempt<'_, Api> {
    fn send_the_rest(&mut self) -> Result<()> {
        let api = &self.forge.api;
        let review = self.review;
        let mut stored = Progress::load(self.run, self.login)?;
        let unanswered = stored
            .as_mut()
            .and_then(|progress| progress.unanswered.take());
        if unanswered.is_some() {
            self.drop_strays()?;
        }
        let mut drafts = api.drafts(&self.pull, self.login)?;
        let mut published = self.forge.published(&self.pull, self.login)?;
        let present = ids_in(&drafts, &review.run);
        let mut progress =
            self.progress_so_far(stored, unanswered.as_deref(), &present, &published)?;
        if progress.whole {
            return self.store(&progress);
        }

        self.check_head()?;
        let is_replacing = !self.append && present.is_empty() && !drafts.is_empty();
        if is_replacing {
            check_replaceable(self.forge, &self.pull, self.login, &drafts)?;
        }
        if is_replacing || drafts.is_empty() {
            self.check_reviewer_state()?;
        }
        let places = api.prepare(&self.pull, self.login, &review.head)?;
        if is_replacing {
            let replaced = std::mem::take(&mut drafts);
            self.remove(&replaced)?;
            published = self.forge.published(&self.pull, self.login)?;
            self.forget_withdrawn(&replaced, &published)?;
        }
        // An earlier draft with the same finding may have been submitted since this one was written.
        let is_public = |id: &str| {
            published.iter().any(|marker| {
                marker.id == id && (marker.run == review.run || marker::is_a_findings(id))
            })
        };
        for comment in &review.comments {
            let says_it = |draft: &PrivateComment| {
                posted::is_said_already(comment, &review.run, &draft.path, &draft.body)
            };
            if progress.arrived.contains(&comment.id)
                || is_public(&comment.id)
                || drafts.iter().any(says_it)
            {
                continue;
            }
            progress.unanswered = Some(comment.id.clone());
            self.store(&progress)?;
            self.add(comment, places.as_ref())?;
            progress.arrived.insert(comment.id.clone());
        }
        let count = progress.arrived.iter().filter(|id| !is_public(id)).count();
        progress.unanswered = Some(SUMMARY_ID.into());
        self.store(&progress)?;
        api.add_general(
            &self.pull,
            &review.body,
            &Marker::of_body(&review.run, &review.head, count),
        )?;
        self.writes += 1;
        if unanswered.is_some() {
            self.drop_strays()?;
        }
        self.store(&Progress {
            whole: true,
            unanswered: None,
            ..progress
        })
    }

    /// Squares the stored progress with the forge. `present` holds the ids among this run's drafts there.
    fn progress_so_far(
        &self,
        stored: Option<Progress>,
        unanswered: Option<&str>,
        present: &BTreeSet<String>,
        published: &[Marker],
    ) -> Result<Progress> {
        let run = &self.review.run;
        let public: BTreeSet<_> = published
            .iter()
            .filter(|marker| marker.run == *run)
            .map(|marker| marker.id.as_str())
            .collect();
        if let Some(stored) = &stored
            && unanswered.is_some_and(|id| public.contains(id))
        {
            self.store(stored)?;
            return Err(refusal(
                format!(
                    "the last comment that was sent is public, at {}",
                    self.pull.url
                ),
                "if you did not publish it, delete it there; then deliver again",
            ));
        }

        let was_sent_from_elsewhere = stored.is_none() && !public.is_empty();
        let has_left_a_trace = !present.is_empty() || !public.is_empty();
        let mut progress = match stored {
            Some(stored) if has_left_a_trace => stored,
            // It was discarded or replaced, or never sent.
            _ => {
                self.journal.forget_withdrawn(run, self.login)?;
                Progress {
                    format: FORMAT,
                    login: self.login.into(),
                    ..Progress::default()
                }
            }
        };
        progress
            .arrived
            .extend(present.iter().filter(|id| *id != SUMMARY_ID).cloned());
        if progress.whole && public.is_empty() && !present.contains(SUMMARY_ID) {
            return Err(refusal(
                "a part of this draft was deleted",
                "discard the rest, or deliver the newer run",
            ));
        }
        progress.whole |=
            was_sent_from_elsewhere || present.contains(SUMMARY_ID) || public.contains(SUMMARY_ID);
        Ok(progress)
    }

    fn is_at_reviewed_head(&self) -> bool {
        self.pull.pr.head_sha == self.review.head
    }

    fn check_head(&self) -> Result<()> {
        if self.is_at_reviewed_head() || self.forge.api.has_commit(&self.pull, &self.review.head)? {
            return Ok(());
        }
        let reviewed = text::short_sha(&self.review.head);
        Err(refusal(
            format!("the reviewed commit {reviewed} is no longer in the pull request"),
            "review it again",
        ))
    }

    /// Only the person may decide on a change that others see. It is checked once, since deleting drafts moves the state too.
    fn check_reviewer_state(&mut self) -> Result<()> {
        if !self.may_start_review
            && let Some(state) = self
                .forge
                .api
                .reviewer_state_at_stake(&self.pull, self.login)?
        {
            return Err(refusal(
                format!(
                    "you are a reviewer there, and with your first draft {} would change your state from \"{state}\" \
                     to \"review started\" for all to see",
                    Api::NAME
                ),
                format!(
                    "to agree to that, run `host deliver {} --start-review`",
                    self.run.id
                ),
            ));
        }
        self.may_start_review = true;
        Ok(())
    }

    /// A line's number counts in the present head. So if a push has come by the end of the write, it is done over.
    fn add(&mut self, comment: &OutgoingComment, places: Option<&Api::Places>) -> Result<()> {
        let api = &self.forge.api;
        let places = places.filter(|_| self.is_at_reviewed_head());
        api.add(&self.pull, self.review, comment, places)?;
        self.writes += 1;
        if places.is_none() || comment.anchor.lines.is_none() {
            return Ok(());
        }
        self.read_pull()?;
        if self.is_at_reviewed_head() {
            return Ok(());
        }
        let drafts = api.drafts(&self.pull, self.login)?;
        let is_it = |draft: &&PrivateComment| self.own_id(draft).as_ref() == Some(&comment.id);
        let Some(doubtful) = drafts.iter().find(is_it) else {
            return Ok(());
        };
        api.delete_if_unchanged(&self.pull, doubtful)?;
        api.add(&self.pull, self.review, comment, None)
    }

    /// The id of a draft that this run wrote, and that nobody has edited.
    fn own_id(&self, draft: &PrivateComment) -> Option<String> {
        let marked = marker::parse(&draft.body)?;
        let is_own = marked.marker.run == self.review.run && marked.is_unedited(&draft.path);
        is_own.then_some(marked.marker.id)
    }

    /// A write whose answer was lost may have landed on no line, or so late that it was sent again.
    fn drop_strays(&self) -> Result<()> {
        let mut seen = BTreeSet::new();
        for draft in self.forge.api.drafts(&self.pull, self.login)? {
            if self
                .own_id(&draft)
                .is_some_and(|id| draft.is_misplaced || !seen.insert(id))
            {
                self.forge.api.delete_if_unchanged(&self.pull, &draft)?;
            }
        }
        Ok(())
    }

    /// Deletes the drafts of earlier runs, each by itself, so that one which a person saves meanwhile stays.
    fn remove(&mut self, drafts: &[PrivateComment]) -> Result<()> {
        let Some(first) = drafts.first() else {
            return Ok(());
        };
        let copy = self
            .run
            .path
            .join(format!("replaced-{}-{}.json", first.id, drafts.len()));
        files::write_json(&copy, &json!({"format": FORMAT, "drafts": drafts}))?;
        let mut summaries_first = Vec::from_iter(drafts);
        summaries_first
            .sort_by_key(|draft| marker_of(draft).is_none_or(|marker| marker.id != SUMMARY_ID));
        for draft in summaries_first {
            if let Some(marker) = marker_of(draft) {
                self.journal
                    .note_withdrawn(&marker.run, self.login, &marker.id)?;
            }
            self.forge.api.delete_if_unchanged(&self.pull, draft)?;
            self.writes += 1;
        }
        // Whatever is left, a person wrote or changed meanwhile.
        let left = self.forge.api.drafts(&self.pull, self.login)?;
        check_replaceable(self.forge, &self.pull, self.login, &left)
    }

    /// The note stays for a run of which a part was published. It keeps the rest from counting as dismissed.
    fn forget_withdrawn(&self, replaced: &[PrivateComment], published: &[Marker]) -> Result<()> {
        for Marker { run, .. } in replaced.iter().filter_map(marker_of) {
            if published.iter().all(|marker| marker.run != run) {
                self.journal.forget_withdrawn(&run, self.login)?;
            }
        }
        Ok(())
    }

    fn read_pull(&mut self) -> Result<()> {
        self.pull = self
            .forge
            .pull(&self.review.repository, self.review.number)?;
        Ok(())
    }

    fn store(&self, progress: &Progress) -> Result<()> {
        files::write_json(&self.run.path.join(FILE), progress)
    }
}
