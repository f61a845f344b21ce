//! Splits source text into the tokens that decide what it does.
//!
//! This fits most code. An edit that it gets wrong does not parse or build, and so says nothing.

use crate::domain::change::path::file_name::{ending_of, is_among};
use regex::Regex;
use std::sync::LazyLock;

const SIGNS: &str = r"\d[\w.]*|\w+|===|!==|==|!=|<=|>=|&&|\|\||//|=>|->|:=|\+=|-=|\S";

static PYTHON: LazyLock<Regex> = LazyLock::new(|| {
    lexer(
        r#"(?P<comment>#.*|(?ms:^[ \t]*r?""".*?"""))|(?s:""".*?"""|'{3}.*?'{3})|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'"#,
    )
});
static RUST: LazyLock<Regex> = LazyLock::new(|| {
    lexer(
        r##"(?P<comment>//.*|(?s:/\*.*?\*/))|(?s:r#".*?"#|"(?:\\.|[^"\\])*")|'(?:\\.[^']*|[^'\\])'"##,
    )
});
static LIKE_C: LazyLock<Regex> = LazyLock::new(|| {
    lexer(r#"(?P<comment>//.*|(?s:/\*.*?\*/))|`[^`]*`|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'"#)
});

/// The start of a statement that logs, imports, or only declares types.
static QUIET: LazyLock<Regex> = LazyLock::new(|| {
    let starts = [
        r"(\w+\.)?_?(log|logger|logging|LOG|LOGGER|console|tracing|slog|klog|warnings)(\.|::)\w+",
        r"(debug|trace|info|warn|error|debug_assert\w*|dbg)!",
        r"import\b|from \S+ import\b|(pub(\(\w+\))? )?(use |mod \w+;)|#\s*include|package |export (\*|\{|type )",
        r"(export )?(type \w+.*(=|struct|interface)|interface |declare )|#!?\[|__(version|all)__|@overload",
        r"\w+(: [\w.]+)? = (t\.|typing\.)?(Literal|Union|Optional|Callable|TypeVar|NewType|cast)\b",
    ];
    Regex::new(&format!(r"^({})", starts.join("|"))).expect("the pattern is valid")
});

fn lexer(comments_and_strings: &str) -> Regex {
    Regex::new(&format!("{comments_and_strings}|{SIGNS}")).expect("the pattern is valid")
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Family {
    Python,
    Rust,
    Go,
    /// Conditions stand in brackets.
    LikeC,
}

impl Family {
    pub(super) fn of(path: &str) -> Option<Self> {
        match ending_of(path) {
            "py" => Some(Self::Python),
            "rs" => Some(Self::Rust),
            "go" => Some(Self::Go),
            _ if path.ends_with(".d.ts") || path.ends_with("-d.ts") => None,
            ending => is_among(
                ending,
                "js jsx mjs cjs ts tsx mts cts c cc cpp cxx h hh hpp java cs kt",
            )
            .then_some(Self::LikeC),
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Token<'a> {
    pub text: &'a str,
    pub start: usize,
    /// The index of its line.
    pub line: u32,
}

impl Token<'_> {
    pub(super) fn end(&self) -> usize {
        self.start + self.text.len()
    }

    pub(super) fn is_word(&self) -> bool {
        self.text
            .starts_with(|first: char| first.is_alphabetic() || first == '_')
    }

    /// Such as `err`, `closeErr`, or Rust's `Err`.
    pub(super) fn names_an_error(&self) -> bool {
        self.text == "err" || self.text.ends_with("Err")
    }

    /// A string with a space in it is most often for people to read.
    pub(super) fn is_message(&self) -> bool {
        self.text.starts_with(['"', '\'', '`'])
            && self
                .text
                .trim_matches(['"', '\'', '`'])
                .trim()
                .contains(' ')
    }

    /// How it changes the depth of brackets.
    pub(super) fn nesting(&self) -> i32 {
        match self.text {
            "(" | "[" | "{" => 1,
            ")" | "]" | "}" => -1,
            _ => 0,
        }
    }
}

/// Unlike a file's name, a token matches only in its own case.
pub(super) fn is_one_of(text: &str, list: &str) -> bool {
    list.split_whitespace().any(|one| one == text)
}

/// Without comments, and without the statements that log, import or only declare types.
pub(super) fn of(family: Family, text: &str) -> Vec<Token<'_>> {
    let mut kept = Vec::new();
    let mut last_line = None;
    // The depth of brackets within a quiet statement.
    let mut quiet = None;
    for token in all_of(family, text) {
        // A union of types has a line for each member.
        let goes_on = quiet.is_some() && token.text == "|";
        if last_line != Some(token.line) && quiet.is_none_or(|depth| depth <= 0) && !goes_on {
            let rest_of_line = text[token.start..].lines().next().unwrap_or_default();
            quiet = QUIET.is_match(rest_of_line).then_some(0);
        }
        last_line = Some(token.line);
        match &mut quiet {
            Some(depth) => *depth += token.nesting(),
            None => kept.push(token),
        }
    }
    kept
}

fn all_of(family: Family, text: &str) -> Vec<Token<'_>> {
    let lexer = match family {
        Family::Python => &PYTHON,
        Family::Rust => &RUST,
        Family::Go | Family::LikeC => &LIKE_C,
    };
    let mut tokens = Vec::new();
    let mut line = 0;
    let mut counted = 0;
    for found in lexer.captures_iter(text) {
        let whole = found.get_match();
        line += text[counted..whole.start()].matches('\n').count() as u32;
        counted = whole.start();
        if found.name("comment").is_none() {
            tokens.push(Token {
                text: whole.as_str(),
                start: whole.start(),
                line,
            });
        }
    }
    tokens
}
