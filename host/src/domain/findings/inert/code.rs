//! Code spans and blocks that their content cannot close.

use crate::util::text::printable;
use comrak::nodes::{NodeCode, NodeValue};
use std::collections::{HashMap, HashSet};
use std::ops::Range;

/// GitHub's parser opens no code span with more backticks than this.
pub(crate) const MAX_SPAN_TICKS: usize = 80;
/// GitHub's parser counts a fence only this far, so a run of this length closes any fence.
pub(crate) const MAX_FENCE: usize = 255;

/// Any text as one code span, with newlines and other control characters spelled out.
pub(crate) fn code_span(text: &str) -> String {
    let text = printable(&text.replace('\n', "\\n"));
    let used: HashSet<usize> = backtick_runs(&text).iter().map(Range::len).collect();
    let Some(ticks) = (1..=MAX_SPAN_TICKS).find(|length| !used.contains(length)) else {
        return code_span(&text.replace('`', "\\u{60}"));
    };
    let padding = match text.trim_matches(' ') {
        "" if text.is_empty() => return "` `".to_owned(),
        "" => "",
        _ if text.starts_with(['`', ' ']) || text.ends_with(['`', ' ']) => " ",
        _ => "",
    };
    let ticks = "`".repeat(ticks);
    format!("{ticks}{padding}{text}{padding}{ticks}")
}

/// Any text in a fence that it cannot close. Steering characters but tabs and line ends are spelled out.
/// A line with a run of 255 backticks, which no fence can hold, is indented.
pub(crate) fn code_block(info: &str, text: &str) -> String {
    let longest = backtick_runs(text)
        .iter()
        .map(Range::len)
        .max()
        .unwrap_or(0);
    let fence = "`".repeat((longest + 1).clamp(3, MAX_FENCE));
    let mut block = format!("{fence}{}\n", info.replace(['`', '\n', '\r'], ""));
    for line in text.split_inclusive(['\n', '\r']) {
        if line.contains(&fence) {
            block.push_str("    ");
        }
        let code = line.trim_end_matches(['\n', '\r']);
        block.push_str(&printable(code));
        block.push_str(&line[code.len()..]);
    }
    if !block.ends_with('\n') {
        block.push('\n');
    }
    block + &fence
}

/// One line, as its code spans and the plain text between them.
pub(crate) fn spans_and_prose(line: &str) -> Vec<NodeValue> {
    let runs = backtick_runs(line);
    let mut next_of_length = HashMap::new();
    let closers: Vec<_> = runs
        .iter()
        .rev()
        .map(|run| next_of_length.insert(run.len(), run))
        .collect();
    let (mut parts, mut done) = (Vec::new(), 0);
    for (opener, closer) in runs.iter().zip(closers.into_iter().rev()) {
        let Some(closer) = closer else { continue };
        if opener.start < done {
            continue;
        }
        let code = &line[opener.end..closer.start];
        let unpadded = code
            .strip_prefix(' ')
            .and_then(|rest| rest.strip_suffix(' '));
        parts.push(NodeValue::Text(line[done..opener.start].to_owned().into()));
        parts.push(NodeValue::Code(NodeCode::new(unpadded.unwrap_or(code))));
        done = closer.end;
    }
    parts.push(NodeValue::Text(line[done..].to_owned().into()));
    parts
}

fn backtick_runs(text: &str) -> Vec<Range<usize>> {
    let mut runs: Vec<Range<usize>> = Vec::new();
    for at in memchr::memchr_iter(b'`', text.as_bytes()) {
        match runs.last_mut() {
            Some(run) if run.end == at => run.end += 1,
            _ => runs.push(at..at + 1),
        }
    }
    runs
}
