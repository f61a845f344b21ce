//! Brings GitHub to one pending review that holds a run's draft: read, take one step, read again.

use super::GitHub;
use super::failure::{Backoff, Failure};
use super::placement::{Place, Placed};
use super::progress::DeliveryProgress;
use super::reviews::{Pending, Review};
use crate::adapters::forge::{Delivered, Forge, Pull};
use crate::adapters::store::run_folder::{DRAFT_FILE, RunFolder};
use crate::domain::marker::{self, Marker};
use crate::domain::outgoing::{OutgoingComment, OutgoingReview};
use crate::util::error::refusal;
use crate::util::files;
use crate::util::text::{self, short_sha};
use anyhow::{Result, anyhow, ensure};
use serde_json::json;
use std::collections::{BTreeSet, HashMap};
use std::path::Path;

const COPY_FORMAT: u32 = 1;
/// After this many tries, the review is created bare and its comments follow one by one.
const MAX_FULL_CREATES: u32 = 3;

impl GitHub {
    pub(super) fn deliver_stored(&self, run: &RunFolder, append: bool) -> Result<Delivered> {
        let outgoing = run.outgoing()?;
        self.check_outgoing(&outgoing)?;
        let login = self.current_user()?;
        let pull = self.pull(&outgoing.repository, outgoing.number)?;
        let _only_sender = self.lock_delivery(&pull, &login)?;
        let progress = self.load_progress(&run.path, &outgoing.run, &login)?;
        let mut delivery = DeliveryAttempt {
            github: self,
            folder: &run.path,
            outgoing: &outgoing,
            append,
            has_begun: progress.is_some(),
            progress: progress.unwrap_or_else(|| DeliveryProgress::new(&outgoing.run, &login)),
            login,
            pull,
            places: outgoing.comments.iter().map(|comment| (&*comment.id, Place::best(comment))).collect(),
            creates: 0,
            has_replaced: false,
            submitted_reviews: 0,
            sent: false,
        };
        delivery.send_until_whole()?;
        Ok(Delivered { url: format!("{}/files", delivery.pull.url), sent: delivery.sent })
    }

    fn check_outgoing(&self, outgoing: &OutgoingReview) -> Result<()> {
        if outgoing.server.trim_end_matches('/') != self.server.address() {
            let problem =
                format!("the draft is for {}, not {}", self.quoted(&outgoing.server), self.server.address());
            return Err(refusal(problem, "set GITHUB_SERVER_URL to the draft's server"));
        }
        let ids: BTreeSet<_> = outgoing.comments.iter().map(|comment| &comment.id).collect();
        let is_sound = ids.len() == outgoing.comments.len()
            && ids.into_iter().chain([&outgoing.run, &outgoing.head]).all(|value| marker::can_hold(value));
        ensure!(is_sound, "{DRAFT_FILE} is damaged: an id in it is repeated or malformed");
        Ok(())
    }
}

struct DeliveryAttempt<'a> {
    github: &'a GitHub,
    folder: &'a Path,
    outgoing: &'a OutgoingReview,
    append: bool,
    login: String,
    pull: Pull,
    progress: DeliveryProgress,
    /// Whether `progress` is on disk.
    has_begun: bool,
    /// The best place that GitHub has not yet turned down, by comment.
    places: HashMap<&'a str, Place>,
    creates: u32,
    has_replaced: bool,
    submitted_reviews: usize,
    sent: bool,
}

impl<'a> DeliveryAttempt<'a> {
    fn send_until_whole(&mut self) -> Result<()> {
        let mut reviews = self.github.reviews_by(&self.pull, &self.login)?;
        self.sync_progress(&reviews)?;
        let (mut backoff, mut arrived) = (Backoff::default(), self.progress.arrived.len());
        while !self.progress.whole {
            let failure = match self.step(&reviews) {
                Ok(()) if self.progress.review.is_some() && self.missing().is_empty() => break,
                outcome => outcome.err(),
            };
            let has_progressed = self.progress.arrived.len() > arrived;
            arrived = self.progress.arrived.len();
            if has_progressed {
                backoff = Backoff::default();
            }
            if let Some(failure) = failure {
                backoff.wait_or_fail(failure, self.github).map_err(Failure::into_error)?;
            }
            self.read_pull()?;
            reviews = self.github.reviews_by(&self.pull, &self.login)?;
        }
        self.progress.whole = true;
        self.store()
    }

    /// Squares the stored progress with what a person has submitted or discarded since.
    fn sync_progress(&mut self, reviews: &[Review]) -> Result<()> {
        let run = &self.outgoing.run;
        let known = reviews.iter().find(|review| Some(review.id) == self.progress.review);
        let submitted: Vec<_> = reviews.iter().filter(|review| !review.is_pending()).collect();
        self.submitted_reviews = submitted.len();
        if known.is_some_and(|review| self.progress.whole || review.is_pending()) {
            return Ok(());
        }
        let mut published = BTreeSet::new();
        if !submitted.is_empty() {
            let comments = self.github.submitted_comments(&self.pull, &self.login, reviews)?;
            published.extend(comments.iter().filter_map(|comment| comment.id_in(run)));
            // An earlier draft with the same finding may have been submitted since this one was written.
            self.progress.submitted.extend(comments.iter().filter_map(|comment| comment.finding_id()));
        }
        let was_submitted = known.is_some()
            || !published.is_empty()
            || submitted.iter().any(|review| review.run().as_ref() == Some(run));
        let arrived = std::mem::take(&mut self.progress.arrived);
        self.progress.submitted.extend(published);
        if known.is_some() {
            self.progress.submitted.extend(arrived);
        }
        self.progress.whole =
            was_submitted && (self.progress.whole || !self.has_begun || self.missing().is_empty());
        self.progress.review = if self.progress.whole { known.map(|review| review.id) } else { None };
        if self.has_begun { self.store() } else { Ok(()) }
    }

    fn step(&mut self, reviews: &[Review]) -> Result<(), Failure> {
        let pending = self.github.pending(&self.pull, reviews)?;
        let was_taken_away = match self.progress.review {
            Some(id) => pending.as_ref().is_none_or(|pending| pending.review.id != id),
            None => {
                let submitted = reviews.len() - usize::from(pending.is_some());
                self.creates > 0 && submitted > self.submitted_reviews
            }
        };
        if was_taken_away {
            let missing = text::count(self.missing().len(), "comment");
            return Err(anyhow!("the review was submitted or discarded with {missing} still to send").into());
        }
        let Some(pending) = pending else { return self.create() };
        let present = pending.ids_in(&self.outgoing.run);
        let has_our_body = pending.review.run().as_ref() == Some(&self.outgoing.run);
        let holds_all = self.missing().iter().all(|comment| present.contains(&comment.id));
        let is_this_delivery = self.progress.review.is_some()
            || (has_our_body && self.has_begun)
            || (holds_all && (has_our_body || !present.is_empty()));
        if !is_this_delivery && !self.append {
            return self.remove(&pending);
        }
        self.progress.review = Some(pending.review.id);
        self.progress.arrived.extend(present);
        if !holds_all {
            self.check_head()?;
            self.store()?;
        }
        self.missing().into_iter().try_for_each(|comment| self.add(&pending.review, comment))
    }

    fn create(&mut self) -> Result<(), Failure> {
        self.check_head()?;
        let (outgoing, missing) = (self.outgoing, self.missing());
        let body = Marker::of_body(&outgoing.run, &outgoing.head, missing.len()).seal(&outgoing.body, "");
        let inline: Vec<_> = missing
            .into_iter()
            .filter(|comment| comment.anchor.lines.is_some() && self.creates < MAX_FULL_CREATES)
            .collect();
        let placed: Vec<_> = inline.iter().map(|comment| Placed::on_lines(outgoing, comment)).collect();
        self.store()?;
        (self.creates, self.sent) = (self.creates + 1, true);
        match self.github.create_pending(
            self.github.wait_for_permit()?,
            &self.pull,
            &outgoing.head,
            &body,
            &placed,
        ) {
            Ok(review) => {
                self.progress.review = Some(review.id);
                self.progress.arrived.extend(inline.iter().map(|comment| comment.id.clone()));
                Ok(self.store()?)
            }
            // GitHub does not say which comment it objects to, and may have kept the body.
            Err(Failure::Refused { status: 422, .. }) if self.creates <= MAX_FULL_CREATES => {
                self.creates = MAX_FULL_CREATES;
                Ok(())
            }
            Err(failure) => Err(failure),
        }
    }

    fn add(&mut self, review: &Review, comment: &'a OutgoingComment) -> Result<(), Failure> {
        let permit = self.github.wait_for_permit()?;
        let mut place = self.places[&*comment.id];
        if place == Place::Lines {
            // A thread's lines are the present head's, whichever commit the review is on.
            self.read_pull()?;
            place = if self.pull.pr.head_sha == self.outgoing.head { place } else { Place::File };
        }
        let placed = match place {
            Place::Lines => Placed::on_lines(self.outgoing, comment),
            Place::File => Placed::on_file(self.outgoing, comment, &comment.anchor.path),
            Place::OtherFile => {
                Placed::on_file(self.outgoing, comment, &self.github.first_listed_file(&self.pull)?)
            }
        };
        self.sent = true;
        let reason = match self.github.add_thread(permit, review, &placed) {
            Ok(true) => {
                self.progress.arrived.insert(comment.id.clone());
                return Ok(self.store()?);
            }
            Ok(false) => "it gives no reason".to_owned(),

            Err(Failure::Refused { status: 422, message }) => message,
            Err(failure) => return Err(failure),
        };
        let path = self.github.quoted(&comment.anchor.path);
        let next =
            place.next().ok_or_else(|| anyhow!("GitHub does not take the comment on {path}: {reason}"))?;
        self.places.insert(&comment.id, next);
        Ok(())
    }

    /// Deletes an earlier run's draft, if nobody has touched it.
    fn remove(&mut self, pending: &Pending) -> Result<(), Failure> {
        let github = self.github;
        let run = github.check_replaceable(&self.pull, pending, &self.login)?;
        if self.has_replaced {
            return Err(Failure::Unsure("GitHub shows an earlier draft after deleting one".into()));
        }
        self.check_head()?;
        let copy = self.folder.join(format!("replaced-{}.json", pending.review.id));
        files::write_json(&copy, &json!({"format": COPY_FORMAT, "draft": pending}))?;
        let permit = github.wait_for_permit()?;
        if github.pending(&self.pull, &github.reviews_by(&self.pull, &self.login)?)?.as_ref() != Some(pending)
        {
            return Err(Failure::Unsure("the pending review keeps changing".into()));
        }
        match github.delete_pending(permit, &self.pull, &pending.review) {
            Ok(()) => {
                self.has_replaced = true;
                Ok(github.forget_unfinished(&run, &self.login)?)
            }
            // It was discarded or submitted in that moment.
            Err(Failure::Refused { status: status @ (404 | 422), message }) => {
                Err(Failure::Unsure(format!("GitHub answered {status}: {message}")))
            }
            Err(failure) => Err(failure),
        }
    }

    fn check_head(&self) -> Result<()> {
        if self.github.is_part_of(&self.pull, &self.outgoing.head)? {
            return Ok(());
        }
        let (reviewed, head) = (short_sha(&self.outgoing.head), short_sha(&self.pull.pr.head_sha));
        Err(refusal(
            format!(
                "the reviewed commit {reviewed} is no longer in the pull request, whose head is now {head}"
            ),
            "review it again",
        ))
    }

    fn missing(&self) -> Vec<&'a OutgoingComment> {
        let DeliveryProgress { arrived, submitted, .. } = &self.progress;
        let is_missing = |id: &String| !arrived.contains(id) && !submitted.contains(id);
        self.outgoing.comments.iter().filter(|comment| is_missing(&comment.id)).collect()
    }

    fn read_pull(&mut self) -> Result<()> {
        self.pull = self.github.pull(&self.pull.pr.repository, self.pull.pr.number)?;
        Ok(())
    }

    fn store(&mut self) -> Result<()> {
        self.has_begun = true;
        self.github.store_progress(self.folder, &self.progress)
    }
}
