//! Where a name is defined and used: a text search first, then tree-sitter on the files that it hit.

mod blast;
mod c_family;
mod callers;
mod corpus;
mod definition;
mod jailed_parser;
mod languages;
mod lookup;
mod query;
mod search;
mod source;
mod statements;
mod structure;
mod syntax_rules;
mod tag_cache;
mod tags;
mod test_items;

pub use jailed_parser::{PARSE_COMMAND, serve_parser};
pub(crate) use query::parts as name_parts;

use super::git::Subject;
use crate::domain::change::path::is_test;
use crate::domain::change::pull_request::LineRange;
use crate::domain::proof::test_edit::TestItem;
use anyhow::Result;
use corpus::Corpus;
use languages::Language;
use serde::de::IgnoredAny;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use structure::Structure;
use tag_cache::TagCache;

/// Nothing is read until it is needed, and nothing twice.
pub struct Symbols<'a> {
    subject: &'a Subject,
    corpus: Corpus<'a>,
    tags: TagCache,
    closed: AtomicBool,
}

impl<'a> Symbols<'a> {
    pub fn new(subject: &'a Subject, cache: &Path) -> Self {
        Self {
            subject,
            corpus: Corpus::new(&subject.snapshot),
            tags: TagCache::new(cache),
            closed: false.into(),
        }
    }

    /// For a text that would stand at `path`. None where the host has no parser for it.
    pub fn syntax_errors(&self, path: &str, text: &str) -> Result<Option<usize>> {
        if path.ends_with(".json") || path.ends_with(".ipynb") {
            return Ok(Some(
                serde_json::from_str::<IgnoredAny>(text).is_err().into(),
            ));
        }
        if path.ends_with(".toml") {
            return Ok(Some(toml::from_str::<IgnoredAny>(text).is_err().into()));
        }
        if path.ends_with(".yml") || path.ends_with(".yaml") {
            return Ok(Some(
                saphyr_parser::Parser::new_from_str(text)
                    .any(|event| event.is_err())
                    .into(),
            ));
        }
        let Some(language) = Language::of(path) else {
            return Ok(None);
        };
        Ok(self
            .tags
            .parser
            .parse(language, text.as_bytes())?
            .map(|parsed| parsed.syntax_errors))
    }

    /// None where there is no parser for it, or the parser gives up.
    pub fn test_items(&self, path: &str, text: &str) -> Result<Option<Vec<TestItem>>> {
        Ok(self.structure(path, text)?.test_items)
    }

    pub(crate) fn structure(&self, path: &str, text: &str) -> Result<Structure> {
        let Some(language) = Language::of(path) else {
            return Ok(Structure::default());
        };
        let parsed = self.tags.parser.parse_in_full(language, text.as_bytes())?;
        Ok(parsed
            .map(|parsed| Structure::of(parsed, text))
            .unwrap_or_default())
    }

    /// The lines of each function in a file of the head, outermost first.
    pub fn functions_in(&self, path: &str) -> Result<Vec<LineRange>> {
        let (Some(language), Some(entry)) =
            (Language::of(path), self.subject.snapshot.head.get(path))
        else {
            return Ok(vec![]);
        };
        let Some(text) = self.corpus.text(entry.id)? else {
            return Ok(vec![]);
        };
        let tags = self
            .tags
            .tags(entry.id, language, &text)?
            .unwrap_or_default();
        // In JavaScript, a function is often a variable's value.
        let functions = tags.iter().filter(|tag| {
            matches!(
                tag.role,
                definition::Role::Function | definition::Role::Value
            )
        });
        Ok(functions
            .map(|tag| LineRange {
                first: tag.first_line,
                last: tag.last_line,
            })
            .collect())
    }

    /// Says that no answer is needed any more, so that a lookup under way parses nothing further.
    pub fn close(&self) {
        self.closed.store(true, Ordering::Relaxed);
    }

    pub fn is_closed(&self) -> bool {
        self.closed.load(Ordering::Relaxed)
    }
}
