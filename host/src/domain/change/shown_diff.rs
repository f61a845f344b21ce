//! A file's diff as a model sees it, and how it is cut to fit a first message.

use super::diff;
use super::pull_request::ChangedFile;
use crate::util::text;
use regex::{Captures, Regex};
use std::ops::Range;
use std::sync::{Arc, LazyLock};

/// Ends the note that stands in for a long run of base64. A model may copy it into a suggestion.
pub(crate) const BASE64_MARK: &str = "of base64 left out]";
const HEADING_BYTES: usize = 60;
const MAX_NUMBER_BYTES: usize = 9;
/// However small the room, a part holds this much.
const MIN_PART_BYTES: usize = 200;
/// A picture or a font in a notebook's output or in a `data:` address. SVG can hold script, and so stays.
/// Within a notebook's code the quotes are escaped, so code never matches the first form.
static EMBEDDED_BLOB: LazyLock<Regex> = LazyLock::new(|| {
    let kind = r"(?:image/(?:png|jpeg|gif|webp|bmp)|application/pdf|font/woff2?)";
    let pattern = format!(r#"("{kind}": ?"|data:{kind};base64,)((?:[A-Za-z0-9+/=]|\\n)+)"#);
    Regex::new(&pattern).expect("the pattern is valid")
});
const SHOWN_BLOB_BYTES: usize = 200;

/// All of one file's diff, or a run of its hunks.
#[derive(Clone)]
pub(crate) struct DiffPart<'a> {
    pub file: &'a ChangedFile,
    shown: Arc<str>,
    pub range: Range<usize>,
}

impl<'a> DiffPart<'a> {
    /// With line numbers, with hidden characters spelled out, and without embedded blobs.
    pub(crate) fn whole(file: &'a ChangedFile) -> Self {
        Self::showing(file, &diff::numbered(&file.patch))
    }

    /// The same, for rows that have their numbers already.
    pub(crate) fn showing(file: &'a ChangedFile, rows: &str) -> Self {
        let rows = EMBEDDED_BLOB.replace_all(rows, |found: &Captures| match found[2].len() {
            ..=SHOWN_BLOB_BYTES => found[0].to_owned(),
            length => format!("{}[{length} bytes {BASE64_MARK}", &found[1]),
        });
        let shown = text::printable(&rows);
        Self {
            file,
            range: 0..shown.len(),
            shown: shown.into(),
        }
    }

    /// For a program, which takes every diff from `get-pr`.
    pub(crate) fn without_text(file: &'a ChangedFile) -> Self {
        Self {
            file,
            shown: "".into(),
            range: 0..0,
        }
    }

    pub(crate) fn text(&self) -> &str {
        &self.shown[self.range.clone()]
    }

    pub(crate) fn whole_length(&self) -> usize {
        self.shown.len()
    }

    pub(crate) fn is_whole(&self) -> bool {
        self.range.len() == self.shown.len()
    }

    /// What counts against the limits on a message. They leave out the numbers that the host adds to the rows.
    pub(crate) fn size(&self) -> usize {
        let number_bytes = |row: &str| match row.bytes().take_while(u8::is_ascii_digit).count() {
            0 => 0,
            digits => (digits + 1).min(MAX_NUMBER_BYTES).min(row.len()),
        };
        let numbers: usize = self.text().lines().map(number_bytes).sum();
        self.range.len() - numbers + self.file.path.len() + HEADING_BYTES
    }

    /// Parts that each fit `room`. It cuts between hunks, else between rows, else within a row.
    pub(crate) fn split(&self, room: usize) -> Vec<Self> {
        let room = room
            .saturating_sub(self.file.path.len() + HEADING_BYTES)
            .max(MIN_PART_BYTES);
        let mut parts = Vec::new();
        let mut start = self.range.start;
        while self.range.end - start > room {
            let fitting = &self.shown[start..self.shown.floor_char_boundary(start + room)];
            let last_newline = fitting.rfind("\n@@").or(fitting.rfind('\n'));
            let end = start + last_newline.map_or(fitting.len(), |at| at + 1);
            parts.push(Self {
                range: start..end,
                ..self.clone()
            });
            start = end;
        }
        parts.push(Self {
            range: start..self.range.end,
            ..self.clone()
        });
        parts
    }
}

/// Fills groups of about `room` in order. A part that is larger gets a group of its own.
pub(crate) fn pack<'a>(
    parts: impl IntoIterator<Item = DiffPart<'a>>,
    room: usize,
) -> Vec<Vec<DiffPart<'a>>> {
    let mut groups: Vec<Vec<DiffPart>> = Vec::new();
    let mut used = 0;
    for part in parts {
        used += part.size();
        match groups.last_mut() {
            Some(group) if used <= room => group.push(part),
            _ => {
                used = part.size();
                groups.push(vec![part]);
            }
        }
    }
    groups
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::samples::SampleCode;

    fn file(patch: String) -> ChangedFile {
        ChangedFile {
            patch,
            ..SampleCode::at("head").pr.files.remove(0)
        }
    }

    #[test]
    fn parts_fit_lose_nothing_and_end_between_hunks_where_they_can() {
        let hunk = |line: usize, row: &str| format!("@@ -{line},0 +{line} @@\n+{row}\n");
        let short: String = (1..50).map(|line| hunk(line, "a short row")).collect();
        let file = file(short + &hunk(90, &"é".repeat(2000)));
        let whole = DiffPart::whole(&file);
        let parts = whole.split(500);
        assert_eq!(
            parts.iter().map(DiffPart::text).collect::<String>(),
            whole.text()
        );
        assert!(
            parts
                .iter()
                .all(|part| part.size() <= 500 && !part.is_whole())
        );
        assert!(parts[..4].iter().all(|part| part.text().starts_with("@@")));
    }

    #[test]
    fn pictures_are_left_out_and_code_is_not() {
        let blob = "QUJD".repeat(100);
        let shown = |row: &str| {
            DiffPart::whole(&file(format!("@@ -0,0 +1 @@\n+{row}\n")))
                .text()
                .to_owned()
        };
        for row in [
            format!(r#""image/png": "{blob}\n","#),
            format!("url(data:font/woff2;base64,{blob})"),
        ] {
            assert!(
                shown(&row).contains("bytes of base64 left out]") && !shown(&row).contains(&blob)
            );
        }
        for row in [
            format!(r#""x = {{\"image/png\": \"{blob}\"}}""#),
            format!("data:image/svg+xml;base64,{blob}"),
        ] {
            assert!(shown(&row).contains(&blob));
        }
        assert!(shown("a\0b\u{202e}").contains(r"a\u{0}b\u{202e}"));
    }
}
