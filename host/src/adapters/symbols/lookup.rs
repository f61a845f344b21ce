//! One lookup: search, parse what could hold a definition, and rank.

use super::definition::Tag;
use super::languages::Language;
use super::query::{Hit, Query, Use, is_word_byte};
use super::{Symbols, c_family, is_test, source};
use crate::adapters::git::ObjectId;
use crate::domain::change::path::file_name::{Purpose, purpose_of};
use crate::domain::change::pull_request::Revision;
use crate::domain::change::symbol::{Definition, MatchKind, Mention, Symbol};
use anyhow::Result;
use std::cmp::Reverse;
use std::collections::HashSet;
use std::time::{Duration, Instant};

const MAX_DEFINITIONS: usize = 20;
pub(crate) const MAX_USES: usize = 200;
/// After this, the files that are left give text matches.
pub(crate) const MAX_LOOKUP_TIME: Duration = Duration::from_secs(20);

struct FileHits<'a> {
    path: &'a str,
    id: ObjectId,
    /// None where the file was not parsed.
    language: Option<Language>,
    tags: Vec<Tag>,
    /// Those that spell the query's qualifier.
    qualified_uses: Uses,
    uses: Uses,
    holds_qualifiers: bool,
}

#[derive(Default)]
struct Uses {
    first: Vec<Hit>,
    total: usize,
}

impl Uses {
    fn add(&mut self, hit: Hit) {
        self.total += 1;
        if self.first.len() < MAX_USES {
            self.first.push(hit);
        }
    }
}

impl<'a> Symbols<'a> {
    /// The outer error is the host's own; the inner one is an answer for the guest.
    pub fn find(&self, typed: &str, at: Revision) -> Result<Result<Symbol, String>> {
        let query = match self.subject.snapshot.tree(at).and(Query::parse(typed)) {
            Ok(query) => query,
            Err(problem) => return Ok(Err(problem)),
        };
        let started = Instant::now();
        let files = self.corpus.scan(at, |path, id, text| {
            self.look(&query, path, id, text, started).transpose()
        })?;
        let mut files: Vec<_> = files.into_iter().collect::<Result<_>>()?;
        let near = self.near_paths();
        files.sort_by_cached_key(|file| {
            (
                !file.holds_qualifiers,
                Reverse(nearness(file.path, &near)),
                file.language.is_none(),
                is_test(file.path) || file.path.split('/').any(|folder| folder == "docs"),
            )
        });

        let mut tags: Vec<_> = files
            .iter()
            .flat_map(|file| file.tags.iter().map(move |tag| (file, tag)))
            .collect();
        // A file's name can stand in for a qualifier, but not where a real scope has that name.
        let is_in_scope = |tag: &Tag| query.fits("", &tag.scope);
        if tags.iter().any(|(_, tag)| is_in_scope(tag)) {
            tags.retain(|(_, tag)| is_in_scope(tag));
        }
        tags.sort_by_key(|(file, tag)| (tag.rank(file.path), tag.scope.last() == Some(&tag.name)));
        // With no such definition, nothing says that a bare use is of this name.
        let bare = files
            .iter()
            .filter(|_| query.qualifiers.is_empty() || !tags.is_empty())
            .map(|file| (file, &file.uses));
        let uses: Vec<_> = files
            .iter()
            .map(|file| (file, &file.qualified_uses))
            .chain(bare)
            .collect();
        let mut symbol = Symbol {
            definitions: tags
                .iter()
                .take(MAX_DEFINITIONS)
                .map(|(file, tag)| self.definition(file, tag))
                .collect::<Result<_>>()?,
            total_definitions: tags.len(),
            uses: self.mentions(&uses, MAX_USES)?,
            total_uses: uses.iter().map(|(_, uses)| uses.total).sum(),
        };
        if tags.is_empty() {
            let is_unparsed_code = |file: &&FileHits| {
                file.language.is_none()
                    && file.holds_qualifiers
                    && purpose_of(file.path) == Purpose::Code
            };
            let unparsed: Vec<_> = files
                .iter()
                .filter(is_unparsed_code)
                .flat_map(|file| [(file, &file.qualified_uses), (file, &file.uses)])
                .collect();
            symbol.total_definitions = unparsed.iter().map(|(_, uses)| uses.total).sum();
            let as_text = |Mention { path, line, text }| Definition {
                path,
                line,
                last_line: line,
                qualified_name: query.name.clone(),
                kind: MatchKind::Text,
                source: text,
            };
            symbol.definitions = self
                .mentions(&unparsed, MAX_DEFINITIONS)?
                .into_iter()
                .map(as_text)
                .collect();
        }
        Ok(Ok(symbol))
    }

    fn look(
        &self,
        query: &Query,
        path: &'a str,
        id: ObjectId,
        text: &[u8],
        started: Instant,
    ) -> Result<Option<FileHits<'a>>> {
        let mut uses = query.hits(text);
        if uses.is_empty() {
            return Ok(None);
        }
        let holds_qualifiers = query.may_be_in(path, text);
        let may_parse = started.elapsed() < MAX_LOOKUP_TIME && !self.is_closed();
        let mut language = if may_parse { Language::of(path) } else { None };
        let mut tags = Vec::new();
        if let Some(known) = language
            && holds_qualifiers
            && uses.iter().any(|hit| may_define(known, text, hit))
        {
            match self.tags.tags(id, known, text)? {
                Some(all) => tags.extend(all.iter().filter(|tag| tag.name == query.name).cloned()),
                None => {
                    if known.is_c_family() {
                        c_family::add_missed(text, &mut tags);
                        tags.retain(|tag| tag.name == query.name);
                    }
                    language = None;
                }
            }
        }
        let defining: HashSet<_> = tags
            .iter()
            .filter(|tag| !tag.role.is_weak())
            .map(|tag| tag.line)
            .collect();
        uses.retain(|hit| !defining.contains(&hit.line));
        tags.retain(|tag| query.fits(path, &tag.scope));
        let mut file = FileHits {
            path,
            id,
            language,
            tags,
            qualified_uses: Uses::default(),
            uses: Uses::default(),
            holds_qualifiers,
        };
        for hit in uses {
            match query.use_at(text, &hit) {
                Use::Qualified => file.qualified_uses.add(hit),
                Use::Member => file.uses.add(hit),
                Use::Bare if holds_qualifiers => file.uses.add(hit),
                Use::Bare | Use::OfAnother => {}
            }
        }
        Ok(Some(file))
    }

    /// The changed files, and every folder above one.
    pub(super) fn near_paths(&self) -> HashSet<&str> {
        self.subject
            .pr
            .files
            .iter()
            .flat_map(|file| prefixes(&file.path))
            .collect()
    }

    fn definition(&self, file: &FileHits, tag: &Tag) -> Result<Definition> {
        let text = self.corpus.text(file.id)?.unwrap_or_default();
        let language = file.language.unwrap_or(Language::C);
        Ok(Definition {
            path: file.path.into(),
            line: tag.line,
            last_line: tag.last_line,
            qualified_name: tag.qualified_name(language),
            kind: if tag.role.is_declaration() {
                MatchKind::Declaration
            } else {
                MatchKind::Definition
            },
            source: source::of_tag(&text, tag, language),
        })
    }

    fn mentions(&self, files: &[(&FileHits, &Uses)], limit: usize) -> Result<Vec<Mention>> {
        let mut mentions = Vec::new();
        for (file, uses) in files.iter().filter(|(_, uses)| uses.total > 0).take(limit) {
            let text = self.corpus.text(file.id)?.unwrap_or_default();
            let room = limit - mentions.len();
            let mention = |hit: &Hit| Mention {
                path: file.path.into(),
                line: hit.line,
                text: source::line_at(&text, hit.offset),
            };
            mentions.extend(uses.first.iter().take(room).map(mention));
        }
        Ok(mentions)
    }
}

/// Spares the parser a C or C++ file in which the name is only a member's, or a word of a comment.
fn may_define(language: Language, text: &[u8], hit: &Hit) -> bool {
    let before = &text[hit.offset.saturating_sub(200)..hit.offset];
    let before = before
        .rsplit(|&byte| byte == b'\n')
        .next()
        .unwrap_or_default()
        .trim_ascii_start();
    let holds = |part: &str| memchr::memmem::find(before, part.as_bytes()).is_some();
    let after = &text[hit.offset..text.len().min(hit.offset + 320)];
    let after = &after[after.iter().take_while(|&&byte| is_word_byte(byte)).count()..];
    let is_specifier = [" final", " alignas", " asm"]
        .iter()
        .any(|word| after.starts_with(word.as_bytes()));
    let is_prose = matches!(after, [b' ', b'a'..=b'z', ..])
        && !is_specifier
        && !holds("#")
        && !text[hit.offset..].starts_with(b"operator");
    let is_comment = holds("//") && !holds("\"") && !holds("*/");
    !language.is_c_family()
        || !(before.ends_with(b".") || before.ends_with(b"->") || is_comment || is_prose)
}

/// Code before tests and docs, and within each the files nearest to the change.
pub(super) fn reading_order(path: &str, near: &HashSet<&str>) -> (Purpose, Reverse<usize>) {
    (purpose_of(path), Reverse(nearness(path, near)))
}

fn prefixes(path: &str) -> impl Iterator<Item = &str> {
    path.match_indices('/')
        .map(|(end, _)| &path[..end])
        .chain([path])
}

fn nearness(path: &str, near: &HashSet<&str>) -> usize {
    if near.contains(path) {
        usize::MAX
    } else {
        prefixes(path)
            .take_while(|prefix| near.contains(prefix))
            .count()
    }
}
