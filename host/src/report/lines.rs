//! Text for the terminal, as lines with a style each. The command line strips control sequences, and adds the colours.

use textwrap::{Options, WordSplitter};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Style {
    Plain,
    Strong,
    Quiet,
    Blocker,
    Risk,
    Added,
    Removed,
    Command,
}

struct Line {
    style: Style,
    text: String,
    /// Code and tables keep their lines.
    is_prose: bool,
}

#[derive(Default)]
pub(crate) struct Lines(Vec<Line>);

impl Lines {
    pub(crate) fn add(&mut self, style: Style, text: impl AsRef<str>) {
        self.add_lines(style, "", text.as_ref(), true);
    }

    /// So that no line of a model's can pass for one of the host's.
    pub(super) fn add_indented(&mut self, style: Style, text: &str) {
        self.add_lines(style, "  ", text, true);
    }

    pub(crate) fn add_code(&mut self, style: Style, indent: &str, text: &str) {
        self.add_lines(style, indent, text, false);
    }

    fn add_lines(&mut self, style: Style, indent: &str, text: &str, is_prose: bool) {
        for line in text.lines() {
            self.0.push(Line {
                style,
                text: format!("{indent}{line}").trim_end().into(),
                is_prose,
            });
        }
    }

    pub(crate) fn add_diff(&mut self, indent: &str, diff: &str) {
        for row in diff.lines() {
            let style = match row.as_bytes() {
                [b'+', b'+', b'+', b' ', ..] | [b'-', b'-', b'-', b' ', ..] => Style::Strong,
                [b'+', ..] => Style::Added,
                [b'-', ..] => Style::Removed,
                [b'@', ..] => Style::Quiet,
                _ => Style::Plain,
            };
            self.add_code(style, "", &format!("{indent}{row}"));
        }
    }

    /// At most one, and none at the start.
    pub(super) fn add_gap(&mut self) {
        if self.0.last().is_some_and(|line| !line.text.is_empty()) {
            self.0.push(Line {
                style: Style::Plain,
                text: String::new(),
                is_prose: false,
            });
        }
    }

    pub(super) fn append(&mut self, more: Self) {
        self.0.extend(more.0);
    }

    pub(crate) fn text(&self) -> String {
        Vec::from_iter(self.0.iter().map(|line| line.text.as_str()))
            .join("\n")
            .trim_end()
            .into()
    }

    /// With a `width`, prose wraps at its words. What is wrapped is always indented.
    pub(crate) fn wrapped(&self, width: Option<usize>) -> Vec<(Style, String)> {
        let mut rows = Vec::new();
        for line in &self.0 {
            let Some(width) = width.filter(|_| line.is_prose) else {
                rows.push((line.style, line.text.clone()));
                continue;
            };
            let options = Options::new(width)
                .subsequent_indent("  ")
                .break_words(false)
                .word_splitter(WordSplitter::NoHyphenation);
            rows.extend(
                textwrap::wrap(&line.text, options)
                    .into_iter()
                    .map(|row| (line.style, row.into_owned())),
            );
        }
        rows.pop_if(|(_, text)| text.is_empty());
        rows
    }
}
