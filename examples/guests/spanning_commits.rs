//! Holds a pull request to one subsystem a commit, with subjects that start `Subsystem: `.

use draftbox::prelude::*;

/// `libraries/AP_GPS/gps.cpp` belongs to `AP_GPS`, and `Tools/run.py` to `Tools`.
fn subsystem(path: &str) -> Option<&str> {
    Some(path.trim_start_matches("libraries/").split_once('/')?.0)
}

fn main() -> Result<()> {
    let pr = get_pr();
    let first_files: BTreeMap<_, _> =
        pr.files.iter().rev().filter_map(|file| Some((subsystem(&file.path)?, &file.path))).collect();
    let named: HashSet<_> =
        pr.commits.iter().filter_map(|commit| Some(commit.message.split_once(':')?.0)).collect();
    println!("subsystems: {}; commits: {}", first_files.len(), pr.commits.len());

    let mut draft = Draft::new("Checked that each subsystem has a commit of its own.").reviewed_all();
    for (name, path) in
        first_files.iter().filter(|(name, _)| first_files.len() > 1 && !named.contains(**name))
    {
        let title = format!("`{name}` changes in another subsystem's commit");
        let body = format!(
            "Split it into a commit whose subject starts `{name}: `, so that it can be picked alone."
        );
        draft = draft.finding(Finding::on_file(Severity::P3, path, title, body));
    }
    save_draft_review(draft)?;
    Ok(())
}
