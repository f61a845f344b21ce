//! The lines of `tox.ini` that hold only for some environments, such as `crypto: crypto`.

use crate::util::documents::ini_value;
use regex::Regex;
use std::sync::LazyLock;

static CHOICES: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\{([^,}]*)[^}]*\}").expect("the pattern is valid"));

/// The line's value, if it holds for the first environment that runs tests. Those of two environments may conflict.
pub(super) fn for_the_first_environment<'a>(line: &'a str, settings: &str) -> Option<&'a str> {
    let Some((condition, value)) = line.split_once(':') else {
        return Some(line);
    };
    let lists = ["envlist", "env_list"].map(|key| ini_value(settings, "tox", key));
    let list = lists.concat().join(",");
    let list = CHOICES.replace_all(&list, "$1");
    let environment = list
        .split(',')
        .map(str::trim)
        .find(|name| is_of_a_python(name))?;
    let has = |factor: &str| environment.split('-').any(|own| own == factor);
    let holds = |factor: &str| {
        factor
            .strip_prefix('!')
            .map_or(has(factor), |other| !has(other))
    };
    let mut choices = condition.split(',');
    choices
        .any(|choice| choice.trim().split('-').all(holds))
        .then_some(value.trim())
}

/// Such as `py39-crypto` or `3.12-tests`, and not `lint` or `pypi-description`.
fn is_of_a_python(environment: &str) -> bool {
    let version = environment.trim_start_matches("py");
    version.starts_with(|first: char| first.is_ascii_digit() || first == '-')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_condition_is_held_against_the_first_environment_with_a_python() {
        let settings =
            "[tox]\nenvlist =\n    lint, pypi-text\n    py{39,310}-{crypto,nocrypto}\n    docs\n";
        for (line, value) in [
            ("tests", Some("tests")),
            ("crypto: a", Some("a")),
            ("docs, py39-!nocrypto: a", Some("a")),
            ("nocrypto: a", None),
            ("!crypto: a", None),
            ("lint: a", None),
        ] {
            assert_eq!(for_the_first_environment(line, settings), value, "{line}");
        }
    }
}
