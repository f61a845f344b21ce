//! What the runners of Python share: their files, and their tests' names.

use super::patterns::{self, Names, Patterns};
use crate::adapters::git::Files;
use crate::domain::change::path;
use std::sync::LazyLock;

pub(super) static PATTERNS: LazyLock<Patterns> = LazyLock::new(|| Patterns {
    sources: Names::of("*.py *.pyi *.pyx"),
    manifests: Names::of(
        "pyproject.toml setup.py setup.cfg pytest.ini requirements.txt Pipfile pylock.toml",
    ),
    tests: Names::of("test_*.py *_test.py tests.py"),
    test_marks: &["def test", "class Test", "TestCase", "Suite)"],
    settings: Names::of("conftest.py pytest.ini .pytest.ini pytest.toml sitecustomize.py"),
    settings_sections: &[
        ("pyproject.toml", "[tool.pytest"),
        ("setup.cfg", "[tool:pytest"),
        ("tox.ini", "[pytest"),
    ],
    build_files: Names::of("tox.ini Cargo.toml build.rs CMakeLists.txt *.cmake meson.build"),
});

pub(super) fn is_test_only(folder: &str, files: Files, file: &str) -> bool {
    path::name_of(file) == "conftest.py"
        || is_named_as_test(files, file)
        || patterns::is_in_a_test_folder(folder, files, file)
        || is_a_run_on_test_name(file)
}

pub(super) fn holds_tests(files: Files, file: &str) -> bool {
    (is_named_as_test(files, file) || is_a_run_on_test_name(file))
        && PATTERNS.has_test_mark(files, file)
}

/// A `tests.py` whose `test_` functions assert nothing is a part of the product, as Jinja's is.
fn is_named_as_test(files: Files, file: &str) -> bool {
    let asserts_nothing = |text: String| {
        let signs = ["assert", "TestCase", "pytest", "unittest"];
        text.contains("def test_") && !signs.iter().any(|sign| text.contains(sign))
    };
    let is_product =
        path::name_of(file) == "tests.py" && files.text(file).is_some_and(asserts_nothing);
    PATTERNS.is_named_as_test(file) && !is_product
}

/// Whether one of the project's usual files of settings holds this text.
pub(super) fn settings_mention(files: Files, folder: &str, text: &str) -> bool {
    let names = ["pyproject.toml", "setup.cfg", "pytest.ini", "tox.ini"];
    names
        .iter()
        .filter_map(|name| files.settings(folder, name))
        .any(|settings| settings.contains(text))
}

/// An import within a test's body fails it, though no assertion did.
pub(super) fn is_an_import_error(message: &str) -> bool {
    ["ModuleNotFoundError", "ImportError"]
        .iter()
        .any(|kind| message.starts_with(kind))
}

pub(super) fn file_of(test: &str) -> &str {
    test.split("::").next().unwrap_or_default()
}

/// As mypy/test/testcheck.py. Where `test` is a part of the product, as in django/test, such a name is rare.
fn is_a_run_on_test_name(file: &str) -> bool {
    let name = path::name_of(file);
    let is_among_tests = path::file_name::is_under(file, "test tests");
    is_among_tests && name.starts_with("test") && name.ends_with(".py") && name != "testcases.py"
}
