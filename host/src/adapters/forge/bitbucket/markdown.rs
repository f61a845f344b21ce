//! Bitbucket's Markdown is not CommonMark. It shows an HTML comment, and knows fewer escapes.

use crate::domain::findings::inert::{self, Dialect};
use crate::domain::findings::marker::{CLOSING, Marker, OPENING};
use regex::Regex;
use std::sync::LazyLock;

/// Bitbucket states no limit. Its other editions take 32,768.
const MAX_CHARACTERS: usize = 28_000;
/// A link's definition that nothing uses is not shown.
const HIDDEN_OPENING: &str = "[//]: # (draftbox v1 ";

static LIVE_WORD: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"<.|\{|\[\[|^TOC$|#\d|&#?\w+|[A-Z]{2,}-\d|~|`").expect("the pattern is valid")
});
const DIALECT: Dialect = Dialect {
    is_live_word: |word| LIVE_WORD.is_match(word),
};

pub(crate) fn sealed(text: &str, marker: &Marker, path: &str) -> String {
    let is_long = text.chars().count() > MAX_CHARACTERS;
    let text = if is_long {
        inert::markdown_within(text, None, MAX_CHARACTERS)
    } else {
        text.into()
    };
    // There a lone carriage return ends a line, and the other two vanish before a fence is looked for.
    let sealed = marker.seal(
        &DIALECT.rewrite(
            &text
                .replace('\r', "")
                .replace(['\u{2}', '\u{3}'], "\u{fffd}"),
            "",
        ),
        path,
    );
    match sealed
        .strip_suffix(CLOSING)
        .and_then(|rest| rest.rsplit_once(OPENING))
    {
        Some((text, fields)) => format!("{text}{HIDDEN_OPENING}{fields})"),
        None => sealed,
    }
}

/// As the rest of the host reads it.
pub(crate) fn with_usual_marker(raw: &str) -> String {
    match raw
        .rsplit_once(HIDDEN_OPENING)
        .and_then(|(text, rest)| Some((text, rest.split_once(')')?)))
    {
        Some((text, (fields, after))) => format!("{text}{OPENING}{fields}{CLOSING}{after}"),
        None => raw.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::findings::marker;

    fn sent(text: &str) -> String {
        sealed(
            &inert::markdown(text, None),
            &Marker::of_body("r", "h", 0),
            "",
        )
    }

    #[test]
    fn the_marker_is_hidden_and_reads_back() {
        let raw = sent("Fine.");
        assert!(
            !raw.contains("<!--")
                && marker::parse(&with_usual_marker(&raw))
                    .unwrap()
                    .is_unedited("")
        );
    }

    #[test]
    fn what_only_that_parser_would_load_becomes_code() {
        let sent = |text: &str| sealed(text, &Marker::of_body("r", "h", 0), "");
        assert!(!sent("```\n``\u{2}`\n```").contains('\u{2}'));
        assert!(sent("<https://bitbucket.org/a/b/![x](//evil.example)>").starts_with("```\n"));
        assert!(sent("```{a`b``c``` z}").starts_with("````\n"));
    }

    #[test]
    fn no_fence_stays_in_a_list_and_no_tag_outside_code() {
        assert!(
            sent("- a\n\n  ```\n  ![x](//evil.example)\n  ```")
                .contains("\n```\n![x](//evil.example)\n```")
        );
        assert!(
            sent("<b>a</b> {: x} PROJ-1").starts_with("`<b>a</b>` `{`: x} `PROJ-1`"),
            "{}",
            sent("<b>a</b> {: x} PROJ-1")
        );
    }
}
