//! The rules of gates. Each call that runs the pull request's code or an operator's command passes one.

use super::question::Question;
use crate::domain::proof::receipt::Receipt;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::num::NonZeroU32;
use std::time::Duration;

/// What a gate does with a call. The strictest sorts last.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Policy {
    Allow,
    #[default]
    Ask,
    Deny,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Decision {
    Allowed,
    Approved,
    DeniedByOperator,
    DeniedBySettings,
    DeniedBefore,
    NobodyToAsk,
    TimedOut,
    Interrupted,
    DryRun,
    AllowedByArbiter,
    DeniedByArbiter,
    ArbiterFailed,
}

/// An operator's command that answers `ask`.
pub(crate) struct Arbiter {
    pub command: Vec<String>,
    pub env: Vec<String>,
    pub timeout: Duration,
}

impl Arbiter {
    pub(crate) fn from_settings(
        command: &[String],
        env: &[String],
        seconds: Option<NonZeroU32>,
    ) -> Option<Self> {
        let timeout = Duration::from_secs(seconds.map_or(60, NonZeroU32::get).into());
        (!command.is_empty()).then(|| Self {
            command: command.into(),
            env: env.into(),
            timeout,
        })
    }
}

impl Decision {
    pub fn lets_through(self) -> bool {
        matches!(
            self,
            Self::Allowed | Self::Approved | Self::AllowedByArbiter
        )
    }

    pub fn is_denial(self) -> bool {
        !self.lets_through() && !matches!(self, Self::Interrupted | Self::DryRun)
    }
}

impl std::fmt::Display for Decision {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str(match self {
            Self::Allowed => "allowed by the settings",
            Self::Approved => "approved by the operator",
            Self::DeniedByOperator => "denied by the operator",
            Self::DeniedBySettings => "denied by the settings",
            Self::DeniedBefore => "denied earlier in this run",
            Self::NobodyToAsk => "denied, since nobody is there to approve it",
            Self::TimedOut => "denied, since nobody approved it in time",
            Self::Interrupted => "not run, since the run was stopped",
            Self::DryRun => "not run, since this is a dry run",
            Self::AllowedByArbiter => "allowed by the arbiter",
            Self::DeniedByArbiter => "denied by the arbiter",
            Self::ArbiterFailed => "denied, since the arbiter failed",
        })
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GatedCall {
    pub format: u32,
    pub id: String,
    pub at: jiff::Timestamp,
    pub function: String,
    pub arguments: Value,
    pub decision: Option<Decision>,
    /// What the arbiter gave as its reason, or how it failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    pub answer: Option<Value>,
    pub receipt: Option<Receipt>,
    /// The runs of the host's own trial of a finding.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub trial_receipts: Vec<Receipt>,
    /// It was let through, and the process that made it is gone.
    #[serde(skip)]
    pub was_cut_short: bool,
}

impl GatedCall {
    pub const FORMAT: u32 = 1;

    pub fn new(id: &str, function: &str, arguments: &Value) -> Self {
        Self {
            format: Self::FORMAT,
            id: id.into(),
            at: jiff::Timestamp::now(),
            function: function.into(),
            arguments: arguments.clone(),
            decision: None,
            reason: None,
            answer: None,
            receipt: None,
            trial_receipts: vec![],
            was_cut_short: false,
        }
    }

    /// Whether `program` makes it after its first `calls_made`: a resumed program comes to its calls again.
    pub fn is_after(&self, program: &str, calls_made: u32) -> bool {
        let Some((own_program, number)) = self.id.rsplit_once('/') else {
            return false;
        };
        own_program == program && number.parse().is_ok_and(|number: u32| number > calls_made)
    }

    pub fn is_outcome_unknown(&self) -> bool {
        self.decision.is_some_and(Decision::lets_through) && self.answer.is_none()
    }
}

pub(crate) struct GateRequest {
    /// Its pass, its program and its place among that program's gated calls. A resumed run gives the same.
    pub id: String,
    pub question: Question,
    pub policy: Policy,
    /// The settings that would allow it.
    pub remedy: String,
    pub max_calls: usize,
    pub has_side_effects: bool,
    /// Whether the operator has answered `ask` on the command line.
    pub is_approved: bool,
    pub arbiter: Option<Arbiter>,
}

/// What the earlier calls of a run mean for a request.
#[derive(Debug, PartialEq)]
pub(crate) enum Precedent {
    /// This very call ran before the run was resumed.
    Answered(Value),
    Refused(String),
    /// It needs a decision.
    Undecided {
        was_denied: bool,
    },
}

impl GateRequest {
    pub(crate) fn precedent(&self, calls: &[GatedCall]) -> Precedent {
        let function = &self.question.function;
        let mut other_calls = 0;
        let mut was_denied = false;
        for earlier in calls.iter().filter(|call| call.function == *function) {
            // What the host runs for itself uses up no program's calls.
            if earlier.id != self.id && !earlier.id.starts_with("host/") {
                other_calls += 1;
            }
            if earlier.arguments != self.question.arguments {
                continue;
            }
            if let Some(answer) = &earlier.answer
                && earlier.id == self.id
            {
                return Precedent::Answered(answer.clone());
            }
            if earlier.was_cut_short && self.has_side_effects {
                let reason = "it began before the run was cut short, so its outcome is unknown; it is not repeated";
                return Precedent::Refused(reason.into());
            }
            was_denied |= earlier.decision.is_some_and(Decision::is_denial);
        }
        if other_calls >= self.max_calls {
            return Precedent::Refused(format!(
                "{function} is over its limit of {} calls a run",
                self.max_calls
            ));
        }
        Precedent::Undecided { was_denied }
    }

    /// None where a person must decide.
    pub(crate) fn decision(&self, was_denied: bool, dry_run: bool) -> Option<Decision> {
        if dry_run && self.has_side_effects {
            return Some(Decision::DryRun);
        }
        if was_denied {
            return Some(Decision::DeniedBefore);
        }
        match self.policy {
            Policy::Allow => Some(Decision::Allowed),
            Policy::Deny => Some(Decision::DeniedBySettings),
            Policy::Ask if self.is_approved => Some(Decision::Approved),
            Policy::Ask => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    fn request(policy: Policy) -> GateRequest {
        let question = Question {
            pr: "o/r#1".into(),
            function: "labels.add".into(),
            arguments: json!("bug"),
            details: vec![],
        };
        GateRequest {
            id: "primary/1/1".into(),
            question,
            policy,
            remedy: String::new(),
            max_calls: 2,
            has_side_effects: true,
            is_approved: false,
            arbiter: None,
        }
    }

    fn call(id: &str, label: &str, decision: Decision) -> GatedCall {
        GatedCall {
            decision: Some(decision),
            ..GatedCall::new(id, "labels.add", &json!(label))
        }
    }

    const NEW: Precedent = Precedent::Undecided { was_denied: false };

    #[test]
    fn the_policy_decides_and_only_ask_needs_a_person() {
        let decisions = [Policy::Allow, Policy::Deny, Policy::Ask]
            .map(|policy| request(policy).decision(false, false));
        assert_eq!(
            decisions,
            [
                Some(Decision::Allowed),
                Some(Decision::DeniedBySettings),
                None
            ]
        );
    }

    #[test]
    fn a_dry_run_holds_back_only_side_effects() {
        assert_eq!(
            request(Policy::Allow).decision(false, true),
            Some(Decision::DryRun)
        );
        let harmless = GateRequest {
            has_side_effects: false,
            ..request(Policy::Allow)
        };
        assert_eq!(harmless.decision(false, true), Some(Decision::Allowed));
    }

    #[test]
    fn a_denial_holds_for_the_same_arguments_and_an_approval_for_one_call() {
        let precedent =
            |label, decision| request(Policy::Ask).precedent(&[call("cold/1/1", label, decision)]);
        assert_eq!(
            precedent("bug", Decision::DeniedByOperator),
            Precedent::Undecided { was_denied: true }
        );
        assert_eq!(
            request(Policy::Ask).decision(true, false),
            Some(Decision::DeniedBefore)
        );
        assert_eq!(precedent("docs", Decision::DeniedByOperator), NEW);
        assert_eq!(precedent("bug", Decision::Approved), NEW);
        assert_eq!(precedent("bug", Decision::Interrupted), NEW);
    }

    #[test]
    fn a_resumed_call_gets_its_stored_answer() {
        let answered = |id| {
            [GatedCall {
                answer: Some(json!({"ok": 1})),
                ..call(id, "bug", Decision::Approved)
            }]
        };
        assert_eq!(
            request(Policy::Ask).precedent(&answered("primary/1/1")),
            Precedent::Answered(json!({"ok": 1}))
        );
        assert_eq!(
            request(Policy::Ask).precedent(&answered("primary/1/2")),
            NEW
        );
    }

    #[test]
    fn a_side_effect_that_may_have_happened_is_not_repeated() {
        let calls = [GatedCall {
            was_cut_short: true,
            ..call("primary/1/1", "bug", Decision::Allowed)
        }];
        assert!(
            matches!(request(Policy::Allow).precedent(&calls), Precedent::Refused(why) if why.contains("unknown"))
        );
        assert_eq!(
            GateRequest {
                has_side_effects: false,
                ..request(Policy::Allow)
            }
            .precedent(&calls),
            NEW
        );
    }

    #[test]
    fn denied_calls_count_towards_the_limit() {
        let calls = [
            call("cold/1/1", "a", Decision::Allowed),
            call("cold/1/2", "b", Decision::DeniedBySettings),
        ];
        assert_eq!(request(Policy::Allow).precedent(&calls[..1]), NEW);
        assert!(
            matches!(request(Policy::Allow).precedent(&calls), Precedent::Refused(why) if why.contains("limit of 2"))
        );
    }
}
