//! The ways in which people name a pull request.

use crate::util::error::refusal;
use anyhow::Result;
use sha2::{Digest, Sha256};
use std::path::PathBuf;
use url::Url;

pub(crate) const FORMS: &str = "name a pull request by its URL, owner/repo#N, N inside a clone, a recording's folder, or base..head";

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Locator {
    /// `host` is absent for `owner/repo#N`.
    Remote {
        host: Option<String>,
        repository: String,
        number: u64,
    },
    /// In the repository that the working folder was cloned from.
    Number(u64),
    Range {
        base: String,
        head: String,
    },
    Recording(PathBuf),
}

/// Goes by the text alone. Were it to look at the disk, a hostile checkout could hold a folder
/// called `17` and have that reviewed in its own place.
pub(crate) fn parse(typed: &str) -> Result<Locator> {
    let text = typed.trim().trim_matches(['<', '>', '"', '\'']);
    if is_digits(text.trim_start_matches('#')) {
        return Ok(Locator::Number(number(text.trim_start_matches('#'))?));
    }
    if let Some((repository, digits)) = text
        .split_once('#')
        .filter(|(name, n)| is_repository(name) && is_digits(n))
    {
        return Ok(Locator::Remote {
            host: None,
            repository: repository.into(),
            number: number(digits)?,
        });
    }
    let host = text.split('/').next().unwrap_or_default();
    let names_host = !host.starts_with('.') && host.contains(['.', ':']) && !host.contains("..");
    if text.contains("://")
        || (names_host
            && (host.ends_with("github.com")
                || ["/pull/", "/pull-requests/", "/merge_requests/", "/issues/"]
                    .iter()
                    .any(|part| text.contains(part))))
    {
        return from_url(text);
    }
    match text.split_once("...").or(text.split_once("..")) {
        Some((base, head))
            if !base.is_empty() && !base.ends_with('/') && !head.starts_with('/') =>
        {
            Ok(Locator::Range {
                base: base.into(),
                head: if head.is_empty() { "HEAD" } else { head }.into(),
            })
        }
        _ => Ok(Locator::Recording(typed.into())),
    }
}

fn from_url(text: &str) -> Result<Locator> {
    // `www.` goes first: before an address in digits it would not parse.
    let (scheme, rest) = text.split_once("://").unwrap_or(("https", text));
    let url = Url::parse(&format!(
        "{scheme}://{}",
        rest.strip_prefix("www.").unwrap_or(rest)
    ));
    let url = url.map_err(|error| refusal(format!("that URL cannot be read: {error}"), FORMS))?;
    let segments: Vec<_> = url
        .path()
        .split('/')
        .filter(|segment| !segment.is_empty())
        .collect();
    // A GitLab project may lie in several groups, and `-` ends its name.
    let (name, rest) = match segments.iter().position(|segment| *segment == "-") {
        Some(dash) if dash >= 2 => (&segments[..dash], &segments[dash + 1..]),
        _ => segments.split_at(segments.len().min(2)),
    };
    match rest {
        [
            "pull" | "pulls" | "pull-requests" | "merge_requests",
            digits,
            ..,
        ] if is_repository(&name.join("/")) => {
            let digits = digits
                .trim_end_matches(".diff")
                .trim_end_matches(".patch")
                .trim_end_matches(['.', ',', ')']);
            Ok(Locator::Remote {
                host: Some(authority(&url)),
                repository: name.join("/"),
                number: number(digits)?,
            })
        }
        ["issues", ..] => Err(refusal(
            "that URL names an issue, not a pull request",
            "a pull request's URL has /pull/N",
        )),
        _ => Err(refusal(
            format!("{} is not a pull request's path", url.path()),
            "a pull request's URL has /owner/repo/pull/N, /pull-requests/N or /-/merge_requests/N",
        )),
    }
}

/// A link to a line such as `R4`, where the pull request's URL has a form for that.
pub(crate) fn link_into_diff(url: &str, path: &str, line: &str) -> String {
    if url.rsplit('/').nth(1) != Some("pull") {
        return url.into();
    }
    format!(
        "{url}/files#diff-{}{line}",
        hex::encode(Sha256::digest(path))
    )
}

/// Of a server as people type it, with or without a scheme or a path.
pub(crate) fn host_in(typed: &str) -> String {
    typed
        .trim()
        .rsplit("://")
        .next()
        .and_then(|rest| rest.split('/').next())
        .unwrap_or_default()
        .to_lowercase()
}

/// The host, with its port if that is not the usual one.
pub(crate) fn authority(url: &Url) -> String {
    let host = url
        .host_str()
        .unwrap_or_default()
        .trim_start_matches("www.");
    url.port()
        .map_or(host.into(), |port| format!("{host}:{port}"))
}

/// The host and `owner/repo` of a git remote, in URL form or as `git@host:owner/repo`.
pub(crate) fn remote_repository(remote: &str) -> Option<(String, String)> {
    let as_url = if remote.contains("://") {
        remote.into()
    } else {
        format!("ssh://{}", remote.replacen(':', "/", 1))
    };
    let url = Url::parse(&as_url).ok()?;
    // The port of ssh or git's own protocol says nothing about the forge's.
    let is_web = matches!(url.scheme(), "http" | "https");
    let host = if is_web {
        authority(&url)
    } else {
        url.host_str()?.to_lowercase()
    };
    let repository = url.path().trim_matches('/').trim_end_matches(".git");
    if is_repository(repository) {
        Some((host, repository.into()))
    } else {
        None
    }
}

pub(crate) fn is_repository(text: &str) -> bool {
    let is_name = |name: &str| {
        !matches!(name, "" | "." | "..")
            && name
                .bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
    };
    text.contains('/') && text.split('/').all(is_name)
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

fn number(digits: &str) -> Result<u64> {
    let number = digits.parse::<u32>().ok().filter(|&number| number > 0);
    number.map(u64::from).ok_or_else(|| {
        refusal(
            format!("{digits} is not a pull request's number"),
            "they count from 1",
        )
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn urls_as_people_paste_them() {
        let expected = Locator::Remote {
            host: Some("github.com".into()),
            repository: "o/r.rs".into(),
            number: 17,
        };
        for text in [
            "https://github.com/o/r.rs/pull/17/changes#r48",
            "https://www.github.com/o/r.rs/pull/17/files?w=1",
            " github.com/o/r.rs/pull/17/\n",
            "<HTTP://GitHub.com/o/r.rs/pull/17.diff>",
            "github.com/o/r.rs/pull/17/files/abc..def",
        ] {
            assert_eq!(parse(text).unwrap(), expected, "{text}");
        }
    }

    #[test]
    fn urls_of_the_other_forges() {
        for (text, host, repository) in [
            (
                "https://gitlab.com/a/b/c/-/merge_requests/17/diffs?commit_id=1#note_2",
                "gitlab.com",
                "a/b/c",
            ),
            (
                "git.test:8443/a/b/merge_requests/17",
                "git.test:8443",
                "a/b",
            ),
            (
                "bitbucket.org/a/b/pull-requests/17/overview",
                "bitbucket.org",
                "a/b",
            ),
        ] {
            let expected = Locator::Remote {
                host: Some(host.into()),
                repository: repository.into(),
                number: 17,
            };
            assert_eq!(parse(text).unwrap(), expected);
        }
    }

    #[test]
    fn ranges_and_folders_are_told_apart() {
        let range = |base: &str, head: &str| Locator::Range {
            base: base.into(),
            head: head.into(),
        };
        assert_eq!(
            parse("origin/main...v1.2").unwrap(),
            range("origin/main", "v1.2")
        );
        assert_eq!(parse("v1.0..").unwrap(), range("v1.0", "HEAD"));
        for folder in ["../pr", "a/../b", "./17", "..", "cases.d/one"] {
            assert_eq!(parse(folder).unwrap(), Locator::Recording(folder.into()));
        }
    }

    #[test]
    fn remotes_in_every_form() {
        for remote in [
            "git@github.com:o/r.git",
            "ssh://git@github.com:22/o/r",
            "https://me@github.com/o/r.git/",
        ] {
            assert_eq!(
                remote_repository(remote),
                Some(("github.com".into(), "o/r".into())),
                "{remote}"
            );
        }
    }
}
