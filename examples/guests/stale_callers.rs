//! Finds callers that a changed C or C++ signature left behind.

use draftbox::prelude::*;

/// The name and parameters on a line that starts a function's definition.
fn signature(line: &str) -> Option<(&str, &str)> {
    let (before, parameters) = line.split_once('(')?;
    let is_definition = line.starts_with(char::is_alphabetic) && !line.trim_end().ends_with(';');
    Some((before.rsplit([' ', '*', '&']).next()?, parameters.split(')').next()?)).filter(|_| is_definition)
}

/// The parameters without their names, which no caller depends on.
fn types(parameters: &str) -> Vec<String> {
    let is_name = |c: char| c.is_alphanumeric() || c == '_';
    parameters
        .split(',')
        .map(|parameter| parameter.trim().trim_end_matches(is_name).replace(' ', ""))
        .collect()
}

fn main() -> Result<()> {
    let pr = get_pr();
    let touched: HashSet<_> = pr
        .files
        .iter()
        .flat_map(|file| file.added_lines().into_iter().map(|added| (file.path.clone(), added.line)))
        .collect();
    let mut findings = Vec::new();
    for file in &pr.files {
        let removed = file.removed_lines();
        let before: HashMap<_, _> = removed.iter().filter_map(|line| signature(&line.text)).collect();
        for added in file.added_lines() {
            let Some((name, now)) = signature(&added.text) else { continue };
            let Some(was) = before.get(name).filter(|was| types(was) != types(now)) else { continue };
            let symbol = find_definition(name)?;
            let stale =
                symbol.uses.iter().filter(|used| !touched.contains(&(used.path.clone(), used.line)));
            let stale: Vec<_> = stale
                .map(|used| format!("- `{}:{}`: `{}`", used.path, used.line, used.text))
                .collect();
            println!("{name} changed; callers left behind: {}", stale.len());
            if !stale.is_empty() {
                let title = format!("`{name}` changed its parameters, but not all of its callers did");
                let body = format!(
                    "It took `{was}`, and now takes `{now}`. These calls are as they were:\n\n{}",
                    stale.join("\n")
                );
                findings.push(Finding::new(Severity::P1, &file.path, added.line, title, body));
            }
        }
    }
    let summary = format!("Changed signatures with callers left behind: {}.", findings.len());
    save_draft_review(Draft::new(summary).findings(findings).reviewed_all())?;
    Ok(())
}
