//! What a program asks for, and the lines that hold it.

use anyhow::Result;
use memchr::memmem::Finder;

const MAX_CHARACTERS: usize = 300;

pub(crate) struct Query {
    pub name: String,
    pub qualifiers: Vec<String>,
    finder: Finder<'static>,
}

pub(crate) struct Hit {
    pub line: u32,
    /// Where the name starts in the file.
    pub offset: usize,
}

/// How a line uses the last part of a qualified name. The surest comes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Use {
    Qualified,
    /// As in `a.name`, where the type of `a` is not known.
    Member,
    Bare,
    OfAnother,
}

/// `N::V<T>::f` and `N.V.f` both give N, V and f.
pub(crate) fn parts(name: &str) -> Vec<String> {
    let starts_operator = |&(at, _): &(usize, &str)| {
        !name[..at].bytes().next_back().is_some_and(is_word_byte)
            && name[at + 8..]
                .bytes()
                .next()
                .is_some_and(|next| !is_word_byte(next) && next != b'.')
    };
    let (path, operator) = name.split_at(
        name.match_indices("operator")
            .find(starts_operator)
            .map_or(name.len(), |(at, _)| at),
    );
    let mut depth = 0;
    let outside_brackets = path
        .replace("->", ".")
        .replace(".prototype.", ".")
        .chars()
        .filter(|c| {
            let before = depth;
            depth += i32::from("<[(".contains(*c)) - i32::from(">])".contains(*c));
            before <= 0 && depth <= 0 && !"*&'\"".contains(*c)
        })
        .collect::<String>();
    let named = outside_brackets
        .split([':', '.', '#'])
        .map(str::trim)
        .filter(|part| !part.is_empty());
    named
        .map(Into::into)
        .chain(Some(operator.replace(' ', "")).filter(|operator| !operator.is_empty()))
        .collect()
}

impl Query {
    /// What is not a name is searched for as it stands.
    pub(crate) fn parse(typed: &str) -> Result<Self, String> {
        let typed = typed.trim();
        if typed.is_empty() || typed.contains('\n') || typed.chars().count() > MAX_CHARACTERS {
            return Err(format!(
                "give a name, or one line of up to {MAX_CHARACTERS} characters"
            ));
        }
        let mut qualifiers = parts(typed);
        let is_name = |part: &String| {
            part.starts_with("operator")
                || part
                    .trim_matches(['~', '?', '!', '='])
                    .bytes()
                    .all(is_word_byte)
        };
        let name = if qualifiers.iter().all(is_name) {
            qualifiers.pop()
        } else {
            None
        };
        let (name, qualifiers) = name.map_or((typed.into(), vec![]), |name| (name, qualifiers));
        Ok(Self {
            finder: Finder::new(if is_operator(&name) {
                "operator"
            } else {
                &name
            })
            .into_owned(),
            name,
            qualifiers,
        })
    }

    /// The first whole-word hit on each line.
    pub(crate) fn hits(&self, text: &[u8]) -> Vec<Hit> {
        let needle = self.finder.needle();
        let joins = |edge: Option<&u8>, beside: Option<&u8>| {
            edge.zip(beside)
                .is_some_and(|(a, b)| is_word_byte(*a) && is_word_byte(*b))
        };
        let mut hits = Vec::<Hit>::new();
        let mut line = 1;
        let mut counted = 0;
        for offset in self.finder.find_iter(text) {
            let after = &text[offset + needle.len()..];
            let is_other_operator = is_operator(&self.name)
                && !after
                    .trim_ascii_start()
                    .starts_with(&self.name.as_bytes()[needle.len()..]);
            if joins(needle.first(), text[..offset].last())
                || joins(needle.last(), after.first())
                || is_other_operator
            {
                continue;
            }
            line += memchr::memchr_iter(b'\n', &text[counted..offset]).count() as u32;
            counted = offset;
            if hits.last().is_none_or(|last| last.line != line) {
                hits.push(Hit { line, offset });
            }
        }
        hits
    }

    /// What the line of a hit says of the qualifier.
    pub(crate) fn use_at(&self, text: &[u8], hit: &Hit) -> Use {
        let Some(qualifier) = self.qualifiers.last() else {
            return Use::Bare;
        };
        let start = hit.offset.saturating_sub(MAX_CHARACTERS);
        let rest = text[hit.offset..]
            .iter()
            .take(MAX_CHARACTERS)
            .take_while(|byte| **byte != b'\n')
            .count();
        let near = &text[start..hit.offset + rest];
        let offsets = self
            .finder
            .find_iter(near)
            .filter(|offset| start + offset >= hit.offset);
        let is_whole = |offset: &usize| {
            !near
                .get(offset + self.finder.needle().len())
                .is_some_and(|next| is_word_byte(*next))
        };
        let use_after = |before: &[u8]| {
            let Some((owner, sign)) = ["::", ".", "->"]
                .iter()
                .find_map(|sign| Some((before.strip_suffix(sign.as_bytes())?, *sign)))
            else {
                return Use::Bare;
            };
            let owner = owner
                .rsplit(|byte| !is_word_byte(*byte))
                .next()
                .unwrap_or_default();
            let may_stand_for_it = ["", "Self", "self", "super", "crate"]
                .iter()
                .any(|word| word.as_bytes() == owner);
            match sign {
                _ if owner == qualifier.as_bytes() => Use::Qualified,
                "::" if may_stand_for_it => Use::Bare,
                "::" => Use::OfAnother,
                _ => Use::Member,
            }
        };
        offsets
            .filter(is_whole)
            .map(|offset| use_after(&near[..offset]))
            .min()
            .unwrap_or(Use::Bare)
    }

    /// Whether the file could hold the qualified name: each qualifier is in its text or its path.
    pub(crate) fn may_be_in(&self, path: &str, text: &[u8]) -> bool {
        self.qualifiers.iter().all(|part| {
            path.contains(part.as_str()) || memchr::memmem::find(text, part.as_bytes()).is_some()
        })
    }

    /// The qualifiers must come in order, among the folders, the file's name and the scopes.
    pub(crate) fn fits(&self, path: &str, scope: &[String]) -> bool {
        let mut around = path
            .split(['/', '.'])
            .chain(scope.iter().map(String::as_str));
        self.qualifiers
            .iter()
            .all(|part| around.any(|name| name == part))
    }
}

fn is_operator(name: &str) -> bool {
    name.strip_prefix("operator")
        .and_then(|rest| rest.bytes().next())
        .is_some_and(|next| !is_word_byte(next))
}

pub(super) fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'$' || byte >= 0x80
}
