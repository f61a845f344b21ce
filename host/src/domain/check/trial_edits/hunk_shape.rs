//! What a hunk does to its tokens. That decides whether undoing it can say anything.

use super::tokens::{Token, is_one_of};
use crate::domain::change::path::file_name::{ending_of, is_among};

const BRANCHES: &str = "if elif while && || and or ?";
const STATEMENTS: &str = "if elif else while for in try except finally return raise throw break continue \
    and or not is await yield true false True False";
/// The languages whose types do nothing when the code runs, and the signs that those types are made of.
const ERASED_TYPES: &str = "py ts tsx mts cts";
const TYPE_MARKS: &str = ": | -> < as satisfies ?";
const TYPE_SIGNS: &str = ": | -> < > [ ] . ? { }";
const OPERATORS: &str = "== != === !== < <= > >= + - * / // % += -= && || and or min max";
/// In a longer text, the old tokens may stand among the new by chance.
const MOST_EXTENDED_LINES: u32 = 3;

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

/// There is no end to the ways of saying the same in other words. So all is a rewrite that is not known to be more.
pub(super) fn of(path: &str, old: &[Token], new: &[Token]) -> Shape {
    if is_a_signature(old) && is_a_signature(new) {
        return Shape::Types;
    }
    let Some(differing) = added_to(old, new).or_else(|| added_to(new, old)) else {
        return if swaps_a_value(old, new) {
            Shape::Edit
        } else {
            Shape::Rewrite
        };
    };
    if is_among(ending_of(path), ERASED_TYPES) && is_a_type(&differing) {
        return Shape::Types;
    }
    let lines = old
        .first()
        .zip(old.last())
        .map_or(0, |(first, last)| last.line - first.line + 1);
    let is_an_edit = if old.is_empty() || new.is_empty() {
        !says_nothing(&differing)
    } else if old.len() > new.len() {
        // A line that only gets shorter has most often lost what it did not need, such as `.clone()`.
        differing.iter().any(is_logic)
    } else {
        lines <= MOST_EXTENDED_LINES && !only_wraps(&differing)
    };
    if !is_an_edit {
        Shape::Rewrite
    } else if branches(new) > branches(old) {
        Shape::NewBranch
    } else {
        Shape::Edit
    }
}

/// That is how a missing value reads anyway.
fn says_nothing(added: &[&str]) -> bool {
    matches!(
        added,
        ["return", "None"] | [.., "=", "undefined"] | [_, ":", "false" | "undefined" | "nil"]
    )
}

/// With brackets, or with a function that passes its arguments on.
fn only_wraps(added: &[&str]) -> bool {
    let is_a_bracket = |text: &&str| is_one_of(text, "( ) [ ] { }");
    let is_a_function = added.iter().any(|text| is_one_of(text, "=> lambda"));
    !added.is_empty()
        && (added.iter().all(is_a_bracket) || (is_a_function && !added.iter().any(is_logic)))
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
    // The brackets of `(a) as B` only say what is cast.
    let added = match added {
        ["(", ")", rest @ ..] => rest,
        _ => added,
    };
    let is_a_cast = matches!(added, ["cast", "(", ..] | [_, ".", "cast", "(", ..]);
    is_a_cast
        || (added.iter().any(|text| is_one_of(text, TYPE_MARKS)) && added.iter().all(is_a_part))
}

/// Whether they only start a function of Rust or Go, where a parameter has no default.
fn is_a_signature(tokens: &[Token]) -> bool {
    let mut first = tokens.iter().take(5);
    let body = tokens.iter().position(|token| token.text == "{");
    first.any(|token| is_one_of(token.text, "fn func"))
        && body.is_none_or(|start| start == tokens.len() - 1)
}

/// Whether only numbers, truth values or operators give way to others, each in its place.
pub(super) fn swaps_a_value(old: &[Token], new: &[Token]) -> bool {
    let is_a_value = |token: &Token| {
        token.text.starts_with(|first: char| first.is_ascii_digit())
            || is_one_of(token.text, "true false True False")
            || is_one_of(token.text, OPERATORS)
    };
    let mut swapped = old
        .iter()
        .zip(new)
        .filter(|(old, new)| old.text != new.text);
    old.len() == new.len() && swapped.all(|(old, new)| is_a_value(old) && is_a_value(new))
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
            (
                "a.py",
                "return a[0]",
                "return cast(dict[str, B], a[0])",
                Shape::Types,
            ),
            ("a.ts", "a ? b : [b]", "(a ? b : [b]) as C[]", Shape::Types),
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
            ("a.go", "m[f.OwnKey] = v", "m[f.Key] = v", Shape::Rewrite),
            ("a.py", "h.get('accept')", "h.get('Accept')", Shape::Rewrite),
            ("a.py", "if a > 9:", "if a >= 10:", Shape::Edit),
            ("a.py", "return name", "return escape(name)", Shape::Edit),
            ("a.js", "g(f)", "g(a => f(a))", Shape::Rewrite),
            ("a.js", "", "isLoose: false", Shape::Rewrite),
            ("a.ts", "}", "} satisfies Tag", Shape::Types),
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
