//! Which files reach a change, going by the names that they hold.

use crate::domain::change::path::{folder_of, name_of};
use aho_corasick::{AhoCorasick, MatchKind};
use std::collections::{BTreeSet, HashMap};

/// Further away, nearly every file of a project reaches every other.
const MAX_STEPS: u32 = 4;

/// The name by which other code imports a file.
pub(crate) fn import_name(file: &str) -> &str {
    match name_of(file).split('.').next().unwrap_or_default() {
        "mod" | "index" | "__init__" if file.contains('/') => name_of(folder_of(file)),
        stem => stem.trim_start_matches('_'),
    }
}

/// For each of `sources` (a path and its text) that reaches one of `changed`, through how many imports it does.
///
/// Where `folders_are_packages`, a file also reaches those beside it, and those in a folder that it names.
pub(crate) fn steps_to<'a>(
    changed: &[&'a str],
    sources: &[(&'a str, String)],
    folders_are_packages: bool,
) -> HashMap<&'a str, u32> {
    let mut steps: HashMap<_, _> = changed.iter().map(|file| (*file, 0)).collect();
    let mut newest = changed.to_vec();
    for step in 1..=MAX_STEPS {
        let mut names: BTreeSet<_> = newest.iter().map(|file| import_name(file)).collect();
        let mut packages = BTreeSet::new();
        if folders_are_packages {
            packages.extend(newest.iter().map(|file| folder_of(file)));
            names.extend(packages.iter().map(|folder| name_of(folder)));
        }
        names.remove("");
        let Ok(searcher) = AhoCorasick::builder()
            .match_kind(MatchKind::LeftmostLongest)
            .build(&names)
        else {
            break;
        };
        newest.clear();
        for (file, text) in sources {
            if !steps.contains_key(file)
                && (packages.contains(folder_of(file)) || holds_a_word(text, &searcher))
            {
                steps.insert(file, step);
                newest.push(file);
            }
        }
    }
    steps
}

fn holds_a_word(text: &str, words: &AhoCorasick) -> bool {
    words.find_iter(text).any(|found| {
        !text[..found.start()].ends_with(char::is_alphanumeric)
            && !text[found.end()..].starts_with(char::is_alphanumeric)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_test_reaches_a_file_through_the_modules_between() {
        let sources = [
            ("src/shop/core.py", "from .types import Choice"),
            ("src/shop/__init__.py", "from .core import option"),
            ("tests/test_options.py", "import shop"),
            ("tests/test_other.py", "import prototypes"),
        ]
        .map(|(file, text)| (file, text.to_owned()));
        let steps = steps_to(&["src/shop/types.py"], &sources, false);
        assert_eq!(steps.get("tests/test_options.py"), Some(&3));
        assert_eq!(steps.get("tests/test_other.py"), None);
    }
}
