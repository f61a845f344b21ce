//! The rules for the tests in the files that a change touches: which are new, and what it did to the others.

use super::answers::{Shown, TestEdit};
use crate::domain::change::path::{folder_of, name_of, within};
use crate::domain::proof::claim::function_of;
use crate::domain::proof::namesakes::runners_name;
use crate::domain::proof::observation::Case;
use crate::domain::proof::reach::import_name;
use crate::domain::proof::test_block;
use crate::domain::proof::test_edit::TestItem;
use crate::util::text::without_spaces;
use regex::Regex;
use std::cell::RefCell;
use std::cmp::Reverse;
use std::collections::HashMap;
use std::rc::Rc;
use std::sync::LazyLock;

/// What clients print where they cannot reach a server.
static NO_NETWORK: LazyLock<Regex> = LazyLock::new(|| {
    let signs = "connection refused|ECONNREFUSED|network is unreachable|ENETUNREACH|name resolution|name or service not known|\
                 ENOTFOUND|EAI_AGAIN|no such host|dial tcp|failed to lookup address|could not connect to server|\
                 could not resolve host|max retries exceeded|fetch failed";
    Regex::new(&format!("(?i){signs}")).expect("the pattern is valid")
});
static LINE_NUMBER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r":\d+|\(\d+\) panicked|0x[0-9a-f]+").expect("the pattern is valid")
});

/// pytest calls a row that it cannot print after its parameter and its place, as in `value3`.
static ROW_NUMBER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"([\[-][a-z_]{2,})\d+\b").expect("the pattern is valid"));

pub(crate) fn lacks_a_network(message: &str) -> bool {
    NO_NETWORK.is_match(message)
}

/// Go reports a test and each of its subtests.
pub(crate) fn is_a_subtest(test: &str, of: &str) -> bool {
    of.starts_with("Test")
        && test
            .strip_prefix(of)
            .is_some_and(|rest| rest.starts_with('/'))
}

/// The texts of the touched files of tests, by their paths at that revision.
pub(crate) struct TestTexts {
    pub files: Vec<(String, String)>,
    /// As under ctest, and under a profile.
    has_a_file_each: bool,
    /// A search reads whole files, and one function may have thousands of rows.
    by_function: RefCell<HashMap<Sought, Option<Rc<Definition>>>>,
}

/// A test's function, and what tells it from its namesakes.
#[derive(PartialEq, Eq, Hash)]
struct Sought {
    name: String,
    suite: String,
    file: Option<String>,
}

pub(crate) struct Definition {
    pub path: String,
    pub line: u32,
    pub text: String,
}

impl TestTexts {
    pub(crate) fn new(files: Vec<(String, String)>, has_a_file_each: bool) -> Self {
        Self {
            files,
            has_a_file_each,
            by_function: RefCell::default(),
        }
    }

    pub(crate) fn definition_of(&self, test: &Case) -> Option<Rc<Definition>> {
        self.definition_in(test, test.file.clone())
    }

    /// Whether any file defines a test of this name, which may have moved there.
    pub(crate) fn has_one_like(&self, test: &Case) -> bool {
        self.definition_in(test, None).is_some()
    }

    fn paths_by_function(&self) -> HashMap<String, Vec<&str>> {
        let mut paths = HashMap::<_, Vec<_>>::new();
        for (path, text) in &self.files {
            for name in test_block::functions(text) {
                paths.entry(name).or_default().push(path.as_str());
            }
        }
        paths
    }

    fn definition_in(&self, test: &Case, file: Option<String>) -> Option<Rc<Definition>> {
        let name = runners_name(&test.name);
        let is_a_file = self.files.iter().any(|(path, _)| path == name);
        let sought = Sought {
            name: if is_a_file { name } else { function_of(name) }.into(),
            suite: test.suite.clone(),
            file,
        };
        let mut known = self.by_function.borrow_mut();
        let entry = known.entry(sought);
        entry
            .or_insert_with_key(|sought| self.search_for(sought).map(Rc::new))
            .clone()
    }

    /// Of several namesakes, it takes the one in the file that the test's runner, name or suite gives.
    fn search_for(&self, sought: &Sought) -> Option<Definition> {
        let test = sought.name.as_str();
        let is_its_file = |path: &str| {
            path == test || (self.has_a_file_each && name_of(path).split('.').next() == Some(test))
        };
        if let Some((path, text)) = self.files.iter().find(|(path, _)| is_its_file(path)) {
            return Some(Definition {
                path: path.clone(),
                line: 1,
                text: text.clone(),
            });
        }
        let name = test_block::short_name(test);
        let mut holders: Vec<_> = self
            .files
            .iter()
            .filter(|(_, text)| text.contains(name))
            .collect();
        let named_file = test
            .split([':', ' '])
            .next()
            .filter(|start| start.contains('.'));
        if let Some(file) = named_file {
            holders.retain(|(path, _)| path.ends_with(file));
        }
        if let Some(file) = &sought.file {
            holders.retain(|(path, _)| path == file);
        }
        // A Rust test's suite is the root of its crate, and its name starts with its modules.
        holders.sort_by_key(|(path, _)| {
            let is_in_its_crate = within(folder_of(&sought.suite), path).is_some();
            let is_its_module = test.split("::").any(|module| module == import_name(path));
            Reverse((is_in_its_crate, is_its_module, *path == sought.suite))
        });
        holders.into_iter().find_map(|(path, text)| {
            let block = test_block::find(text, test)?;
            Some(Definition {
                path: path.clone(),
                line: block.start as u32 + 1,
                text: test_block::lines_of(text, block),
            })
        })
    }
}

/// The path and name of each test function that the head defines more often than the base, in a file that lacked it.
pub(crate) fn added_functions<'a>(base: &TestTexts, head: &'a TestTexts) -> Vec<(&'a str, String)> {
    let before = base.paths_by_function();
    let mut added = Vec::new();
    for (name, paths) in head.paths_by_function() {
        let former = before.get(&name).map_or(&[][..], Vec::as_slice);
        if paths.len() > former.len() {
            let new = paths.into_iter().filter(|path| !former.contains(path));
            added.extend(new.map(|path| (path, name.clone())));
        }
    }
    added
}

/// Whether a test that only the head has is one that only the base has, under another name or in another place.
pub(crate) fn is_the_same_test(old: &Case, base: &TestTexts, new: &Case, head: &TestTexts) -> bool {
    let old_name = runners_name(&old.name);
    let new_name = runners_name(&new.name);
    let parameters = |test: &'_ str| {
        let after_the_name = test.rsplit_once(test_block::short_name(test));
        after_the_name.map(|(_, rest)| ROW_NUMBER.replace_all(rest, "$1").into_owned())
    };
    if parameters(old_name) != parameters(new_name) {
        return false;
    }
    if old_name.contains('[') && function_of(old_name) == function_of(new_name) {
        return true;
    }
    match (base.definition_of(old), head.definition_of(new)) {
        (Some(old), Some(new)) => {
            test_block::without_name(&old.text) == test_block::without_name(&new.text)
        }
        _ => test_block::short_name(old_name) == test_block::short_name(new_name),
    }
}

/// Whether two texts of a test differ only in their quotes and spaces. In Python, indentation counts.
pub(crate) fn is_only_reformatted(path: &str, old: &str, new: &str) -> bool {
    let essence = |line: &str| {
        let indent = line.len() - line.trim_start().len();
        let indent = path.ends_with(".py").then_some(indent);
        (indent, without_spaces(line).replace('\'', "\""))
    };
    old.lines().map(essence).eq(new.lines().map(essence))
}

/// What the change did to a test whose old form does not pass on its code.
///
/// `has_new_data` says whether it changes any snapshot, helper or data of tests.
pub(crate) fn edit_to(
    old_form: &Case,
    at_head: Option<&Case>,
    has_new_text: bool,
    has_new_data: bool,
) -> TestEdit {
    let Some(at_head) = at_head else {
        return TestEdit::Removed;
    };
    let without_places = |case: &Case| {
        LINE_NUMBER
            .replace_all(case.message.trim(), "")
            .into_owned()
    };
    let ends_alike = Shown::from(old_form.result) == Shown::from(at_head.result);
    // A row that is added to a table leaves the other rows' tests as they were.
    let is_a_row = at_head.name.contains('[')
        || (at_head.name.starts_with("Test") && at_head.name.contains('/'));
    match Shown::from(at_head.result) {
        Shown::Skipped if ends_alike && !has_new_text => TestEdit::None,
        Shown::Skipped => TestEdit::Skipped,
        Shown::Passed => TestEdit::Edited,
        _ if has_new_text && !is_a_row => TestEdit::Edited,
        Shown::Error if ends_alike => TestEdit::None,
        _ if ends_alike
            && (!has_new_data || without_places(old_form) == without_places(at_head)) =>
        {
            TestEdit::None
        }
        _ => TestEdit::Edited,
    }
}

/// A file that holds code and tests, with the tests of another revision in place of its own.
pub(crate) fn with_tests_of(code: (&str, &[TestItem]), tests: (&str, &[TestItem])) -> String {
    let mut wanted = outermost(tests.1);
    let mut mixed = String::new();
    let mut done = 0;
    for item in outermost(code.1) {
        mixed += &code.0[done..item.range.start];
        done = item.range.end;
        if let Some(index) = wanted.iter().position(|other| other.name == item.name) {
            mixed += &tests.0[wanted.remove(index).range.clone()];
        }
    }
    mixed += &code.0[done..];
    for item in wanted {
        mixed += &format!("\n{}\n", &tests.0[item.range.clone()]);
    }
    mixed
}

fn outermost(items: &[TestItem]) -> Vec<&TestItem> {
    let mut outer: Vec<&TestItem> = Vec::new();
    for item in items {
        if outer
            .last()
            .is_none_or(|last| item.range.start >= last.range.end)
        {
            outer.push(item);
        }
    }
    outer
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::proof::observation::TestResult::{self, Failed, Passed, Skipped};

    fn texts(path: &str, text: &str) -> TestTexts {
        TestTexts::new(vec![(path.into(), text.into())], false)
    }

    #[test]
    fn spaces_and_quotes_are_format_but_pythons_indentation_is_not() {
        let old = "if a:\n    f('b',c)\nassert d\n";
        for (path, from, to, is_format) in [
            ("a.py", "'b',", "\"b\", ", true),
            ("a.py", "assert", "    assert", false),
            ("a.js", "assert", "    assert", true),
            ("a.js", "assert d\n", "", false),
        ] {
            let new = old.replace(from, to);
            assert_eq!(is_only_reformatted(path, old, &new), is_format, "{new}");
        }
    }

    #[test]
    fn the_rows_of_a_test_share_one_search() {
        let texts = texts("test_a.py", "def test_b(c):\n    pass\n");
        let of_row = |row| {
            texts
                .definition_of(&Case::new(format!("test_a.py::test_b[{row}]"), Passed))
                .unwrap()
        };
        assert!(Rc::ptr_eq(&of_row("1"), &of_row("a::b")));
    }

    #[test]
    fn of_rusts_namesakes_the_one_in_the_tests_own_crate_is_found() {
        let paths = [
            "a/src/lib.rs",
            "b/src/lib.rs",
            "b/src/io.rs",
            "b/tests/x.rs",
            "b/tests/y.rs",
        ];
        let files = paths.map(|path| (path.into(), "#[test]\nfn new() {}\n".into()));
        let texts = TestTexts::new(files.into(), false);
        for (name, suite, path) in [
            ("tests::new", "b/src/lib.rs", "b/src/lib.rs"),
            ("io::tests::new", "b/src/lib.rs", "b/src/io.rs"),
            ("new", "b/tests/y.rs", "b/tests/y.rs"),
        ] {
            let test = Case {
                suite: suite.into(),
                ..Case::new(name, Passed)
            };
            assert_eq!(texts.definition_of(&test).unwrap().path, path);
        }
    }

    #[test]
    fn a_test_keeps_its_identity_through_a_new_name_or_file_and_not_through_a_new_body() {
        let base = texts("a.py", "def test_a():\n    assert f(1)\n");
        let old = Case::new("a.py::test_a[1]", Passed);
        let is_same = |new: &str, head: TestTexts| {
            is_the_same_test(&old, &base, &Case::new(new, Passed), &head)
        };
        assert!(is_same(
            "b.py::test_b[1]",
            texts("b.py", "def test_b():\n    assert f(1)\n")
        ));
        assert!(!is_same(
            "b.py::test_b[2]",
            texts("b.py", "def test_b():\n    assert f(1)\n")
        ));
        assert!(!is_same(
            "a.py::test_b[1]",
            texts("a.py", "def test_b():\n    assert f(2)\n")
        ));
    }

    #[test]
    fn a_test_that_fails_alike_in_both_forms_is_untouched() {
        let case = |result: TestResult, message: &str| Case {
            message: message.into(),
            ..Case::new("t", result)
        };
        let old = case(Failed, "a.rs:3: 1 != 2");
        for (at_head, has_new_text, edit) in [
            (None, false, TestEdit::Removed),
            (Some(case(Skipped, "")), true, TestEdit::Skipped),
            (Some(case(Passed, "")), false, TestEdit::Edited),
            (Some(case(Failed, "a.rs:9: 1 != 2")), false, TestEdit::None),
            (Some(case(Failed, "a.rs:3: 1 != 2")), true, TestEdit::Edited),
            (
                Some(case(Failed, "a.rs:3: 1 != 5")),
                false,
                TestEdit::Edited,
            ),
        ] {
            assert_eq!(
                edit_to(&old, at_head.as_ref(), has_new_text, true),
                edit,
                "{at_head:?}"
            );
        }
    }

    #[test]
    fn without_new_data_a_message_may_differ() {
        let case = |message: &str| Case {
            message: message.into(),
            ..Case::new("t", Failed)
        };
        assert_eq!(
            edit_to(&case("after 3 ms"), Some(&case("after 4 ms")), false, false),
            TestEdit::None
        );
    }

    #[test]
    fn tests_beside_the_code_are_swapped_and_the_code_stays() {
        let item = |name: &str, range| TestItem {
            name: Some(name.into()),
            range,
            ..TestItem::default()
        };
        let mixed = with_tests_of(
            ("old() T1 end", &[item("tests", 6..8)]),
            (
                "new() T2 U2",
                &[
                    item("tests", 6..8),
                    item("inner", 7..8),
                    item("more", 9..11),
                ],
            ),
        );
        assert_eq!(mixed, "old() T2 end\nU2\n");
    }
}
