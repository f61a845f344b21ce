//! Tests that share a name within one run.

use super::observation::Case;
use std::collections::HashMap;

const IN_SUITE: &str = " (in ";

/// Tells namesakes apart. Else one test could fail in one run, and its namesake pass in another.
pub(crate) fn with_unique_names(mut cases: Vec<Case>) -> Vec<Case> {
    let mut counts = HashMap::<String, usize>::new();
    for case in &cases {
        *counts.entry(case.name.clone()).or_default() += 1;
    }
    let mut seen = HashMap::<_, usize>::new();
    for case in cases.iter_mut().filter(|case| counts[&case.name] > 1) {
        let number = seen
            .entry((case.name.clone(), case.suite.clone()))
            .or_default();
        *number += 1;
        case.name += &if case.suite.is_empty() {
            format!(" (number {number})")
        } else {
            format!("{IN_SUITE}{})", case.suite)
        };
    }
    cases
}

/// The name by which a runner knows a test that [`with_unique_names`] has named.
pub(crate) fn runners_name(test: &str) -> &str {
    test.split(IN_SUITE).next().unwrap_or_default()
}
