//! Speaks up when source code changes and no test does.

use draftbox::prelude::*;

const SOURCE_ENDINGS: [&str; 9] = [".c", ".cpp", ".h", ".py", ".rs", ".go", ".js", ".ts", ".java"];

fn is_test(path: &str) -> bool {
    path.to_lowercase()
        .split(['/', '_', '.', '-'])
        .any(|word| matches!(word, "test" | "tests" | "autotest" | "spec"))
}

fn main() -> Result<()> {
    let pr = get_pr();
    let (tests, rest): (Vec<_>, Vec<_>) = pr.files.iter().partition(|file| is_test(&file.path));
    let sources: Vec<_> =
        rest.into_iter().filter(|file| SOURCE_ENDINGS.iter().any(|end| file.path.ends_with(end))).collect();

    let mut draft =
        Draft::new(format!("Source files changed: {}. Test files changed: {}.", sources.len(), tests.len()));
    if let Some(largest) =
        sources.iter().max_by_key(|file| file.additions + file.deletions).filter(|_| tests.is_empty())
    {
        let body = "This is the largest change to source code. Add a test that fails without it, or say why none can.";
        draft = draft.finding(Finding::on_file(
            Severity::P3,
            &largest.path,
            "No test changes with this code",
            body,
        ));
    }
    save_draft_review(draft.reviewed_all())?;
    Ok(())
}
