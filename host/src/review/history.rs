//! What earlier reviews of this pull request found, and what became of it on GitHub.

use super::Summary;
use super::books::{Booked, Outcome};
use crate::github::marker;
use crate::pr::{Comment, Finding, LineRange, Revision};
use crate::report::{self, RULINGS_ID};
use crate::snapshot::Subject;
use crate::source::Remote;
use crate::store::database::{Delivery, Row};
use anyhow::Result;
use std::collections::{HashMap, HashSet};

#[derive(Default)]
pub struct History {
    /// The live ones are open to be judged.
    pub findings: Vec<Booked>,
    pub previous_head: Option<String>,
    /// The runs whose rulings were submitted.
    pub rulings_posted: HashSet<String>,
    pub posted: HashSet<String>,
    pub dismissed: HashSet<String>,
}

impl History {
    fn was_seen(&self, id: &str) -> bool {
        self.posted.contains(id) || self.dismissed.contains(id)
    }

    /// Whether a finding that an unsent draft carried over has been submitted or deleted since.
    pub fn overtakes(&self, summary: &Summary) -> bool {
        let mut carried = summary.findings.iter().filter(|booked| booked.in_draft && booked.earlier);
        carried.any(|booked| self.was_seen(&booked.id))
    }
}

/// `generations` are the stored ones, oldest first. `login` is the token's user, where there is one.
pub fn recall(subject: &Subject, generations: &[Row], remote: Option<(&Remote, &str)>) -> Result<History> {
    let (pr, mut history) = (&subject.pr, History::default());
    let is_ours = |comment: &&Comment| {
        comment.path.is_some()
            && comment.reply_to.is_none()
            && remote.is_some_and(|(_, login)| comment.author.eq_ignore_ascii_case(login))
    };
    let ours: Vec<_> = pr
        .discussion
        .iter()
        .filter(is_ours)
        .filter_map(|comment| Some((comment, marker::find(&comment.body)?)))
        .collect();
    history.posted = ours.iter().map(|(_, marked)| marked.marker.id.clone()).collect();
    // Those whose end the author has been told of, or that the person chose not to mention.
    let mut settled = HashSet::new();
    for (_, marked) in ours.iter().filter(|(_, marked)| marked.marker.id == RULINGS_ID) {
        settled.extend(report::closed_in(marked.text));
        history.rulings_posted.insert(marked.marker.run.clone());
    }
    let submitted = match remote.filter(|_| !generations.is_empty()) {
        Some((Remote { github, pull }, login)) => github.submitted_review_ids(pull, login)?,
        None => HashSet::new(),
    };

    let mut known: Vec<Booked> = Vec::new();
    for (row, summary) in generations.iter().filter_map(|row| Some((row, Summary::load(&row.open()?).ok()?)))
    {
        let sent = crate::github::sent_in(&row.folder, &submitted);
        history.dismissed.extend(sent.iter().filter(|id| !history.posted.contains(*id)).cloned());
        let stored = summary.dropped.iter().filter(|booked| booked.outcome == Outcome::Dismissed);
        history.dismissed.extend(stored.map(|booked| booked.id.clone()));
        // Of this very head, only what a person has seen counts.
        let is_earlier_head = summary.head != pr.head_sha;
        if is_earlier_head {
            // A review of a new head carried the earlier findings, and a delivered one replaced their draft.
            if history.previous_head.as_ref() != Some(&summary.head) || row.delivery == Delivery::Done {
                known.retain(|booked| history.was_seen(&booked.id));
            }
            history.previous_head = Some(summary.head.clone());
        }
        for booked in summary.findings.into_iter().chain(summary.dropped) {
            settled.extend((!sent.is_empty() && !booked.outcome.is_live()).then(|| booked.id.clone()));
            let was_seen = history.was_seen(&booked.id);
            if was_seen || (is_earlier_head && booked.outcome.is_live()) {
                known.retain(|other| other.id != booked.id);
                known.push(booked);
            }
        }
    }
    let mut threads = HashMap::new();
    for (comment, marked) in ours.iter().filter(|(_, marked)| marked.marker.id != RULINGS_ID) {
        threads.insert(&marked.marker.id, &comment.id);
        if known.iter().all(|booked| booked.id != marked.marker.id) {
            known.push(from_comment(comment, marked));
        }
    }
    let last_marked =
        ours.iter().rev().map(|(_, marked)| &marked.marker.head).find(|head| **head != pr.head_sha);
    history.previous_head = history.previous_head.or(last_marked.cloned());

    for mut booked in known
        .into_iter()
        .filter(|booked| history.dismissed.contains(&booked.id) || !settled.contains(&booked.id))
    {
        (booked.earlier, booked.posted, booked.sources) =
            (true, history.posted.contains(&booked.id), vec!["earlier".into()]);
        let thread = threads.get(&booked.id).copied();
        booked.replies = pr
            .discussion
            .iter()
            .filter(|reply| thread.is_some() && reply.reply_to.as_ref() == thread)
            .cloned()
            .collect();
        // Its receipts are of another run.
        booked.finding.evidence.clear();
        if history.dismissed.contains(&booked.id) {
            booked.outcome = Outcome::Dismissed;
        } else {
            // Even one that was ruled closed: nobody was told, and the code has moved on.
            (booked.outcome, booked.rulings) = (Outcome::Raised, vec![]);
        }
        if booked.code.is_some() {
            booked.relocate(subject);
        }
        history.findings.push(booked);
    }
    Ok(history)
}

/// A finding that only GitHub knows.
fn from_comment(comment: &Comment, marked: &marker::Marked) -> Booked {
    let (severity, title, body) = report::finding_in(marked.text);
    let finding = Finding {
        severity,
        confidence: None,
        path: comment.path.clone().unwrap_or_default(),
        at: if marked.marker.at.starts_with('L') { Revision::Base } else { Revision::Head },
        lines: comment.line.map(|line| LineRange { first: line, last: line }),
        quote: None,
        title,
        body,
        suggestion: None,
        evidence: vec![],
    };
    Booked::new(marked.marker.id.clone(), finding, &marked.marker.head)
}
