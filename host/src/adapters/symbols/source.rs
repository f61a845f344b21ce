//! The text that goes with an answer.

use super::definition::Tag;
use super::languages::Language;
use crate::util::text;

const MAX_LINES: usize = 150;
const MAX_DOC_LINES: usize = 30;
const MAX_LINE_CHARACTERS: usize = 240;

/// The definition, with the comment and attributes just above it.
pub(crate) fn of_tag(text: &[u8], tag: &Tag, language: Language) -> String {
    let lines: Vec<_> = text
        .split(|&byte| byte == b'\n')
        .take(tag.last_line as usize)
        .collect();
    let start = (tag.first_line as usize - 1).min(lines.len());
    let mut first = start;
    let mut is_in_block = false;
    while first > 0 && start - first < MAX_DOC_LINES {
        let line = lines[first - 1].trim_ascii();
        is_in_block |= line.ends_with(b"*/")
            && (line.starts_with(b"/*") || memchr::memmem::find(line, b"/*").is_none());
        if !is_in_block && !leads_in(line, language) {
            break;
        }
        is_in_block &= !line.starts_with(b"/*");
        first -= 1;
    }
    let mut shown: Vec<_> = lines[first..]
        .iter()
        .take(MAX_LINES)
        .map(|line| shortened(line))
        .collect();
    if lines.len() - first > MAX_LINES {
        shown.push(format!(
            "[cut: read lines {}-{} for the rest]",
            first + MAX_LINES + 1,
            tag.last_line
        ));
    }
    shown.join("\n")
}

fn leads_in(line: &[u8], language: Language) -> bool {
    let starts: &[&str] = match language {
        Language::Python | Language::Ruby => &["#", "@"],
        Language::Lua => &["--"],
        _ => &["//", "#[", "@", "[", "template"],
    };
    starts
        .iter()
        .any(|start| line.starts_with(start.as_bytes()))
}

/// The line around an offset. Of a very long one, only what is near it.
pub(crate) fn line_at(text: &[u8], offset: usize) -> String {
    let before = &text[offset.saturating_sub(160)..offset];
    let after = &text[offset..text.len().min(offset + 400)];
    let start = offset - before.len() + memchr::memrchr(b'\n', before).map_or(0, |at| at + 1);
    shortened(
        text[start..offset + memchr::memchr(b'\n', after).unwrap_or(after.len())].trim_ascii(),
    )
}

pub(crate) fn shortened(line: &[u8]) -> String {
    text::shorten(
        String::from_utf8_lossy(&line[..line.len().min(4 * MAX_LINE_CHARACTERS)]).trim_end(),
        MAX_LINE_CHARACTERS,
    )
}
