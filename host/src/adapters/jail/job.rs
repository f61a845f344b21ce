//! What goes into the jail for the project's code, and what comes out of it.

use crate::util::{files, text};
use cap_std::fs::Dir;
use std::path::Path;
use std::time::Duration;

/// The work tree, under a jail's folder. Inside it is always at /work, since build tools keep whole paths.
pub(crate) const TREE: &str = "tree";
const MAX_REPORTS: usize = 20;
const MAX_REPORT_BYTES: u64 = 16 << 20;

/// One command to run in a jail.
pub(crate) struct JailJob<'a> {
    pub command: &'a [String],
    pub timeout: Duration,
    /// The files to collect once it has ended.
    pub report: Option<Report<'a>>,
}

/// Where a command writes its results.
#[derive(Clone, Copy)]
pub(crate) enum Report<'a> {
    InTmp(&'a str),
    InTree(&'a str),
    /// Each file at the top of the work tree whose name starts and ends so.
    Named {
        start: &'a str,
        end: &'a str,
    },
}

pub(crate) struct JailResult {
    pub end: End,
    /// Both streams, in order.
    pub log: String,
    /// The text of each report that this very command wrote, and that is within the limit.
    pub reports: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum End {
    Exited(i32),
    TimedOut,
    /// Names the limit.
    OverLimit(String),
    Stopped,
    /// Bubblewrap could not set the jail up, so the command never ran.
    NotStarted,
}

impl Report<'_> {
    /// Removes what the pull request, its build or an earlier command left under the report's name.
    pub(super) fn clear(self, jail_folder: &Path) {
        if let Some((folder, names)) = self.find(jail_folder) {
            for name in names {
                let _ = folder.remove_file(name);
            }
        }
    }

    pub(super) fn collect(self, jail_folder: &Path) -> Vec<String> {
        let Some((folder, names)) = self.find(jail_folder) else {
            return vec![];
        };
        let read = |name: &String| {
            let file = files::open_within(&folder, name).ok()?;
            let bytes = text::read_limited(file, MAX_REPORT_BYTES).ok()?;
            Some(String::from_utf8_lossy(&bytes).into_owned())
        };
        names.iter().take(MAX_REPORTS).filter_map(read).collect()
    }

    /// Over layers, a jail's own folder holds only what was written in that jail.
    fn find(self, jail_folder: &Path) -> Option<(Dir, Vec<String>)> {
        let part = if matches!(self, Self::InTmp(_)) {
            "tmp"
        } else {
            TREE
        };
        let folder =
            Dir::open_ambient_dir(jail_folder.join(part), cap_std::ambient_authority()).ok()?;
        let names = match self {
            Self::InTmp(name) | Self::InTree(name) => vec![name.into()],
            Self::Named { start, end } => {
                let entries = folder.entries().ok()?.flatten();
                let names = entries.flat_map(|entry| entry.file_name().into_string());
                names
                    .filter(|name| name.starts_with(start) && name.ends_with(end))
                    .collect()
            }
        };
        Some((folder, names))
    }
}
