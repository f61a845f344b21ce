//! The blast radius: which definitions the diff touches, and how widely their names are used.

use super::languages::Language;
use super::query::is_word_byte;
use super::{Symbols, is_test};
use crate::domain::change::diff;
use crate::domain::change::pull_request::{ChangedFile, Revision};
use crate::domain::change::symbol::TouchedDefinition;
use anyhow::Result;
use rayon::prelude::*;

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

impl Symbols<'_> {
    /// For these changed files, the most used first. It also leaves the head's text in memory for the lookups that follow.
    pub fn blast_radius(&self, files: &[&ChangedFile]) -> Result<Vec<TouchedDefinition>> {
        let by_file: Vec<_> = files
            .par_iter()
            .map(|file| self.touched_in(file))
            .collect::<Result<_>>()?;
        let touched: Vec<_> = by_file.into_iter().flatten().collect();
        let names: HashMap<&[u8], ()> = touched
            .iter()
            .map(|(name, _)| (name.as_bytes(), ()))
            .collect();
        // Most words fail this test, which is far cheaper than a hash.
        let mut is_candidate = vec![false; 1 << 16];
        let fingerprint = |word: &[u8]| {
            word.first()
                .map_or(0, |&first| (usize::from(first) << 8) | (word.len() & 0xff))
        };
        names
            .keys()
            .for_each(|name| is_candidate[fingerprint(name)] = true);

        let counts = self.corpus.scan(Revision::Head, |path, _, text| {
            let mut lines_with: HashMap<&[u8], (usize, usize)> = HashMap::new();
            for (line, number) in text
                .split(|&byte| byte == b'\n')
                .zip(1..)
                .take_while(|_| !names.is_empty())
            {
                let words = line
                    .split(|&byte| !is_word_byte(byte))
                    .filter(|word| is_candidate[fingerprint(word)]);
                for (name, ()) in words.filter_map(|word| names.get_key_value(word)) {
                    let (count, last) = lines_with.entry(name).or_default();
                    (*count, *last) = (*count + usize::from(*last != number), number);
                }
            }
            Some((path, lines_with))
        })?;
        let mut totals: HashMap<(&[u8], bool), usize> = HashMap::new();
        for (path, lines_with) in &counts {
            lines_with.iter().for_each(|(name, (count, _))| {
                *totals.entry((name, is_test(path))).or_default() += count
            });
        }
        let counts: HashMap<_, _> = counts.into_iter().collect();
        let mut counted: Vec<_> = touched
            .iter()
            .map(|(name, touched)| {
                let own = counts
                    .get(touched.path.as_str())
                    .and_then(|lines_with| lines_with.get(name.as_bytes()))
                    .map_or(0, |(count, _)| *count);
                let others = |in_tests| {
                    totals.get(&(name.as_bytes(), in_tests)).unwrap_or(&0)
                        - if is_test(&touched.path) == in_tests {
                            own
                        } else {
                            0
                        }
                };
                TouchedDefinition {
                    uses_elsewhere: others(false),
                    uses_in_tests: others(true),
                    ..touched.clone()
                }
            })
            .collect();
        counted.sort_by_key(|touched| Reverse(touched.uses_elsewhere));
        Ok(counted)
    }

    /// The innermost definition around each changed line, with its bare name.
    fn touched_in(&self, file: &ChangedFile) -> Result<Vec<(String, TouchedDefinition)>> {
        let Some(language) = Language::of(&file.path) else {
            return Ok(vec![]);
        };
        let mut touched = BTreeMap::new();
        let mut lines_at_head = HashMap::new();
        for (at, tree) in [
            (Revision::Head, &self.subject.snapshot.head),
            (Revision::Base, &self.subject.snapshot.base),
        ] {
            let Some(entry) = tree
                .get(file.path_at(at))
                .filter(|entry| entry.mode.is_file())
            else {
                continue;
            };
            let Some(text) = self.corpus.text(entry.id)? else {
                continue;
            };
            let Some(tags) = self.tags.tags(entry.id, language, &text)? else {
                continue;
            };
            let tags = tags.iter().filter(|tag| !tag.role.is_weak());
            let mut innermost = vec![
                None;
                tags.clone()
                    .map(|tag| tag.last_line as usize + 1)
                    .max()
                    .unwrap_or(0)
            ];
            // Tags come outermost first.
            for tag in tags {
                innermost[tag.first_line.min(tag.last_line) as usize..=tag.last_line as usize]
                    .fill(Some(tag));
                if at == Revision::Head {
                    lines_at_head.insert(tag.qualified_name(language), tag.line);
                }
            }
            let changed =
                diff::rows(&file.patch).filter(|row| row.old.is_none() || row.new.is_none());
            let lines = changed.filter_map(|row| {
                if at == Revision::Head {
                    row.new
                } else {
                    row.old
                }
            });
            for tag in lines.filter_map(|line| *innermost.get(line as usize)?) {
                let name = tag.qualified_name(language);
                let kept = if at == Revision::Head {
                    Some(tag.line)
                } else {
                    lines_at_head.get(&name).copied()
                };
                touched.entry(name).or_insert((
                    tag.name.clone(),
                    kept.unwrap_or(tag.line),
                    kept.is_none(),
                ));
            }
        }
        let uncounted = |(name, (bare, line, removed))| {
            (
                bare,
                TouchedDefinition {
                    name,
                    path: file.path.clone(),
                    line,
                    removed,
                    uses_elsewhere: 0,
                    uses_in_tests: 0,
                },
            )
        };
        Ok(touched.into_iter().map(uncounted).collect())
    }
}
