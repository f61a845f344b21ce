//! Tells a patch's tests from its code, in a file that holds both. A test must not be able to plant the bug.

use serde::{Deserialize, Serialize};
use std::collections::HashSet;
use std::ops::Range;

/// A function, a module or a declaration that only tests compile.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct TestItem {
    pub range: Range<usize>,
    /// Where its own text ends. What a module holds is items of their own.
    pub own_end: usize,
    pub name: Option<String>,
    /// Its name could then hide one that the code uses.
    pub is_in_scope_of_code: bool,
    /// Whether it acts without being called.
    pub reaches_further: bool,
    /// It gives these methods, which the code could then call in place of others.
    pub extended_types: Vec<String>,
    pub declared_types: Vec<String>,
}

#[derive(Clone, Copy)]
pub(crate) struct ParsedFile<'a> {
    pub text: &'a str,
    pub items: &'a [TestItem],
}

/// What a patch does to one file.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct FileEdit {
    /// The tests that it adds or changes, as text. None where it leaves them alone.
    pub tests: Option<String>,
    /// Whether it changes what the code does, or may.
    pub changes_code: bool,
    /// The file as it would be with the change to the code alone.
    pub without_new_tests: String,
}

impl<'a> ParsedFile<'a> {
    fn own_text(&self, item: &TestItem) -> &'a str {
        &self.text[item.range.start..item.own_end]
    }

    /// Its text without these items and the space before each.
    fn without<'i>(&self, items: impl IntoIterator<Item = &'i TestItem>) -> String {
        let (mut rest, mut done) = (String::new(), 0);
        for item in items {
            if item.range.start >= done {
                rest += self.text[done..item.range.start].trim_end();
                done = item.range.end;
            }
        }
        rest + &self.text[done..]
    }
}

pub(crate) fn compare(old: ParsedFile, new: ParsedFile) -> FileEdit {
    let mut unmatched: Vec<_> = old.items.iter().map(|item| old.own_text(item)).collect();
    let mut added = Vec::new();
    for item in new.items {
        match unmatched
            .iter()
            .position(|text| *text == new.own_text(item))
        {
            Some(index) => _ = unmatched.remove(index),
            None => added.push(item),
        }
    }
    let (old_code, new_code) = (old.without(old.items), new.without(new.items));
    let words: HashSet<_> = old_code
        .split(|sign: char| !sign.is_alphanumeric() && sign != '_')
        .collect();
    let is_a_tests_own = |name: &String| {
        let bare = name.split('<').next().unwrap_or_default();
        !words.contains(bare)
            && new
                .items
                .iter()
                .any(|item| item.declared_types.iter().any(|declared| declared == bare))
    };
    let may_change_code = |item: &&TestItem| {
        let name = item
            .name
            .as_deref()
            .unwrap_or_default()
            .trim_start_matches("r#");
        let is_named_as_test = name
            .split('_')
            .any(|word| word == "test" || word == "tests");
        let hides_a_name = item.is_in_scope_of_code
            && !name.is_empty()
            && words.contains(name)
            && !is_named_as_test;
        item.reaches_further || hides_a_name || !item.extended_types.iter().all(is_a_tests_own)
    };
    let changed_tests: Vec<_> = unmatched
        .iter()
        .copied()
        .chain(added.iter().map(|item| new.own_text(item)))
        .collect();
    FileEdit {
        tests: if changed_tests.is_empty() {
            None
        } else {
            Some(changed_tests.join("\n"))
        },
        changes_code: old_code.trim() != new_code.trim()
            || !unmatched.is_empty()
            || added.iter().any(may_change_code),
        without_new_tests: new.without(added),
    }
}

/// Whether a patch to a CMakeLists.txt only adds test programs at its end.
pub(crate) fn only_registers_tests(old: &str, new: &str) -> bool {
    let Some(added) = new.strip_prefix(old.trim_end()) else {
        return false;
    };
    let code: String = added
        .lines()
        .map(|line| format!("{} ", line.split('#').next().unwrap_or_default()))
        .collect();
    let mut programs = Vec::new();
    // A quote or a bracket could hide where a command or a comment ends.
    !added.contains(['"', '[', '\\'])
        && code.trim().split_terminator(')').all(|command| {
            let Some((name, arguments)) = command.split_once('(') else {
                return false;
            };
            let first = arguments.split_whitespace().next().unwrap_or_default();
            match name.trim().to_lowercase().as_str() {
                "enable_testing" | "add_test" => true,
                "add_executable" => {
                    programs.push(first);
                    true
                }
                "target_link_libraries"
                | "target_include_directories"
                | "target_compile_features" => programs.contains(&first),
                _ => false,
            }
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_may_gain_a_test_program_and_no_flag_for_the_code() {
        let adding = |text: &str| {
            only_registers_tests(
                "add_library(a a.c)\n",
                &format!("add_library(a a.c)\n{text}"),
            )
        };
        assert!(adding(
            "# New.\nadd_executable(t t.c)\ntarget_link_libraries(t a)\nadd_test(NAME t COMMAND t)\n"
        ));
        for planted in [
            "add_definitions(-DBUG)",
            "target_link_libraries(a bug)",
            "#[[ ]] add_definitions(-DBUG)",
        ] {
            assert!(!adding(planted), "{planted}");
        }
        assert!(!only_registers_tests(
            "add_library(a a.c)\n",
            "add_library(a bug.c)\n"
        ));
    }
}
