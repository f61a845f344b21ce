//! How a replay compares what a program does now with what its record holds.

use crate::util::text;
use regex::Regex;
use std::sync::LazyLock;

/// A field that version 0.3.0 of the WIT added, while it is unset, as `{:?}` or JSON shows it.
static UNSET_NEW_FIELD: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#",\s+"?(test|builds-on|script)"?: (None|null)"#).unwrap());

#[derive(Clone, Copy)]
pub(crate) enum Comparison {
    Exact,
    /// For a program that ran against an earlier WIT, whose records had fewer fields to print.
    WithoutNewFields,
}

impl Comparison {
    pub(crate) fn first_difference(self, then: &str, now: &str) -> Option<String> {
        match self {
            Self::Exact => text::first_difference(then, now),
            Self::WithoutNewFields => text::first_difference(
                &UNSET_NEW_FIELD.replace_all(then, ""),
                &UNSET_NEW_FIELD.replace_all(now, ""),
            ),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_unset_new_field_is_passed_over_and_only_for_an_earlier_program() {
        for (then, now) in [
            (
                "Finding { evidence: [] }",
                "Finding { evidence: [], test: None }",
            ),
            (
                "    patch: None,\n}",
                "    patch: None,\n    builds-on: None,\n    script: None,\n}",
            ),
            (
                "  \"evidence\": []\n}",
                "  \"evidence\": [],\n  \"test\": null\n}",
            ),
        ] {
            assert_eq!(
                Comparison::WithoutNewFields.first_difference(then, now),
                None
            );
            assert!(Comparison::Exact.first_difference(then, now).is_some());
        }
        for now in ["{ a: 1, test: Some(\"t\") }", "{ a: 1, quote: None }"] {
            assert!(
                Comparison::WithoutNewFields
                    .first_difference("{ a: 1 }", now)
                    .is_some()
            );
        }
    }
}
