//! Gives one revision's code the tests of the other.

use crate::app::testing::{Lab, Workspace};
use crate::domain::change::path;
use crate::domain::change::pull_request::{ChangedFile, Revision};
use crate::domain::check::own_tests::with_tests_of;
use anyhow::Result;

/// `workspace` has the revision that `tests` is not. `changed` are the files in which the pull request changes tests.
pub(super) fn take_tests(
    tests: Revision,
    changed: &[&str],
    workspace: &mut Workspace,
    lab: &Lab,
) -> Result<()> {
    for file in &lab.context.pr.files {
        let patterns = lab.project.runner.patterns();
        let holds_only_tests = lab.is_of_the_tests(&file.path)
            || file.path.ends_with("_test.go")
            || lab.is_a_test_module(&file.path);
        // Such a file also lists the sources, so it is swapped only where the tests in it differ.
        let marked_lines = |at| {
            let text = lab
                .context
                .files(at)
                .text(file.path_at(at))
                .unwrap_or_default();
            let marked = text
                .lines()
                .filter(|line| patterns.test_marks.iter().any(|mark| line.contains(mark)));
            Vec::from_iter(marked.map(str::to_owned))
        };
        let registers_tests = path::name_of(&file.path) == "CMakeLists.txt"
            && marked_lines(Revision::Base) != marked_lines(Revision::Head);
        if holds_only_tests || registers_tests || patterns.is_setting(&file.path) {
            for path in [&file.path].into_iter().chain(&file.previous_path) {
                workspace.take_from(tests, path)?;
            }
        } else if changed.contains(&file.path.as_str()) {
            take_tests_beside_the_code(tests, file, workspace, lab)?;
        }
    }
    Ok(())
}

fn take_tests_beside_the_code(
    tests: Revision,
    file: &ChangedFile,
    workspace: &mut Workspace,
    lab: &Lab,
) -> Result<()> {
    let code = if tests == Revision::Head {
        Revision::Base
    } else {
        Revision::Head
    };
    // A file that only the other revision has is no module of this one, so its tests cannot build here.
    let Some(code_text) = lab.context.files(code).text(file.path_at(code)) else {
        return Ok(());
    };
    let tests_text = lab
        .context
        .files(tests)
        .text(file.path_at(tests))
        .unwrap_or_default();
    let items_of = |text: &str| {
        lab.context
            .symbols
            .test_items(&file.path, text)
            .map(Option::unwrap_or_default)
    };
    let mixed = with_tests_of(
        (&code_text, &items_of(&code_text)?),
        (&tests_text, &items_of(&tests_text)?),
    );
    workspace.edit(file.path_at(code), Some(mixed))
}
