//! The hidden line that ends each text we send, and shows later whether anyone changed it.
//!
//! Anyone can copy or compute a marker, so one counts only in the token user's own comments.

use crate::domain::change::anchor::{Anchor, Side};
use crate::domain::change::pull_request::LineRange;
use crate::util::text;

pub(crate) const OPENING: &str = "<!-- draftbox v1 ";
pub(crate) const CLOSING: &str = " -->";
pub(crate) const SUMMARY_ID: &str = "summary";
/// The place of a finding that the forge could take only as a general comment.
pub(crate) const ON_NO_FILE: &str = "general";
/// In place of a finding's id, for the one comment that says what became of earlier findings.
pub(crate) const RULINGS_ID: &str = "rulings";
/// In place of a finding's id, for the one comment that says which tests ran and which files were not reviewed.
pub(crate) const FACTS_ID: &str = "facts";
/// In place of a finding's id, for a comment that is added only to be deleted, and to take an empty draft with it.
pub(crate) const PLACEHOLDER_ID: &str = "placeholder";

/// Whether a comment with this id is a finding. The others are each run's own, and are never carried over.
pub(crate) fn is_a_findings(id: &str) -> bool {
    id != RULINGS_ID && id != FACTS_ID
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Marker {
    pub run: String,
    /// The finding's.
    pub id: String,
    pub head: String,
    /// `R40-45`, `L4`, `file` or `body`. GitHub does not show the lines of a pending comment.
    pub at: String,
    /// In a review's body: how many comments belong to it.
    pub comments: Option<usize>,
}

/// A text that ends in a marker.
#[derive(Debug)]
pub(crate) struct Marked<'a> {
    pub marker: Marker,
    pub text: &'a str,
    hash: &'a str,
}

impl Marker {
    pub(crate) fn of_body(run: &str, head: &str, comments: usize) -> Self {
        let (id, at) = (SUMMARY_ID.into(), "body".into());
        Self {
            run: run.into(),
            id,
            head: head.into(),
            at,
            comments: Some(comments),
        }
    }

    pub(crate) fn of_comment(run: &str, head: &str, id: &str, anchor: &Anchor) -> Self {
        let at = match anchor.lines {
            Some((Side::Left, lines)) => format!("L{lines}"),
            Some((Side::Right, lines)) => format!("R{lines}"),
            None => "file".into(),
        };
        Self {
            run: run.into(),
            id: id.into(),
            head: head.into(),
            at,
            comments: None,
        }
    }

    /// The lines that `at` names. None for a place that has none.
    pub(crate) fn lines(&self) -> Option<(Side, LineRange)> {
        let (side, numbers) = match self.at.split_at_checked(1)? {
            ("L", numbers) => (Side::Left, numbers),
            ("R", numbers) => (Side::Right, numbers),
            _ => return None,
        };
        let (first, last) = numbers.split_once('-').unwrap_or((numbers, numbers));
        Some((
            side,
            LineRange {
                first: first.parse().ok()?,
                last: last.parse().ok()?,
            },
        ))
    }

    /// `text` with this marker at its end. A review's body has an empty `path`.
    pub(crate) fn seal(&self, text: &str, path: &str) -> String {
        format!(
            "{}\n\n{OPENING}{} hash={}{CLOSING}",
            text.trim_end(),
            self.fields(),
            self.hash(text, path)
        )
    }

    fn fields(&self) -> String {
        let comments = self
            .comments
            .map(|count| format!(" comments={count}"))
            .unwrap_or_default();
        format!(
            "run={} id={} head={} at={}{comments}",
            self.run, self.id, self.head, self.at
        )
    }

    /// Blind to line ends and outer white space, which a server may tidy.
    fn hash(&self, text: &str, path: &str) -> String {
        text::digest([&self.fields(), path, &text.trim().replace('\r', "")])[..16].to_owned()
    }
}

impl Marked<'_> {
    pub(crate) fn is_unedited(&self, path: &str) -> bool {
        self.hash == self.marker.hash(self.text, path)
    }
}

/// Whether a value can stand in a marker without ending it or adding a field.
pub(crate) fn can_hold(value: &str) -> bool {
    (1..=100).contains(&value.len())
        && value
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
}

/// Reads the last marker in `body`, though a person has typed after it.
pub(crate) fn find(body: &str) -> Option<Marked<'_>> {
    let start = body.rfind(OPENING)?;
    parse(&body[..start + body[start..].find(CLOSING)? + CLOSING.len()])
}

/// Reads the marker at the very end of `body`.
pub(crate) fn parse(body: &str) -> Option<Marked<'_>> {
    let (text, line) = body
        .trim_end()
        .strip_suffix(CLOSING)?
        .rsplit_once(OPENING)?;
    let (fields, hash) = line.rsplit_once(" hash=")?;
    let field = |name: &str| {
        let value = fields
            .split(' ')
            .find_map(|field| field.strip_prefix(name)?.strip_prefix('='))?;
        if can_hold(value) {
            Some(value.to_owned())
        } else {
            None
        }
    };
    let comments = field("comments").and_then(|count| count.parse().ok());
    let marker = Marker {
        run: field("run")?,
        id: field("id")?,
        head: field("head")?,
        at: field("at")?,
        comments,
    };
    if marker.fields() != fields || !can_hold(hash) {
        return None;
    }
    Some(Marked { marker, text, hash })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sealed() -> String {
        let anchor = Anchor {
            path: "a.c".into(),
            lines: Some((Side::Right, LineRange { first: 4, last: 5 })),
        };
        Marker::of_comment("r1", "abc", "f-1", &anchor).seal("Two\nlines.\n", "a.c")
    }

    fn is_unedited(body: &str, path: &str) -> bool {
        parse(body).is_some_and(|marked| marked.is_unedited(path))
    }

    #[test]
    fn a_character_added_or_dropped_anywhere_shows() {
        let body = sealed();
        assert!(is_unedited(&body, "a.c") && is_unedited(&body.replace('\n', "\r\n"), "a.c"));
        assert!(!is_unedited(&body, "b.c"));
        for (at, character) in body.char_indices().chain([(body.len(), ' ')]) {
            assert!(
                !is_unedited(&format!("{}x{}", &body[..at], &body[at..]), "a.c"),
                "{at}"
            );
            if !character.is_whitespace() {
                assert!(
                    !is_unedited(&format!("{}{}", &body[..at], &body[at + 1..]), "a.c"),
                    "{at}"
                );
            }
        }
    }

    #[test]
    fn a_marker_gives_back_its_anchors_lines() {
        let range = |first, last| LineRange { first, last };
        for lines in [
            None,
            Some((Side::Left, range(4, 4))),
            Some((Side::Right, range(40, 45))),
        ] {
            let anchor = Anchor {
                path: "a.c".into(),
                lines,
            };
            assert_eq!(
                Marker::of_comment("r1", "abc", "f-1", &anchor).lines(),
                lines
            );
        }
    }

    #[test]
    fn only_the_last_marker_counts_and_only_in_this_version() {
        let quoting = Marker::of_body("r2", "abc", 3).seal(&format!("```\n{}\n```", sealed()), "");
        assert_eq!(
            parse(&quoting).unwrap().marker,
            Marker::of_body("r2", "abc", 3)
        );
        assert!(parse(&sealed().replace(" v1 ", " v2 ")).is_none());
    }
}
