//! Lays the files on the disk over the index. Each changed file is either taken in, or named with the reason why not.

use super::checkout::{Checkout, records};
use super::disk::DiskFile;
use super::index::{Entries, Index, RawPath};
use super::overlay::Overlay;
use super::{Blobs, MAX_TEXT_BYTES, TreeEntry, blob_id, name_as_text};
use crate::domain::change::held_back;
use crate::domain::change::held_back::untracked::{SAMPLE_BYTES, Tracked, Untracked};
use crate::domain::change::held_back::{LeftOut, Unread};
use crate::domain::change::path::FileMode;
use crate::domain::change::path::file_name::{is_code_or_manifest, is_named_as_source};
use crate::domain::policy::secrets;
use crate::util::error::refusal;
use anyhow::{Context, Result};
use cap_std::fs::Dir;
use std::cell::OnceCell;
use std::collections::{BTreeMap, HashMap};
use std::io::{self, ErrorKind};

const MAX_UNTRACKED_FILES: usize = 5000;
const MAX_NEW_BYTES: usize = 256 << 20;

/// What the person should know of their files.
#[derive(Default)]
pub(crate) struct WorkNotes {
    /// Those that a model will get.
    pub untracked: Vec<String>,
    /// No program can read what the disk holds of these.
    pub left_out: LeftOut,
}

/// How git regards a file that may differ from the index.
#[derive(Clone, Copy, PartialEq)]
enum Standing {
    Tracked,
    /// Marked assume-unchanged or skip-worktree, which people do to keep an edit to themselves.
    Overlooked,
    Untracked,
    /// Its name was staged with `git add -N`.
    OnlyNamed,
}

impl Standing {
    fn is_new(self) -> bool {
        matches!(self, Self::Untracked | Self::OnlyNamed)
    }
}

/// A file that may differ from the index.
struct Candidate<'a> {
    path: &'a [u8],
    name: String,
    standing: Standing,
    staged: Option<TreeEntry>,
    /// This and the next two are its attributes, as `git check-attr` prints them.
    filter: &'a [u8],
    text: &'a [u8],
    eol: &'a [u8],
}

/// What the disk holds of a candidate.
enum Found {
    Unchanged,
    Gone,
    Content(FileMode, Vec<u8>),
    LeftOut(Unread),
}

/// The work tree while it is read.
struct WorkTree<'a> {
    checkout: &'a Checkout,
    root: Dir,
    index: &'a Index,
    stored: &'a dyn Blobs,
    tracked: Tracked,
    recorded_times: OnceCell<HashMap<RawPath, String>>,
    converts_line_ends: bool,
    has_modes: bool,
    has_symlinks: bool,
}

impl Checkout {
    /// The index's entries with the disk's changes. New contents go into `blobs`.
    pub(super) fn read_work_tree(
        &self,
        index: &Index,
        blobs: &mut Overlay,
        notes: &mut WorkNotes,
    ) -> Result<Entries> {
        let work_tree = WorkTree::open(self, index, &*blobs.stored)?;
        let mut entries = index.entries.clone();
        let mut standings = work_tree.tracked_candidates()?;
        standings.extend(work_tree.untracked_candidates(&mut notes.left_out)?);
        let paths = Vec::from_iter(standings.keys().map(Vec::as_slice)).join(&0);
        let attributes = self.list(
            &["check-attr", "--stdin", "-z", "filter", "text", "eol"],
            &paths,
        )?;
        let attributes: Vec<_> = attributes.split(|byte| *byte == 0).collect();

        let mut new_bytes = 0;
        // For each path: its name, an attribute's name and its value, three times over.
        for row in attributes.chunks_exact(9) {
            let file = Candidate {
                path: row[0],
                name: name_as_text(row[0]),
                standing: *standings
                    .get(row[0])
                    .context("git lists attributes in an unknown form")?,
                staged: index.entries.get(row[0]).copied(),
                filter: row[2],
                text: row[5],
                eol: row[8],
            };
            match work_tree.find(&file)? {
                Found::Unchanged => {}
                Found::Gone => _ = entries.remove(file.path),
                Found::LeftOut(cause) => _ = notes.left_out.insert(file.name, cause),
                Found::Content(mode, content) => {
                    new_bytes += content.len();
                    if new_bytes > MAX_NEW_BYTES {
                        return Err(refusal(
                            format!(
                                "the uncommitted files are over the limit of {} MB",
                                MAX_NEW_BYTES >> 20
                            ),
                            "add what is no source to .gitignore, or use --staged",
                        ));
                    }
                    let id = blob_id(&content)?;
                    blobs.new.insert(id, content);
                    entries.insert(file.path.into(), TreeEntry { mode, id });
                    if file.standing.is_new() {
                        notes.untracked.push(file.name);
                    }
                }
            }
        }
        for (path, entry) in entries
            .iter_mut()
            .filter(|(_, entry)| entry.mode == FileMode::Submodule)
        {
            let cause = self
                .follow_submodule(path, entry)
                .unwrap_or(Some(Unread::NoAccess));
            notes
                .left_out
                .extend(cause.map(|cause| (name_as_text(path), cause)));
        }
        for path in self.staged_and_undone(index, &entries)? {
            notes
                .left_out
                .entry(name_as_text(&path))
                .or_insert(Unread::OnlyStaged);
        }
        for (path, cause) in &mut notes.left_out {
            if !self.wanted.reaches(path) {
                *cause = Unread::Excluded;
            }
        }
        Ok(entries)
    }
}

impl<'a> WorkTree<'a> {
    fn open(checkout: &'a Checkout, index: &'a Index, stored: &'a dyn Blobs) -> Result<Self> {
        let mut tracked = Tracked::default();
        for path in index.entries.keys() {
            tracked.add(&String::from_utf8_lossy(path));
        }
        let is_off = |name| checkout.setting(name).is_some_and(|value| value == "false");
        Ok(Self {
            checkout,
            root: Dir::open_ambient_dir(&checkout.root, cap_std::ambient_authority())?,
            index,
            stored,
            tracked,
            recorded_times: OnceCell::new(),
            converts_line_ends: checkout
                .setting("core.autocrlf")
                .is_some_and(|value| value != "false"),
            has_modes: !is_off("core.filemode"),
            has_symlinks: !is_off("core.symlinks"),
        })
    }

    /// Those that git suspects of a change, and those that it does not look at.
    fn tracked_candidates(&self) -> Result<BTreeMap<RawPath, Standing>> {
        let touched = self.checkout.list_with_warnings(
            &["diff-files", "--name-only", "--ignore-submodules=all", "-z"],
            &[],
        )?;
        let mut found: BTreeMap<RawPath, _> = records(&touched.stdout)
            .map(|path| (path.into(), Standing::Tracked))
            .collect();
        for (path, entry) in &self.index.entries {
            // Git only warns of a file that it cannot reach, and then takes it for unchanged.
            let is_out_of_reach =
                !touched.stderr.is_empty() && DiskFile::at(&self.root, path).is_err();
            if is_out_of_reach || entry.mode == FileMode::Submodule {
                found.insert(path.clone(), Standing::Tracked);
            }
        }
        // With this setting git marks every file by itself, so the mark says nothing of what the person wants.
        let marks_all = self
            .checkout
            .setting("core.ignoreStat")
            .is_some_and(|value| value == "true");
        let assumed = if marks_all {
            Standing::Tracked
        } else {
            Standing::Overlooked
        };
        found.extend(
            self.index
                .assumed_unchanged
                .iter()
                .map(|path| (path.clone(), assumed)),
        );
        // One that is not on the disk lies outside a sparse checkout.
        let is_on_disk = |path: &&RawPath| self.checkout.on_disk(path).symlink_metadata().is_ok();
        for path in &self.index.skipped {
            found.remove(path);
        }
        found.extend(
            self.index
                .skipped
                .iter()
                .filter(is_on_disk)
                .map(|path| (path.clone(), Standing::Overlooked)),
        );
        Ok(found)
    }

    /// Adds the folders that git does not enter to `left_out`.
    fn untracked_candidates(&self, left_out: &mut LeftOut) -> Result<BTreeMap<RawPath, Standing>> {
        let others = self
            .checkout
            .list_with_warnings(&["ls-files", "--others", "--exclude-standard", "-z"], &[])?;
        // Git tells of such a folder in no other way.
        for warning in String::from_utf8_lossy(&others.stderr).lines() {
            if let Some(rest) = warning.strip_prefix("warning: could not open directory '")
                && let Some((folder, _)) = rest.rsplit_once("/': ")
            {
                left_out.insert(folder.into(), Unread::NoAccess);
            }
        }
        let mut found = BTreeMap::new();
        for path in records(&others.stdout) {
            if let Some(folder) = path.strip_suffix(b"/") {
                left_out.insert(
                    name_as_text(folder),
                    self.checkout.cause_of_repository(folder),
                );
            } else {
                found.insert(path.into(), Standing::Untracked);
            }
        }
        found.extend(
            self.index
                .only_named
                .iter()
                .map(|path| (path.clone(), Standing::OnlyNamed)),
        );
        if found.len() > MAX_UNTRACKED_FILES {
            return Err(refusal(
                format!("the work tree is over the limit of {MAX_UNTRACKED_FILES} untracked files"),
                "add them to .gitignore, or use --staged",
            ));
        }
        Ok(found)
    }

    fn find(&self, file: &Candidate) -> Result<Found> {
        let is_forbidden = |error: &anyhow::Error| {
            error
                .downcast_ref::<io::Error>()
                .is_some_and(|error| error.kind() == ErrorKind::PermissionDenied)
        };
        let found = match self.read(file) {
            Err(error) if is_forbidden(&error) => {
                let by_name = if file.standing.is_new() {
                    self.cause_of_untracked(file, &[])
                } else {
                    None
                };
                return Ok(Found::LeftOut(by_name.unwrap_or(Unread::NoAccess)));
            }
            found => found.with_context(|| format!("cannot read {}", file.name))?,
        };
        let has_changed = match &found {
            _ if file.standing != Standing::Overlooked => return Ok(found),
            Found::Content(_, content) => {
                file.staged.map(|entry| entry.id) != Some(blob_id(content)?)
            }
            Found::Gone => true,
            Found::Unchanged | Found::LeftOut(_) => return Ok(found),
        };
        Ok(match has_changed {
            false => Found::Unchanged,
            true if is_code_or_manifest(&file.name) => Found::LeftOut(Unread::OverlookedSource),
            true => Found::LeftOut(Unread::Overlooked),
        })
    }

    fn read(&self, file: &Candidate) -> Result<Found> {
        let Some(on_disk) = DiskFile::at(&self.root, file.path)? else {
            return Ok(Found::Gone);
        };
        let Some(mode) = on_disk.mode() else {
            let is_submodule = file
                .staged
                .is_some_and(|entry| entry.mode == FileMode::Submodule);
            return Ok(if is_submodule {
                Found::Unchanged
            } else {
                Found::Gone
            });
        };
        if file.standing.is_new()
            && let Some(cause) = self.cause_of_untracked(file, &on_disk.start(SAMPLE_BYTES)?)
        {
            return Ok(Found::LeftOut(cause));
        }
        if mode == FileMode::Symlink {
            return Ok(Found::Content(mode, on_disk.start(MAX_TEXT_BYTES)?));
        }
        let has_filter = file.filter != b"unspecified" && file.filter != b"unset";
        if has_filter || on_disk.metadata.len() > MAX_TEXT_BYTES {
            return Ok(if self.is_as_staged(file, &on_disk)? {
                Found::Unchanged
            } else if has_filter {
                Found::LeftOut(cause_of_filtered(file, &on_disk.start(SAMPLE_BYTES)?))
            } else {
                Found::LeftOut(held_back::cause_of_too_large(&file.name))
            });
        }
        let content = on_disk.start(MAX_TEXT_BYTES)?;
        Ok(Found::Content(
            self.mode_for_git(file, mode),
            self.line_ends_for_git(file, content),
        ))
    }

    /// None where it is part of the work.
    fn cause_of_untracked(&self, file: &Candidate, sample: &[u8]) -> Option<Unread> {
        let wanted = &self.checkout.wanted;
        if wanted.excludes(&file.name) {
            return Some(Unread::Excluded);
        }
        if secrets::is_named_as_secret(&file.name) {
            return Some(cause_of_secret(&file.name));
        }
        let is_work = match Untracked::of(&file.name, sample, &self.tracked) {
            Untracked::Work => true,
            // `git add -N .` takes in whatever lies around, so it does not vouch for a personal file.
            Untracked::Other => file.standing == Standing::OnlyNamed,
            Untracked::Personal => false,
        };
        if is_work || wanted.names(&file.name) {
            None
        } else {
            Some(Unread::NotSource)
        }
    }

    /// For a file whose content cannot be compared in memory. Git suspects one that was only touched, or just checked out.
    fn is_as_staged(&self, file: &Candidate, on_disk: &DiskFile) -> Result<bool> {
        let Some(staged) = file
            .staged
            .filter(|_| !self.index.conflicts.contains(file.path))
        else {
            return Ok(false);
        };
        let times = self
            .recorded_times
            .get_or_init(|| self.checkout.recorded_times().unwrap_or_default());
        if times.get(file.path) == Some(&on_disk.time()) || on_disk.blob_id()? == staged.id {
            return Ok(true);
        }
        if file.filter != b"lfs" {
            return Ok(false);
        }
        let pointer = self
            .stored
            .read_up_to(staged.id, SAMPLE_BYTES)?
            .unwrap_or_default();
        Ok(String::from_utf8_lossy(&pointer).contains(&format!(
            "
oid sha256:{}
",
            on_disk.lfs_id()?
        )))
    }

    /// Where the file system has no modes or no symlinks, git keeps what the index says.
    fn mode_for_git(&self, file: &Candidate, on_disk: FileMode) -> FileMode {
        match file.staged.map(|entry| entry.mode) {
            Some(FileMode::Symlink) if !self.has_symlinks => FileMode::Symlink,
            _ if self.has_modes => on_disk,
            Some(FileMode::Executable) => FileMode::Executable,
            _ => FileMode::File,
        }
    }

    /// The content with CRLF turned into LF, where git would do so.
    fn line_ends_for_git(&self, file: &Candidate, content: Vec<u8>) -> Vec<u8> {
        let is_asked_for =
            self.converts_line_ends || file.text != b"unspecified" || file.eol != b"unspecified";
        if !is_asked_for || file.text == b"unset" || content.contains(&0) {
            return content;
        }
        // As in git, a file that was committed with CRLF keeps it, unless `text` is set.
        let old = file
            .staged
            .and_then(|entry| self.stored.read_up_to(entry.id, MAX_TEXT_BYTES).ok()?);
        if file.text != b"set"
            && old.is_some_and(|old| memchr::memmem::find(&old, b"\r\n").is_some())
        {
            return content;
        }
        let kept = (0..content.len()).filter(|at| !content[*at..].starts_with(b"\r\n"));
        kept.map(|at| content[at]).collect()
    }
}

fn cause_of_secret(name: &str) -> Unread {
    if is_code_or_manifest(name) {
        Unread::SecretSource
    } else {
        Unread::Secret
    }
}

/// A file with a git filter is never read, but nobody would have reviewed a picture or what Git LFS keeps.
fn cause_of_filtered(file: &Candidate, sample: &[u8]) -> Unread {
    if sample.contains(&0) && !is_named_as_source(&file.name) {
        Unread::Binary
    } else if file.filter == b"lfs" && !is_code_or_manifest(&file.name) {
        Unread::LfsPointer
    } else {
        Unread::Filtered
    }
}
