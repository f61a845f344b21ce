//! What a hunk does to its tokens. That decides whether undoing it can say anything.

use super::tokens::{Token, is_one_of};
use crate::domain::change::path::file_name::{ending_of, is_among};

const BRANCHES: &str = "if elif while && || and or ?";
const STATEMENTS: &str = "if elif else while for in try except finally return raise throw break continue \
    and or not is await yield true false True False";
/// The languages whose types do nothing when the code runs, and the signs that those types are made of.
const ERASED_TYPES: &str = "py ts tsx mts cts";
const TYPE_MARKS: &str = ": | -> < as ?";
const TYPE_SIGNS: &str = ": | -> < > [ ] . ? { }";
const PLAIN_TYPES: &str = "string str int bool any";

#[derive(Debug, PartialEq)]
pub(super) enum Shape {
    /// It changes only types: annotations, or a function's signature.
    Types,
    /// It says something else in other words. Undoing a refactoring goes unnoticed, and rightly so.
    Rewrite,
    /// It adds, removes or swaps something.
    Edit,
    /// It adds a branch, and keeps all that was there.
    NewBranch,
}

pub(super) fn of(path: &str, old: &[Token], new: &[Token]) -> Shape {
    if is_a_signature(old) && is_a_signature(new) {
        return Shape::Types;
    }
    match added_to(old, new).or_else(|| added_to(new, old)) {
        Some(added) if is_among(ending_of(path), ERASED_TYPES) && is_a_type(&added) => Shape::Types,
        Some(added) if !added.is_empty() && added.iter().all(|text| is_one_of(text, "( ) [ ]")) => {
            Shape::Rewrite
        }
        Some(_) if branches(new) > branches(old) => Shape::NewBranch,
        // That is what a missing value reads as anyway.
        Some(added) if matches!(added[..], ["return", "None"] | [.., "=", "undefined"]) => {
            Shape::Rewrite
        }
        // A line that only gets shorter has most often lost what it did not need, such as `.clone()`.
        Some(added) if !new.is_empty() && old.len() > new.len() && !added.iter().any(is_logic) => {
            Shape::Rewrite
        }
        Some(_) => Shape::Edit,
        None if is_a_swap(old, new) => Shape::Edit,
        None => Shape::Rewrite,
    }
}

/// The texts of the tokens that only `longer` has. None unless it has all of `shorter`, in their order.
pub(super) fn added_to<'a>(shorter: &[Token], longer: &[Token<'a>]) -> Option<Vec<&'a str>> {
    let mut wanted = shorter.iter().peekable();
    let mut added = Vec::new();
    for (index, token) in longer.iter().enumerate() {
        if wanted.next_if(|next| next.text == token.text).is_some() {
            continue;
        }
        // TypeScript's `a!` is a cast, and `!a` is not.
        let follows_a_value = longer[..index].last().is_some_and(|before| {
            before.end() == token.start && (before.is_word() || before.nesting() < 0)
        });
        added.push(if token.text == "!" && follows_a_value {
            "as"
        } else {
            token.text
        });
    }
    wanted.next().is_none().then_some(added)
}

fn is_logic(text: &&str) -> bool {
    [BRANCHES, STATEMENTS, "! + - * / ="]
        .iter()
        .any(|list| is_one_of(text, list))
}

fn is_a_type(added: &[&str]) -> bool {
    let is_a_part = |text: &&str| {
        let is_a_name = text.starts_with(|first: char| first.is_alphabetic() || first == '_');
        is_one_of(text, TYPE_SIGNS) || (is_a_name && !is_one_of(text, STATEMENTS))
    };
    added.iter().any(|text| is_one_of(text, TYPE_MARKS)) && added.iter().all(is_a_part)
}

/// Whether they only start a function of Rust or Go, where a parameter has no default.
fn is_a_signature(tokens: &[Token]) -> bool {
    let mut first = tokens.iter().take(5);
    let body = tokens.iter().position(|token| token.text == "{");
    first.any(|token| is_one_of(token.text, "fn func"))
        && body.is_none_or(|start| start == tokens.len() - 1)
}

/// Whether a few tokens give way to others, each in its place.
/// A near namesake, such as `borrow_mut`, does the same. So does a constant in a string's place, or another name for a type.
fn is_a_swap(old: &[Token], new: &[Token]) -> bool {
    let swapped = old
        .iter()
        .zip(new)
        .filter(|(old, new)| old.text != new.text);
    let are_variants = |(old, new): (&Token, &Token)| {
        let stem = |token: &Token| token.text.to_lowercase().replace('_', "");
        let are_namesakes = old.is_word()
            && new.is_word()
            && (stem(old).starts_with(&stem(new)) || stem(new).starts_with(&stem(old)));
        let is_a_literal = |token: &Token| token.text.starts_with(['"', '\'']);
        are_namesakes || (is_a_literal(old) && new.is_word()) || is_one_of(old.text, PLAIN_TYPES)
    };
    old.len() == new.len()
        && swapped.clone().count() <= 2.max(old.len() / 10)
        && !swapped.clone().all(are_variants)
}

fn branches(tokens: &[Token]) -> usize {
    let marks = tokens
        .iter()
        .filter(|token| is_one_of(token.text, BRANCHES));
    // In TypeScript, `a?: T` is a type.
    let optional_types = tokens
        .windows(2)
        .filter(|pair| pair[0].text == "?" && pair[1].text == ":");
    marks.count() - optional_types.count()
}

#[cfg(test)]
mod tests {
    use super::super::tokens::{self, Family};
    use super::*;

    #[test]
    fn types_and_rewrites_are_told_from_edits() {
        for (path, old, new, shape) in [
            (
                "a.py",
                "def f(a: str):",
                "def f(a: str | os.Path[str]) -> int:",
                Shape::Types,
            ),
            ("a.ts", "const a = b[0]", "const a: T = b[0]!", Shape::Types),
            ("a.ts", "if (a) {", "if (!a) {", Shape::Edit),
            ("a.py", "x = a", "if b:\n    x = a", Shape::NewBranch),
            ("a.py", "", "return None", Shape::Rewrite),
            ("a.js", "", "this.a = undefined", Shape::Rewrite),
            (
                "a.js",
                "if (a == null) {",
                "if (a === null || a === undefined) {",
                Shape::Rewrite,
            ),
            ("a.go", "f(\"help\")", "f(helpName)", Shape::Rewrite),
            ("a.ts", "f(a = false) {", "f(b?: boolean) {", Shape::Rewrite),
            (
                "a.rs",
                "a.borrow_mut().len()",
                "a.borrow().len()",
                Shape::Rewrite,
            ),
            (
                "a.rs",
                "pub fn f(&mut self) {",
                "pub fn f(&'a mut self) {",
                Shape::Types,
            ),
            ("a.ts", "opts: Options,", "opts?: Options,", Shape::Types),
            ("a.rs", "a: b.c.clone(),", "a: b.c,", Shape::Rewrite),
            ("a.py", "a = b + 1", "a = b", Shape::Edit),
            ("a.go", "Fprintf(w, a)", "Fprint(w, a)", Shape::Rewrite),
            ("a.go", "var a []string", "var a []Word", Shape::Rewrite),
            (
                "a.py",
                "f(a for a in b)",
                "f([a for a in b])",
                Shape::Rewrite,
            ),
            ("a.js", "++i, ++f", "(++i, ++f)", Shape::Rewrite),
            ("a.js", "f({a})", "f({a, b: c})", Shape::Edit),
            ("a.go", "m[f.OwnKey] = v", "m[f.Key] = v", Shape::Edit),
            (
                "a.go",
                "return f(a)",
                "if a > 9 { return 0 }; return g(b)",
                Shape::Rewrite,
            ),
            (
                "a.go",
                "s = Replace(s, a, b, -1)",
                "s = ReplaceAll(s, a, b)",
                Shape::Rewrite,
            ),
        ] {
            let family = Family::of(path).unwrap();
            let found = of(path, &tokens::of(family, old), &tokens::of(family, new));
            assert_eq!(found, shape, "{new}");
        }
    }
}
