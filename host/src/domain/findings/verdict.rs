//! How a run ended, and what the host advises. No model types either.

use super::draft::Severity;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    /// Until the run ends, and for good if its process dies.
    #[default]
    Running,
    Complete,
    Incomplete,
    Denied,
    BudgetSpent,
    Stalled,
    NotDelivered,
}

impl Status {
    pub fn exit_code(self) -> u8 {
        match self {
            Self::Complete => 0,
            Self::Running | Self::Incomplete => 2,
            Self::Denied => 3,
            Self::BudgetSpent => 4,
            Self::Stalled => 5,
            Self::NotDelivered => 6,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    RequestChanges,
    Comment,
    NoFindings,
}

impl Verdict {
    /// Only a review that reached its end has one. `live` holds the severity of each finding that stands.
    pub fn of(status: Status, live: impl IntoIterator<Item = Severity>) -> Option<Self> {
        if status != Status::Complete {
            return None;
        }
        Some(match live.into_iter().min() {
            None => Self::NoFindings,
            Some(gravest) if gravest.is_blocker() => Self::RequestChanges,
            Some(_) => Self::Comment,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use Severity::*;

    #[test]
    fn the_gravest_finding_decides() {
        let verdict =
            |live: &[Severity]| Verdict::of(Status::Complete, live.iter().copied()).unwrap();
        assert_eq!(verdict(&[]), Verdict::NoFindings);
        assert_eq!(verdict(&[Nit, P2]), Verdict::Comment);
        assert_eq!(verdict(&[Nit, P1, P3]), Verdict::RequestChanges);
    }

    #[test]
    fn an_unfinished_review_has_no_verdict() {
        use Status::*;
        for status in [Running, Incomplete, Denied, BudgetSpent, Stalled] {
            assert_eq!(Verdict::of(status, []), None);
        }
    }
}
