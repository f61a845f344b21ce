//! What GitLab acts on beyond the usual: quick actions, and many kinds of reference.

use crate::domain::findings::inert::Dialect;
use regex::Regex;
use std::sync::LazyLock;

static LIVE_WORD: LazyLock<Regex> = LazyLock::new(|| {
    let kinds = [
        r"^/[a-zA-Z]",
        r"[#!$&]\d",
        r"[~%][\w\x22]",
        r"^[~%]$",
        r"[A-Z]{2,}-\d",
        r"(^|[\[*])[a-z_]+:[^:]",
        r"\[\[",
        r"\{[+-]",
        r"/.*>",
    ];
    Regex::new(&kinds.join("|")).expect("the pattern is valid")
});
static COMMAND: LazyLock<Regex> =
    LazyLock::new(|| Regex::new("(?m)^(/[a-zA-Z])").expect("the pattern is valid"));
const DIALECT: Dialect = Dialect {
    is_live_word: |word| LIVE_WORD.is_match(word),
};

/// `lines_above` is for a comment on lines: a suggestion replaces that many, and the comment's own.
pub(crate) fn inert(text: &str, lines_above: Option<u32>) -> String {
    // GitLab drops these before it looks for commands.
    let text = text.replace('\r', "");
    // Older versions run a command even within some fences, so such a line is indented. It then fits no suggestion.
    let fence = lines_above
        .filter(|above| *above <= 100 && !COMMAND.is_match(&text))
        .map(|above| format!("suggestion:-{above}+0"));
    let text = COMMAND
        .replace_all(&DIALECT.rewrite(&text, &fence.unwrap_or_default()), " $1")
        .into_owned();
    // After such a first line GitLab looks for front matter, and puts a fence of its own around it.
    if text
        .lines()
        .next()
        .is_some_and(|line| line.contains("coding:"))
    {
        format!("Draftbox:\n\n{text}")
    } else {
        text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_line_starts_with_a_command() {
        for text in [
            "/merge",
            "a\n/approve",
            "\r/merge",
            "\\/merge",
            "&#47;merge",
            "````\n```\n/merge\n````",
            "`a\n/merge\nb`",
            "- a\n\n  ```\n  /merge\n  ```",
        ] {
            let inert = inert(text, None);
            assert!(inert.lines().all(|line| !line.starts_with('/')), "{inert}");
        }
    }

    #[test]
    fn references_become_code_and_plain_words_stay() {
        for word in [
            "!1", "#1", "a/b!1", "~bug", "%v1", "&1", "$1", "GL-1", "^alert#1",
        ] {
            assert_eq!(
                inert(&format!("See {word}."), None),
                format!("See `{word}`.")
            );
        }
        assert_eq!(
            inert("In src/a.rs:4, 50% fail: see a::b.", None),
            "In src/a.rs:4, 50% fail: see a::b."
        );
    }

    #[test]
    fn a_suggestion_counts_its_lines_and_no_other_fence_is_active() {
        assert_eq!(
            inert("```suggestion\n// a\n```", Some(2)),
            "```suggestion:-2+0\n// a\n```"
        );
        assert_eq!(inert("```glql\na\n```", Some(2)), "```\na\n```");
        assert!(inert("Bad encoding: x\n\n;;;mermaid\na\n;;;", None).starts_with("Draftbox:\n"));
    }
}
