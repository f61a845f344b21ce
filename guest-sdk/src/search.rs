//! The two ways to use `find-definition` that print for a reader: a search for text, and a name with numbered source.

use crate::bindings::draftbox::review::api;
use crate::display::one_per_line;
use crate::prelude::*;
use std::fmt::{self, Display, Formatter};

pub use api::{Hit, Hits};

const SHOWN_DEFINITIONS: usize = 3;
const SHOWN_USES: usize = 30;

/// What [`search`] looks for. A plain string is text, exactly as written.
#[derive(Clone, Debug)]
pub struct Search {
    query: api::TextQuery,
    at: Revision,
}

impl Search {
    pub fn text(text: impl AsRef<str>) -> Self {
        let pattern = text.as_ref().into();
        let query = api::TextQuery {
            pattern,
            is_regex: false,
            ignore_case: false,
            paths: vec![],
            context: 0,
            page: 1,
        };
        Self {
            query,
            at: Revision::Head,
        }
    }

    /// In the syntax of the regex crate. `^` and `$` stand for the ends of a line.
    pub fn regex(pattern: impl AsRef<str>) -> Self {
        let mut search = Self::text(pattern);
        search.query.is_regex = true;
        search
    }

    /// A glob such as `*.rs`, `src/net` or `!tests`. Call it once for each.
    pub fn path(mut self, glob: impl AsRef<str>) -> Self {
        self.query.paths.push(glob.as_ref().into());
        self
    }

    pub fn context(mut self, lines: impl LineNumber) -> Self {
        self.query.context = lines.into_line();
        self
    }

    pub fn page(mut self, number: impl LineNumber) -> Self {
        self.query.page = number.into_line();
        self
    }

    pub fn ignore_case(mut self) -> Self {
        self.query.ignore_case = true;
        self
    }

    pub fn at(self, at: Revision) -> Self {
        Self { at, ..self }
    }

    pub fn at_base(self) -> Self {
        self.at(Revision::Base)
    }
}

impl<T: AsRef<str>> From<T> for Search {
    fn from(text: T) -> Self {
        Self::text(text)
    }
}

impl From<&Search> for Search {
    fn from(search: &Search) -> Self {
        search.clone()
    }
}

/// The lines of all files that match, a page at a time.
pub fn search(wanted: impl Into<Search>) -> Result<Hits, String> {
    let Search { query, at } = wanted.into();
    match api::find_definition(&api::Query::Text(query), at)? {
        api::Found::Hits(hits) => Ok(hits),
        api::Found::Symbol(_) => unreachable!("a text gives hits"),
    }
}

impl Display for Hit {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        if self.before.is_empty() && self.after.is_empty() {
            return write!(
                out,
                "{}:{}: {}",
                self.path,
                self.line,
                self.text.trim_start()
            );
        }
        write!(out, "{}:{}:", self.path, self.line)?;
        let lines = self.before.iter().chain([&self.text]).chain(&self.after);
        lines
            .zip(self.line - self.before.len() as u32..)
            .try_for_each(|(text, number)| write!(out, "\n{number} {text}"))
    }
}

impl Display for Hits {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        one_per_line(&self.hits, out)?;
        write!(out, "{} of {} matching lines", self.hits.len(), self.total)?;
        self.next_page
            .map_or(Ok(()), |page| write!(out, "; .page({page}) has more"))
    }
}

/// A [`Symbol`] that prints its definitions with line numbers.
#[derive(Clone, Debug)]
pub struct Lookup {
    symbol: Symbol,
    /// The function that reads more at the same revision.
    reader: &'static str,
}

pub fn lookup(name: impl AsRef<str>) -> Result<Lookup, String> {
    Ok(Lookup {
        symbol: find_definition(name)?,
        reader: "read_lines",
    })
}

pub fn lookup_base(name: impl AsRef<str>) -> Result<Lookup, String> {
    Ok(Lookup {
        symbol: find_base_definition(name)?,
        reader: "read_base_lines",
    })
}

impl std::ops::Deref for Lookup {
    type Target = Symbol;

    fn deref(&self) -> &Symbol {
        &self.symbol
    }
}

impl Lookup {
    fn write_source(&self, found: &Definition, out: &mut Formatter<'_>) -> fmt::Result {
        let mut lines: Vec<_> = found.source.split('\n').collect();
        // The source starts at the comment above the definition, so only its end has a known number.
        let cut_at = lines.last().and_then(|last| {
            last.strip_prefix("[cut: read lines ")?
                .split('-')
                .next()?
                .parse::<u32>()
                .ok()
        });
        lines.truncate(lines.len() - usize::from(cut_at.is_some()));
        let first = cut_at
            .unwrap_or(found.last_line + 1)
            .saturating_sub(lines.len() as u32);
        lines
            .iter()
            .zip(first..)
            .try_for_each(|(text, number)| writeln!(out, "{number} {text}"))?;
        match cut_at {
            Some(next) => {
                writeln!(
                    out,
                    "[the rest: {}({:?}, {next}..={})]",
                    self.reader, found.path, found.last_line
                )
            }
            None => Ok(()),
        }
    }
}

impl Display for Lookup {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let parsed: Vec<_> = self
            .definitions
            .iter()
            .filter(|found| found.kind != MatchKind::Text)
            .collect();
        if parsed.is_empty() {
            writeln!(out, "No definition was found.")?;
        }
        for (index, found) in parsed.iter().enumerate() {
            let lines = LineRange {
                first: found.line,
                last: found.last_line,
            };
            writeln!(
                out,
                "{}:{lines} {} {}",
                found.path, found.kind, found.qualified_name
            )?;
            if index < SHOWN_DEFINITIONS {
                self.write_source(found, out)?;
            }
        }
        if !parsed.is_empty() && self.total_definitions as usize > parsed.len() {
            writeln!(out, "[{} in all; qualify the name]", self.total_definitions)?;
        }
        let shown = &self.uses[..self.uses.len().min(SHOWN_USES)];
        let more = if shown.len() < self.total_uses as usize {
            " (search has all, by pages)"
        } else {
            ""
        };
        writeln!(out, "{} of {} uses{more}:", shown.len(), self.total_uses)?;
        one_per_line(shown, out)
    }
}
