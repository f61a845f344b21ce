//! The unchanged callers of what a diff touches. Uses go by the bare name, so only a specific name counts.

use super::languages::Language;
use super::{Symbols, is_test, query};
use crate::domain::change::diff;
use crate::domain::change::pull_request::Revision;
use crate::domain::change::symbol::{Callers, MatchKind, Mention, TouchedDefinition};
use anyhow::Result;
use std::collections::{HashMap, HashSet};

const MAX_NAMES: usize = 20;
/// A name on more lines is a common word, or has more callers than a list can help with.
const MAX_USES: usize = 150;
const SHOWN_IN_CODE: usize = 8;
const SHOWN_IN_TESTS: usize = 2;
const NO_CALL_STARTS: [&str; 9] = [
    "//", "#", "*", "/*", "use ", "pub use ", "import ", "from ", ">>>",
];

impl Symbols<'_> {
    pub fn unchanged_callers(&self, touched: &[TouchedDefinition]) -> Result<Vec<Callers>> {
        let mut added_lines = HashMap::<String, HashSet<u32>>::new();
        let mut is_added = |mention: &Mention| {
            let Some(file) = self.subject.pr.file(&mention.path) else {
                return false;
            };
            let of_file = || {
                diff::rows(&file.patch)
                    .filter(|row| row.old.is_none())
                    .filter_map(|row| row.new)
                    .collect()
            };
            added_lines
                .entry(file.path.clone())
                .or_insert_with(of_file)
                .contains(&mention.line)
        };
        let is_worth_it = |touched: &&TouchedDefinition| {
            !is_test(&touched.path)
                && touched.uses_elsewhere <= MAX_USES
                && is_specific(&query::parts(&touched.name))
        };
        let mut all = Vec::new();
        for touched in touched.iter().filter(is_worth_it).take(MAX_NAMES) {
            let parts = query::parts(&touched.name);
            let name = &parts[parts.len() - 1];
            let Ok(symbol) = self.find(name, Revision::Head)? else {
                continue;
            };
            if symbol
                .definitions
                .iter()
                .filter(|found| found.kind == MatchKind::Definition)
                .count()
                > usize::from(!touched.removed)
            {
                continue;
            }
            let is_a_call = |mention: &Mention| {
                // `x.parse()` is no call of a free function of so plain a name.
                let is_anothers = !is_compound(name)
                    && mention.text.contains(&format!(".{name}"))
                    && parts.len() == 1;
                Language::of(&mention.path).is_some()
                    && !is_anothers
                    && !NO_CALL_STARTS
                        .iter()
                        .any(|start| mention.text.starts_with(start))
            };
            let calls = symbol
                .uses
                .into_iter()
                .filter(|mention| is_a_call(mention) && !is_added(mention));
            let (in_tests, in_code): (Vec<_>, Vec<_>) =
                calls.partition(|mention| is_test(&mention.path));
            let total = in_tests.len() + in_code.len();
            if total > 0 {
                let first = in_code
                    .into_iter()
                    .take(SHOWN_IN_CODE)
                    .chain(in_tests.into_iter().take(SHOWN_IN_TESTS))
                    .collect();
                all.push(Callers {
                    name: touched.name.clone(),
                    removed: touched.removed,
                    first,
                    total,
                });
            }
        }
        Ok(all)
    }
}

/// Of several words, or long.
fn is_compound(name: &str) -> bool {
    let name = name.trim_matches('_');
    name.len() >= 9 || name.contains('_') || name.chars().skip(1).any(char::is_uppercase)
}

/// A method such as `push` shares its name with the standard library's, which the repository does not show.
fn is_specific(parts: &[String]) -> bool {
    match parts {
        [free] => free.len() >= 4 && free != "main",
        [.., method] => is_compound(method) && !method.starts_with("__"),
        [] => false,
    }
}
