//! Exact text or a regular expression, in all files, a page at a time.

use super::lookup::MAX_LOOKUP_TIME;
use super::{Symbols, source};
use crate::domain::change::pull_request::Revision;
use crate::domain::change::search::{Hit, Hits, TextQuery};
use crate::domain::policy::path_filter::PathFilter;
use anyhow::Result;
use memchr::{memchr, memchr_iter, memrchr};
use regex::bytes::{Regex, RegexBuilder};
use std::time::Instant;

const PAGE: usize = 50;
const MAX_PATTERN_BYTES: usize = 1000;
const MAX_CONTEXT: u32 = 20;

impl Symbols<'_> {
    /// The outer error is the host's own; the inner one is an answer for the guest.
    pub fn search(&self, query: &TextQuery, at: Revision) -> Result<Result<Hits, String>> {
        let (pattern, filter) = match self.subject.snapshot.tree(at).and_then(|_| compile(query)) {
            Ok(compiled) => compiled,
            Err(problem) => return Ok(Err(problem)),
        };
        let started = Instant::now();
        let in_time = || started.elapsed() < MAX_LOOKUP_TIME;
        let mut files = self.corpus.scan(at, |path, id, text| {
            let count = if filter.takes(path) && in_time() {
                first_on_each_line(&pattern, query.is_regex, text)
                    .take_while(|_| in_time())
                    .count()
            } else {
                0
            };
            (count > 0).then_some((path, id, count))
        })?;
        if !in_time() {
            return Ok(Err(
                "the search ran out of time; narrow its pattern or its paths".into(),
            ));
        }
        let near = self.near_paths();
        files.sort_by_cached_key(|(path, ..)| super::lookup::reading_order(path, &near));

        let (page, total) = (
            query.page.max(1),
            files.iter().map(|(.., count)| count).sum::<usize>(),
        );
        let (mut to_skip, mut hits) = ((page as usize - 1) * PAGE, Vec::new());
        for (path, id, count) in files {
            if to_skip < count && hits.len() < PAGE {
                let text = self.corpus.text(id)?.unwrap_or_default();
                let offsets = first_on_each_line(&pattern, query.is_regex, &text)
                    .skip(to_skip)
                    .take(PAGE - hits.len());
                hits.extend(offsets.map(|offset| {
                    hit_at(path, &text, offset, query.context.min(MAX_CONTEXT) as usize)
                }));
            }
            to_skip = to_skip.saturating_sub(count);
        }
        let next_page = (total > page as usize * PAGE).then(|| page + 1);
        Ok(Ok(Hits {
            hits,
            total: total.try_into().unwrap_or(u32::MAX),
            next_page,
        }))
    }
}

fn compile(query: &TextQuery) -> Result<(Regex, PathFilter), String> {
    if query.pattern.is_empty() || query.pattern.len() > MAX_PATTERN_BYTES {
        return Err(format!("give a text of 1 to {MAX_PATTERN_BYTES} bytes"));
    }
    let source = if query.is_regex {
        query.pattern.clone()
    } else {
        regex::escape(&query.pattern)
    };
    let pattern = RegexBuilder::new(&source)
        .case_insensitive(query.ignore_case)
        .multi_line(true)
        .crlf(true)
        .size_limit(2 << 20)
        .build();
    let excluded: Vec<_> = query
        .paths
        .iter()
        .filter_map(|glob| glob.strip_prefix('!'))
        .collect();
    let included: Vec<_> = query
        .paths
        .iter()
        .filter(|glob| !glob.starts_with('!'))
        .collect();
    Ok((
        pattern.map_err(|error| error.to_string())?,
        PathFilter::new(&included, &excluded)?,
    ))
}

/// A regular expression matches within a line. Exact text may span lines.
fn first_on_each_line<'t>(
    pattern: &'t Regex,
    is_regex: bool,
    text: &'t [u8],
) -> impl Iterator<Item = usize> + 't {
    // Most files hold no match at all, and one search says so.
    let mut from = if is_regex && !pattern.is_match(text) {
        text.len()
    } else {
        0
    };
    let end_of_line =
        |offset: usize| memchr(b'\n', &text[offset..]).map_or(text.len(), |end| offset + end + 1);
    std::iter::from_fn(move || {
        while from < text.len() {
            let found = if is_regex {
                let line = &text[from..end_of_line(from)];
                let line = line.strip_suffix(b"\n").unwrap_or(line);
                pattern
                    .find(line.strip_suffix(b"\r").unwrap_or(line))
                    .map(|found| from + found.start())
            } else {
                Some(pattern.find_at(text, from)?.start())
            };
            from = end_of_line(found.unwrap_or(from));
            if found.is_some() {
                return found;
            }
        }
        None
    })
}

fn hit_at(path: &str, text: &[u8], offset: usize, context: usize) -> Hit {
    let start = memrchr(b'\n', &text[..offset]).map_or(0, |end| end + 1);
    let mut before: Vec<_> = text[..start]
        .split_inclusive(|byte| *byte == b'\n')
        .rev()
        .take(context)
        .map(source::shortened)
        .collect();
    before.reverse();
    let mut lines = text[start..]
        .split_inclusive(|byte| *byte == b'\n')
        .map(source::shortened);
    let own = lines.next().unwrap_or_default();
    Hit {
        path: path.into(),
        line: memchr_iter(b'\n', &text[..start]).count() as u32 + 1,
        // Of a very long line, the part that matched.
        text: if offset - start > 160 {
            source::line_at(text, offset)
        } else {
            own
        },
        before,
        after: lines.take(context).collect(),
    }
}
