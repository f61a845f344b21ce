//! Why a changed file was not reviewed. Every report words this one reason, and `--fail-on` decides by it.

use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// A smaller change to data is shown like any other.
pub(super) const BULK_DATA_BYTES: usize = 100_000;

/// Local files whose state on the disk is no part of the code under review, by path.
pub(crate) type LeftOut = BTreeMap<String, Unread>;

/// The reason why a file was not read whole. summary.json holds these names, so they are a stored format.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Unread {
    /// The operator narrowed the review to other files.
    Excluded,
    Binary,
    LfsPointer,
    /// Over the limit on text, and named as something that is no source.
    TooLarge,
    /// Many records, such as the rows of a CSV file.
    BulkData,
    LockFile,
    /// The target branch says so.
    Generated,
    /// Untracked, and not the kind of file that people review.
    NotSource,
    /// Untracked, no source, and named like a file that holds a secret.
    Secret,
    /// No source, and the person told git to overlook its changes.
    Overlooked,
    /// Another work tree of the same clone, which lies within this one.
    OtherWorkTree,

    /// Named as source, or text at the base, but now too large or not text.
    UnreadableSource,
    /// Untracked source that looks as if it holds a secret.
    SecretSource,
    /// Source whose changes the person told git to overlook.
    OverlookedSource,
    /// It has a git filter, so it may be the plain text of an encrypted file.
    Filtered,
    /// Its change is staged, and so would be committed, but is undone on the disk.
    OnlyStaged,
    /// A file or a folder that the person may not open.
    NoAccess,
    DirtySubmodule,
    NestedRepository,

    /// It did not fit into any shard.
    OverShards,
    PartlyRead,
    /// The passes ended, and none named it as reviewed.
    Unnamed,
    BudgetSpent,
    PassFailed,
}

impl Unread {
    /// Whether a person would expect the file to be reviewed. `--fail-on` does not pass on such a gap.
    pub fn is_gap(self) -> bool {
        !matches!(
            self,
            Self::Excluded
                | Self::Binary
                | Self::LfsPointer
                | Self::TooLarge
                | Self::BulkData
                | Self::LockFile
                | Self::Generated
                | Self::NotSource
                | Self::Secret
                | Self::Overlooked
                | Self::OtherWorkTree
        )
    }

    /// Whether it tells how one run went, and not what the file is.
    pub fn is_of_the_run(self) -> bool {
        matches!(
            self,
            Self::OverShards
                | Self::PartlyRead
                | Self::Unnamed
                | Self::BudgetSpent
                | Self::PassFailed
        )
    }

    pub fn reason(self) -> &'static str {
        match self {
            Self::Excluded => "excluded",
            Self::Binary => "binary",
            Self::LfsPointer => "Git LFS pointer: the content is not in the repository",
            Self::TooLarge => "too large to read",
            Self::BulkData => "bulk data",
            Self::LockFile => "lock file",
            Self::Generated => "generated",
            Self::NotSource => "untracked, and not source; `git add` it, or name it with --include",
            Self::Secret => "untracked, and it looks like a secret; `git add` it if it is none",
            Self::Overlooked => "marked assume-unchanged or skip-worktree",
            Self::OtherWorkTree => "another work tree of this clone",
            Self::UnreadableSource => "source that is too large or not text",
            Self::SecretSource => {
                "untracked source that looks like a secret; `git add` it if it is none"
            }
            Self::OverlookedSource => {
                "source marked assume-unchanged or skip-worktree; `git update-index` clears the mark"
            }
            Self::Filtered => "it has a git filter, which Draftbox does not run; `git add` it",
            Self::OnlyStaged => "staged, and undone on the disk; unstage it, or use --staged",
            Self::NoAccess => "it cannot be opened",
            Self::DirtySubmodule => "a submodule with uncommitted work; review it from within",
            Self::NestedRepository => "another git repository; review it from within, or ignore it",
            Self::OverShards => "budget: the diff is over `shards`",
            Self::PartlyRead => "only a part of its diff was read",
            Self::Unnamed => "no pass named it",
            Self::BudgetSpent => "budget",
            Self::PassFailed => "its pass did not finish",
        }
    }
}
