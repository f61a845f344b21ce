//! A suggestion can be committed with a click, so it is applied in memory first.

use crate::domain::change::pull_request::LineRange;
use crate::domain::change::shown_diff::BASE64_MARK;
use crate::util::text;
use anyhow::Result;

/// Counts the syntax errors in a text. None where its language has no parser.
pub(crate) type CountErrors<'a> = &'a dyn Fn(&str) -> Result<Option<usize>>;

pub(crate) struct Suggestion<'a> {
    pub path: &'a str,
    /// The file's text at the head.
    pub file: &'a str,
    /// The lines that it replaces. They exist.
    pub lines: LineRange,
    /// The lines as the writer gave them, before the host followed the quote.
    pub given_lines: LineRange,
    pub quote: Option<&'a str>,
    pub code: &'a str,
}

impl Suggestion<'_> {
    /// The code to offer, with what is certain mended. The inner error says what is doubtful.
    pub(crate) fn checked(
        &self,
        count_errors: CountErrors,
    ) -> Result<Result<String, &'static str>> {
        let file: Vec<_> = self.file.lines().collect();
        let (before, rest) = file.split_at(self.lines.first as usize - 1);
        let (replaced, after) = rest.split_at(length(self.lines));
        let given = self.without_fence();
        if let Some(doubt) = self
            .doubt_about_place()
            .or(doubt_about_text(&given, replaced))
        {
            return Ok(Err(doubt));
        }

        let lead = repeated_before(&given, before, replaced);
        let trail = repeated_after(&given[lead..], after, replaced);
        let quoted_lines = self.quote.map_or(0, |quote| quote.trim().lines().count());
        if quoted_lines > replaced.len() + lead + trail {
            return Ok(Err(
                "has a quote that is longer than the lines which it replaces",
            ));
        }
        // A repeated line with words in it is context. A lone `}` may be meant, so the parser decides.
        let has_words = |lines: &[&str]| lines.iter().any(|line| !is_closer(line));
        let end = given.len() - trail;
        let sure_start = if has_words(&given[..lead]) { lead } else { 0 };
        let sure_end = if has_words(&given[end..]) {
            end
        } else {
            given.len()
        };
        let mut candidates = vec![&given[sure_start..sure_end], &given[lead..end]];
        candidates.dedup();

        let errors_before = count_errors(self.file)?;
        for code in candidates {
            if code.is_empty() && !given.is_empty() {
                return Ok(Err("only repeats the lines around it"));
            }
            let is_balanced = self.open_blocks(code) == self.open_blocks(replaced);
            let is_sound = match errors_before {
                Some(errors_before) => {
                    let applied = [before, code, after].concat().join("\n") + "\n";
                    // An error that was there before can hide a new one.
                    count_errors(&applied)?.is_some_and(|errors| errors <= errors_before)
                        && (errors_before == 0 || is_balanced)
                }
                None => is_balanced,
            };
            if !is_sound {
                continue;
            }
            if code == replaced {
                return Ok(Err("changes nothing"));
            }
            if code.len() > replaced.len() && nearly_repeats(code, before, after) {
                return Ok(Err("seems to repeat the lines around it"));
            }
            if self.has_ending(&[".py", ".pyi", ".yml", ".yaml"])
                && !keeps_its_blocks(before, code, replaced, after)
            {
                return Ok(Err("changes indentation that has a meaning"));
            }
            if has_lost_its_indentation(code, replaced) {
                return Ok(Err("lacks the indentation of the lines that it replaces"));
            }
            let is_untouched = code.len() == self.code.lines().count() && !self.code.contains('\r');
            return Ok(Ok(if is_untouched {
                self.code.into()
            } else {
                code.join("\n")
            }));
        }
        Ok(Err("leaves a file that does not parse"))
    }

    fn has_ending(&self, endings: &[&str]) -> bool {
        endings.iter().any(|ending| self.path.ends_with(ending))
    }

    /// For each kind of bracket, and a shell's pairs of words, how many more open than close.
    fn open_blocks(&self, lines: &[&str]) -> Vec<isize> {
        let text = lines.join("\n");
        let signs = |sign: &str| text.matches(sign).count() as isize;
        let mut open = vec![
            signs("(") - signs(")"),
            signs("[") - signs("]"),
            signs("{") - signs("}"),
        ];
        if self.has_ending(&[".sh", ".bash", ".zsh"]) {
            let words = |word: &str| {
                text.split([' ', '\t', '\n', ';'])
                    .filter(|other| *other == word)
                    .count() as isize
            };
            open.extend([
                words("if") - words("fi"),
                words("do") - words("done"),
                words("case") - words("esac"),
                signs("\"") % 2,
            ]);
        }
        open
    }

    fn without_fence(&self) -> Vec<&str> {
        let lines: Vec<_> = self.code.lines().collect();
        match &lines[..] {
            [first, inside @ .., "```"]
                if first.starts_with("```") && !self.file.contains("```") =>
            {
                inside.into()
            }
            _ => lines,
        }
    }

    /// Where the host moved the range, only a quote that is the whole range, and is nowhere else, settles it.
    fn doubt_about_place(&self) -> Option<&'static str> {
        if self.lines == self.given_lines {
            return None;
        }
        let quote: Vec<_> = self
            .quote
            .unwrap_or_default()
            .trim()
            .lines()
            .map(str::trim)
            .collect();
        let is_whole_range =
            quote.len() == length(self.lines) && quote.len() == length(self.given_lines);
        let file: Vec<_> = self.file.lines().map(str::trim).collect();
        if is_whole_range
            && file
                .windows(quote.len())
                .filter(|window| *window == quote)
                .count()
                == 1
        {
            return None;
        }
        Some("names other lines than its quote does")
    }
}

fn length(lines: LineRange) -> usize {
    lines.last.saturating_sub(lines.first) as usize + 1
}

fn doubt_about_text(code: &[&str], replaced: &[&str]) -> Option<&'static str> {
    // The writer saw such characters spelled out or replaced, and a reader would not see them at all.
    let is_unseen =
        |c: char| c == char::REPLACEMENT_CHARACTER || (text::is_steering(c) && c != '\t');
    if code
        .iter()
        .chain(replaced)
        .any(|line| line.contains(is_unseen) || line.contains(BASE64_MARK))
    {
        return Some("touches characters that cannot be shown");
    }
    let is_gap = |line: &&str| {
        let comment = line.trim().trim_start_matches(['/', '#', '*', '-', ' ']);
        let is_spread = line.trim().starts_with("...") && line.trim() != "...";
        (comment.starts_with("...") || comment.starts_with('…')) && !is_spread
    };
    if code.iter().any(is_gap) && !replaced.iter().any(is_gap) {
        return Some("has `...` in place of code");
    }
    None
}

/// How many of the code's first lines repeat those just above the range.
fn repeated_before(code: &[&str], before: &[&str], replaced: &[&str]) -> usize {
    let is_repeat = |count: &usize| {
        let first = &code[..*count];
        are_same(first, &before[before.len().saturating_sub(*count)..])
            && !replaced.starts_with(first)
    };
    (1..=code.len()).rev().find(is_repeat).unwrap_or(0)
}

/// How many of the code's last lines repeat those just below the range.
fn repeated_after(code: &[&str], after: &[&str], replaced: &[&str]) -> usize {
    let is_repeat = |count: &usize| {
        let last = &code[code.len() - count..];
        are_same(last, &after[..after.len().min(*count)]) && !replaced.ends_with(last)
    };
    (1..=code.len()).rev().find(is_repeat).unwrap_or(0)
}

/// A line with words may come back with other indentation. For a lone `}`, the indentation is all that tells.
fn are_same(code: &[&str], context: &[&str]) -> bool {
    let is_same = |(own, other): (&&str, &&str)| {
        own == other || (!is_closer(own) && own.trim() == other.trim())
    };
    code.len() == context.len() && code.iter().zip(context).all(is_same)
}

fn is_closer(line: &str) -> bool {
    !line.contains(char::is_alphanumeric) || ["end", "fi", "done"].contains(&line.trim())
}

/// As where a model copies its context without a trailing comment.
fn nearly_repeats(code: &[&str], before: &[&str], after: &[&str]) -> bool {
    let is_like = |own: Option<&&str>, other: Option<&&str>| {
        own.zip(other)
            .is_some_and(|(own, other)| !is_closer(own) && other.trim().starts_with(own.trim()))
    };
    is_like(code.first(), before.last()) || is_like(code.last(), after.first())
}

/// Tree-sitter forgives Python a wrong indentation, so this looks at it from the line above to the line below.
fn keeps_its_blocks(before: &[&str], code: &[&str], replaced: &[&str], after: &[&str]) -> bool {
    let is_code = |line: &&&str| !line.trim().is_empty() && !line.trim_start().starts_with('#');
    let indent = |line: &str| line[..line.len() - line.trim_start().len()].to_owned();
    let first_indent = |lines: &[&str]| lines.iter().find(is_code).map(|line| indent(line));
    if first_indent(code).is_some() && first_indent(code) != first_indent(replaced) {
        return false;
    }
    let wrong_steps = |middle: &[&str]| {
        let mut lines = Vec::from_iter(before.iter().rfind(is_code));
        lines.extend(
            middle
                .iter()
                .filter(is_code)
                .chain(after.iter().find(is_code)),
        );
        let is_wrong = |pair: &&[&&str]| {
            let line = pair[0].trim_end();
            let is_deeper = indent(pair[1]).len() > indent(pair[0]).len();
            if line.ends_with(':') {
                !is_deeper
            } else {
                is_deeper && line.ends_with(|c: char| c.is_alphanumeric() || c == ')')
            }
        };
        lines.windows(2).filter(is_wrong).count()
    };
    wrong_steps(code) <= wrong_steps(replaced)
}

/// Unless taking the indentation away is all that it does.
fn has_lost_its_indentation(code: &[&str], replaced: &[&str]) -> bool {
    let (Some(new), Some(old)) = (code.first(), replaced.first()) else {
        return false;
    };
    let is_indented = |line: &str| line.starts_with([' ', '\t']);
    is_indented(old)
        && !new.is_empty()
        && !is_indented(new)
        && !new.starts_with('#')
        && *new != old.trim_start()
}

#[cfg(test)]
mod tests {
    use super::*;

    const FILE: &str = "int f() {\n    a();\n    if (b) {\n        c();\n    }\n}\n";

    fn line(first: u32) -> LineRange {
        LineRange { first, last: first }
    }

    fn on_line(number: u32, code: &str) -> Suggestion<'_> {
        Suggestion {
            path: "a.c",
            file: FILE,
            lines: line(number),
            given_lines: line(number),
            quote: None,
            code,
        }
    }

    fn checked(suggestion: Suggestion) -> Result<String, &'static str> {
        suggestion.checked(&|_| Ok(None)).unwrap()
    }

    #[test]
    fn repeated_context_a_fence_and_crlf_are_mended() {
        for code in [
            "        d();",
            "    if (b) {\n        d();\n    }",
            "    a();\n    if (b) {\n        d();\n    }\n}",
            "```c\n        d();\n```",
            "        d();\r\n",
        ] {
            assert_eq!(
                checked(on_line(4, code)).as_deref(),
                Ok("        d();"),
                "{code}"
            );
        }
    }

    #[test]
    fn a_closing_line_that_the_code_needs_stays_and_so_does_a_deletion() {
        for code in ["        c();\n    if (d) {\n    }", ""] {
            assert_eq!(checked(on_line(4, code)).as_deref(), Ok(code));
        }
    }

    #[test]
    fn what_is_doubtful_is_named() {
        for (code, doubt) in [
            ("    if (a()) {", "does not parse"),
            ("    a();", "changes nothing"),
            ("z();", "indentation"),
            ("    if (b) {", "only repeats"),
            ("int f()\n    z();", "seems to repeat"),
            ("    z();\n    // ... the rest", "in place of code"),
            ("    z(); // \u{202e}", "cannot be shown"),
        ] {
            assert!(
                checked(on_line(2, code)).unwrap_err().contains(doubt),
                "{code}"
            );
        }
    }

    #[test]
    fn the_parser_outranks_the_count_of_brackets() {
        let count_errors = |text: &str| Ok(Some(1 + text.matches("oops").count()));
        assert!(
            on_line(2, "    z(\"(\");")
                .checked(&|_| Ok(Some(0)))
                .unwrap()
                .is_ok()
        );
        assert!(
            on_line(2, "    z(")
                .checked(&count_errors)
                .unwrap()
                .is_err()
        );
        assert!(
            on_line(2, "    oops")
                .checked(&count_errors)
                .unwrap()
                .is_err()
        );
    }

    #[test]
    fn indentation_and_a_shells_words_must_keep_the_blocks() {
        let in_file = |path, file, code| {
            checked(Suggestion {
                path,
                file,
                ..on_line(2, code)
            })
            .is_ok()
        };
        let python = "if a:\n    b()\n    c()\n";
        assert!(in_file("a.py", python, "    if y:\n        z()") && in_file("a.py", python, ""));
        for code in ["  z()", "\tz()", "b()", "    if y:", "    z()\n      y()"] {
            assert!(!in_file("a.py", python, code), "{code}");
        }
        assert!(
            in_file("a.sh", "a\nb\n", "if c; then b; fi")
                && !in_file("a.sh", "a\nb\n", "if c; then b")
        );
    }

    #[test]
    fn a_moved_range_keeps_its_suggestion_only_where_the_quote_settles_it() {
        let moved = |quote, lines| {
            checked(Suggestion {
                lines,
                given_lines: line(9),
                quote: Some(quote),
                ..on_line(2, "    z();")
            })
        };
        assert!(moved("a();", line(2)).is_ok());
        assert!(moved("a(", line(2)).is_err());
        assert!(moved("a();\nif (b) {", LineRange { first: 2, last: 3 }).is_err());
        assert!(
            checked(Suggestion {
                quote: Some("a();\nif (b) {"),
                ..on_line(2, "    z();")
            })
            .is_err()
        );
    }
}
