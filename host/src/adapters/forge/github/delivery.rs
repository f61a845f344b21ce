//! Brings GitHub to one pending review that holds a run's draft: read, take one step, read again.

use super::GitHub;
use super::failure::Failure;
use super::placement::{Place, Placed};
use super::progress::DeliveryProgress;
use super::replace::Remover;
use super::retry::Retries;
use super::reviews::{Pending, Review, ReviewComment};
use crate::adapters::forge::turn::Turn;
use crate::adapters::forge::{Delivered, Forge, Pull};
use crate::adapters::store::run_folder::RunFolder;
use crate::domain::findings::marker::Marker;
use crate::domain::findings::outgoing::{OutgoingComment, OutgoingReview};
use crate::util::error::refusal;
use crate::util::text::{self, short_sha};
use anyhow::{Context, Result, anyhow};
use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::Path;

/// After this many tries, the review is created bare and its comments follow one by one.
const MAX_FULL_CREATES: u32 = 3;

impl GitHub {
    pub(super) fn deliver_stored(&self, run: &RunFolder, append: bool) -> Result<Delivered> {
        let turn = Turn::take(self, &self.journal, run, "GITHUB_SERVER_URL")?;
        let Turn {
            outgoing,
            login,
            pull,
            ..
        } = &turn;
        let progress = self.load_progress(&run.path, &outgoing.run, login)?;
        let mut delivery = DeliveryAttempt {
            github: self,
            folder: &run.path,
            outgoing,
            append,
            has_begun: progress.is_some(),
            progress: progress.unwrap_or_else(|| DeliveryProgress::new(&outgoing.run, login)),
            login,
            pull: pull.clone(),
            remover: Remover::new(self, pull, login, &run.path),
            places: outgoing
                .comments
                .iter()
                .map(|comment| (&*comment.id, Place::best(comment)))
                .collect(),
            said_already: HashSet::new(),
            creates: 0,
            submitted_reviews: 0,
            must_read_back: false,
            sent: false,
        };
        delivery.send_until_whole()?;
        Ok(Delivered {
            url: format!("{}/files", delivery.pull.url),
            sent: delivery.sent,
        })
    }
}

struct DeliveryAttempt<'a> {
    github: &'a GitHub,
    folder: &'a Path,
    outgoing: &'a OutgoingReview,
    append: bool,
    login: &'a str,
    pull: Pull,
    remover: Remover<'a>,
    progress: DeliveryProgress,
    /// Whether `progress` is on disk.
    has_begun: bool,
    /// The best place that GitHub has not yet turned down, by comment.
    places: HashMap<&'a str, Place>,
    /// The comments whose findings another run has left in the pending review.
    said_already: HashSet<&'a str>,
    creates: u32,
    submitted_reviews: usize,
    /// Whether the last step wrote to a review that was there. A thread may have landed twice, or after a push.
    must_read_back: bool,
    sent: bool,
}

impl<'a> DeliveryAttempt<'a> {
    fn send_until_whole(&mut self) -> Result<()> {
        let mut reviews = self.github.reviews_by(&self.pull, self.login)?;
        self.sync_progress(&reviews)?;
        let mut retries = Retries::default();
        while !self.progress.whole {
            let work_before = self.work_done();
            let failure = match self.step(&reviews) {
                Ok(()) if self.is_done() => break,
                outcome => outcome.err(),
            };
            if self.work_done() > work_before {
                retries = Retries::default();
            }
            if let Some(failure) = failure {
                retries
                    .wait_or_fail(failure, self.github)
                    .map_err(Failure::into_error)?;
            }
            self.read_pull()?;
            reviews = self.github.reviews_by(&self.pull, self.login)?;
            // The draft that is being replaced may have been submitted, with some of the same findings.
            let is_still_to_create = self.progress.review.is_none() && self.creates == 0;
            if is_still_to_create && count_submitted(&reviews) > self.submitted_reviews {
                self.sync_progress(&reviews)?;
            }
        }
        self.progress.whole = true;
        self.store()
    }

    fn work_done(&self) -> usize {
        self.progress.arrived.len() + self.remover.comments_tried()
    }

    fn is_done(&self) -> bool {
        self.progress.review.is_some() && self.missing().is_empty() && !self.must_read_back
    }

    /// Squares the stored progress with what a person has submitted or discarded since.
    fn sync_progress(&mut self, reviews: &[Review]) -> Result<()> {
        let run = &self.outgoing.run;
        let known = reviews
            .iter()
            .find(|review| Some(review.id) == self.progress.review);
        let submitted: Vec<_> = reviews
            .iter()
            .filter(|review| !review.is_pending())
            .collect();
        self.submitted_reviews = submitted.len();
        if known.is_some_and(|review| self.progress.whole || review.is_pending()) {
            return Ok(());
        }
        let mut published = BTreeSet::new();
        if !submitted.is_empty() {
            let comments = self
                .github
                .submitted_comments(&self.pull, self.login, reviews)?;
            published.extend(comments.iter().filter_map(|comment| comment.id_in(run)));
            // An earlier draft with the same finding may have been submitted since this one was written.
            self.progress
                .submitted
                .extend(comments.iter().filter_map(|comment| comment.finding_id()));
        }
        let was_submitted = known.is_some()
            || !published.is_empty()
            || submitted
                .iter()
                .any(|review| review.run().as_ref() == Some(run));
        let arrived = std::mem::take(&mut self.progress.arrived);
        self.progress.submitted.extend(published);
        if known.is_some() {
            self.progress.submitted.extend(arrived);
        }
        self.progress.whole =
            was_submitted && (self.progress.whole || !self.has_begun || self.missing().is_empty());
        self.progress.review = if self.progress.whole {
            known.map(|review| review.id)
        } else {
            None
        };
        if self.has_begun { self.store() } else { Ok(()) }
    }

    fn step(&mut self, reviews: &[Review]) -> Result<(), Failure> {
        self.must_read_back = false;
        let pending = self.github.pending(&self.pull, reviews)?;
        let was_taken_away = match self.progress.review {
            Some(id) => pending
                .as_ref()
                .is_none_or(|pending| pending.review.id != id),
            None => self.creates > 0 && count_submitted(reviews) > self.submitted_reviews,
        };
        if was_taken_away && self.is_done() {
            return Ok(());
        }
        if was_taken_away {
            let missing = text::count(self.missing().len(), "comment");
            return Err(anyhow!(
                "the review was submitted or discarded with {missing} still to send"
            )
            .into());
        }
        let Some(pending) = pending else {
            return self.create();
        };
        let present = pending.ids_in(&self.outgoing.run);
        let has_our_body = pending.review.run().as_ref() == Some(&self.outgoing.run);
        let holds_all = self
            .missing()
            .iter()
            .all(|comment| present.contains(&comment.id));
        let is_this_delivery = self.progress.review.is_some()
            || (has_our_body && self.has_begun)
            || (holds_all && (has_our_body || !present.is_empty()));
        if !is_this_delivery && !self.append {
            let run = self
                .github
                .check_replaceable(&self.pull, &pending, self.login)?;
            self.check_head()?;
            return self.remover.remove_draft(&pending, &run);
        }
        self.progress.review = Some(pending.review.id);
        self.progress.arrived.extend(present);
        self.add_to(&pending)
    }

    /// Adds what the review lacks. Once it lacks nothing, deletes what this run left there once too often.
    fn add_to(&mut self, pending: &Pending) -> Result<(), Failure> {
        let outgoing = self.outgoing;
        let repeated = outgoing
            .comments
            .iter()
            .filter(|comment| pending.says_already(comment, &outgoing.run));
        self.said_already = repeated.map(|comment| &*comment.id).collect();
        if self.pull.pr.head_sha != outgoing.head {
            self.resend_misplaced(pending);
        }
        let missing = self.missing();
        if !missing.is_empty() {
            self.check_head()?;
            self.store()?;
            self.must_read_back = true;
            return missing
                .into_iter()
                .try_for_each(|comment| self.add(&pending.review, comment));
        }
        let Some(spare) = pending
            .spare_copy(&outgoing.run)
            .or(pending.needless_placeholder())
        else {
            return Ok(());
        };
        self.must_read_back = true;
        self.remover
            .delete_comment(self.github.wait_for_permit()?, pending, spare)
    }

    /// Counts a comment as missing if it is only on lines of a head that was not reviewed. It then goes on its file.
    fn resend_misplaced(&mut self, pending: &Pending) {
        for (id, place) in self
            .places
            .iter_mut()
            .filter(|(_, place)| **place == Place::Lines)
        {
            let is_copy =
                |comment: &&ReviewComment| comment.id_in(&self.outgoing.run).as_deref() == Some(id);
            let copies: Vec<_> = pending.comments.iter().filter(is_copy).collect();
            if !copies.is_empty() && copies.iter().all(|copy| copy.is_misplaced()) {
                *place = Place::File;
                self.progress.arrived.remove(*id);
            }
        }
    }

    fn create(&mut self) -> Result<(), Failure> {
        self.check_head()?;
        let outgoing = self.outgoing;
        let missing = self.missing();
        let body =
            Marker::of_body(&outgoing.run, &outgoing.head, missing.len()).seal(&outgoing.body, "");
        let inline: Vec<_> = missing
            .into_iter()
            .filter(|comment| comment.anchor.lines.is_some() && self.creates < MAX_FULL_CREATES)
            .collect();
        let placed: Vec<_> = inline
            .iter()
            .map(|comment| Placed::on_lines(outgoing, comment))
            .collect();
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
                self.progress
                    .arrived
                    .extend(inline.iter().map(|comment| comment.id.clone()));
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
            place = if self.pull.pr.head_sha == self.outgoing.head {
                place
            } else {
                Place::File
            };
        }
        let placed = match place {
            Place::Lines => Placed::on_lines(self.outgoing, comment),
            Place::File => Placed::on_file(self.outgoing, comment, &comment.anchor.path),
            Place::OtherFile => {
                let file = self.github.first_listed_file(&self.pull)?;
                let file = file.context("the pull request has no file to hold a comment")?;
                Placed::on_file(self.outgoing, comment, &file)
            }
        };
        self.sent = true;
        let reason = match self.github.add_thread(permit, review, &placed) {
            Ok(true) => {
                self.progress.arrived.insert(comment.id.clone());
                return Ok(self.store()?);
            }
            Ok(false) => "it gives no reason".to_owned(),
            Err(Failure::Refused {
                status: 422,
                message,
            }) => message,
            Err(failure) => return Err(failure),
        };
        let path = self.github.quoted(&comment.anchor.path);
        let next = place
            .next()
            .ok_or_else(|| anyhow!("GitHub does not take the comment on {path}: {reason}"))?;
        self.places.insert(&comment.id, next);
        Ok(())
    }

    fn check_head(&self) -> Result<()> {
        if self.github.is_part_of(&self.pull, &self.outgoing.head)? {
            return Ok(());
        }
        let reviewed = short_sha(&self.outgoing.head);
        let head = short_sha(&self.pull.pr.head_sha);
        Err(refusal(
            format!(
                "the reviewed commit {reviewed} is no longer in the pull request, whose head is now {head}"
            ),
            "review it again",
        ))
    }

    fn missing(&self) -> Vec<&'a OutgoingComment> {
        let DeliveryProgress {
            arrived, submitted, ..
        } = &self.progress;
        let is_missing = |id: &str| {
            !arrived.contains(id) && !submitted.contains(id) && !self.said_already.contains(id)
        };
        self.outgoing
            .comments
            .iter()
            .filter(|comment| is_missing(&comment.id))
            .collect()
    }

    fn read_pull(&mut self) -> Result<()> {
        self.pull = self
            .github
            .pull(&self.pull.pr.repository, self.pull.pr.number)?;
        Ok(())
    }

    fn store(&mut self) -> Result<()> {
        self.has_begun = true;
        self.github.store_progress(self.folder, &self.progress)
    }
}

fn count_submitted(reviews: &[Review]) -> usize {
    reviews.iter().filter(|review| !review.is_pending()).count()
}
