//! Small operations on text that several parts share.

use super::error::{Hint, refusal};
use anyhow::{Context, Result};
use sha2::{Digest, Sha256};
use std::io::Read;
use std::path::Path;

/// A hash of the parts, as 64 hex digits. Where one part ends and the next begins counts too.
pub fn digest<T: AsRef<[u8]>>(parts: impl IntoIterator<Item = T>) -> String {
    let mut hasher = Sha256::new();
    for part in parts {
        hasher.update((part.as_ref().len() as u64).to_le_bytes());
        hasher.update(part);
    }
    hex::encode(hasher.finalize())
}

/// The first `characters` characters.
pub(crate) fn start_of(text: &str, characters: usize) -> &str {
    text.char_indices()
        .nth(characters)
        .map_or(text, |(end, _)| &text[..end])
}

/// The last `characters` characters.
pub(crate) fn end_of(text: &str, characters: usize) -> &str {
    text.char_indices()
        .rev()
        .nth(characters)
        .map_or(text, |(at, skipped)| &text[at + skipped.len_utf8()..])
}

pub(crate) fn shorten(text: &str, characters: usize) -> String {
    match start_of(text, characters) {
        start if start.len() < text.len() => format!("{start}…"),
        whole => whole.to_owned(),
    }
}

pub(crate) fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

pub(crate) fn without_spaces(text: &str) -> String {
    text.split_whitespace().collect()
}

pub(crate) fn short_sha(sha: &str) -> &str {
    start_of(sha, 10)
}

pub(crate) fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Whether a character can steer a terminal, or hide or reorder the text around it.
pub(crate) fn is_steering(character: char) -> bool {
    character.is_control()
        || matches!(character, '\u{ad}' | '\u{61c}' | '\u{180e}' | '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}'
            | '\u{2060}'..='\u{206f}' | '\u{feff}' | '\u{e0000}'..='\u{e007f}')
}

/// The text with every steering character but newline and tab spelled out.
pub(crate) fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.replace("\r\n", "\n").chars() {
        if is_steering(character) && !matches!(character, '\n' | '\t') {
            shown.extend(character.escape_unicode());
        } else {
            shown.push(character);
        }
    }
    shown
}

/// For code that a person approves. It also spells out what prose may hold: fillers, variation selectors and odd spaces.
pub(crate) fn printable_code(code: &str) -> String {
    let unseen = regex::Regex::new(r"[\p{Default_Ignorable_Code_Point}\p{Zs}\u{2800}--[ ]]")
        .expect("the pattern is valid");
    unseen
        .replace_all(&printable(code), |found: &regex::Captures| {
            found[0].escape_unicode().to_string()
        })
        .into()
}

/// The same JSON, with every steering character in its strings as an escape.
pub(crate) fn printable_json(json: &str) -> String {
    let mut shown = String::with_capacity(json.len());
    for character in json.chars() {
        if is_steering(character) && character != '\n' {
            for unit in character.encode_utf16(&mut [0; 2]) {
                shown += &format!("\\u{unit:04x}");
            }
        } else {
            shown.push(character);
        }
    }
    shown
}

/// Up to five candidates that look most like `wanted`.
pub(crate) fn nearest<'a>(
    wanted: &str,
    candidates: impl IntoIterator<Item = &'a str>,
) -> Vec<String> {
    let wanted = start_of(wanted, 200).to_lowercase();
    let mut scored: Vec<_> = candidates
        .into_iter()
        .map(|name| (strsim::jaro_winkler(&wanted, &name.to_lowercase()), name))
        .collect();
    scored.sort_by(|a, b| b.0.total_cmp(&a.0));
    scored
        .into_iter()
        .take(5)
        .map(|(_, name)| name.to_owned())
        .collect()
}

pub(crate) fn read_limited(source: impl Read, limit: u64) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    source.take(limit + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > limit {
        return Err(refusal(
            format!("it is over the limit of {limit} bytes"),
            "docs/settings.md lists every limit",
        ));
    }
    Ok(bytes)
}

/// The text of a file that a person wrote, the same whichever system saved it.
pub(crate) fn as_typed(bytes: Vec<u8>) -> Result<String> {
    let text = String::from_utf8(bytes)
        .context("it is not UTF-8")
        .hint("save the file as UTF-8")?;
    Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n"))
}

pub(crate) fn read_typed(path: &Path, limit: u64) -> Result<String> {
    let read = || as_typed(read_limited(std::fs::File::open(path)?, limit)?);
    read().with_context(|| format!("cannot read {}", path.display()))
}

/// Where two texts first differ, with both lines.
pub(crate) fn first_difference(expected: &str, actual: &str) -> Option<String> {
    let (mut before, mut after) = (expected.split_inclusive('\n'), actual.split_inclusive('\n'));
    let shown = |line: Option<&str>| {
        line.map_or("the end".into(), |line| format!("{:?}", shorten(line, 200)))
    };
    let mut number = 0;
    loop {
        number += 1;
        match (before.next(), after.next()) {
            (None, None) => return None,
            (was, is) if was == is => {}
            (was, is) => {
                return Some(format!(
                    "line {number} was {}, and is now {}",
                    shown(was),
                    shown(is)
                ));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn terminal_sequences_and_direction_changes_are_spelled_out() {
        assert_eq!(
            printable("a\x1b[2J\u{9b}\r\u{202e}é\r\n\tb"),
            "a\\u{1b}[2J\\u{9b}\\u{d}\\u{202e}é\n\tb"
        );
    }

    #[test]
    fn cuts_fall_between_characters() {
        assert_eq!(
            (start_of("éèê", 2), end_of("éèê", 2), end_of("é", 5)),
            ("éè", "èê", "é")
        );
    }
}
