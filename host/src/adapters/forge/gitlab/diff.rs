//! A merge request's diff as GitLab has it, and the position of a note in it.

use super::GitLab;
use crate::adapters::forge::Pull;
use crate::adapters::forge::drafts::own_patches;
use crate::adapters::forge::rest::{text_of, with_query};
use crate::domain::change::anchor::{Anchor, ListedFile, Side};
use crate::domain::change::pull_request::PullRequest;
use anyhow::Result;
use serde_json::{Value, json};

pub(crate) struct Diff {
    refs: Value,
    files: Vec<DiffFile>,
}

struct DiffFile {
    old_path: String,
    new_path: String,
    patch: Patch,
}

enum Patch {
    Shown(String),
    /// Left out of the answer for its size, or for the size of the files before it. Notes can sit on it all the same.
    Collapsed,
    /// Empty, with no reason given. Before 18.4, GitLab does not say whether a patch is collapsed or too large.
    Unexplained,
    /// The file is binary, is too large, or has no changed line.
    Absent,
}

impl DiffFile {
    fn from_answer(file: &Value) -> Self {
        let text = text_of(&file["diff"]);
        let patch = match file["collapsed"].as_bool() {
            _ if text.starts_with("@@") => Patch::Shown(text),
            _ if !text.is_empty() || file["too_large"] == true => Patch::Absent,
            Some(true) => Patch::Collapsed,
            Some(false) | None => Patch::Unexplained,
        };
        Self {
            old_path: text_of(&file["old_path"]),
            new_path: text_of(&file["new_path"]),
            patch,
        }
    }

    /// With the host's own patch, where GitLab left its patch out.
    fn listed(self, ours: &PullRequest) -> ListedFile {
        let previous_filename = Some(self.old_path).filter(|old_path| *old_path != self.new_path);
        let patch = match self.patch {
            Patch::Shown(patch) => Some(patch),
            Patch::Collapsed | Patch::Unexplained => {
                let own = ours
                    .file(&self.new_path)
                    .filter(|file| file.previous_path == previous_filename);
                own.map(|file| file.patch.clone())
            }
            Patch::Absent => None,
        };
        ListedFile {
            filename: self.new_path,
            previous_filename,
            patch,
        }
    }

    /// The numbers of the anchor's last line, at the base and at the head. An unchanged line has both.
    fn numbers(&self, anchor: &Anchor, base_line: Option<u32>) -> Option<[Option<u32>; 2]> {
        let (side, lines) = anchor.lines?;
        match &self.patch {
            Patch::Shown(patch) => anchor.last_row(patch).map(|row| [row.old, row.new]),
            Patch::Absent => None,
            _ if side == Side::Left => Some([Some(lines.last), None]),
            _ => Some([base_line, Some(lines.last)]),
        }
    }
}

impl Diff {
    /// On the anchor's last line, or on its file. None where GitLab would drop the note as it is published.
    pub(crate) fn position(&self, anchor: &Anchor, base_line: Option<u32>) -> Option<Value> {
        let file = self
            .files
            .iter()
            .find(|file| file.new_path == anchor.path)?;
        let mut position = json!({
            "base_sha": self.refs["base_sha"], "start_sha": self.refs["start_sha"], "head_sha": self.refs["head_sha"],
            "old_path": file.old_path, "new_path": file.new_path,
            "position_type": if anchor.lines.is_some() { "text" } else { "file" },
        });
        if anchor.lines.is_none() {
            // GitLab's answer shows whether it found a line, but not whether it found a file.
            return matches!(file.patch, Patch::Shown(_) | Patch::Collapsed).then_some(position);
        }
        for (key, number) in ["old_line", "new_line"]
            .into_iter()
            .zip(file.numbers(anchor, base_line)?)
        {
            if let Some(number) = number {
                position[key] = number.into();
            }
        }
        Some(position)
    }
}

impl GitLab {
    /// The diff that `refs` name. None if GitLab has gone on to another one by the end of its list.
    pub(super) fn diff(&self, pull: &Pull, refs: Value) -> Result<Option<Diff>> {
        // Some versions fail on larger pages.
        let listed = self.rest.list(with_query(
            self.route(pull, &["diffs"]),
            &[("per_page", "30")],
        ))?;
        let is_current = self.rest.get(&self.route(pull, &[]))?["diff_refs"] == refs;
        Ok(is_current.then(|| Diff {
            refs,
            files: listed.iter().map(DiffFile::from_answer).collect(),
        }))
    }

    /// While GitLab has no diff of this head, the host's own stands in. Delivery checks each line against GitLab's again.
    pub(super) fn patches(&self, pull: &Pull, ours: &PullRequest) -> Result<Vec<ListedFile>> {
        let refs = self.rest.get(&self.route(pull, &[]))?["diff_refs"].take();
        let diff = if refs["head_sha"] == *pull.pr.head_sha {
            self.diff(pull, refs)?
        } else {
            None
        };
        Ok(match diff {
            Some(Diff { files, .. }) if !files.is_empty() => {
                files.into_iter().map(|file| file.listed(ours)).collect()
            }
            _ => own_patches(ours),
        })
    }
}
