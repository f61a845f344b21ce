//! Exact text or a regular expression, in all files, a page at a time.

use super::lookup::{MAX_LOOKUP_TIME, reading_order};
use super::{Symbols, source};
use crate::adapters::git::ObjectId;
use crate::domain::change::pull_request::Revision;
use crate::domain::change::search::{Hit, Hits, TextQuery};
use crate::domain::policy::path_filter::PathFilter;
use anyhow::{Context, Result};
use memchr::{memchr, memchr_iter, memrchr};
use regex::bytes::Regex;
use std::ops::Range;
use std::time::Instant;

const PAGE: usize = 50;
const MAX_CONTEXT: u32 = 20;
const OUT_OF_TIME: &str = "the search ran out of time; narrow its pattern or its paths";

/// What a search looks for.
struct Pattern {
    regex: Regex,
    /// A regular expression matches within a line. Exact text may span lines.
    is_within_a_line: bool,
}

/// A file that holds the pattern.
struct MatchingFile<'a> {
    path: &'a str,
    id: ObjectId,
    /// How many of its lines match.
    count: usize,
}

impl Symbols<'_> {
    /// One page of hits, those near the change first. The outer error is the host's own; the inner one is for the guest.
    pub fn search(&self, query: &TextQuery, at: Revision) -> Result<Result<Hits, String>> {
        let (pattern, filter) = match self.subject.snapshot.tree(at).and_then(|_| compile(query)) {
            Ok(compiled) => compiled,
            Err(problem) => return Ok(Err(problem)),
        };
        let Some(mut files) = self.matching_files(&pattern, |path| filter.takes(path), at)? else {
            return Ok(Err(OUT_OF_TIME.into()));
        };
        let near = self.near_paths();
        files.sort_by_cached_key(|file| reading_order(file.path, &near));

        let page = query.page.max(1);
        let end = page as usize * PAGE;
        let context = query.context.min(MAX_CONTEXT) as usize;
        let total: usize = files.iter().map(|file| file.count).sum();
        Ok(Ok(Hits {
            hits: self.hits_in(&files, &pattern, end - PAGE..end, context)?,
            total: total.try_into().unwrap_or(u32::MAX),
            next_page: (total > end).then(|| page + 1),
        }))
    }

    /// The first `limit` lines that match, by path, and how many do. `paths` chooses the files.
    pub fn matching_lines(
        &self,
        regex: Regex,
        paths: &Regex,
        at: Revision,
        limit: usize,
    ) -> Result<(Vec<Hit>, usize)> {
        let pattern = Pattern {
            regex,
            is_within_a_line: true,
        };
        let files = self
            .matching_files(&pattern, |path| paths.is_match(path.as_bytes()), at)?
            .context(OUT_OF_TIME)?;
        let total = files.iter().map(|file| file.count).sum();
        Ok((self.hits_in(&files, &pattern, 0..limit, 0)?, total))
    }

    /// The files that hold the pattern, by path. None where the time ran out.
    fn matching_files(
        &self,
        pattern: &Pattern,
        takes_path: impl Fn(&str) -> bool + Sync,
        at: Revision,
    ) -> Result<Option<Vec<MatchingFile<'_>>>> {
        let started = Instant::now();
        let in_time = || started.elapsed() < MAX_LOOKUP_TIME;
        let files = self.corpus.scan(at, |path, id, text| {
            if !takes_path(path) || !in_time() {
                return None;
            }
            let count = first_on_each_line(pattern, text)
                .take_while(|_| in_time())
                .count();
            (count > 0).then_some(MatchingFile { path, id, count })
        })?;
        Ok(in_time().then_some(files))
    }

    /// The hits whose numbers are `wanted`, counted from 0 through all these files.
    fn hits_in(
        &self,
        files: &[MatchingFile],
        pattern: &Pattern,
        wanted: Range<usize>,
        context: usize,
    ) -> Result<Vec<Hit>> {
        let mut to_skip = wanted.start;
        let mut hits = Vec::new();
        for file in files {
            if to_skip < file.count && hits.len() < wanted.len() {
                let text = self.corpus.text(file.id)?.unwrap_or_default();
                let offsets = first_on_each_line(pattern, &text)
                    .skip(to_skip)
                    .take(wanted.len() - hits.len());
                hits.extend(offsets.map(|offset| hit_at(file.path, &text, offset, context)));
            }
            to_skip = to_skip.saturating_sub(file.count);
        }
        Ok(hits)
    }
}

fn compile(query: &TextQuery) -> Result<(Pattern, PathFilter), String> {
    let pattern = Pattern {
        regex: query.regex()?,
        is_within_a_line: query.is_regex,
    };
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
    Ok((pattern, PathFilter::new(&included, &excluded)?))
}

/// The offset of the first match on each line that has one.
fn first_on_each_line<'t>(
    pattern: &'t Pattern,
    text: &'t [u8],
) -> impl Iterator<Item = usize> + 't {
    let regex = &pattern.regex;
    // Most files hold no match at all, and one search says so.
    let mut from = if pattern.is_within_a_line && !regex.is_match(text) {
        text.len()
    } else {
        0
    };
    let end_of_line =
        |offset: usize| memchr(b'\n', &text[offset..]).map_or(text.len(), |end| offset + end + 1);
    std::iter::from_fn(move || {
        while from < text.len() {
            let found = if pattern.is_within_a_line {
                let line = &text[from..end_of_line(from)];
                let line = line.strip_suffix(b"\n").unwrap_or(line);
                regex
                    .find(line.strip_suffix(b"\r").unwrap_or(line))
                    .map(|found| from + found.start())
            } else {
                Some(regex.find_at(text, from)?.start())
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
