//! The host's books: each finding has one id, the passes that raised it, and one outcome.

use super::Seat;
use crate::capability::MAX_RECEIPTS;
use crate::pr::{Comment, Draft, Excerpt, Finding, Judgement, OpenFinding, Ruling, Severity, in_words};
use crate::report::Evidence;
use crate::settings::Role;
use crate::sitl::Receipt;
use crate::snapshot::Subject;
use crate::text;
use serde::{Deserialize, Serialize};

const NEAR_LINES: u32 = 10;
const MINOR_DELIVERED: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    /// No second pass has judged it.
    Raised,
    Confirmed,
    Adjusted,
    Disputed,
    Partial,
    StillOpen,
    Refuted,
    Duplicate,
    Resolved,
    /// A person deleted it from a draft that they then submitted.
    Dismissed,
}

impl Outcome {
    pub fn is_live(self) -> bool {
        !matches!(self, Self::Refuted | Self::Duplicate | Self::Resolved | Self::Dismissed)
    }
}

impl std::fmt::Display for Outcome {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str(&in_words(self))
    }
}

/// Which live findings go to GitHub.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Selection {
    MajorOnly,
    #[default]
    Usual,
    Full,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Booked {
    pub id: String,
    #[serde(flatten)]
    pub finding: Finding,
    pub sources: Vec<String>,
    pub outcome: Outcome,
    pub rulings: Vec<Ruled>,
    pub found_at: String,
    /// The operator's program that raised it, where no model did.
    pub program: Option<String>,
    pub code: Option<Excerpt>,
    /// Whether its receipts show a difference.
    pub verified: bool,
    /// Whether this run's draft holds it.
    pub in_draft: bool,
    /// Whether it comes from an earlier review, and is in a submitted comment.
    pub earlier: bool,
    pub posted: bool,
    pub replies: Vec<Comment>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Ruled {
    pub pass: String,
    pub ruling: Ruling,
    pub reason: String,
    pub same_as: Option<String>,
    /// The finding as it was, where this ruling changed it.
    pub before: Option<Finding>,
    /// Whether the operator's notes on the author asked for it.
    pub by_notes: bool,
}

impl Booked {
    pub fn new(id: String, finding: Finding, found_at: &str) -> Self {
        Self {
            id,
            finding,
            sources: vec![],
            outcome: Outcome::Raised,
            rulings: vec![],
            found_at: found_at.into(),
            program: None,
            code: None,
            verified: false,
            in_draft: false,
            earlier: false,
            posted: false,
            replies: vec![],
        }
    }

    pub fn as_open(&self) -> OpenFinding {
        let judgement = |ruled: &Ruled| Judgement {
            id: self.id.clone(),
            ruling: ruled.ruling,
            reason: ruled.reason.clone(),
            replacement: None,
            same_as: ruled.same_as.clone(),
            evidence: vec![],
        };
        OpenFinding {
            id: self.id.clone(),
            finding: self.finding.clone(),
            head_sha: self.found_at.clone(),
            sources: self.sources.clone(),
            judgements: self.rulings.iter().map(judgement).collect(),
            replies: self.replies.clone(),
        }
    }

    /// The same words on the same lines; or, across a push, the same title in about the same place.
    fn is_repeated_by(&self, other: &Finding) -> bool {
        let own = &self.finding;
        let is_near = match self.earlier {
            true => own.lines.zip(other.lines).is_none_or(|(a, b)| a.first.abs_diff(b.first) <= NEAR_LINES),
            false => (own.lines, own.at, &own.body) == (other.lines, other.at, &other.body),
        };
        own.path == other.path && own.title.to_lowercase() == other.title.to_lowercase() && is_near
    }

    /// Brings it to the subject's head. Lines that are gone leave it on its file.
    pub fn relocate(&mut self, subject: &Subject) {
        let finding = &mut self.finding;
        finding.path = subject.pr.file(&finding.path).map_or(finding.path.clone(), |file| file.path.clone());
        let now = text_at(finding, subject);
        finding.lines = (|| self.code.as_ref()?.follow(finding.lines?, now.as_ref()?))();
        match finding.lines.zip(now) {
            Some((lines, now)) => self.code = Some(Excerpt::around(lines, &now)),
            None => finding.suggestion = None,
        }
    }

    fn cite(&mut self, receipts: &[String]) {
        let new: Vec<_> = receipts.iter().filter(|id| !self.finding.evidence.contains(id)).cloned().collect();
        self.finding.evidence.extend(new);
    }
}

fn text_at(finding: &Finding, subject: &Subject) -> Option<String> {
    let path = subject.pr.file(&finding.path).map_or(finding.path.as_str(), |file| file.path_at(finding.at));
    subject.snapshot.read(path, finding.at).ok()?.ok()
}

#[derive(Clone, Default)]
pub struct Books {
    pub findings: Vec<Booked>,
}

impl Books {
    pub fn live(&self) -> impl Iterator<Item = &Booked> {
        self.findings.iter().filter(|booked| booked.outcome.is_live())
    }

    pub fn enter(&mut self, seat: &Seat, draft: &Draft, subject: &Subject) {
        let (pass, role) = (seat.name.as_str(), seat.role);
        let excerpt = |finding: &Finding| Some(Excerpt::around(finding.lines?, &text_at(finding, subject)?));
        // Duplicates go last, so that they join the finding as this pass left it.
        let (duplicates, others): (Vec<_>, Vec<_>) =
            draft.judgements.iter().partition(|ruled| ruled.ruling == Ruling::Duplicate);
        for judgement in others.into_iter().chain(duplicates) {
            let Some(index) =
                self.findings.iter().position(|booked| booked.id == judgement.id && booked.outcome.is_live())
            else {
                continue;
            };
            let booked = &mut self.findings[index];
            if rule(booked, pass, role, judgement) {
                booked.code = excerpt(&booked.finding);
            }
            let repeated = booked.clone();
            let kept = self.findings.iter_mut().find(|kept| Some(&kept.id) == judgement.same_as.as_ref());
            if let Some(kept) = kept.filter(|_| repeated.outcome == Outcome::Duplicate) {
                merge(kept, &repeated);
            }
        }
        for finding in draft.findings.iter().filter(|_| role != Role::Tailor) {
            let named = text::digest([&subject.pr.head_sha, &finding.place(), &finding.title, &finding.body]);
            let mut raised = Booked::new(format!("f-{}", &named[..8]), finding.clone(), &subject.pr.head_sha);
            (raised.sources, raised.code, raised.program) =
                (vec![pass.into()], excerpt(finding), seat.program());
            let mut claimed = self.findings.iter_mut().filter(|booked| {
                booked.is_repeated_by(finding) && booked.outcome != Outcome::Resolved
                    || booked.id == raised.id
            });
            // An earlier finding stands for one repeat from each pass; a second is another defect.
            match claimed
                .find(|booked| !booked.earlier || !booked.sources.iter().any(|source| source == pass))
            {
                Some(kept) => merge(kept, &raised),
                None => self.findings.push(raised),
            }
        }
    }

    /// Ranks the findings, and settles which are proven and which go into the draft.
    pub fn close(mut self, receipts: &[Receipt], selection: Selection) -> Vec<Booked> {
        for booked in &mut self.findings {
            let Evidence { receipts, proof } = Evidence::new(&booked.finding.evidence, receipts);
            booked.finding.evidence =
                receipts.iter().take(MAX_RECEIPTS).map(|receipt| receipt.id.clone()).collect();
            booked.verified = proof.is_some();
        }
        self.findings.sort_by_key(|booked| {
            let Booked { finding, outcome, verified, sources, .. } = booked;
            (
                !outcome.is_live(),
                finding.severity,
                !verified,
                std::cmp::Reverse((sources.len(), finding.confidence)),
            )
        });
        let mut minor_left = match selection {
            Selection::MajorOnly => 0,
            Selection::Usual => MINOR_DELIVERED,
            Selection::Full => usize::MAX,
        };
        for booked in &mut self.findings {
            let is_minor = booked.finding.severity > Severity::P2;
            booked.in_draft = booked.outcome.is_live() && !booked.posted && (!is_minor || minor_left > 0);
            minor_left -= usize::from(booked.in_draft && is_minor);
        }
        self.findings
    }
}

/// Says whether the finding itself changed.
fn rule(booked: &mut Booked, pass: &str, role: Role, judgement: &Judgement) -> bool {
    let (was, before) = (booked.outcome, booked.finding.clone());
    let mut replacement =
        judgement.replacement.clone().map(|new| Finding { evidence: before.evidence.clone(), ..new });
    if role == Role::Tailor {
        let Some(Finding { severity, title, body, .. }) =
            replacement.filter(|_| !before.severity.is_blocker())
        else {
            return false;
        };
        replacement =
            Some(Finding { severity: severity.max(before.severity), title, body, ..before.clone() });
    }
    booked.outcome = match judgement.ruling {
        _ if role == Role::Tailor => was,
        Ruling::Refuted => Outcome::Refuted,
        Ruling::Duplicate => Outcome::Duplicate,
        Ruling::Resolved => Outcome::Resolved,
        Ruling::Partial => Outcome::Partial,
        Ruling::Disputed => Outcome::Disputed,
        _ if was != Outcome::Raised && (was != Outcome::Confirmed || replacement.is_none()) => was,
        _ if booked.earlier => Outcome::StillOpen,
        Ruling::Adjusted => Outcome::Adjusted,
        Ruling::Confirmed | Ruling::StillOpen => Outcome::Confirmed,
    };
    booked.finding = replacement.unwrap_or(before.clone());
    // Only a refutation ends a disputed blocker, and a pass that words findings does not check them.
    if (was == Outcome::Disputed || role == Role::Reconcile) && before.severity.is_blocker() {
        booked.finding.severity = booked.finding.severity.min(Severity::P1);
    }
    let is_changed = booked.finding != before;
    booked.cite(&judgement.evidence);
    booked.cite(judgement.replacement.as_ref().map_or(&[], |new| &new.evidence));
    booked.rulings.push(Ruled {
        pass: pass.into(),
        ruling: judgement.ruling,
        reason: judgement.reason.clone(),
        same_as: judgement.same_as.clone().filter(|_| judgement.ruling == Ruling::Duplicate),
        before: is_changed.then_some(before),
        by_notes: role == Role::Tailor,
    });
    is_changed
}

/// The one that stays takes the other's sources and receipts, and is no less grave than a blocker in it.
fn merge(kept: &mut Booked, repeated: &Booked) {
    let new: Vec<_> =
        repeated.sources.iter().filter(|source| !kept.sources.contains(source)).cloned().collect();
    kept.sources.extend(new);
    kept.cite(&repeated.finding.evidence);
    kept.posted |= repeated.posted;
    // A pass that lowered the one on purpose has lowered its unchecked twin too.
    let was_blocker = |ruled: &Ruled| {
        ruled
            .before
            .as_ref()
            .is_some_and(|before| before.severity.is_blocker() && before.severity < kept.finding.severity)
    };
    let was_lowered = kept.rulings.iter().any(was_blocker) && repeated.rulings.len() <= 1;
    if repeated.finding.severity.is_blocker() && !was_lowered {
        kept.finding.severity = kept.finding.severity.min(repeated.finding.severity);
    }
    if kept.earlier && kept.finding.lines.is_none() && kept.finding.path == repeated.finding.path {
        (kept.finding.lines, kept.finding.at, kept.code) =
            (repeated.finding.lines, repeated.finding.at, repeated.code.clone());
    }
}
