//! Finds the files that go with recordings: cases, labels and stored runs.

use super::PR_FILE;
use anyhow::{Context, Result};
use std::collections::BTreeSet;
use std::path::PathBuf;
use walkdir::WalkDir;

/// The files in or under `places` whose names end in `suffix`, sorted.
/// A recording's own code is not searched: it is a stranger's, and may hold files of the same name.
pub(crate) fn find_files(places: &[PathBuf], suffix: &str) -> Result<Vec<PathBuf>> {
    let mut found = BTreeSet::new();
    for place in places {
        if place.is_file() {
            found.insert(place.clone());
            continue;
        }
        let walk = WalkDir::new(place)
            .min_depth(1)
            .into_iter()
            .filter_entry(is_searched);
        for entry in walk {
            let entry = entry.with_context(|| format!("cannot read {}", place.display()))?;
            if entry.file_name().to_string_lossy().ends_with(suffix) {
                found.insert(entry.into_path());
            }
        }
    }
    Ok(found.into_iter().collect())
}

fn is_searched(entry: &walkdir::DirEntry) -> bool {
    let is_hidden = entry.file_name().to_string_lossy().starts_with('.');
    let is_recorded_code =
        entry.file_type().is_dir() && entry.path().with_file_name(PR_FILE).exists();
    !is_hidden && !is_recorded_code
}
