//! GitHub's own patches, which decide where a comment may go.

use super::GitHub;
use super::failure::Failure;
use crate::adapters::forge::Pull;
use crate::domain::change::anchor::ListedFile;
use crate::domain::change::pull_request::PullRequest;
use anyhow::Result;
use serde::Deserialize;

/// Past about this many changed lines, a page shows its other files as unchanged.
const CHANGED_LINES_A_PAGE: u32 = 20_000;
const SMALLER_PAGES: [usize; 2] = [10, 1];
/// A file that these do not restore takes comments on the whole file.
const MAX_SMALLER_PAGES: usize = 300;

#[derive(Deserialize)]
struct Entry {
    #[serde(flatten)]
    file: ListedFile,
    #[serde(default)]
    changes: u64,
}

impl Entry {
    /// Only our own diff tells such a file from a binary one or a pure rename.
    fn was_crowded_out(&self, ours: &PullRequest) -> bool {
        let lines = || {
            ours.file(&self.file.filename)
                .map_or(0, |file| file.additions + file.deletions)
        };
        self.file.patch.is_none()
            && self.changes == 0
            && (1..=CHANGED_LINES_A_PAGE).contains(&lines())
    }
}

fn is_diff_unavailable(failure: &Failure) -> bool {
    match failure {
        Failure::Refused { status, .. } => *status == 422,
        Failure::Unsure(message) => message.contains("diff is"),
        _ => false,
    }
}

impl GitHub {
    pub(super) fn listed_files(&self, pull: &Pull, ours: &PullRequest) -> Result<Vec<ListedFile>> {
        let path = pull.route("files");
        let mut entries: Vec<Entry> = match self.pages::<Vec<Entry>>(&path) {
            Ok(pages) => pages.into_iter().flatten().collect(),
            Err(failure) if is_diff_unavailable(&failure) => {
                tracing::warn!(
                    "GitHub cannot make this diff, so each comment will be on its whole file"
                );
                return Ok(vec![]);
            }
            Err(failure) => {
                return Err(failure.into_error().context(format!("cannot read {path}")));
            }
        };
        let mut requests = 0;
        for size in SMALLER_PAGES {
            for (index, page) in entries.chunks_mut(size).enumerate() {
                if requests == MAX_SMALLER_PAGES
                    || !page.iter().any(|entry| entry.was_crowded_out(ours))
                {
                    continue;
                }
                requests += 1;
                let again: Vec<Entry> = self
                    .page(&path, size, index + 1)
                    .map_err(Failure::into_error)?;
                page.iter_mut()
                    .zip(again)
                    .for_each(|(entry, again)| *entry = again);
            }
        }
        Ok(entries.into_iter().map(|entry| entry.file).collect())
    }

    pub(super) fn first_listed_file(&self, pull: &Pull) -> Result<Option<String>> {
        let page: Vec<ListedFile> = self
            .page(&pull.route("files"), 1, 1)
            .map_err(Failure::into_error)?;
        Ok(page.into_iter().next().map(|file| file.filename))
    }
}
