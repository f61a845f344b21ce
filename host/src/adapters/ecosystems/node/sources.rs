//! Finds each address in a Node project's manifests and lock files. What is not plainly a registry's package counts as one.

use crate::util::error::refusal;
use anyhow::{Result, ensure};
use regex::Regex;
use serde_json::Value;
use std::collections::BTreeSet;
use std::sync::LazyLock;
use url::Url;

/// These lead to a registry, or into the repository.
const KNOWN_SCHEMES: [&str; 8] = [
    "npm",
    "workspace",
    "catalog",
    "link",
    "file",
    "portal",
    "patch",
    "virtual",
];

pub(crate) fn origin(url: &str) -> Option<String> {
    let url = Url::parse(url)
        .ok()
        .filter(|url| ["http", "https"].contains(&url.scheme()))?;
    Some(url.origin().ascii_serialization())
}

/// A registry's tarball stands for its registry. Any other address stands for itself alone.
pub(crate) fn source_of(text: &str) -> String {
    let is_tarball = Url::parse(text).is_ok_and(|url| {
        url.path().contains("/-/") && url.path().ends_with(".tgz") && url.username().is_empty()
    });
    origin(text).filter(|_| is_tarball).unwrap_or(text.into())
}

fn names_an_address(text: &str) -> bool {
    static SCHEME: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"([a-zA-Z][a-zA-Z0-9+.-]*):").expect("the pattern is valid"));
    static HASH: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^(sha\d+-[A-Za-z0-9+/=]+ ?)+$").expect("the pattern is valid")
    });
    if HASH.is_match(text) {
        return false;
    }
    // Yarn wraps one address in another, and a URL may hold tabs and line ends anywhere.
    let mut plain = text.to_owned();
    for _ in 0..3 {
        plain = percent_encoding::percent_decode_str(&plain)
            .decode_utf8_lossy()
            .replace(char::is_control, "");
    }
    // Yarn puts its own parameters behind `::`, and its built-in patches have no address.
    let plain = plain.replace("::version=", " ").replace("::locator=", " ");
    let has_unknown_scheme = SCHEME
        .captures_iter(&plain)
        .any(|found| !KNOWN_SCHEMES.contains(&&found[1]));
    has_unknown_scheme
        || ["//", "\\", "%", "__archiveUrl", ".git#"]
            .iter()
            .any(|sign| plain.contains(sign))
}

/// `OWNER/REPOSITORY` means GitHub.
fn is_shorthand(version: &str) -> bool {
    version.contains('/') && !version.contains(':') && !version.starts_with(['.', '/', '$'])
}

/// `lists` holds tables of packages and their versions, at any depth.
pub(crate) fn in_versions(lists: &Value, found: &mut BTreeSet<String>) {
    match lists {
        Value::String(version) if names_an_address(version) || is_shorthand(version) => {
            _ = found.insert(version.clone())
        }
        Value::Object(fields) => {
            for (name, value) in fields {
                // Yarn 1 joins a name and its version before it reads them.
                in_lock(&name.as_str().into(), found);
                in_versions(value, found);
            }
        }
        Value::Array(items) => items.iter().for_each(|value| in_versions(value, found)),
        _ => {}
    }
}

pub(crate) fn in_lock(lock: &Value, found: &mut BTreeSet<String>) {
    match lock {
        Value::String(text) if names_an_address(text) || is_descriptor_of_git(text) => {
            _ = found.insert(text.clone())
        }
        Value::Object(fields) => {
            for (key, value) in fields {
                // Their names may hold a colon, and their values are paths.
                if key == "bin"
                    && let Some(programs) = value.as_object()
                {
                    programs.values().for_each(|path| in_lock(path, found));
                } else {
                    in_lock(&key.as_str().into(), found);
                    in_lock(value, found);
                }
            }
            if lock["type"] == "git" {
                found.insert(format!("git {}", lock["repo"]));
            }
        }
        Value::Array(items) => items.iter().for_each(|value| in_lock(value, found)),
        _ => {}
    }
}

/// Yarn's `NAME@OWNER/REPOSITORY#COMMIT`.
fn is_descriptor_of_git(text: &str) -> bool {
    text.get(1..)
        .and_then(|rest| rest.split_once('@'))
        .is_some_and(|(_, version)| is_shorthand(version) && version.contains('#'))
}

/// Yarn 1's lock file is neither JSON nor YAML. Returns it without its comments.
pub(crate) fn in_classic_lock(text: &str, found: &mut BTreeSet<String>) -> Result<String> {
    let lines: Vec<_> = text.lines().filter(|line| !line.starts_with('#')).collect();
    for line in &lines {
        ensure!(
            !line.contains(|sign: char| sign == '\\' || sign.is_control()),
            "yarn.lock holds an escape or a control character"
        );
        let is_a_value = line.starts_with(' ') && !line.trim_start().starts_with("integrity ");
        let words = line
            .trim()
            .trim_end_matches(':')
            .split([' ', ','])
            .map(|word| word.trim_matches('"'));
        for (index, word) in words.enumerate() {
            if names_an_address(word)
                || is_descriptor_of_git(word)
                || (is_a_value && index > 0 && is_shorthand(word))
            {
                found.insert(word.into());
            }
        }
    }
    Ok(format!("# yarn lockfile v1\n{}\n", lines.join("\n")))
}

/// Every client builds a package that comes from git, whatever it is told about scripts.
pub(crate) fn refuse_git(sources: &BTreeSet<String>) -> Result<()> {
    let is_from_git = |source: &&String| {
        let url = source
            .find("http")
            .map(|start| &source[start..])
            .and_then(|url| Url::parse(url).ok());
        let is_archive = |url: Url| {
            url.path() == "/" || url.path().ends_with(".tgz") || url.path().ends_with(".tar.gz")
        };
        source.contains("git+") || !url.is_some_and(is_archive)
    };
    match sources.iter().find(is_from_git) {
        Some(source) => Err(refusal(
            format!("a package comes from {source}, which is no registry and no archive"),
            "downloading it could run its code; install it yourself, and write a profile as in docs/sitl.md",
        )),
        None => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    fn found_by(find: fn(&Value, &mut BTreeSet<String>), value: Value) -> Vec<String> {
        let mut found = BTreeSet::new();
        find(&value, &mut found);
        found.iter().map(|address| source_of(address)).collect()
    }

    #[test]
    fn what_a_registry_or_the_repository_holds_is_no_source() {
        let plain = [
            "^1.2 || >=3",
            "latest",
            "npm:@a/b@1",
            "workspace:*",
            "catalog:react",
            "file:../a",
            "$a",
        ];
        assert!(found_by(in_versions, json!(plain)).is_empty());
        let lock = json!({
            "simple-git@3.0.0(@a/b@1.0.0)": {"integrity": "sha512-a//b=="},
            "resolve@patch:resolve@npm%3A1.22.8#optional!builtin<compat/resolve>::version=1.22.8&hash=c3c19d": {},
        });
        assert!(found_by(in_lock, lock).is_empty());
    }

    #[test]
    fn an_address_is_found_in_any_spelling() {
        for version in [
            "a/b",
            "github:a/b",
            "git@h:a/b",
            "http:h/a",
            "ht\ttp://h/a",
            "//h/a",
            "exec:./a.js",
            "patch:a@https%3A%2F%2Fh#a",
            "npm:1::__archiveUrl=h",
        ] {
            assert_eq!(
                found_by(in_versions, json!({"a": {"b": version}})),
                [version]
            );
            assert!(
                refuse_git(&BTreeSet::from([version.into()])).is_err() || version.contains("tp"),
                "{version}"
            );
        }
        assert_eq!(
            found_by(
                in_lock,
                json!({"a": {"resolved": "https://h:8/a/-/a-1.tgz"}})
            ),
            ["https://h:8"]
        );
        assert_eq!(
            found_by(in_versions, json!({"a@http://h/a#": "1"})),
            ["a@http://h/a#"]
        );
        assert_eq!(
            found_by(in_lock, json!({"dependencies": {"bin": "http://h/a"}})),
            ["http://h/a"]
        );
        let mut found = BTreeSet::new();
        in_classic_lock(
            "a@^1:\n  resolved \"https://h/a/-/a-1.tgz#00\"\n  dependencies:\n    \"@b/c\" \"o/r\"\n",
            &mut found,
        )
        .unwrap();
        assert!(found.iter().eq(["https://h/a/-/a-1.tgz#00", "o/r"]));
    }
}
