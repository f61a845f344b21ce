//! Changes several files of a work tree as one.
//!
//! Each new text is written beside its place, and only then are all moved in. A journal in the state folder names them
//! meanwhile, so that the next command can finish or undo what a kill has cut short. It holds no text of any file.

use crate::adapters::git::MAX_TEXT_BYTES;
use crate::domain::change::path::{self, clean_path};
use crate::domain::findings::repair;
use crate::util::error::Hint;
use crate::util::{files, text};
use anyhow::{Context, Result, ensure};
use cap_std::fs::{Dir, OpenOptions, OpenOptionsExt};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

const JOURNAL_FORMAT: u32 = 1;
const LOCK: &str = "locks/apply.lock";

/// A file's text now, and as planned. None means that there is no such file.
pub(crate) struct FileChange {
    pub before: Option<String>,
    pub after: Option<String>,
}

impl FileChange {
    pub(crate) fn adds_a_script(&self) -> bool {
        self.before.is_none() && self.after.as_deref().is_some_and(repair::is_a_script)
    }
}

#[derive(Serialize, Deserialize)]
struct Journal {
    format: u32,
    /// Whether every new text lies beside its place. Until then no file has changed.
    is_staged: bool,
    moves: Vec<Move>,
    new_folders: BTreeSet<String>,
}

/// One rename: of `temporary` to `file`, or the other way round for a file that is deleted.
#[derive(Serialize, Deserialize)]
struct Move {
    file: String,
    temporary: String,
    /// Hashes of the file's text.
    before: Option<String>,
    after: Option<String>,
}

fn hash(text: &Option<String>) -> Option<String> {
    text.as_ref().map(|text| text::digest([text]))
}

fn journal_of(work_tree: &Path, state: &Path) -> PathBuf {
    state.join("applying").join(format!(
        "{}.json",
        &text::digest([work_tree.as_os_str().as_bytes()])[..32]
    ))
}

/// What became of an apply that was cut short.
pub(crate) enum Recovery {
    Finished,
    /// No file had changed yet.
    Undone,
    /// A person has changed these files since, so every file is left as it is.
    Abandoned(Vec<String>),
}

/// Settles an apply that was killed in the work tree around `folder`. None where there was none.
pub(crate) fn recover(folder: &Path, state: &Path) -> Result<Option<Recovery>> {
    let Some(root) = folder
        .ancestors()
        .find(|root| journal_of(root, state).exists())
    else {
        return Ok(None);
    };
    let _only_writer = files::lock(&state.join(LOCK))?;
    let journal_file = journal_of(root, state);
    // Its writer was alive, and is done.
    if !journal_file.exists() {
        return Ok(None);
    }
    let journal: Journal = files::read_json(&journal_file, JOURNAL_FORMAT)?;
    let work_tree = WorkTree::open(root)?;
    let recovery = if journal.is_staged {
        work_tree.finish(&journal.moves)?
    } else {
        Recovery::Undone
    };
    work_tree.clean_up(&journal, &journal_file)?;
    Ok(Some(recovery))
}

pub(crate) struct WorkTree {
    path: PathBuf,
    root: Dir,
}

impl WorkTree {
    pub(crate) fn open(path: &Path) -> Result<Self> {
        Ok(Self {
            path: path.into(),
            root: Dir::open_ambient_dir(path, cap_std::ambient_authority())?,
        })
    }

    /// None where there is no such file. It refuses every path that is not plainly a file of this work tree.
    pub(crate) fn read(&self, file: &str) -> Result<Option<String>> {
        let root = &self.root;
        let is_plain = clean_path(file).is_ok_and(|clean| clean == file) && !file.is_empty();
        ensure!(is_plain, "{file:?} leads out of the work tree");
        ensure!(
            !file
                .split('/')
                .any(|part| part.eq_ignore_ascii_case(".git")),
            "{file} lies in .git"
        );
        for place in [file]
            .into_iter()
            .chain(path::folders_above(file))
            .filter(|place| !place.is_empty())
        {
            ensure!(
                !root
                    .symlink_metadata(place)
                    .is_ok_and(|found| found.is_symlink()),
                "{place} is a symlink, and nothing is written through one"
            );
            ensure!(
                root.symlink_metadata(path::join(place, ".git")).is_err(),
                "{place} is another repository"
            );
        }
        if root.symlink_metadata(file).is_err() {
            return Ok(None);
        }
        let bytes = text::read_limited(files::open_within(root, file)?, MAX_TEXT_BYTES)?;
        Ok(Some(
            String::from_utf8(bytes).with_context(|| format!("{file} is not UTF-8"))?,
        ))
    }

    pub(crate) fn write(&self, changes: &BTreeMap<String, FileChange>, state: &Path) -> Result<()> {
        let _only_writer = files::lock(&state.join(LOCK))?;
        let journal_file = journal_of(&self.path, state);
        let mut journal = self.journal_for(changes);
        files::write_json(&journal_file, &journal)?;
        let written = self
            .stage(changes, &journal.moves)
            .hint("nothing was changed")
            .and_then(|()| {
                journal.is_staged = true;
                files::write_json(&journal_file, &journal)?;
                self.move_all_in(changes, &journal.moves)
            });
        self.clean_up(&journal, &journal_file)?;
        written
    }

    fn journal_for(&self, changes: &BTreeMap<String, FileChange>) -> Journal {
        let move_for = |(file, change): (&String, &FileChange)| Move {
            file: file.clone(),
            temporary: path::join(
                path::folder_of(file),
                &format!(".draftbox-{:x}", fastrand::u64(..)),
            ),
            before: hash(&change.before),
            after: hash(&change.after),
        };
        let folders = changes.keys().flat_map(|file| path::folders_above(file));
        let new_folders = folders.filter(|folder| !folder.is_empty() && !self.root.exists(folder));
        Journal {
            format: JOURNAL_FORMAT,
            is_staged: false,
            moves: changes.iter().map(move_for).collect(),
            new_folders: new_folders.map(Into::into).collect(),
        }
    }

    fn stage(&self, changes: &BTreeMap<String, FileChange>, moves: &[Move]) -> Result<()> {
        for (change, step) in changes.values().zip(moves) {
            self.write_beside(change, step)
                .with_context(|| format!("cannot write {}", step.file))?;
        }
        // The person may have saved a file while the question was on the screen.
        for (file, change) in changes {
            ensure!(
                self.read(file)? == change.before,
                "{file} has changed meanwhile"
            );
        }
        Ok(())
    }

    fn write_beside(&self, change: &FileChange, step: &Move) -> Result<()> {
        let Some(text) = &change.after else {
            return Ok(());
        };
        self.root.create_dir_all(path::folder_of(&step.file))?;
        let mode = if change.adds_a_script() { 0o777 } else { 0o666 };
        let mut new = self.root.open_with(
            &step.temporary,
            OpenOptions::new().write(true).create_new(true).mode(mode),
        )?;
        if let Ok(old) = self.root.symlink_metadata(&step.file) {
            new.set_permissions(old.permissions())?;
        }
        new.write_all(text.as_bytes())?;
        Ok(new.sync_data()?)
    }

    /// If one move fails, those before it are taken back.
    fn move_all_in(&self, changes: &BTreeMap<String, FileChange>, moves: &[Move]) -> Result<()> {
        for (done, step) in moves.iter().enumerate() {
            let Err(error) = self.move_in(step) else {
                continue;
            };
            for (change, step) in changes.values().zip(&moves[..done]) {
                let restored = match (&change.before, &change.after) {
                    (None, _) => self.root.remove_file(&step.file),
                    (_, None) => self.root.rename(&step.temporary, &self.root, &step.file),
                    (Some(before), _) => self.root.write(&step.file, before),
                };
                restored
                    .with_context(|| format!("{error:#}, and {} cannot be put back", step.file))?;
            }
            return Err(error).hint("nothing was changed");
        }
        Ok(())
    }

    fn move_in(&self, step: &Move) -> Result<()> {
        let moved = if step.after.is_some() {
            self.root.rename(&step.temporary, &self.root, &step.file)
        } else {
            self.root.rename(&step.file, &self.root, &step.temporary)
        };
        moved.with_context(|| format!("cannot write {}", step.file))
    }

    /// Makes the moves that are left, unless a person has touched one of the files since.
    fn finish(&self, moves: &[Move]) -> Result<Recovery> {
        let holds = |file: &str, wanted: &Option<String>| {
            self.read(file).is_ok_and(|text| hash(&text) == *wanted)
        };
        let left: Vec<_> = moves
            .iter()
            .filter(|step| !holds(&step.file, &step.after))
            .collect();
        let is_waiting =
            |step: &Move| holds(&step.file, &step.before) && holds(&step.temporary, &step.after);
        let touched: Vec<_> = left
            .iter()
            .filter(|step| !is_waiting(step))
            .map(|step| step.file.clone())
            .collect();
        if !touched.is_empty() {
            return Ok(Recovery::Abandoned(touched));
        }
        left.into_iter().try_for_each(|step| self.move_in(step))?;
        Ok(Recovery::Finished)
    }

    fn clean_up(&self, journal: &Journal, journal_file: &Path) -> Result<()> {
        // A file that was moved in is no longer there, and a folder that holds one stays.
        for step in &journal.moves {
            _ = self.root.remove_file(&step.temporary);
        }
        for folder in journal.new_folders.iter().rev() {
            _ = self.root.remove_dir(folder);
        }
        std::fs::remove_file(journal_file)
            .with_context(|| format!("cannot remove {}", journal_file.display()))
    }
}
