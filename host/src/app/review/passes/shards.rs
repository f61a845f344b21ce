//! Splits the diff into shards that each fit one first message.

use crate::adapters::ecosystems::lock_entries;
use crate::adapters::symbols::Symbols;
use crate::config::Limits;
use crate::domain::change::held_back::{self, HeldBack, Unread};
use crate::domain::change::lock_change::LockChanges;
use crate::domain::change::path::file_name::{Purpose, purpose_of};
use crate::domain::change::pull_request::{Change, ChangedFile, ReviewedCode, Revision};
use crate::domain::change::repeats;
use crate::domain::change::shown_diff::{DiffPart, pack};
use crate::domain::change::widening;
use anyhow::Result;

/// For the functions around the changes of one shard.
const MAX_ADDED_BYTES: usize = 30_000;

pub(crate) struct Shards<'a> {
    /// Empty where there is nothing to show.
    pub groups: Vec<Vec<DiffPart<'a>>>,
    pub held_back: HeldBack<'a>,
    lock_changes: LockChanges<'a>,
}

impl<'a> Shards<'a> {
    pub(crate) fn split(code: &'a dyn ReviewedCode, limits: &Limits) -> Self {
        let files = &code.pr().files;
        let lock_changes = lock_entries::changes_in(code);
        let mut held_back = held_back::files_of(code, &lock_changes);

        let room = limits.shard_characters.min(limits.prompt_characters);
        let max_shards = limits.shards.get() as usize;
        let mut shown: Vec<_> = files
            .iter()
            .filter(|file| !held_back.contains_key(file.path.as_str()))
            .collect();
        // A huge file goes last, so that it cannot crowd out the others.
        shown.sort_by_cached_key(|file| {
            (
                file.patch.len() > limits.prompt_characters,
                purpose_of(&file.path),
            )
        });
        let (mut parts, mut total) = (Vec::new(), 0);
        for &file in &shown {
            if total > max_shards.saturating_mul(limits.prompt_characters) {
                break;
            }
            let whole = match lock_changes.get(file.path.as_str()) {
                Some(change) => DiffPart::showing(file, &change.shown(&file.patch)),
                None => DiffPart::whole(file),
            };
            total += whole.size();
            if whole.size() > limits.prompt_characters {
                parts.extend(whole.split(room));
            } else {
                parts.push(whole);
            }
        }
        let mut groups = pack(parts, room);
        groups.truncate(max_shards);

        held_back.extend(
            shown
                .iter()
                .map(|file| (file.path.as_str(), Unread::OverShards)),
        );
        for part in groups.iter().flatten() {
            held_back.remove(part.file.path.as_str());
        }
        Self {
            groups,
            held_back,
            lock_changes,
        }
    }

    /// Folds what repeats within each shard, and adds the function around each change while there is room.
    pub(crate) fn make_readable(
        &mut self,
        code: &dyn ReviewedCode,
        symbols: &Symbols,
        limits: &Limits,
    ) -> Result<()> {
        for group in &mut self.groups {
            let size: usize = group.iter().map(DiffPart::size).sum();
            let mut room = limits
                .prompt_characters
                .saturating_sub(size)
                .min(MAX_ADDED_BYTES);
            let is_plain_diff =
                |part: &DiffPart| !self.lock_changes.contains_key(part.file.path.as_str());
            let mut whole: Vec<_> = group
                .iter_mut()
                .filter(|part| part.is_whole() && is_plain_diff(part))
                .collect();
            let files: Vec<_> = whole.iter().map(|part| part.file).collect();
            for (part, diff) in whole.iter_mut().zip(repeats::fold(&files)) {
                let file = part.file;
                let is_edited_code = matches!(file.change, Change::Modified | Change::Renamed)
                    && purpose_of(&file.path) == Purpose::Code;
                let head = if is_edited_code && room > 0 {
                    code.text(&file.path, Revision::Head)
                } else {
                    None
                };
                let more = match &head {
                    Some(head) => widening::rest_of_functions(
                        &diff,
                        head,
                        &symbols.functions_in(&file.path)?,
                        &mut room,
                    ),
                    None => Default::default(),
                };
                **part = DiffPart::showing(file, &widening::numbered(&diff, more));
            }
        }
        Ok(())
    }

    /// The files whose whole diff is in one shard.
    pub(crate) fn whole_files(&self) -> Vec<&'a ChangedFile> {
        self.groups
            .iter()
            .flatten()
            .filter(|part| part.is_whole())
            .map(|part| part.file)
            .collect()
    }

    /// The paths that are held back as bulk data.
    pub(crate) fn bulk_data(&self) -> Vec<String> {
        let bulk = self
            .held_back
            .iter()
            .filter(|(_, cause)| **cause == Unread::BulkData);
        bulk.map(|(path, _)| path.to_string()).collect()
    }

    pub(crate) fn has_something_to_review(&self) -> bool {
        !self.groups.is_empty() || self.held_back.values().any(|cause| cause.is_gap())
    }
}
