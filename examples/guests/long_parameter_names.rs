//! Finds new parameter names that do not fit MAVLink's 16 characters.

use draftbox::prelude::*;

const LONGEST: usize = 16;
const DECLARERS: [&str; 3] = ["param_get(\"", "AP_GROUPINFO(\"", "AP_GROUPINFO_FLAGS(\""];

fn parameter_names(line: &str) -> impl Iterator<Item = &str> {
    DECLARERS
        .iter()
        .flat_map(move |start| line.split(start).skip(1))
        .filter_map(|rest| rest.split('"').next())
}

fn main() -> Result<()> {
    let mut findings = Vec::new();
    for file in get_pr().files {
        let removed = file.removed_lines();
        let known: HashSet<_> = removed.iter().flat_map(|line| parameter_names(&line.text)).collect();
        for added in file.added_lines() {
            for name in
                parameter_names(&added.text).filter(|name| name.len() > LONGEST && !known.contains(name))
            {
                let title = format!("`{name}` has {} characters, and only {LONGEST} fit", name.len());
                let body = format!("A ground station will see it as `{name:.LONGEST$}`, and cannot set it.");
                findings.push(Finding::new(Severity::P1, &file.path, added.line, title, body));
            }
        }
    }
    let summary = format!("New parameter names that are too long: {}.", findings.len());
    save_draft_review(Draft::new(summary).findings(findings).reviewed_all())?;
    Ok(())
}
