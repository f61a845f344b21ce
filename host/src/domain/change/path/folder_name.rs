//! What the folders above a file say about it. These are the project's lists of vendored and test folders.

use super::file_name::is_under;
use super::{folder_of, is_test};

/// Folders that hold copies of other projects.
const VENDORED: &str = "node_modules third_party vendor";
/// Folders that hold what tests read, which may be whole sample projects.
const FIXTURES: &str = "__fixtures__ fixtures testdata";
/// Further names for such folders. They are too loose to take a project in one for a sample.
const LIKELY_FIXTURES: &str = "__mocks__ __snapshots__ fixture golden test-data test_data";

/// Whether the file belongs to another project: a vendored one, or a sample that tests read.
pub(crate) fn is_foreign(path: &str) -> bool {
    let mut names = VENDORED.split(' ').chain(FIXTURES.split(' '));
    names.any(|name| folder_of(path).split('/').any(|folder| folder == name))
}

/// Whether the file lies among what tests read.
pub(crate) fn is_among_fixtures(path: &str) -> bool {
    is_under(path, FIXTURES) || is_under(path, LIKELY_FIXTURES)
}

/// Whether the file lies among tests or their fixtures, whatever its own name.
pub(crate) fn is_among_tests(path: &str) -> bool {
    is_test(folder_of(path)) || is_under(path, "__tests__") || is_among_fixtures(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_folder_of_the_exact_name_makes_a_file_foreign() {
        assert!(is_foreign("web/node_modules/pad/package.json"));
        assert!(is_foreign("testdata/go.mod"));
        for own in ["golden/package.json", "vendors/go.mod", "tools/vendor"] {
            assert!(!is_foreign(own), "{own}");
        }
        assert!(is_among_tests("golden/package.json"));
        assert!(!is_among_tests("src/test_cart.py"));
    }
}
