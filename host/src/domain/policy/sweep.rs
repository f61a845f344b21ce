//! The rules of a sweep: which pull requests it takes, and what it does with each.

use crate::domain::change::pull_request::PullRequest;
use crate::domain::findings::verdict::Status;
use crate::domain::run::run_row::{Delivery, RunRow};
use jiff::Timestamp;
use serde::Serialize;

/// A pull request that fits any of these is taken.
#[derive(Default)]
pub(crate) struct SweepFilter {
    pub named: Vec<String>,
    pub labels: Vec<String>,
    pub authors: Vec<String>,
    pub follow_ups: bool,
    pub repos: Vec<String>,
}

impl SweepFilter {
    /// Why it takes a pull request that was not named. None where it does not.
    pub(crate) fn reason_to_take(&self, pr: &PullRequest, was_reviewed: bool) -> Option<String> {
        if let Some(label) = pr
            .labels
            .iter()
            .find(|label| is_listed(&self.labels, label))
        {
            Some(format!("labelled {label}"))
        } else if is_listed(&self.authors, &pr.author) {
            Some(format!("by {}", pr.author))
        } else if self.follow_ups && was_reviewed {
            Some("reviewed before".into())
        } else {
            None
        }
    }
}

/// A forge's labels and logins ignore case.
pub(crate) fn is_listed(list: &[String], name: &str) -> bool {
    list.iter()
        .any(|listed| listed.trim().to_lowercase() == name.to_lowercase())
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum SweepAction {
    Review,
    Wait,
    Skip,
}

/// Where a pull request stands, which decides what a sweep does with it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum PullState {
    Closed,
    KeepsFailing,
    OnlyReported,
    Reviewed,
    RecentlyReviewed,
    Unfinished,
    /// Nothing on this machine knows its head. The forge still may.
    NeverReviewed,
    /// The same, but an earlier head was reviewed.
    HeadMoved,
    ReviewedOnForge,
    BlockedByPendingReview,
}

impl PullState {
    pub(crate) fn action(self) -> SweepAction {
        match self {
            Self::Closed | Self::Reviewed | Self::ReviewedOnForge => SweepAction::Skip,
            Self::KeepsFailing | Self::RecentlyReviewed | Self::BlockedByPendingReview => {
                SweepAction::Wait
            }
            Self::OnlyReported | Self::Unfinished | Self::NeverReviewed | Self::HeadMoved => {
                SweepAction::Review
            }
        }
    }

    pub(crate) fn in_words(self, forge: &str) -> String {
        match self {
            Self::Closed => "it is closed".into(),
            Self::KeepsFailing => "its last run failed; name it to try now".into(),
            Self::OnlyReported => "its review has no draft yet, and is reused if it fits".into(),
            Self::Reviewed => "this head is reviewed".into(),
            Self::RecentlyReviewed => "its head moved, but its last review is recent".into(),
            Self::Unfinished => "its last run did not finish".into(),
            Self::NeverReviewed => "never reviewed".into(),
            Self::HeadMoved => "its head moved".into(),
            Self::ReviewedOnForge => format!("{forge} holds a review of this head"),
            Self::BlockedByPendingReview => "your own pending review is in the way".into(),
        }
    }
}

/// What this machine knows of a pull request.
pub(crate) struct KnownPull<'a> {
    pub pr: &'a PullRequest,
    /// Oldest first.
    pub runs: &'a [RunRow],
    /// Each head that was reviewed, here or elsewhere, and when.
    pub reviewed: &'a [(String, Timestamp)],
}

impl KnownPull<'_> {
    /// `is_recent` says whether a run of that time is too recent to be followed by another.
    pub(crate) fn state(&self, delivers: bool, is_recent: impl Fn(Timestamp) -> bool) -> PullState {
        if self.pr.state != "open" {
            return PullState::Closed;
        }
        let of_this_head: Vec<_> = self
            .runs
            .iter()
            .filter(|run| run.head == self.pr.head_sha)
            .collect();
        if let Some(last) = of_this_head.last() {
            let has_failed = last.has_failed_too_often() || last.status == Status::Denied;
            if !last.is_finished() && has_failed && is_recent(last.started_at) {
                return PullState::KeepsFailing;
            }
        }
        let is_finished = of_this_head.iter().any(|run| run.is_finished());
        let was_never_due = of_this_head
            .iter()
            .all(|run| run.delivery == Delivery::NotWanted);
        if delivers && is_finished && was_never_due {
            PullState::OnlyReported
        } else if self
            .reviewed
            .iter()
            .any(|(head, _)| *head == self.pr.head_sha)
        {
            PullState::Reviewed
        } else if self.reviewed.iter().any(|(_, at)| is_recent(*at)) {
            PullState::RecentlyReviewed
        } else if !of_this_head.is_empty() {
            PullState::Unfinished
        } else if self.reviewed.is_empty() {
            PullState::NeverReviewed
        } else {
            PullState::HeadMoved
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LONG_AGO: Timestamp = Timestamp::UNIX_EPOCH;
    const JUST_NOW: Timestamp = Timestamp::MAX;

    fn open_pull() -> PullRequest {
        PullRequest {
            state: "open".into(),
            head_sha: "new".into(),
            author: "Ada".into(),
            labels: vec!["Ready".into()],
            ..Default::default()
        }
    }

    fn state(runs: &[RunRow], reviewed: &[(&str, Timestamp)], delivers: bool) -> PullState {
        let reviewed: Vec<_> = reviewed
            .iter()
            .map(|(head, at)| (head.to_string(), *at))
            .collect();
        KnownPull {
            pr: &open_pull(),
            runs,
            reviewed: &reviewed,
        }
        .state(delivers, |at| at == JUST_NOW)
    }

    fn failed(starts: u32, started_at: Timestamp) -> RunRow {
        RunRow {
            head: "new".into(),
            status: Status::Incomplete,
            starts,
            started_at,
            ..RunRow::default()
        }
    }

    #[test]
    fn a_label_an_author_or_an_earlier_review_selects() {
        let reason =
            |filter: SweepFilter, was_reviewed| filter.reason_to_take(&open_pull(), was_reviewed);
        let none = SweepFilter::default;
        assert_eq!(
            reason(
                SweepFilter {
                    labels: vec![" ready".into()],
                    ..none()
                },
                false
            )
            .unwrap(),
            "labelled Ready"
        );
        assert_eq!(
            reason(
                SweepFilter {
                    authors: vec!["ADA".into()],
                    ..none()
                },
                false
            )
            .unwrap(),
            "by Ada"
        );
        assert_eq!(
            reason(
                SweepFilter {
                    follow_ups: true,
                    ..none()
                },
                true
            )
            .unwrap(),
            "reviewed before"
        );
        assert_eq!(
            reason(
                SweepFilter {
                    follow_ups: true,
                    ..none()
                },
                false
            ),
            None
        );
        assert_eq!(reason(none(), true), None);
    }

    #[test]
    fn a_head_is_reviewed_once_and_a_new_one_after_the_wait() {
        assert_eq!(state(&[], &[], false), PullState::NeverReviewed);
        assert_eq!(
            state(&[], &[("new", LONG_AGO)], false).action(),
            SweepAction::Skip
        );
        assert_eq!(
            state(&[], &[("old", JUST_NOW)], false).action(),
            SweepAction::Wait
        );
        assert_eq!(
            state(&[], &[("old", LONG_AGO)], false),
            PullState::HeadMoved
        );
    }

    #[test]
    fn a_run_that_keeps_failing_or_was_denied_waits() {
        assert_eq!(
            state(&[failed(2, JUST_NOW)], &[], false),
            PullState::Unfinished
        );
        assert_eq!(
            state(&[failed(3, JUST_NOW)], &[], false),
            PullState::KeepsFailing
        );
        assert_eq!(
            state(&[failed(3, LONG_AGO)], &[], false),
            PullState::Unfinished
        );
        let denied = RunRow {
            status: Status::Denied,
            ..failed(1, JUST_NOW)
        };
        assert_eq!(state(&[denied], &[], false), PullState::KeepsFailing);
    }

    #[test]
    fn a_review_that_was_only_reported_is_taken_again_to_deliver_it() {
        let finished = |delivery| {
            [RunRow {
                generation: Some(1),
                delivery,
                ..failed(1, JUST_NOW)
            }]
        };
        let reviewed = [("new", JUST_NOW)];
        assert_eq!(
            state(&finished(Delivery::NotWanted), &reviewed, true),
            PullState::OnlyReported
        );
        assert_eq!(
            state(&finished(Delivery::NotWanted), &reviewed, false),
            PullState::Reviewed
        );
        assert_eq!(
            state(&finished(Delivery::Done), &reviewed, true),
            PullState::Reviewed
        );
    }

    #[test]
    fn a_closed_pull_request_is_skipped() {
        let pr = PullRequest {
            state: "merged".into(),
            ..open_pull()
        };
        assert_eq!(
            KnownPull {
                pr: &pr,
                runs: &[],
                reviewed: &[]
            }
            .state(true, |_| false)
            .action(),
            SweepAction::Skip
        );
    }
}
