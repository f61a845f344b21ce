//! Applies a unified diff to a revision, in memory.

use crate::adapters::git::{Edits, Files, Snapshot};
use crate::domain::change::pull_request::Revision;
use crate::domain::findings::repair::git_patch;
use crate::domain::findings::repair::patch::parse;
use crate::domain::run::functions::ReadError;
use anyhow::Result;

/// The outer error is the host's own; the inner one is for the guest.
pub(crate) fn apply(
    patch: &str,
    snapshot: &Snapshot,
    at: Revision,
) -> Result<Result<Edits, String>> {
    let files = match parse(patch) {
        Ok(files) => files,
        Err(problem) => return Ok(Err(problem)),
    };
    let mut edits = Edits::new();
    for file in files {
        let path = file
            .old
            .as_ref()
            .or(file.new.as_ref())
            .cloned()
            .unwrap_or_default();
        let read = match edits.get(&path) {
            Some(edited) => edited.clone().ok_or(ReadError::NotFound(vec![])),
            None => snapshot.read(&path, at)?,
        };
        let before = match (read, &file.old) {
            (Ok(text), Some(_)) => text,
            (Err(ReadError::NotFound(_)), None) => String::new(),
            (Ok(_), None) => return Ok(Err(format!("{path} exists already"))),
            (Err(ReadError::NotFound(_)), _) => {
                return Ok(Err(format!(
                    "{path} is not there; a new file starts with `--- /dev/null`"
                )));
            }
            (Err(_), _) => return Ok(Err(format!("{path} is not a plain text file"))),
        };
        match file.apply(&before) {
            Ok(after) => edits.insert(path, file.new.map(|_| after)),
            Err(problem) => return Ok(Err(format!("in {path}, {problem}"))),
        };
    }
    Ok(Ok(edits))
}

/// The edits as a patch that git applies to `files`.
pub(super) fn of_edits(edits: &Edits, files: Files) -> String {
    let of_file = |(file, new): (&String, &Option<String>)| {
        git_patch(file, files.text(file).as_deref(), new.as_deref())
    };
    edits.iter().map(of_file).collect()
}
