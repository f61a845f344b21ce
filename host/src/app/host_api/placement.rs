//! Where a finding sits: a changed file, and lines that exist.

use crate::adapters::git::Subject;
use crate::domain::change::path::clean_path;
use crate::domain::change::pull_request::{Change, LineRange, Revision};
use crate::domain::findings::draft::Finding;
use crate::util::text;
use anyhow::Result;

const MAX_QUOTE_LINES: usize = 200;

/// Brings the finding to a changed file's present path, and to lines that exist.
pub(crate) fn place(finding: &mut Finding, subject: &Subject) -> Result<Result<(), String>> {
    let Some(file) = clean_path(&finding.path)
        .ok()
        .and_then(|path| subject.pr.file(&path))
    else {
        let near = text::nearest(
            &finding.path,
            subject.pr.files.iter().map(|file| file.path.as_str()),
        );
        return Ok(Err(format!(
            "the pull request does not change {}; anchor the finding on the change that causes it, and name \
             the other file in the body (changed files include {})",
            text::shorten(&finding.path, 200),
            near.join(", ")
        )));
    };
    if file.facts.is_excluded {
        return Ok(Err(format!(
            "{} is excluded from this review; drop the finding, or anchor it on a file that is not",
            file.path
        )));
    }
    finding.path = file.path.clone();
    match (file.change, finding.at) {
        (_, Revision::Previous) => return Ok(Err("give its lines at the head or the base".into())),
        (Change::Added, Revision::Base) => {
            return Ok(Err("the file is new, so drop .at_base()".into()));
        }
        (Change::Removed, _) => finding.at = Revision::Base,
        _ => {}
    }
    let Some(lines) = finding.lines else {
        return Ok(Ok(()));
    };
    let Ok(content) = subject
        .snapshot
        .read(file.path_at(finding.at), finding.at)?
    else {
        finding.lines = None;
        return Ok(Ok(()));
    };
    // A model quotes hidden characters as they were spelled out for it.
    let content = text::printable(&content);
    let content: Vec<_> = content.lines().map(str::trim).collect();
    let quoted = finding
        .quote
        .as_deref()
        .map(str::trim)
        .filter(|quote| !quote.is_empty());
    let lines = match quoted.map(|quote| follow_quote(quote, lines, &content)) {
        Some(Ok(moved)) => moved,
        Some(Err(problem)) => return Ok(Err(problem)),
        None => lines,
    };
    if lines.first == 0 || lines.first > lines.last || lines.last as usize > content.len() {
        return Ok(Err(format!(
            "{} has lines 1-{}, and {lines} is not a range of them",
            file.path,
            content.len()
        )));
    }
    finding.lines = Some(lines);
    Ok(Ok(()))
}

/// The lines as given if they hold the quote, else the nearest that do.
fn follow_quote(quote: &str, lines: LineRange, content: &[&str]) -> Result<LineRange, String> {
    let quote = text::printable(quote);
    let quote: Vec<_> = quote.lines().map(str::trim).take(MAX_QUOTE_LINES).collect();
    let holds_quote = |window: &[&str]| {
        window
            .iter()
            .zip(&quote)
            .all(|(line, quoted)| line.contains(quoted))
    };
    let starts = content
        .windows(quote.len())
        .zip(1u32..)
        .filter(|(window, _)| holds_quote(window));
    let length = quote.len() as u32 - 1;
    let distance = |first: u32| {
        if first <= lines.last && first + length >= lines.first {
            0
        } else {
            first.abs_diff(lines.first)
        }
    };
    match starts.map(|(_, first)| first).min_by_key(|&first| distance(first)) {
        Some(first) if distance(first) == 0 && lines.last - lines.first.min(lines.last) != length => Ok(lines),
        Some(first) => {
            let span = lines.last.saturating_sub(lines.first).max(length);
            Ok(LineRange { first, last: first.saturating_add(span) })
        }
        None => Err("its quote is not in that file; copy the code exactly, without line numbers or diff signs, or drop .quote(..)".into()),
    }
}
