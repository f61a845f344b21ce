//! What a maintainer would know already: the issues that a pull request closes, and who last changed its files.

use super::passes::untrusted;
use crate::app::source::{Fetched, Remote};
use crate::domain::change::path::file_name::purpose_of;
use crate::domain::change::pull_request::{Change, Commit, Revision};
use crate::util::{parallel, text};
use std::fmt::Write;

const MAX_ISSUES: usize = 3;
const ISSUE_CHARACTERS: usize = 3000;
const MAX_FILES: usize = 5;
const COMMITS_A_FILE: usize = 3;

/// As a part of a prompt. What cannot be had is left out, and nothing is fetched into a repository for it.
pub(crate) fn read(fetched: &Fetched, remote: Option<&Remote>) -> String {
    let mut background = String::new();
    for (title, text) in [
        ("Issues that it says it closes", issues(fetched, remote)),
        (
            "The last commits to its files, before it",
            last_commits(fetched, remote),
        ),
    ] {
        if !text.is_empty() {
            let _ = write!(
                background,
                "\n# {title}\n{}",
                untrusted(&text::printable(&text))
            );
        }
    }
    background
}

fn issues(fetched: &Fetched, remote: Option<&Remote>) -> String {
    let (Some(Remote { forge, .. }), pr) = (remote, &fetched.subject.pr) else {
        return String::new();
    };
    let read = |number| {
        let issue = forge
            .issue(&pr.repository, number)
            .inspect_err(|error| tracing::debug!(number, "no issue: {error:#}"))
            .ok()?;
        Some(format!(
            "#{number}: {}\n{}\n\n",
            text::shorten(&issue.title, 300),
            text::shorten(issue.body.trim(), ISSUE_CHARACTERS)
        ))
    };
    parallel::map(
        pr.closed_issues()
            .into_iter()
            .take(MAX_ISSUES)
            .collect::<Vec<_>>(),
        MAX_ISSUES,
        read,
    )
    .into_iter()
    .flatten()
    .collect()
}

fn last_commits(fetched: &Fetched, remote: Option<&Remote>) -> String {
    let pr = &fetched.subject.pr;
    let mut files: Vec<_> = pr
        .files
        .iter()
        .filter(|file| file.change != Change::Added)
        .collect();
    files.sort_by_cached_key(|file| {
        (
            purpose_of(&file.path),
            std::cmp::Reverse(file.additions + file.deletions),
        )
    });
    let of_file = |path: &str| {
        let commits = match (remote, &fetched.target) {
            (Some(Remote { forge, .. }), _) => {
                forge.last_commits(&pr.repository, &pr.base_sha, path, COMMITS_A_FILE)
            }
            (None, Some(target)) => {
                target
                    .repository
                    .last_commits(&pr.base_sha, path, COMMITS_A_FILE)
            }
            (None, None) => return None,
        };
        let commits = commits
            .inspect_err(|error| tracing::debug!(path, "no history: {error:#}"))
            .ok()?;
        let line = |Commit {
                        sha,
                        author,
                        message,
                    }: &Commit| {
            let title = message.lines().next().unwrap_or_default();
            format!(
                "  {} {}: {}\n",
                text::short_sha(sha),
                text::shorten(author, 40),
                text::shorten(title, 120)
            )
        };
        (!commits.is_empty()).then(|| {
            format!(
                "{}\n{}",
                text::one_line(path),
                commits.iter().map(line).collect::<String>()
            )
        })
    };
    let paths: Vec<_> = files
        .iter()
        .take(MAX_FILES)
        .map(|file| file.path_at(Revision::Base))
        .collect();
    parallel::map(paths, MAX_FILES, of_file)
        .into_iter()
        .flatten()
        .collect()
}
