//! Which files a branch's .gitattributes call generated or vendored.

use super::Files;
use crate::domain::change::path;
use gix_attributes::glob::pattern::Case;
use gix_attributes::glob::{Pattern, wildmatch};
use gix_attributes::{StateRef, parse};
use std::collections::HashMap;

const ATTRIBUTES: [&str; 2] = ["linguist-generated", "linguist-vendored"];

struct Rule {
    pattern: Pattern,
    attribute: &'static str,
    is_set: bool,
}

pub(crate) struct Attributes<'a> {
    files: Files<'a>,
    /// By folder.
    rules: HashMap<String, Vec<Rule>>,
}

impl<'a> Attributes<'a> {
    pub(crate) fn new(files: Files<'a>) -> Self {
        Self {
            files,
            rules: HashMap::new(),
        }
    }

    /// The nearest folder's last matching line decides, as in git.
    pub(crate) fn is_generated(&mut self, file: &str) -> bool {
        ATTRIBUTES.iter().any(|attribute| {
            let in_folder = |folder: &str| {
                let rules = self
                    .rules
                    .entry(folder.into())
                    .or_insert_with(|| rules_in(self.files, folder));
                let relative = path::within(folder, file)?;
                let (name_start, mode) = (
                    relative.rfind('/').map(|slash| slash + 1),
                    wildmatch::Mode::NO_MATCH_SLASH_LITERAL,
                );
                let fits = |rule: &&Rule| {
                    rule.pattern.matches_repo_relative_path(
                        relative.into(),
                        name_start,
                        Some(false),
                        Case::Sensitive,
                        mode,
                    )
                };
                rules
                    .iter()
                    .filter(|rule| rule.attribute == *attribute)
                    .rfind(fits)
                    .map(|rule| rule.is_set)
            };
            path::folders_above(file).find_map(in_folder) == Some(true)
        })
    }
}

fn rules_in(files: Files, folder: &str) -> Vec<Rule> {
    let (text, mut rules) = (
        files.settings(folder, ".gitattributes").unwrap_or_default(),
        Vec::new(),
    );
    for (kind, assignments, _) in parse(text.as_bytes()).flatten() {
        let parse::Kind::Pattern(pattern) = kind else {
            continue;
        };
        for assignment in assignments.flatten() {
            let Some(attribute) = ATTRIBUTES
                .into_iter()
                .find(|name| *name == assignment.name.as_str())
            else {
                continue;
            };
            let is_set = match assignment.state {
                StateRef::Set => true,
                StateRef::Value(value) => value.as_bstr() != "false",
                StateRef::Unset | StateRef::Unspecified => false,
            };
            rules.push(Rule {
                pattern: pattern.clone(),
                attribute,
                is_set,
            });
        }
    }
    rules
}
