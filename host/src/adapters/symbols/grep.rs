//! The lines that match a regular expression.

use super::lookup::{MAX_LOOKUP_TIME, MAX_USES};
use super::{Symbols, source};
use crate::domain::change::pull_request::Revision;
use crate::domain::change::symbol::Mention;
use anyhow::{Result, ensure};
use regex::bytes::Regex;
use std::time::Instant;

impl Symbols<'_> {
    /// The first matches, and the number of all.
    pub fn find_text(
        &self,
        pattern: &Regex,
        paths: &Regex,
        at: Revision,
    ) -> Result<(Vec<Mention>, usize)> {
        let started = Instant::now();
        let in_time = || started.elapsed() < MAX_LOOKUP_TIME;
        let matches = |path: &str, text: &[u8], kept: usize| {
            let lines = text
                .split_inclusive(|&byte| byte == b'\n')
                .zip(1..)
                .take_while(|(_, number)| number % 256 != 1 || in_time());
            let mut hits = lines.filter_map(|(line, number)| {
                Some((line, number, pattern.find(line.trim_ascii_end())?.start()))
            });
            let mention = |(text, line, offset)| Mention {
                path: path.into(),
                line,
                text: source::line_at(text, offset),
            };
            let first: Vec<_> = hits.by_ref().take(kept).map(mention).collect();
            let total = first.len() + hits.count();
            (first, total)
        };
        let counted = self.corpus.scan(at, |path, id, text| {
            if !paths.is_match(path.as_bytes()) {
                return None;
            }
            let (_, count) = matches(path, text, 0);
            if count > 0 {
                Some((path, id, count))
            } else {
                None
            }
        })?;
        let mut lines = Vec::new();
        for (path, id, _) in &counted {
            if lines.len() < MAX_USES {
                lines.extend(
                    matches(
                        path,
                        &self.corpus.text(*id)?.unwrap_or_default(),
                        MAX_USES - lines.len(),
                    )
                    .0,
                );
            }
        }
        ensure!(
            in_time(),
            "the search ran out of time; narrow its pattern or its paths"
        );
        Ok((lines, counted.iter().map(|(.., count)| count).sum()))
    }
}
